"""Counts kept by squares of ground. Neighbouring pixels err together, so squares are the unit of evidence."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.geo.grid import Grid, Window

ENOUGH = 12
"""Blocks are the largest squares of which there are still this many, allowing for their unequal weights."""

_MOST_CELLS = 256


def frames(grids: Sequence[Grid]) -> list[Window]:
    """A place for each grid in one plane of pixels, where neighbours on the ground stay neighbours.

    Those with no coordinates lie in a row above the rest, each from the corner of a square of its own.
    """
    base = next((grid for grid in grids if grid.placed), None)
    step = 1 << (max((max(grid.shape) for grid in grids), default=1) - 1).bit_length()
    return [
        Window(*(base.window_over(grid)[:2] if base and grid.placed else (-(step << 20), number * step)), *grid.shape)
        for number, grid in enumerate(grids)
    ]


def placed(window: Window, frame: Window) -> Window:
    """A window that is counted from a frame's corner, in the frame's own plane."""
    return window._replace(row=window.row + frame.row, col=window.col + frame.col)


class Blocks:
    """Sums arrays of counts in square cells, which double in size whenever there are too many."""

    def __init__(self) -> None:
        self._side = 1
        self._cells: dict[tuple[int, int], NDArray[Any]] = {}

    def add(self, window: Window, count: Callable[[tuple[slice, slice]], NDArray[Any]]) -> None:
        """`count` is asked for each cell's part of the window, as slices from the window's corner."""
        while window.size > _MOST_CELLS * self._side**2 or max(window[2:]) > _MOST_CELLS * self._side:
            self._coarsen()
        for (row, rows), (col, cols) in product(self._cuts(*window[::2]), self._cuts(*window[1::2])):
            self._accrue((row, col), count((rows, cols)))
        while len(self._cells) > _MOST_CELLS:
            self._coarsen()

    def add_points(self, places: NDArray[np.int64], count: Callable[[NDArray[np.intp]], NDArray[Any]]) -> None:
        """`places` are (n, 2) rows and columns. `count` is asked for the numbers of each cell's points."""
        while len(found := np.unique(_keys(places // self._side))) > _MOST_CELLS:
            for _ in range(max(int(np.log2(len(found) / _MOST_CELLS) / 2), 1)):
                self._coarsen()
        keys = _keys(places // self._side)
        for key in found:
            numbers = np.flatnonzero(keys == key)
            self._accrue(tuple((places[numbers[0]] // self._side).tolist()), count(numbers))

    def joined(self) -> tuple[NDArray[Any], int]:
        """The counts of each block along a first axis, and the blocks' side."""
        places = np.array(sorted(self._cells))
        blocks = cells = np.array([self._cells[row, col] for row, col in places.tolist()])
        places, factor = places - places.min(axis=0), 1
        while True:
            larger = factor + max(factor // 4, 1)
            found, owners = np.unique(places // larger, axis=0, return_inverse=True)
            sums = np.zeros((len(found), *cells.shape[1:]), cells.dtype)
            np.add.at(sums, owners.ravel(), cells)
            if effective_number(sums) < ENOUGH:
                return blocks, factor * self._side
            blocks, factor = sums, larger

    def __bool__(self) -> bool:
        return bool(self._cells)

    def _cuts(self, start: int, length: int) -> list[tuple[int, slice]]:
        edges = [0, *range(self._side - start % self._side, length, self._side), length]
        return [((start + low) // self._side, slice(low, high)) for low, high in pairwise(edges)]

    def _coarsen(self) -> None:
        cells, self._cells, self._side = self._cells, {}, 2 * self._side
        for (row, col), counts in cells.items():
            self._accrue((row >> 1, col >> 1), counts)

    def _accrue(self, key: Any, counts: NDArray[Any]) -> None:
        if counts.any():
            self._cells[key] = self._cells[key] + counts if key in self._cells else counts


def effective_number(blocks: NDArray[Any]) -> float:
    """Kish's: the number of equal blocks that would tell as much."""
    sizes = blocks.reshape(len(blocks), -1).sum(axis=1, dtype=float)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _keys(cells: NDArray[np.int64]) -> NDArray[np.int64]:
    rows, cols = (cells - cells.min(axis=0)).T
    return np.asarray(rows * (cols.max() + 1) + cols)
