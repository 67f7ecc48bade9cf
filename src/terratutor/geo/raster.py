"""One raster file, and the one reader of its pixels."""

import os
import sys
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import rasterio.windows
from rasterio.enums import MaskFlags

from terratutor.errors import InputError, Problems
from terratutor.geo.crs import on_earth
from terratutor.geo.files import stamp
from terratutor.geo.gdal import opened, reading
from terratutor.geo.grid import Grid, Window
from terratutor.geo.resampling import Pixels, resample

MAX_BANDS = 512
MAX_PIXELS = 10**12
ALPHA = "alpha"
SOFTWARE = "terratutor"
_COLOURS = ("red", "green", "blue", ALPHA)
_MANY_FILES = 4000

Colour = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Raster:
    """What a file's header says. It holds no handle, so it can go to any thread or process."""

    path: str
    grid: Grid
    names: tuple[str | None, ...]
    """For each band its description, else its colour tag. A band named `alpha` marks nodata."""
    described: bool
    dtype: str
    nodata: tuple[float | None, ...]
    scaling: tuple[tuple[float, float], ...] | None
    """Each band's scale and offset, where the file has such tags."""
    has_mask: bool
    palette: tuple[Colour, ...] | None
    block_width: int
    parts: tuple[str, ...]
    """The files behind a VRT."""
    stamps: tuple[tuple[int, int], ...]
    ours: bool
    """Whether terratutor wrote it."""
    first: int = 0
    """The band that stands for the file, where it serves as a layer or a mask."""

    @property
    def data_bands(self) -> list[int]:
        return [index for index, name in enumerate(self.names) if name != ALPHA]

    @property
    def may_have_gaps(self) -> bool:
        declared = self.has_mask or ALPHA in self.names or any(v is not None for v in self.nodata)
        return declared or self.dtype.startswith("float")

    def identity(self) -> object:
        """A value whose `repr` changes when the file or a sidecar does."""
        place = (self.grid.transform.to_gdal(), zlib.crc32(str(self.grid.crs).encode()))
        return self.stamps, os.path.abspath(self.path), place, self.names, self.nodata, self.scaling  # noqa: PTH100

    def named(self, names: Sequence[str | None]) -> "Raster":
        """With other band names: one for every band, or for every band but alpha."""
        if len(names) != len(self.names):
            given = iter(names)
            names = [name if name == ALPHA else next(given) for name in self.names]
        return self if tuple(names) == self.names else replace(self, names=tuple(names))

    def read(self, bands: Sequence[int], grid: Grid, *, categorical: bool = False) -> Pixels:
        """Bands, counted from 0, on any grid. Scale and offset are applied, and nodata is NaN.

        Measures come as float32. Categories wider than 16 bits come as float64, which holds them exactly.
        """
        wide = categorical and np.dtype(self.dtype).itemsize > 2
        blank = np.full((len(bands), 1, 1), np.nan, np.float64 if wide else np.float32)
        with opened(self.path) as dataset:
            return resample(
                lambda window: self._read_window(dataset, list(bands), window, blank.dtype),
                self.grid,
                grid,
                blank,
                categorical=categorical,
            )

    def _read_window(self, dataset: Any, bands: list[int], window: Window, dtype: Any) -> Pixels:
        span = rasterio.windows.Window(window.col, window.row, window.width, window.height)
        # In 8-bit imagery the nodata value is also an ordinary brightness, unless every band has it.
        jointly = self.dtype == "uint8" and any(value is not None for value in self.nodata)
        wanted = self.data_bands if jointly else bands
        if len(set(dataset.dtypes)) == 1:
            stored = dataset.read([band + 1 for band in wanted], window=span)
        else:
            stored = [dataset.read(band + 1, window=span) for band in wanted]
        planes = dict(zip(wanted, stored, strict=True))
        values = np.empty((len(bands), window.height, window.width), dtype)
        for band, out in zip(bands, values, strict=True):
            with np.errstate(over="ignore"):
                out[:] = planes[band]
                if not jointly and (nodata := self.nodata[band]) is not None:
                    out[planes[band] == nodata] = np.nan
            if planes[band].dtype.kind == "f":
                out[np.abs(out) > 1e37] = np.nan  # infinities, and the extreme floats that stand for nodata
            if self.scaling:
                out *= self.scaling[band][0]
                out += self.scaling[band][1]
        gaps = []
        if jointly:
            gaps.append(np.logical_and.reduce([planes[band] == self.nodata[band] for band in wanted]))
        if ALPHA in self.names:
            gaps.append(dataset.read(self.names.index(ALPHA) + 1, window=span) == 0)
        if self.has_mask:
            gaps.append(dataset.read_masks(1, window=span) == 0)
        for gap in gaps:
            np.copyto(values, np.nan, where=gap)
        return values


