"""Windows and grids: where pixels lie, without any I/O."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from terratutor.geo.crs import metres_from, move_points, same_crs

TOLERANCE = 1e-3
"""Positions closer than this share of a pixel are one position."""

SCALE_TOLERANCE = 0.05
"""Pixel sizes closer than this are one size: resampling would blur more than it corrects."""

MAX_ENLARGEMENT = 4
"""Imagery coarser than a model's pixels by more than this has too little of the detail that it learnt."""

_STEPS = np.linspace(0, 1, 8, endpoint=False)
_RING = np.column_stack([np.r_[_STEPS, [1] * 8, 1 - _STEPS, [0] * 8], np.r_[[0] * 8, _STEPS, [1] * 8, 1 - _STEPS]])
"""Points around the unit square, close enough to follow an edge that another CRS bends."""


class Window(NamedTuple):
    """A rectangle of whole pixels. It may reach outside its grid."""

    row: int
    col: int
    height: int
    width: int

    @classmethod
    def around(cls, points: NDArray[np.float64]) -> "Window":
        """The smallest window that holds (n, 2) points given as column, row."""
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            return cls(0, 0, 0, 0)
        left, top = (math.floor(value + TOLERANCE) for value in points.min(axis=0))
        right, bottom = (math.ceil(value - TOLERANCE) for value in points.max(axis=0))
        return cls(top, left, max(bottom - top, 0), max(right - left, 0))

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.col, self.col + self.width)

    def grown(self, margin: int) -> "Window":
        return Window(self.row - margin, self.col - margin, self.height + 2 * margin, self.width + 2 * margin)

    def within(self, outer: "Window") -> "Window":
        """This window, counted from the corner of another."""
        return self._replace(row=self.row - outer.row, col=self.col - outer.col)

    def scaled(self, down: int, across: int) -> "Window":
        return Window(self.row * down, self.col * across, self.height * down, self.width * across)

    def __and__(self, other: "Window") -> "Window":
        row, col = max(self.row, other.row), max(self.col, other.col)
        bottom = min(self.row + self.height, other.row + other.height)
        right = min(self.col + self.width, other.col + other.width)
        return Window(row, col, max(bottom - row, 0), max(right - col, 0))

    def strips(self, rows: int) -> list["Window"]:
        starts = range(self.row, self.row + self.height, rows)
        return [Window(start, self.col, rows, self.width) & self for start in starts]

    def split(self, side: int) -> list["Window"]:
        """The fewest near-equal windows of at most `side` pixels that cover this one, row by row."""

        def cuts(start: int, length: int) -> list[tuple[int, int]]:
            parts = max(-(-length // side), 1)
            edges = [start + length * part // parts for part in range(parts + 1)]
            return [(low, high - low) for low, high in pairwise(edges)]

        columns = cuts(self.col, self.width)
        return [Window(r, c, h, w) for r, h in cuts(self.row, self.height) for c, w in columns]


def apply(transform: Affine, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """An affine map of (n, 2) points."""
    a, b, c, d, e, f = transform.a, transform.b, transform.c, transform.d, transform.e, transform.f
    return np.asarray(points @ np.array([[a, d], [b, e]]) + (c, f))


@dataclass(frozen=True, slots=True)
class Grid:
    """A shape, and the place of its pixels on the ground."""

    height: int
    width: int
    transform: Affine
    crs: str | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def placed(self) -> bool:
        """Whether the grid has coordinates at all. A plain PNG has none."""
        return self.transform != Affine.identity()

    def crop(self, window: Window) -> "Grid":
        shift = Affine.translation(window.col, window.row)
        return Grid(window.height, window.width, self.transform @ shift, self.crs)

    def coarsened(self, down: float, across: float) -> "Grid":
        """The same ground from the same corner, in pixels that are so many times as large."""
        height = max(math.ceil(self.height / down - TOLERANCE), 1)
        width = max(math.ceil(self.width / across - TOLERANCE), 1)
        return Grid(height, width, self.transform @ Affine.scale(across, down), self.crs)

    def outline(self, crs: str | None = None) -> NDArray[np.float64]:
        """Points along the edge, in `crs` or the grid's own."""
        return move_points(apply(self.transform, _RING * (self.width, self.height)), self.crs, crs)

    def footprint(self, crs: str | None = None) -> Any:
        outline = self.outline(crs)
        return shapely.polygons(outline) if np.isfinite(outline).all() else shapely.Polygon()

    def window_over(self, other: "Grid") -> Window:
        """The window of this grid, unclipped, that holds all of another."""
        return Window.around(apply(~self.transform, other.outline(self.crs)))

    def lattice_window(self, other: "Grid") -> Window | None:
        """The window of this grid that *is* the other, if its pixels coincide with ours."""
        if not same_crs(self.crs, other.crs):
            return None
        relative = ~self.transform @ other.transform
        col, row = round(relative.c), round(relative.f)
        errors = (
            relative.c - col,
            relative.f - row,
            (relative.a - 1) * other.width,
            (relative.e - 1) * other.height,
            relative.b * other.height,
            relative.d * other.width,
        )
        return Window(row, col, *other.shape) if max(map(abs, errors)) < TOLERANCE else None

    def pixel_metres(self) -> tuple[float, float] | None:
        """The true height and width of the central pixel; None where the grid is not on the Earth."""
        if self.crs is None or not self.placed:
            return None
        t = self.transform
        x, y = t @ (self.width / 2, self.height / 2)
        # Rounding the place to some kilometres lets thousands of neighbouring sheets share one answer.
        return _pixel_metres(self.crs, float(f"{x:.3g}"), float(f"{y:.3g}"), (t.b, t.e), (t.a, t.d))

    def pixel_hectares(self) -> float | None:
        metres = self.pixel_metres()
        return metres[0] * metres[1] / 10_000 if metres else None

    def ratios_to(self, pixel_size: float | None) -> tuple[float, float]:
        """How many of our pixels make one of `pixel_size` metres, down and across; 1 if either is unknown."""
        metres = self.pixel_metres() if pixel_size else None
        if metres is None or pixel_size is None:
            return 1.0, 1.0
        return _snap(pixel_size / metres[0]), _snap(pixel_size / metres[1])


@lru_cache(maxsize=4096)
def _pixel_metres(crs: str, x: float, y: float, *steps: tuple[float, float]) -> tuple[float, float] | None:
    origin = np.array([x, y])
    down, across = metres_from(origin, origin + np.array(steps), crs).tolist()
    return (down, across) if math.isfinite(down + across) and down * across > 0 else None


def _snap(ratio: float) -> float:
    """A ratio near a whole number, or near one over a whole number, becomes that."""
    whole = round(ratio) if ratio >= 1 else 1 / round(1 / ratio)
    return float(whole) if abs(ratio / whole - 1) <= SCALE_TOLERANCE else ratio


def same_scale(one: float | None, other: float | None) -> bool:
    """Whether two pixel sizes are as good as equal, or both unknown."""
    return abs((one or 1e-9) / (other or 1e-9) - 1) <= SCALE_TOLERANCE
