"""Random crops. A batch depends on its seed and step alone, so any process can draw any batch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.anchors import Anchors, find_anchors
from terratutor.data.cache import Cache, Decoded
from terratutor.data.dataset import Chunk
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.survey import SplitSurvey
from terratutor.geo.grid import Window

_CROPS_PER_VISIT = 4
"""Crops from each chunk of a data set too large to survey, where a visit may cost a decoding."""

_RARE = 0.005
"""Classes rarer than this share are favoured no further: a few stray pixels should not fill every batch."""


class Crops(NamedTuple):
    values: NDArray[np.float32]
    """(crops, bands, side, side); NaN is nodata, and what lies outside a small sheet."""
    labels: Indices


class Taught(NamedTuple):
    """A chunk whose unlabelled ground a teacher has labelled."""

    path: Path
    """Holds the user's labels and the teacher's, as class indices."""
    anchors: Anchors
    """Among the teacher's."""


Spot = tuple[Chunk, int, int]


class _Table:
    """Anchors of many chunks, to draw from by weight."""

    def __init__(self, anchors: Mapping[Chunk, Anchors], favour: NDArray[Any], needs_all: bool) -> None:
        self._chunks = list(anchors)
        self._anchors = np.concatenate(list(anchors.values()))
        self._owners = np.repeat(np.arange(len(anchors)), [len(group) for group in anchors.values()])
        weights = self._anchors["pixels"] * favour[self._anchors["index"]]
        self._ends = np.cumsum(weights * (self._anchors["complete"] | (not needs_all)))

    def draw(self, random: np.random.Generator, count: int) -> list[Spot]:
        if not len(self._ends) or not self._ends[-1]:
            return []
        picks = np.searchsorted(self._ends, random.random(count) * self._ends[-1], side="right")
        chosen = self._anchors[picks]
        chunks = [self._chunks[owner] for owner in self._owners[picks]]
        return list(zip(chunks, chosen["row"].tolist(), chosen["col"].tolist(), strict=True))


@dataclass(frozen=True)
class Sampler:
    """Each crop holds a labelled pixel, drawn with a weight of its class's share to the power of -`balance`."""

    cache: Cache
    survey: SplitSurvey
    side: int
    balance: float = 0.5
    needs_all: bool = False
    """Draw only where the privileged bands are there too."""
    taught: Mapping[Chunk, Taught] | None = None

    def batch(self, seed: int, step: int, size: int) -> Crops:
        random = np.random.default_rng([seed, step])
        borrowed = int(random.binomial(size, self._taught_share))
        spots = self._taught_table.draw(random, borrowed) if borrowed else []
        spots += self._draw_unread(random, int(random.binomial(size - len(spots), self.survey.unread_share)))
        spots += self._table.draw(random, size - len(spots))
        shape = (size, len(self.cache.dataset.bands), self.side, self.side)
        crops = Crops(np.empty(shape, np.float32), np.empty((size, self.side, self.side), np.uint8))
        offsets = random.integers(self.side, size=(size, 2)).tolist()
        for at, (chunk, row, col), (down, across) in zip(random.permutation(size), spots, offsets, strict=True):
            self._cut(self._decoded(chunk), row - down, col - across, crops.values[at], crops.labels[at])
        return crops

    def _decoded(self, chunk: Chunk) -> Decoded:
        decoded = self.cache.get(chunk)
        if self.taught and chunk in self.taught:
            return decoded._replace(labels=np.load(self.taught[chunk].path, mmap_mode="r"))
        return decoded

    def _cut(self, decoded: Decoded, row: int, col: int, values: NDArray[Any], labels: Indices) -> None:
        height, width = decoded.labels.shape
        row, col = max(min(row, height - self.side), 0), max(min(col, width - self.side), 0)
        window = Window(row, col, self.side, self.side) & Window(0, 0, height, width)
        if window.size < labels.size:
            values[:], labels[:] = np.nan, UNKNOWN
        values[:, : window.height, : window.width] = decoded.values[:, *window.slices]
        labels[: window.height, : window.width] = decoded.labels[window.slices]

    def _draw_unread(self, random: np.random.Generator, count: int) -> Iterator[Spot]:
        for start in range(0, count, _CROPS_PER_VISIT):
            chunk = self.survey.unread[random.integers(len(self.survey.unread))]
            table = _Table({chunk: find_anchors(self.cache.get(chunk))}, self._favour, self.needs_all)
            yield from table.draw(random, min(_CROPS_PER_VISIT, count - start))

    @cached_property
    def _favour(self) -> NDArray[np.float64]:
        return np.asarray(np.maximum(self.survey.class_pixels / self.survey.labelled, _RARE) ** -self.balance)

    @cached_property
    def _table(self) -> _Table:
        return _Table(self.survey.anchors, self._favour, self.needs_all)

    @cached_property
    def _taught_table(self) -> _Table:
        return _Table({c: taught.anchors for c, taught in (self.taught or {}).items()}, self._favour, False)

    @cached_property
    def _taught_share(self) -> float:
        """The teacher's share of the labels, but the user's own keep a quarter of the crops."""
        pixels = sum(float(taught.anchors["pixels"].sum()) for taught in (self.taught or {}).values())
        return min(pixels / (pixels + self.survey.labelled_in_all), 0.75)