def open_raster(path: str) -> Raster:
    with opened(path) as dataset:
        if not 1 <= dataset.count <= MAX_BANDS:
            raise InputError(f"{path} has {dataset.count} bands. Give a file with 1 to {MAX_BANDS}.")
        if dataset.dtypes[0].startswith("complex"):
            raise InputError(f"{path} holds complex numbers. Save their amplitude as float32.")
        if dataset.transform.is_degenerate:
            raise InputError(f"{path} has a pixel size of zero. Give it its georeferencing again.")
        crs = sys.intern(dataset.crs.wkt) if dataset.crs else None
        tags = [tag.name for tag in dataset.colorinterp]
        descriptions = [(text or "").strip() for text in dataset.descriptions]
        described = all(descriptions) and len({text.casefold() for text in descriptions}) == dataset.count
        names = [ALPHA if text.casefold() == ALPHA else text for text in descriptions]
        colours = [tag if tag in _COLOURS and tags.count(tag) == 1 else None for tag in tags]
        scaling = tuple(zip(dataset.scales, dataset.offsets, strict=True))
        palette = tuple(c[:3] for c in dataset.colormap(1).values()) if tags[0] == "palette" else None
        parts = tuple(dataset.files[1:]) if dataset.driver == "VRT" else ()
        return Raster(
            path=path,
            grid=Grid(dataset.height, dataset.width, dataset.transform, crs if crs and on_earth(crs) else None),
            names=_shared(tuple(names if described else colours)),
            described=described,
            dtype=sys.intern(np.result_type(*dataset.dtypes).name),
            nodata=tuple(None if v is None or v != v else v for v in dataset.nodatavals),
            scaling=scaling if any(pair != (1, 0) for pair in scaling) else None,
            has_mask=dataset.mask_flag_enums[0] == [MaskFlags.per_dataset],
            palette=_shared(palette),
            block_width=dataset.block_shapes[0][1],
            parts=parts,
            stamps=tuple(stamp(part) for part in (path, *parts)),
            ours=dataset.get_tag_item("TIFFTAG_SOFTWARE") == SOFTWARE,
        )


def check_size(source: str, grids: Iterable[Grid]) -> None:
    """For rasters that are to be read whole."""
    if (pixels := sum(grid.window.size for grid in grids)) > MAX_PIXELS:
        raise InputError(f"{source} comes to {pixels:.1e} px, past the limit of {MAX_PIXELS:.0e}. Give a part of it.")


@lru_cache(maxsize=64)
def _shared(value: Any) -> Any:
    """One copy of a value that thousands of files repeat."""
    return value


def open_rasters(paths: Sequence[str]) -> list[Raster]:
    """The headers of many files, refusing all the unreadable ones at once."""
    if len(paths) < _MANY_FILES:
        results = [_open_some(paths)]
    else:
        import joblib
        from joblib.externals.loky import get_reusable_executor

        batches = (paths[start : start + 1000] for start in range(0, len(paths), 1000))
        results = joblib.Parallel(n_jobs=min(joblib.cpu_count(), 8))(map(joblib.delayed(_open_some), batches))
        get_reusable_executor(reuse=True).shutdown()  # or its workers would linger for minutes
    problems = Problems()
    problems.messages = [message for _, found in results for message in found.messages]
    problems.refuse()
    return [raster for rasters, _ in results for raster in rasters]


def _open_some(paths: Sequence[str]) -> tuple[list[Raster], Problems]:
    rasters, problems = [], Problems()
    with reading(paths[0] if paths else ""):
        for path in paths:
            with problems.gathering():
                rasters.append(open_raster(path))
    return rasters, problems
