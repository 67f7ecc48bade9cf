"""Random crops. A batch depends on its seed and step alone, so any process can draw any batch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.anchors import Anchors, find_anchors
from terratutor.data.cache import Cache, Decoded
from terratutor.data.context import SERIES, Inputs, read_context
from terratutor.data.dataset import Chunk
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.series import PATCH_SIDE
from terratutor.data.survey import SplitSurvey
from terratutor.geo.grid import Window

_CROPS_PER_VISIT = 4
"""Crops from each chunk of a data set too large to survey, where a visit may cost a decoding."""

SHEET_LABELS = "sheet_labels"
"""Beside a series: the labels of the whole sheet, at four to each of the series' pixels."""

COVER_LABELS = "cover_labels"
"""For change: (2, side, side), the land cover of each date."""

_RARE = 0.005
"""Classes rarer than this share are favoured no further: a few stray pixels should not fill every batch."""


class Crops(NamedTuple):
    values: NDArray[np.float32]
    """(crops, bands, side, side); NaN is nodata, and what lies outside a small sheet."""
    labels: Indices
    context: dict[str, NDArray[Any]]
    """For each crop, what is known of its whole sheet."""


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
    context: Inputs = field(default_factory=dict)
    in_turn: bool = False
    """Take one crop of each chunk before any gets a second, as an epoch over patches does."""
    cover: bool = False

    def batch(self, seed: int, step: int, size: int) -> Crops:
        random = np.random.default_rng([seed, step])
        borrowed = int(random.binomial(size, self._taught_share))
        spots = self._taught_table.draw(random, borrowed) if borrowed else []
        if self.in_turn:
            spots += self._draw_in_turn(random, seed, range(step * size, (step + 1) * size - len(spots)))
        spots += self._draw_unread(random, int(random.binomial(size - len(spots), self.survey.unread_share)))
        spots += self._table.draw(random, size - len(spots))
        shape = (size, len(self.cache.dataset.bands), self.side, self.side)
        crops = Crops(np.empty(shape, np.float32), np.empty((size, self.side, self.side), np.uint8), {})
        offsets = random.integers(self.side, size=(size, 2)).tolist()
        order = random.permutation(size)
        if self.cover:
            crops.context[COVER_LABELS] = np.empty((size, 2, self.side, self.side), np.uint8)
        for at, (chunk, row, col), (down, across) in zip(order, spots, offsets, strict=True):
            decoded, corner = self._decoded(chunk), (row - down, col - across)
            self._cut(decoded.values, corner, crops.values[at], np.nan)
            self._cut(decoded.labels, corner, crops.labels[at], UNKNOWN)
            if self.cover:
                self._cut(self.cache.cover(chunk), corner, crops.context[COVER_LABELS][at], UNKNOWN)
        if self.context:
            known = {chunk: self._context(chunk) for chunk in dict.fromkeys(spot[0] for spot in spots)}
            rows = [known[spots[at][0]] for at in np.argsort(order)]
            crops.context.update({name: np.stack([row[name] for row in rows]) for name in rows[0]})
        return crops

    def _context(self, chunk: Chunk) -> dict[str, NDArray[Any]]:
        place = self.cache.dataset.place(chunk)
        context: dict[str, NDArray[Any]] = read_context(self.context, place)
        if SERIES in context:
            side, labels = 4 * PATCH_SIDE, self.cache.get(chunk).labels
            whole = self.cache.dataset.splits[chunk.split].grid(place.sheet).shape
            rows, cols = (
                ((np.arange(side) + 0.5) * whole[axis] / side).astype(int) - chunk.window[axis] for axis in (0, 1)
            )
            inside = np.outer((rows >= 0) & (rows < labels.shape[0]), (cols >= 0) & (cols < labels.shape[1]))
            picked = labels.take(rows, 0, mode="clip").take(cols, 1, mode="clip")
            context[SHEET_LABELS] = np.where(inside, picked, np.uint8(UNKNOWN))
        return context

    def _decoded(self, chunk: Chunk) -> Decoded:
        decoded = self.cache.get(chunk)
        if self.taught and chunk in self.taught:
            return decoded._replace(labels=np.load(self.taught[chunk].path, mmap_mode="r"))
        return decoded

    def _cut(self, source: NDArray[Any], corner: tuple[int, int], crop: NDArray[Any], outside: float) -> None:
        (height, width), (row, col) = source.shape[-2:], corner
        row, col = max(min(row, height - self.side), 0), max(min(col, width - self.side), 0)
        window = Window(row, col, self.side, self.side) & Window(0, 0, height, width)
        if window.size < self.side**2:
            crop[:] = outside
        crop[..., : window.height, : window.width] = source[..., *window.slices]

    def _draw_unread(self, random: np.random.Generator, count: int) -> Iterator[Spot]:
        for start in range(0, count, _CROPS_PER_VISIT):
            chunk = self.survey.unread[random.integers(len(self.survey.unread))]
            yield from self._draw_in(chunk, random, min(_CROPS_PER_VISIT, count - start))

    def _draw_in_turn(self, random: np.random.Generator, seed: int, turns: range) -> Iterator[Spot]:
        chunks = [*self.survey.anchors, *self.survey.unread]
        orders = {
            epoch: np.random.default_rng([seed, epoch, 2]).permutation(len(chunks))
            for epoch in {turn // len(chunks) for turn in turns}
        }
        for epoch, place in (divmod(turn, len(chunks)) for turn in turns):
            yield from self._draw_in(chunks[orders[epoch][place]], random, 1)

    def _draw_in(self, chunk: Chunk, random: np.random.Generator, count: int) -> list[Spot]:
        anchors = self.survey.anchors.get(chunk)
        anchors = find_anchors(self.cache.get(chunk)) if anchors is None else anchors
        return _Table({chunk: anchors}, self._favour, self.needs_all).draw(random, count)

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
