"""Cutting a grid into blocks of overlapping tiles: integer arithmetic, with no I/O.

Tiles in one block are blended where they overlap. Blocks share nothing, so that each can be finished,
stored and resumed alone: they overlap twice as far, and meet in the middle.
"""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from terratutor.geo.grid import Window
from terratutor.model.card import Geometry

TILE_BYTES = 200 << 20
"""The memory that the network may take for one tile."""

_LARGEST_TILE = 1536
_LARGEST_PIECE = 4096
_WIDEST_OVERLAP = 128


class Span(NamedTuple):
    """A tile along one axis: it reads `start` to `stop`, and gives the map from `first` to `last`."""

    start: int
    stop: int
    first: int
    last: int


class Block(NamedTuple):
    rows: tuple[Span, ...]
    cols: tuple[Span, ...]

    @property
    def tiles(self) -> int:
        return len(self.rows) * len(self.cols)

    @property
    def window(self) -> Window:
        """The part of the map that it gives."""
        top, left = self.rows[0].first, self.cols[0].first
        return Window(top, left, self.rows[-1].last - top, self.cols[-1].last - left)


@dataclass(frozen=True)
class Tiling:
    """Lengths are in the model's pixels."""

    tile: int
    overlap: int
    multiple: int
    stride: int
    block: tuple[int, int] = (4, 4)
    """Tiles in a block, down and across."""
    cache_bytes: int = 16 << 20
    """GDAL's room for decoded parts of the images."""

    @classmethod
    def choose(cls, geometry: Geometry, values: int, precision: str, enlargement: float) -> "Tiling":
        """The largest tile that the memory budget allows, overlapping the next by the network's reach.

        `values` is the count of bands and logits for one pixel, and `enlargement` the map's pixels along one
        of the model's.
        """
        unit = geometry.multiple
        overlap = _round_up(max(min(geometry.reach, _WIDEST_OVERLAP), 8 * geometry.stride), unit)
        # A layer's input and output are held at once; so are a few tiles on their way in and out.
        per_pixel = 2.5 * geometry.activations * (1 if precision == "int8" else 4) + 20 * values
        side = min(math.sqrt(TILE_BYTES / per_pixel), _LARGEST_TILE, _LARGEST_PIECE / enlargement)
        tile = max(int(side) // unit * unit, 5 * overlap)
        across = max(min(round(6000 / (tile * max(enlargement, 1))), 8), 1)
        return cls(tile, overlap, unit, geometry.stride, (across, across))

    def blocks(self, area: Window) -> list[Block]:
        rows = self._groups(area.row, area.height, self.block[0])
        cols = self._groups(area.col, area.width, self.block[1])
        return [Block(row, col) for row in rows for col in cols]

    def _groups(self, origin: int, length: int, per_block: int) -> list[tuple[Span, ...]]:
        """The fewest tiles that cover a length, near-equal in size, in groups of `per_block`."""
        length = _round_up(length, self.multiple)

        def shared(count: int) -> int:
            return self.overlap * (count - 1 + (count - 1) // per_block)

        count = max(length // self.tile, 1)
        while count * self.tile - shared(count) < length:
            count += 1
        units = (length + shared(count)) // self.multiple
        sizes = [(units * (n + 1) // count - units * n // count) * self.multiple for n in range(count)]
        between = [n % per_block == 0 for n in range(1, count)]
        steps = [size - self.overlap * (1 + apart) for size, apart in zip(sizes, between, strict=False)]
        starts = list(accumulate(steps, initial=origin))
        # Inside a block, a tile takes over one cell into the overlap: its blend covers the rest.
        cuts = [s + (self.overlap if apart else self.stride) for s, apart in zip(starts[1:], between, strict=True)]
        edges = [origin, *cuts, origin + length]
        spans = [Span(starts[n], starts[n] + sizes[n], edges[n], edges[n + 1]) for n in range(count)]
        return [tuple(spans[n : n + per_block]) for n in range(0, count, per_block)]


def _round_up(length: int, unit: int) -> int:
    return -(-length // unit) * unit
