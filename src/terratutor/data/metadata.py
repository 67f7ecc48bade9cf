"""Where, when and with which camera each image was taken (thesis 3.5), from FLAIR's JSON file or a CSV table."""

import datetime
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from terratutor.data.spec_file import read_json
from terratutor.data.table import Row, read_table
from terratutor.errors import InputError, listing
from terratutor.geo.files import RASTER_SUFFIXES
from terratutor.geo.mosaic import Sheet

_IMAGE_TITLES = ("image", "name", "file", "filename", "id")
_EMPTY = ("", "na", "n/a", "nan", "null")
_ON_EARTH = (-500, 9000)


def _altitude(row: Row, title: str) -> float:
    """Some of FLAIR's are nodata values."""
    metres = row.number(title)
    return metres if _ON_EARTH[0] <= metres <= _ON_EARTH[1] else math.nan


def _day_of_year(row: Row, title: str) -> float:
    try:
        return datetime.date.fromisoformat(row.cells[title][:10].replace("/", "-")).timetuple().tm_yday
    except ValueError:
        raise InputError(f"{row.place}: the date is '{row.cells[title][:40]}'. Write it as 2021-05-28.") from None


def _minute_of_day(row: Row, title: str) -> float:
    match = re.fullmatch(r"([01]?\d|2[0-3])[h:]([0-5]\d)(?::\d\d)? ?([ap]m)?", row.cells[title].lower())
    if not match:
        raise InputError(f"{row.place}: the time is '{row.cells[title][:40]}'. Write it as 08:06 or 08h06.")
    hour = int(match[1]) % 12 + 12 * (match[3] == "pm") if match[3] else int(match[1])
    return 60 * hour + int(match[2])


_VALUES: dict[str, tuple[tuple[str, ...], Callable[[Row, str], float]]] = {
    "x": (("x", "patch_centroid_x"), Row.number),
    "y": (("y", "patch_centroid_y"), Row.number),
    "altitude": (("altitude", "z", "patch_centroid_z"), _altitude),
    "date": (("date",), _day_of_year),
    "time": (("time",), _minute_of_day),
    "camera": (("camera",), lambda row, title: "UCE" in row.cells[title].upper()),
}
"""Each value's titles, and how its cell becomes a number."""


def image_key(name: str) -> str:
    """An image's name, without its folder, its suffix or letter case."""
    path = PureWindowsPath(name.strip().casefold())
    return path.stem if path.suffix in RASTER_SUFFIXES else path.name


@dataclass(frozen=True)
class Metadata:
    """The file is read when it is first needed. An empty cell is NaN, which a network takes as the mean."""

    path: Path

    def names(self) -> list[str]:
        return list(self._titles)

    def read(self, sheet: Sheet, names: Sequence[str]) -> NDArray[np.float32]:
        if lacking := [name for name in names if name not in self._titles]:
            raise InputError(f"{self.path} has no {listing(lacking)}, which the model needs. Add that column.")
        if (row := self._rows.get(image_key(sheet.path))) is None:
            raise InputError(f"{self.path} has no entry for {sheet.path}. Add one under the image's name.")
        cells = [(_VALUES[name][1], self._titles[name]) for name in names]
        values = [np.nan if row.cells.get(title, "").lower() in _EMPTY else read(row, title) for read, title in cells]
        return np.array(values, np.float32).clip(-1e9, 1e9)

    def check(self, sheets: Sequence[Sheet], names: Sequence[str]) -> None:
        seen: dict[str, str] = {}
        for sheet in sheets:
            self.read(sheet, names)
            if (other := seen.setdefault(image_key(sheet.path), sheet.path)) != sheet.path:
                raise InputError(f"{self.path} cannot tell {other} from {sheet.path}. Give them different names.")

    def paths(self) -> list[str]:
        return [str(self.path)]

    @cached_property
    def _titles(self) -> dict[str, str]:
        present = {title for row in self._rows.values() for title in row.cells}
        titles = {name: title for name, (known, _) in _VALUES.items() for title in known if title in present}
        if not titles:
            raise InputError(f"{self.path} has {listing(sorted(present))}. Give it some of {listing(_VALUES)}.")
        return titles

    @cached_property
    def _rows(self) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for image, row in self._from_json() if self.path.suffix.lower() == ".json" else self._from_table():
            if rows.setdefault(image_key(image), row).cells != row.cells:
                raise InputError(f"{row.place} is a second, different entry for '{image[:80]}'. Keep one.")
        return rows

    def _from_json(self) -> list[tuple[str, Row]]:
        entries = read_json(self.path)
        if not all(isinstance(entry, dict) for entry in entries.values()):
            raise InputError(f"{self.path} is not laid out as FLAIR's metadata. Give each image's name an object.")

        def cell(value: object) -> str:
            return "" if value is None or value != value else value if isinstance(value, str) else json.dumps(value)

        return [
            (image, Row(f"{self.path}: {image[:80]}", {key.casefold(): cell(v).strip() for key, v in entry.items()}))
            for image, entry in entries.items()
        ]

    def _from_table(self) -> list[tuple[str, Row]]:
        rows = read_table(self.path)
        title = next((title for title in _IMAGE_TITLES if title in rows[0].cells), None)
        if title is None:
            raise InputError(
                f"{self.path} has the columns {listing(rows[0].cells)}. Add `image`, with the files' names."
            )
        return [(row.cells[title], row) for row in rows]
