"""Geometries in a CRS, and burning them into any grid."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize

from terratutor.geo.crs import move_shapes, same_crs
from terratutor.geo.grid import Grid, Window, apply

NOTHING = -1


@dataclass(frozen=True, eq=False)
class Shapes:
    """Where geometries overlap, the later one wins."""

    geometries: NDArray[Any]
    crs: str | None

    def __len__(self) -> int:
        return len(self.geometries)

    def take(self, numbers: Sequence[int] | NDArray[Any]) -> "Shapes":
        return Shapes(self.geometries[numbers], self.crs)

    @cached_property
    def tree(self) -> Any:
        return shapely.STRtree(self.geometries)

    def touching(self, grid: Grid) -> NDArray[np.intp]:
        around = grid.crop(grid.window.grown(1)).footprint(self.crs)
        return np.sort(self.tree.query(around, predicate="intersects"))

    def burn(self, grid: Grid) -> NDArray[np.int32]:
        """For each pixel, the number of the geometry at its centre, or `NOTHING`."""
        numbers = self.touching(grid)
        if not len(numbers):
            return np.full(grid.shape, NOTHING, np.int32)
        geometries = self.geometries[numbers]
        if not same_crs(self.crs, grid.crs):
            # A long straight edge is a curve in another CRS, and far parts may lie outside that CRS.
            box = grid.crop(grid.window.grown(2)).footprint(self.crs).envelope
            large = ~shapely.contains(box, geometries)
            geometries[large] = shapely.intersection(geometries[large], box)
            geometries = move_shapes(shapely.segmentize(geometries, box.length / 64), self.crs, grid.crs)
        parts, owners = shapely.get_parts(geometries, return_index=True)
        pairs = [(p, n) for p, n in zip(parts, numbers[owners].tolist(), strict=True) if not p.is_empty]
        burnt = np.full(grid.shape, NOTHING, np.int32)
        if pairs:
            rasterize(pairs, out=burnt, transform=grid.transform)
        return burnt

    def covers(self, grid: Grid) -> NDArray[np.bool_]:
        return np.asarray(self.burn(grid) != NOTHING)

    def window_in(self, grid: Grid) -> Window:
        """The window of `grid`, clipped to it, that holds every geometry."""
        hulls = shapely.convex_hull(self.geometries)
        hulls = shapely.segmentize(hulls, np.maximum(shapely.length(hulls) / 64, 1e-9))
        points = shapely.get_coordinates(move_shapes(hulls, self.crs, grid.crs))
        return Window.around(apply(~grid.transform, points)) & grid.window

    def identity(self) -> object:
        return self.crs, hashlib.sha256(b"".join(shapely.to_wkb(self.geometries))).hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        return {"geometries": self.geometries, "crs": self.crs}
