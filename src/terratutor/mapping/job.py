"""One map to make: its imagery, its grid, and how the model's pixels lie on that grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from terratutor.geo.grid import TOLERANCE, Grid, Window
from terratutor.geo.imagery import Imagery
from terratutor.geo.shapes import Shapes
from terratutor.mapping.tiling import Block, Tiling

Adjustment = tuple[tuple[float, float], ...]
"""A gain and an offset for each band."""


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    imagery: Imagery
    grid: Grid
    """That of the map."""
    pixel_size: float | None
    """The model's."""
    area: Shapes | None = None
    adjustment: Adjustment | None = None
    wanted: Callable[[Grid], bool] | None = None
    """Rules out parts that need no map, such as ground with no label when scoring."""

    @cached_property
    def ratios(self) -> tuple[float, float]:
        """The map's pixels along one of the model's, down and across."""
        return self.grid.ratios_to(self.pixel_size)

    @cached_property
    def model_grid(self) -> Grid:
        return self.grid if self.ratios == (1, 1) else self.grid.coarsened(*self.ratios)

    @property
    def pixels(self) -> int:
        """How many the network is given, at most."""
        return self.model_grid.window.size

    def blocks(self, tiling: Tiling) -> list[Block]:
        """Those with something to map. Imagery beyond the map's edge is read too, as context."""
        sheets = self.imagery.images.sheets
        alone = len(sheets) == 1 and sheets[0].grid == self.grid
        whole = self.model_grid.window
        return [b for b in tiling.blocks(whole.grown(0 if alone else tiling.overlap)) if self.needs(b.window)]

    def needs(self, window: Window) -> bool:
        """Whether a window of the model's grid may have pixels to map."""
        window &= self.model_grid.window
        if not window.size:
            return False
        grid = self.model_grid.crop(window)
        if (self.area and not len(self.area.touching(grid))) or (self.wanted and not self.wanted(grid)):
            return False
        return bool(self.imagery.images.touching(grid))

    def map_window(self, window: Window) -> Window:
        """The map's pixels whose centres lie in a window of the model's grid."""
        top, bottom = (_first_past(edge, self.ratios[0]) for edge in (window.row, window.row + window.height))
        left, right = (_first_past(edge, self.ratios[1]) for edge in (window.col, window.col + window.width))
        return Window(top, left, bottom - top, right - left) & self.grid.window

    @property
    def refinement(self) -> tuple[int, int]:
        """The parts into which each of the model's pixels is cut, so that a finer map has smooth edges."""
        down, across = (min(max(math.ceil(ratio - TOLERANCE), 1), 8) for ratio in self.ratios)
        return down, across

    def picks(self, window: Window, axis: int) -> NDArray[np.intp]:
        """For each of the map's rows or columns in a model's window, the refined one that it shows."""
        target, parts = self.map_window(window), self.refinement[axis]
        centres = target[axis] + np.arange(target[axis + 2]) + 0.5
        refined = (centres / self.ratios[axis] - window[axis]) * parts
        return np.asarray(np.floor(refined).astype(np.intp).clip(0, window[axis + 2] * parts - 1))


def _first_past(edge: int, ratio: float) -> int:
    return math.ceil(edge * ratio - 0.5)
