"""Which pixels `bounds` uses, and which of their labels are in doubt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.imagery import Mask
from terratutor.scoring.boundaries import MAX_WIDTH, edges, widths

_NEVER = MAX_WIDTH + 1


class Picks(NamedTuple):
    """Some labelled pixels of a chunk."""

    chunk: Chunk
    rows: NDArray[np.intp]
    cols: NDArray[np.intp]
    labels: Indices
    doubtful: NDArray[np.bool_]


@dataclass(frozen=True)
class PixelSample:
    """An even random sample of some chunks' labelled pixels. Every walk through it meets the same ones."""

    cache: Cache
    chunks: Sequence[Chunk]
    rate: float
    seed: int
    width: float = 0
    """Labels this near a boundary are in doubt. The fraction is the share taken of the next ring of pixels."""
    mask: Mask | None = None
    """Or those where this is set."""
    rims: bool = False
    """Whether the rim of unlabelled ground is a boundary too."""

    @classmethod
    def of(cls, cache: Cache, chunks: Sequence[Chunk], pixels: float, seed: int) -> "PixelSample":
        labelled = sum(np.count_nonzero(cache.get(chunk).labels != UNKNOWN) for chunk in chunks)
        return cls(cache, chunks, float(min(pixels / labelled, 1)), seed)

    def doubting(self, share: float) -> "PixelSample":
        """With the width that puts a share of the labels in doubt, or as many as lie near any boundary."""
        counts = np.zeros(_NEVER + 1, np.int64)
        for chunk in self.chunks:
            counts += np.bincount(self._widths(chunk)[self.cache.get(chunk).labels != UNKNOWN], minlength=_NEVER + 1)
        within = counts.cumsum()[:_NEVER] / counts.sum()
        ring = int(np.searchsorted(within, share))
        if ring == _NEVER:
            return replace(self, width=MAX_WIDTH)
        return replace(self, width=ring - float((within[ring] - share) / (within[ring] - within[ring - 1])))

    def __iter__(self) -> Iterator[Picks]:
        for number, chunk in enumerate(self.chunks):
            random, labels = np.random.default_rng([self.seed, number]), self.cache.get(chunk).labels
            at = np.nonzero((labels != UNKNOWN) & (random.random(labels.shape, np.float32) < self.rate))
            if self.mask:
                sheet, grid = self.cache.dataset.splits[chunk.split].place(chunk)
                doubtful = self.mask.hidden([sheet], grid)[at]
            elif self.width:
                doubtful = self._widths(chunk)[at] - random.random(len(at[0])) <= self.width
            else:
                doubtful = np.zeros(len(at[0]), bool)
            if len(doubtful):
                yield Picks(chunk, at[0], at[1], labels[at], doubtful)

    def _widths(self, chunk: Chunk) -> NDArray[np.uint8]:
        """The labels are read beyond the chunk, since a boundary may lie just outside."""
        split = self.cache.dataset.splits[chunk.split]
        sheet = split.sheets[chunk.sheet]
        grid = split.grid(sheet)
        wide = chunk.window.grown(MAX_WIDTH) & grid.window
        labels = split.reference(sheet, grid.crop(wide))
        return widths(edges(labels, np.ones(labels.shape, bool) if self.rims else None))[
            chunk.window.within(wide).slices
        ]
