"""Split lists: CSV files with the rasters of one patch on each row."""

import csv
import io
import re
from pathlib import Path, PurePosixPath

from terratutor.data.spec_file import read_limited
from terratutor.errors import InputError, Problems
from terratutor.geo.files import RASTER_SUFFIXES, is_url, locate

MAX_BYTES = 256 << 20
_AFTER_A_PATH = re.compile(r"\.(?:tiff?|vrt|jp2|png|jpe?g|img)\"? *([,;\t|])", re.IGNORECASE)


def is_split_list(path: str) -> bool:
    return path.lower().endswith((".csv", ".tsv", ".txt"))


def read_split_list(path: Path) -> list[list[str]]:
    """The rasters on each row. Headers, empty rows and cells that are no raster, such as ids, are left out."""
    try:
        text = read_limited(path, MAX_BYTES, "Split it.").decode("utf-8-sig")
        separator = _AFTER_A_PATH.search(text)
        lines = io.StringIO(text, newline="")
        table = list(csv.reader(lines, delimiter=separator[1] if separator else ",", skipinitialspace=True))
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not CSV text in UTF-8. Save it as 'CSV UTF-8'.") from None
    finder, problems = _Finder(path.parent), Problems()
    rows: list[list[str]] = []
    for line, cells in enumerate(table, 1):
        names = [cell.strip() for cell in cells if cell.strip().lower().endswith(RASTER_SUFFIXES)]
        if not names and not (rows and any("/" in cell or "\\" in cell for cell in cells)):
            continue
        files = [finder.find(column, name) for column, name in enumerate(names)]
        if rows and len(names) != len(rows[0]):
            problems.add(f"{path}, line {line} names {len(names)} rasters, not {len(rows[0])}. Mend the row.")
        elif None in files:
            problems.add(f"{path}, line {line}: {names[files.index(None)]} does not exist. Check the path.")
        else:
            rows.append([file for file in files if file])
        if len(problems.messages) > Problems.SHOWN:
            break
    problems.refuse()
    if not rows:
        raise InputError(f"{path} names no raster. Give each row an image's path, then that of its labels.")
    return rows


class _Finder:
    """Published lists hold the paths of their authors' disks, so the start of a path may have to go.

    The first row shows how much, and from which folder, for each column.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rules: dict[int, tuple[Path, int]] = {}

    def find(self, column: int, name: str) -> str | None:
        if is_url(name):
            return name
        parts = PurePosixPath(name.replace("\\", "/")).parts
        bases = (self._folder, self._folder.absolute().parent)
        rules = [(base, dropped) for dropped in range(max(len(parts) - 1, 1)) for base in bases]
        for base, dropped in [self._rules[column]] if column in self._rules else rules:
            if (path := base.joinpath(*parts[dropped:])).is_file():
                self._rules[column] = base, dropped
                return str(path)
        found = locate(name, self._folder)
        return found if Path(found).is_file() else None
