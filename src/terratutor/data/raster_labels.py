"""Labels from rasters of codes, palette entries or colours."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import MAX_CLASSES, UNKNOWN, Indices
from terratutor.data.spec import ClassSpec
from terratutor.data.vocabulary import IGNORED, Vocabulary, key_of, spelling
from terratutor.errors import InputError
from terratutor.geo.companions import Companions
from terratutor.geo.grid import Grid
from terratutor.geo.mosaic import Sheet
from terratutor.geo.raster import Raster, check_size


@dataclass(frozen=True)
class RasterLabels:
    source: Companions

    def touches(self, sheet: Sheet, grid: Grid) -> bool:
        return self.source.may_cover(sheet, grid)

    def read(self, sheet: Sheet, grid: Grid, vocabulary: Vocabulary) -> Indices:
        def decoded(labels: Sheet, part: Grid) -> NDArray[np.float32]:
            return _decode(labels.rasters[0], part, vocabulary)[None]

        indices = self.source.over([sheet]).compose(grid, 1, decoded)[0]
        return np.asarray(np.fmin(indices, UNKNOWN), np.uint8)

    def values(self) -> dict[str, ClassSpec]:
        """Every value in the files, with the colour that a palette gives it."""
        found: dict[str, ClassSpec] = {}
        for raster in self.source.rasters():
            check_size(raster.path, [raster.grid])
            for window in raster.grid.window.split(2048):
                for value in distinct_values(raster, raster.grid.crop(window))[0]:
                    colour = palette_colour(raster, value)
                    found.setdefault(value, ClassSpec(color=colour) if colour else ClassSpec())
                if len(found) > MAX_CLASSES + 1:
                    return found
        return found

    def paths(self) -> list[str]:
        return self.source.paths()

    def identity(self) -> object:
        return self.source.identity()


def distinct_values(raster: Raster, grid: Grid) -> tuple[list[str], NDArray[np.intp]]:
    """The values present, and each pixel's place among them. Nodata has the place after the last."""
    bands = raster.data_bands
    if len(bands) not in (1, 3) or (len(bands) == 3 and raster.dtype != "uint8"):
        raise InputError(
            f"{raster.path} has {len(bands)} bands of {raster.dtype}. "
            "Labels are one band of codes, or three of 8-bit colour."
        )
    planes = replace(raster, scaling=None).read(bands, grid, categorical=True)
    grey = len(bands) == 1
    values = planes[0] if grey else planes[0] * 65536 + planes[1] * 256 + planes[2]
    if grey and raster.dtype == "uint8":  # the usual case, without a sort
        codes = np.fmin(values, 256).astype(np.intp)
        present = np.flatnonzero(np.bincount(codes.ravel(), minlength=257)[:256])
        return [str(code) for code in present], np.searchsorted(present, np.arange(257))[codes]
    present = np.unique(values[~np.isnan(values)])
    words = [spelling(value) if grey else f"#{int(value):06x}" for value in present.tolist()]
    return words, np.searchsorted(present, values)


def _decode(raster: Raster, grid: Grid, vocabulary: Vocabulary) -> NDArray[np.float32]:
    """Class indices, with NaN where the file has no data."""
    nodata = raster.nodata[0]
    if len(raster.data_bands) == 1 and vocabulary.indices.get(key_of(nodata), IGNORED) != IGNORED:
        raise InputError(
            f"{raster.path} declares {spelling(nodata)} as nodata, but the legend has it as a class. "
            "Add it to `ignore`, or clear the file's nodata: gdal_edit -unsetnodata."
        )
    words, places = _meanings(raster, grid, vocabulary)
    indices = [vocabulary.index(word) for word in words]
    if None in indices:
        vocabulary.refuse_strays(raster.path, _strays(raster, vocabulary), "pixels")
    return np.array([*indices, np.nan], np.float32)[places]


def _meanings(raster: Raster, grid: Grid, vocabulary: Vocabulary) -> tuple[list[str], NDArray[np.intp]]:
    """As `distinct_values`, with palette entries as their colours where the legend goes by those."""
    words, places = distinct_values(raster, grid)
    if _goes_by_colour(raster, vocabulary):
        words = [w if vocabulary.index(w) == IGNORED else palette_colour(raster, w) or w for w in words]
    return words, places


@lru_cache(maxsize=4)
def _strays(raster: Raster, vocabulary: Vocabulary) -> dict[str, int]:
    """Counted over the whole file, so that each of its chunks gives the one same message."""
    strays: Counter[str] = Counter()
    for window in raster.grid.window.split(2048):
        words, places = _meanings(raster, raster.grid.crop(window), vocabulary)
        counts = zip(words, np.bincount(places.ravel()).tolist(), strict=False)
        strays.update({word: count for word, count in counts if vocabulary.index(word) is None})
    return dict(strays.most_common())


def palette_colour(raster: Raster, value: str) -> str | None:
    listed = raster.palette and value.isdigit() and int(value) < len(raster.palette)
    return "#" + bytes(raster.palette[int(value)]).hex() if raster.palette and listed else None


def _goes_by_colour(raster: Raster, vocabulary: Vocabulary) -> bool:
    """Whether a palette shows the legend's colours under other numbers, as an exported PNG does."""
    for entry, rgb in enumerate(raster.palette or ()):
        by_colour = vocabulary.indices.get("#" + bytes(rgb).hex()) if len(set(rgb)) > 1 else None
        if by_colour is not None and by_colour != vocabulary.index(entry):
            return not vocabulary.found
    return False
