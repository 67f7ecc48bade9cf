"""Rasters of classes from any tool: the values that they hold, and reading them at the speed of the disk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import rasterio.windows
from numpy.typing import NDArray

from terratutor.data.crosswalk import described
from terratutor.data.legend import MAX_CLASSES, UNKNOWN, Indices
from terratutor.data.raster_labels import RasterLabels, distinct_values, palette_colour
from terratutor.data.spec import ClassSpec
from terratutor.data.vocabulary import Vocabulary, spelling
from terratutor.errors import InputError
from terratutor.geo.companions import ByPlace
from terratutor.geo.gdal import opened
from terratutor.geo.grid import Grid, Window
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.raster import Raster

_STRAY = 253


@dataclass(frozen=True)
class ClassRasters(RasterLabels):
    """As `RasterLabels`, which still reads whatever needs resampling, joining, a mask or colours."""

    def read(self, sheet: Sheet, grid: Grid, vocabulary: Vocabulary) -> Indices:
        rasters = self._touching(sheet, grid)
        if len(rasters) != 1 or (stored := _stored(rasters[0], grid)) is None:
            return RasterLabels(ByPlace(Mosaic.of(rasters))).read(sheet, grid, vocabulary)
        window, values = stored
        return padded(_looked_up(values, rasters[0], vocabulary), window, grid.window)

    def values_in(self, parts: Iterable[tuple[Sheet, Grid]]) -> dict[str, ClassSpec]:
        """The values on some ground and those that the files name, each with its name and colour if it has one."""
        found: dict[str, ClassSpec] = {}
        seen: set[str] = set()
        for sheet, grid in parts:
            for raster in self._touching(sheet, grid):
                stored = _stored(raster, grid)
                words = _words(np.unique(_runs(stored[1])[0]), raster) if stored else distinct_values(raster, grid)[0]
                names = {} if raster.path in seen else _names(raster)
                seen.add(raster.path)
                for word in filter(None, (*names, *words)):
                    if word not in found:
                        found[word] = described(names.get(word), palette_colour(raster, word))
                if len(found) > MAX_CLASSES:
                    raise InputError(
                        f"{raster.path} holds more than {MAX_CLASSES} different values, the limit for classes. "
                        "Give a raster of class codes, saved without lossy compression."
                    )
        return found

    def _touching(self, sheet: Sheet, grid: Grid) -> list[Raster]:
        return [_classes_of(other.rasters[0]) for other in self.source.over([sheet]).touching(grid)]


def padded(indices: Indices, window: Window, outer: Window) -> Indices:
    """A window's indices on a larger one, which is unknown elsewhere."""
    if window == outer:
        return indices
    result = np.full(outer[2:], UNKNOWN, np.uint8)
    result[window.within(outer).slices] = indices
    return result


def _classes_of(raster: Raster) -> Raster:
    """Of our own maps, the first band."""
    return replace(raster, names=raster.names[:1], nodata=raster.nodata[:1]) if raster.ours else raster


def _names(raster: Raster) -> dict[str, str]:
    with opened(raster.path) as dataset:
        tags: dict[str, str] = dataset.tags(1)
    named = {spelling(key[6:]): name.strip() for key, name in tags.items() if key.startswith("CLASS_")}
    return {code: name for code, name in named.items() if code.lstrip("-").isdigit() and name}


def _stored(raster: Raster, grid: Grid) -> tuple[Window, NDArray[Any]] | None:
    """A window of `grid` and the file's own numbers there, if they need nothing done to them."""
    exact = raster.grid.lattice_window(grid)
    if exact is None or len(raster.names) > 1 or raster.has_mask or not (held := exact & raster.grid.window).size:
        return None
    with opened(raster.path) as dataset:
        span = rasterio.windows.Window(held.col, held.row, held.width, held.height)
        return held.within(exact), dataset.read(1, window=span)


def _runs(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The value and the length of each run. Bits are compared, so that NaN makes runs too."""
    bits = values.ravel().view(f"u{values.itemsize}")
    starts = np.flatnonzero(np.r_[True, bits[1:] != bits[:-1]])
    return values.ravel()[starts], np.diff(starts, append=len(bits))


def _words(values: NDArray[Any], raster: Raster) -> list[str]:
    """Empty for nodata."""
    return ["" if value == raster.nodata[0] or abs(value) > 1e37 else spelling(value) for value in values.tolist()]


def _table(words: Sequence[str], vocabulary: Vocabulary) -> Indices:
    return np.array([vocabulary.indices.get(word, _STRAY) if word else UNKNOWN for word in words], np.uint8)


@lru_cache(maxsize=16)
def _byte_table(nodata: float | None, vocabulary: Vocabulary) -> bytes:
    return _table(["" if code == nodata else str(code) for code in range(256)], vocabulary).tobytes()


def _looked_up(values: NDArray[Any], raster: Raster, vocabulary: Vocabulary) -> Indices:
    if values.dtype == np.uint8:  # indexing would first widen every pixel to 64 bits
        indices = np.frombuffer(bytearray(values.data).translate(_byte_table(raster.nodata[0], vocabulary)), np.uint8)
    else:
        runs, lengths = _runs(values)
        present, places = np.unique(runs, return_inverse=True)
        indices = _table(_words(present, raster), vocabulary)[places].repeat(lengths)
    if (strays := indices == _STRAY).any():
        vocabulary.refuse_strays(raster.path, {spelling(values.ravel()[strays.argmax()]): int(strays.sum())}, "pixels")
    return indices.reshape(values.shape)
