"""Sentinel-2 series as FLAIR #2 keeps them, as monthly means of the clear dates around each patch (thesis 3.6)."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.metadata import image_key
from terratutor.data.spec_file import read_json, read_limited
from terratutor.errors import InputError
from terratutor.geo.mosaic import Sheet

BANDS = ("B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12")
MONTHS = 12
SIDE, PATCH_SIDE = 40, 10
"""The pixels of a crop, and of the aerial patch in its middle."""

CENTROIDS = "flair?2_centroids_sp_to_patch.json"
_CLOUDY_FROM = 60
_MOST_DATES = 2000


def monthly_means(values: NDArray[Any], risks: NDArray[Any], months: NDArray[Any]) -> NDArray[np.float32]:
    """(12, bands, height, width), NaN for a month with no clear date.

    A date is dropped where half its pixels or more have a risk of snow or cloud of 60 % or more.
    """
    clear = (risks >= _CLOUDY_FROM).any(axis=1).mean(axis=(1, 2)) < 0.5
    means = np.full((MONTHS, *values.shape[1:]), np.nan, np.float32)
    for month in np.unique(months[clear]):
        means[month - 1] = values[clear & (months == month)].mean(axis=0, dtype=np.float32)
    return means


@dataclass(frozen=True)
class Series:
    root: Path
    """Holds the file of centroids, and each zone's `sen` folder, at any depth."""

    def names(self) -> list[str]:
        return list(BANDS)

    def read(self, sheet: Sheet, names: Sequence[str]) -> NDArray[np.float32]:
        path, (row, col) = self._find(sheet)
        values, risks = (_open(_beside(path, part), count) for part, count in (("data.npy", 10), ("masks.npy", 2)))
        months = _months(_beside(path, "products.txt"))
        if not len(values) == len(risks) == len(months) or values.shape[2:] != risks.shape[2:]:
            raise InputError(
                f"{path} is {values.shape}, its masks are {risks.shape}, and it has {len(months)} products. "
                "Fetch the zone's three files again."
            )
        if not (0 <= row < values.shape[2] and 0 <= col < values.shape[3]):
            raise InputError(f"The centroid of {sheet.path}, {row}, {col}, lies outside {path}. Check the pair.")
        # Past the zone's edge, its last pixels are repeated.
        rows, cols = (
            (np.arange(SIDE) + centre - SIDE // 2).clip(0, length - 1)
            for centre, length in zip((row, col), values.shape[2:], strict=True)
        )
        means = monthly_means(values[..., rows[:, None], cols], risks[..., rows[:, None], cols], months)
        return means[:, [BANDS.index(name) for name in names]]

    def check(self, sheets: Sequence[Sheet], names: Sequence[str]) -> None:
        for sheet in {self._find(sheet)[0]: sheet for sheet in sheets}.values():
            self.read(sheet, names)

    def paths(self) -> list[str]:
        parts = ("data.npy", "masks.npy", "products.txt")
        return [
            str(path) for path in (*self._lists, *(_beside(p, part) for p in self._zones.values() for part in parts))
        ]

    def _find(self, sheet: Sheet) -> tuple[Path, tuple[int, int]]:
        match self._centroids.get(image_key(sheet.path)):
            case [int(row), int(col)]:
                pass
            case other:
                raise InputError(f"{self._lists[0]} has {str(other)[:40]} for {sheet.path}. Give it [row, column].")
        folders = [folder.name.casefold() for folder in Path(sheet.path).absolute().parents]
        for zone, domain in itertools.pairwise(folders):
            if (domain, zone) in self._zones:
                return self._zones[domain, zone], (row, col)
        raise InputError(
            f"{self.root} has no series for {sheet.path}. Keep the image in DOMAIN/ZONE/img, and its series in "
            "DOMAIN/ZONE/sen."
        )

    @cached_property
    def _lists(self) -> list[Path]:
        return sorted(self.root.rglob(CENTROIDS)) or sorted(self.root.parent.glob(CENTROIDS))

    @cached_property
    def _centroids(self) -> dict[str, object]:
        if not self._lists:
            raise InputError(f"There is no flair-2_centroids_sp_to_patch.json in or beside {self.root}. Put it there.")
        return {image_key(name): centre for path in self._lists for name, centre in read_json(path).items()}

    @cached_property
    def _zones(self) -> dict[tuple[str, str], Path]:
        files = sorted(self.root.rglob("*_data.npy"))
        return {(path.parents[2].name.casefold(), path.parents[1].name.casefold()): path for path in files}


def _beside(data: Path, part: str) -> Path:
    return data.with_name(data.name.removesuffix("data.npy") + part)


def _open(path: Path, channels: int) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read ({error}). Fetch it again.") from None
    if array.ndim != 4 or array.shape[1] != channels or len(array) > _MOST_DATES or array.dtype.kind not in "uif":
        raise InputError(f"{path} is {array.shape}. Give up to {_MOST_DATES} dates × {channels} × height × width.")
    return array


def _months(path: Path) -> NDArray[np.int64]:
    names = read_limited(path, 1 << 20, "Give a product's name on each line.").split()
    dates = [re.search(rb"_\d{4}(0[1-9]|1[0-2])\d\dT", name) for name in names]
    if None in dates:
        raise InputError(f"{path}: name {dates.index(None) + 1} holds no date. Write it as S2A_MSIL2A_20210315T….")
    return np.array([int(date[1]) for date in dates if date], np.int64)
