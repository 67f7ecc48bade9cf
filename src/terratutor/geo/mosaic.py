"""Sheets, and many sheets as one surface."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import shapely

from terratutor.geo.grid import Grid, Window, apply
from terratutor.geo.raster import ALPHA, Raster
from terratutor.geo.resampling import Pixels

_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True, slots=True)
class Sheet:
    """One piece of ground with named bands: a file, or a file for each band."""

    standardised: ClassVar[bool] = False
    rasters: tuple[Raster, ...]

    @property
    def path(self) -> str:
        return self.rasters[0].path

    @property
    def grid(self) -> Grid:
        """That of the finest file."""
        return max((raster.grid for raster in self.rasters), key=lambda grid: grid.width)

    @property
    def names(self) -> list[str]:
        return [name for raster in self.rasters for name in raster.names if name and name != ALPHA]

    @property
    def may_have_gaps(self) -> bool:
        return any(raster.may_have_gaps for raster in self.rasters)

    def locate(self, band: str) -> tuple[Raster, int]:
        """The file that holds a band, whatever its letter case, and the band's index there."""
        return next(
            (raster, index)
            for raster in self.rasters
            for index, name in enumerate(raster.names)
            if name and name.casefold() == band.casefold()
        )

    def read(self, bands: Sequence[str], grid: Grid) -> Pixels:
        places = [self.locate(band) for band in bands]
        if len(self.rasters) == 1:
            return self.rasters[0].read([index for _, index in places], grid)
        return np.concatenate([raster.read([index], grid) for raster, index in places])


class Mosaic:
    """Sheets on any grids, as one surface. Where they overlap, the first that has data wins."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets = list(sheets)

    @classmethod
    def of(cls, rasters: Sequence[Raster]) -> "Mosaic":
        return cls([Sheet((raster,)) for raster in rasters])

    @property
    def rasters(self) -> list[Raster]:
        return [raster for sheet in self.sheets for raster in sheet.rasters]

    def touching(self, grid: Grid) -> list[Sheet]:
        """The sheets that share ground with `grid`, in order of precedence."""
        if len(self.sheets) == 1:
            own = self.sheets[0].grid
            return self.sheets if (own.window_over(grid) & own.window).size else []
        found = []
        for crs, (tree, numbers) in self._index.items():
            found += numbers[tree.query(grid.footprint(crs), predicate="intersects")].tolist()
        return [self.sheets[number] for number in sorted(found)]

    def read(self, bands: Sequence[str], grid: Grid) -> Pixels:
        return self.compose(grid, len(bands), lambda sheet, part: sheet.read(bands, part))

    def read_first(self, grid: Grid, *, categorical: bool = False) -> Pixels:
        """The first band of each sheet, whatever its name."""

        def first(sheet: Sheet, part: Grid) -> Pixels:
            raster = sheet.rasters[0]
            return raster.read([raster.first], part, categorical=categorical)

        return self.compose(grid, 1, first)

    def compose(self, grid: Grid, count: int, read: Callable[[Sheet, Grid], Pixels]) -> Pixels:
        """Lay `count` bands from each sheet on `grid`. `read` gives a sheet's pixels on a part of it."""
        result = None
        for sheet in self.touching(grid):
            window = grid.window_over(sheet.grid) & grid.window
            if not window.size:
                continue
            if result is None and window == grid.window:
                result = read(sheet, grid)
                continue
            if result is None:
                result = np.full((count, *grid.shape), np.nan, np.float32)
            part = result[:, *window.slices]
            empty = np.isnan(part).all(axis=0)
            if empty.any():
                np.copyto(part, read(sheet, grid.crop(window)), where=empty)
        return np.full((count, *grid.shape), np.nan, np.float32) if result is None else result

    def surface(self) -> Grid:
        """The grid of the finest sheet, extended over them all."""
        grids = [sheet.grid for sheet in self.sheets]
        sizes = np.array([np.prod(grid.pixel_metres() or abs(grid.transform.determinant)) for grid in grids])
        base = grids[int(np.argmax(sizes <= sizes.min() * 1.1))]
        corners = np.concatenate([grid.outline(base.crs) for grid in grids])
        return base.crop(Window.around(apply(~base.transform, corners)))

    @cached_property
    def _index(self) -> dict[str | None, tuple[Any, Any]]:
        """A tree of footprints for each CRS, a hair inside the edges so that neighbours do not touch."""
        groups: dict[str | None, list[int]] = defaultdict(list)
        for number, sheet in enumerate(self.sheets):
            groups[sheet.grid.crs].append(number)

        def corners(grid: Grid) -> Any:
            return apply(grid.transform, _CORNERS * (grid.width - 0.02, grid.height - 0.02) + 0.01)

        return {
            crs: (
                shapely.STRtree(shapely.polygons(np.array([corners(self.sheets[n].grid) for n in numbers]))),
                np.array(numbers),
            )
            for crs, numbers in groups.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        return {"sheets": self.sheets}
