"""Bringing pixels from their own grid to another. NaN is nodata throughout."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.warp import Resampling, reproject

from terratutor.geo.crs import move_points, same_crs
from terratutor.geo.grid import TOLERANCE, Grid, Window, apply

Pixels = NDArray[np.floating]
"""(bands, height, width), NaN where there is no data."""

_STRIP_PIXELS = 1 << 20
_ANYWHERE = "EPSG:3857"


def gaps_in(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Where (bands, height, width) values lack any band."""
    if values.dtype.kind != "f":
        return np.zeros(values.shape[1:], bool)
    return np.asarray(np.isnan(values).any(axis=0))


def resample(
    read: Callable[[Window], Pixels], source: Grid, target: Grid, blank: Pixels, *, categorical: bool
) -> Pixels:
    """The source's pixels on `target`. `read` gives a window of the source; `blank` is one NaN pixel.

    A finer source is first reduced by whole factors, a strip at a time, so that memory follows the target's
    size. Whatever difference is left is warped. Categories are never mixed.
    """
    down, across = _whole_factors(source, target)
    coarse = source.coarsened(down, across)

    def nothing(shape: tuple[int, int]) -> Pixels:
        return np.full((len(blank), *shape), np.nan, blank.dtype)

    def read_coarse(window: Window) -> Pixels:
        if down == across == 1:
            return read(window)
        result = np.empty((len(blank), window.height, window.width), blank.dtype)
        rows = max(_STRIP_PIXELS // (window.width * down * across), 1)
        for strip in window.strips(rows):
            fine = read(strip.scaled(down, across) & source.window)
            result[:, *strip.within(window).slices] = _reduce(fine, down, across, categorical)
        return result

    exact = coarse.lattice_window(target)
    needed = (exact or coarse.window_over(target).grown(2)) & coarse.window
    if not needed.size:
        return nothing(target.shape)
    values = read_coarse(needed)
    if exact == needed:
        return values
    result = nothing(target.shape)
    if exact:
        result[:, *needed.within(exact).slices] = values
        return result
    shared = same_crs(source.crs, target.crs)
    # Band by band, since GDAL counts a pixel as nodata only when all its bands are.
    for band, out in zip(values, result, strict=True):
        reproject(
            band,
            out,
            src_transform=_shifted(coarse.crop(needed), shared),
            dst_transform=_shifted(target, shared),
            src_crs=_ANYWHERE if shared else source.crs,
            dst_crs=_ANYWHERE if shared else target.crs,
            src_nodata=np.nan,
            dst_nodata=np.nan,
            resampling=Resampling.nearest if categorical else Resampling.bilinear,
            XSCALE=1,  # else GDAL sizes the kernel from each window, and windows disagree
            YSCALE=1,
        )
    return result


def _shifted(grid: Grid, shared: bool) -> object:
    """rasterio takes an identity transform for a missing one, so move both grids off the origin."""
    return grid.transform.translation(0.5, 0.5) @ grid.transform if shared else grid.transform


def _whole_factors(source: Grid, target: Grid) -> tuple[int, int]:
    """How many whole source pixels fit in a target pixel, down and across the source."""
    x, y = target.width / 2, target.height / 2
    corner = apply(target.transform, np.array([[x, y], [x + 1, y], [x, y + 1]]))
    points = apply(~source.transform, move_points(corner, target.crs, source.crs))
    if not np.isfinite(points).all():
        return 1, 1
    across, down = np.hypot(points[1] - points[0], points[2] - points[0])
    return max(math.floor(down + TOLERANCE), 1), max(math.floor(across + TOLERANCE), 1)


def _reduce(fine: Pixels, down: int, across: int, categorical: bool) -> Pixels:
    """Each cell of `down` × `across` pixels as one: its centre for categories, else the mean of its data."""
    short = (-fine.shape[1] % down, -fine.shape[2] % across)
    if any(short):
        fine = np.pad(fine, ((0, 0), (0, short[0]), (0, short[1])), mode="edge")
    if categorical:
        return fine[:, down // 2 :: down, across // 2 :: across]

    def total(values: Pixels) -> Pixels:
        rows = values.reshape(len(values), -1, down, values.shape[2]).sum(axis=2)
        return np.asarray(sum(rows[:, :, col::across] for col in range(across)))

    mean = total(fine) / (down * across)
    if np.isnan(mean).any():
        with np.errstate(invalid="ignore"):
            return total(np.nan_to_num(fine)) / total(np.isfinite(fine).astype(fine.dtype))
    return mean


def data_box(holes: NDArray[np.bool_], multiple: int) -> Window:
    """The smallest window on a lattice that holds all the data."""
    rows, cols = (np.flatnonzero(~holes.all(axis=axis)) // multiple for axis in (1, 0))
    box = Window(int(rows[0]), int(cols[0]), int(rows[-1] - rows[0]) + 1, int(cols[-1] - cols[0]) + 1)
    return box.scaled(multiple, multiple)
