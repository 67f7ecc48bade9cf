"""A map against a reference, counted window by window, and all the scores that follow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices, Legend
from terratutor.geo.grid import Window
from terratutor.scoring.blocks import Blocks, effective_number
from terratutor.scoring.boundaries import Mask, edges, measure_outlines, near
from terratutor.scoring.confusion import OVERALL, Confusion, Scores, count_pairs, fields, margins, measure
from terratutor.scoring.estimates import Boundaries, Comparison, Outlines, Summary
from terratutor.scoring.intervals import FEWEST_BLOCKS, difference, estimate
from terratutor.scoring.questions import Questions

_FEW_BLOCKS = 8


class Tally:
    """`against` names a second map, which is compared with the first on the pixels that both have."""

    def __init__(self, legend: Legend, questions: Questions, against: str | None = None) -> None:
        self.legend, self.questions, self.against = questions.scoring(legend), questions, against
        self.confusion = Confusion(self.legend)
        self._measure = partial(measure, legend=self.legend)
        self._all, self._outlines, self._paired = Blocks(), Blocks(), Blocks()

    def add(self, window: Window, reference: Indices, predicted: Indices, other: Indices | None = None) -> None:
        """The arrays show the window and a margin around it, as wide as the questions' boundary."""
        self.prepare(window, reference, predicted, other)()

    def prepare(
        self, window: Window, reference: Indices, predicted: Indices, other: Indices | None = None
    ) -> Callable[[], None]:
        """`add` in two halves. Any thread may run this one, and what it returns does the counting."""
        width = self.questions.boundary
        inner = window.within(window.grown(width)).slices
        band, outlines = None, []
        if width:
            known = (reference != UNKNOWN) & (predicted != UNKNOWN)
            true, drawn = edges(reference, known), edges(predicted, known)
            band = near(true, width)[inner]
            outlines = [drawn[inner] & band, drawn[inner], (true & near(drawn, width))[inner], true[inner]]

        def count() -> None:
            if outlines:
                self._outlines.add(window, lambda at: np.array([np.count_nonzero(mask[at]) for mask in outlines]))
            self._all.add(window, partial(self._count, reference[inner], predicted[inner], band))
            if other is not None:
                self._paired.add(window, partial(self._count_both, reference[inner], predicted[inner], other[inner]))

        return count

    def add_points(
        self, places: NDArray[np.int64], reference: Indices, predicted: Indices, other: Indices | None = None
    ) -> None:
        """Single pixels, at (n, 2) rows and columns."""
        self._all.add_points(places, partial(self._count, reference, predicted, None))
        if other is not None:
            self._paired.add_points(places, partial(self._count_both, reference, predicted, other))

    def scores(self, split: str | None = None) -> Scores:
        """There must be at least one pixel."""
        zones, side = self._all.joined()
        blocks, notes = zones.sum(axis=1), []
        if len(blocks) < FEWEST_BLOCKS:
            notes.append("The reference lies in too few places for intervals.")
        elif effective_number(blocks) < _FEW_BLOCKS:
            notes.append("Most of the reference lies in a few places, so the intervals are themselves rough.")
        if self.against and not self._paired:
            notes.append(f"{self.against} shares no labelled pixel with this map, so they were not compared.")
        scores = self.confusion.scores(split, notes, estimate(blocks, self._measure)[1])
        more = {"boundaries": self._boundaries(zones), "comparison": self._comparison()}
        return self.questions.doubting(scores.model_copy(update={"blocks": len(blocks), "block_side": side, **more}))

    def _count(self, reference: Indices, predicted: Indices, band: Mask | None, at: Any) -> NDArray[np.int64]:
        """The margins outside the band, and inside it."""
        matrices = count_pairs(reference[at], predicted[at], len(self.legend), None if band is None else band[at])
        self.confusion.matrix += matrices.sum(axis=0)
        return np.array([margins(matrix) for matrix in matrices])

    def _count_both(self, reference: Indices, one: Indices, other: Indices, at: Any) -> NDArray[np.int64]:
        gaps = (one[at] == UNKNOWN) | (other[at] == UNKNOWN)
        return np.array(
            [margins(count_pairs(reference[at], own[at], len(self.legend), gaps)[0]) for own in (one, other)]
        )

    def _summary(self, blocks: NDArray[np.int64]) -> Summary:
        filled = blocks[blocks.any(axis=(1, 2))]
        return Summary(**fields(*estimate(filled, self._measure), OVERALL))

    def _boundaries(self, zones: NDArray[np.int64]) -> Boundaries | None:
        if not self._outlines:
            return None
        values, intervals = estimate(self._outlines.joined()[0], measure_outlines)
        return Boundaries(
            width=self.questions.boundary,
            share=float(zones[:, 1, 1].sum() / zones[:, :, 1].sum()),
            interior=self._summary(zones[:, 0]),
            near=self._summary(zones[:, 1]),
            outlines=Outlines(**fields(values, intervals, list(values))),
        )

    def _comparison(self) -> Comparison | None:
        if not self.against or not self._paired:
            return None
        blocks = self._paired.joined()[0]
        return Comparison(
            against=self.against,
            pixels=int(blocks[:, 0, 1].sum()),
            other=self._summary(blocks[:, 1]),
            difference=Summary(**fields(*estimate(blocks, difference(self._measure, -3), shares=False), OVERALL)),
        )
