"""Areas and accuracies from a stratified sample of points (Olofsson et al. 2014).

Every score is a function of totals that the sample estimates, and its variance is that of its linear part. With the
map's classes as strata this gives the paper's equations 1 to 10, and it holds for other strata, and for IoU, too.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices, Legend
from terratutor.scoring.confusion import OVERALL, Confusion, Measures, Scores, fields, measure
from terratutor.scoring.estimates import Areas, ClassArea, Comparison, Summary
from terratutor.scoring.intervals import Statistic, difference

Z = 1.96
_OF_CLASS = {"area": "area", "users_accuracy": "class precision", "producers_accuracy": "class recall"}


def allocate(pixels: NDArray[np.int64], points: int, least: int) -> NDArray[np.int64]:
    """Points for each stratum, in proportion to its size, but no fewer than `least` or more than it has pixels."""
    points = min(points, int(pixels.sum()))
    floor = np.minimum(pixels, min(least, points // int(np.count_nonzero(pixels))))
    low, high = 0.0, 1.0
    for _ in range(80):
        rate = (low + high) / 2
        low, high = (rate, high) if np.maximum(floor, rate * pixels).sum() <= points else (low, rate)
    wanted = np.maximum(floor, low * pixels)
    counts: NDArray[np.int64] = np.floor(wanted).astype(np.int64)
    counts[np.argsort(counts - wanted, kind="stable")[: points - counts.sum()]] += 1
    return counts


@dataclass(frozen=True)
class Sample:
    """Points that have a class in both the reference and the map."""

    legend: Legend
    strata: NDArray[np.intp]
    sizes: NDArray[np.float64]
    """The area of each stratum."""
    reference: Indices
    predicted: Indices

    def areas(self, mapped: NDArray[np.float64], unit: str, probability_sample: bool) -> Areas:
        """`mapped` is each class's area on the map."""
        values, intervals = self._scores()
        points = np.bincount(self.predicted, minlength=len(self.legend))
        classes = [
            ClassArea(
                code=item.code,
                name=item.name,
                points=int(points[index]),
                mapped=float(mapped[index]),
                **fields(values, intervals, _OF_CLASS, index),
            )
            for index, item in enumerate(self.legend.classes)
            if mapped[index] or values["area"][index]
        ]
        overall = fields(values, intervals, ["accuracy"])
        weights = self.sizes[self.strata] / np.bincount(self.strata)[self.strata]
        matrix = np.zeros((len(self.legend),) * 2)
        np.add.at(matrix, (self.reference, self.predicted), weights / weights.sum())
        return Areas(
            probability_sample=probability_sample,
            unit=unit,
            classes=tuple(classes),
            confusion=matrix.tolist(),
            **overall,
        )

    def scores(self) -> Scores:
        """Those of the whole map. The counts in them stay those of the points."""
        confusion, (values, intervals) = Confusion(self.legend), self._scores()
        confusion.add(self.reference, self.predicted)
        return confusion.scores(values=values, intervals=intervals)

    def comparison(self, other: Indices, name: str) -> Comparison:
        """With another map's classes at the same points, of which it must have some."""
        statistic = partial(measure, legend=self.legend)
        maps, both = [self.predicted, other], other != UNKNOWN
        theirs = self._estimate(maps, lambda counts: statistic(counts[..., 1, :, :]), 0)
        return Comparison(
            against=name,
            pixels=int(both.sum()),
            other=Summary(**fields(*theirs, OVERALL)),
            difference=Summary(**fields(*self._estimate(maps, difference(statistic, -3), -1), OVERALL)),
        )

    def _scores(self) -> tuple[Measures, Measures]:
        def statistic(counts: NDArray[Any]) -> Measures:
            return {**measure(counts[..., 0, :, :], self.legend), "area": counts[..., 0, 1, :]}

        return self._estimate([self.predicted], statistic, 0)

    def _estimate(self, maps: list[Indices], statistic: Statistic, lowest: float) -> tuple[Measures, Measures]:
        """`statistic` takes (..., maps, 3, classes) margins."""
        kinds, counts = np.unique(np.column_stack([self.strata, self.reference, *maps]), axis=0, return_counts=True)
        strata, classes = kinds[:, 0], np.arange(len(self.legend))
        true, mapped = kinds[:, 1, None, None] == classes, kinds[:, 2:, None] == classes
        margins = np.stack(np.broadcast_arrays(true & mapped, true, mapped), axis=2).astype(float)
        margins[(kinds[:, 2:] == UNKNOWN).any(axis=1)] = 0
        drawn = np.bincount(strata, counts)[strata]
        weights = self.sizes[strata] / drawn
        total = np.tensordot(weights * counts, margins, 1)

        step = 1e-5 * weights.min()
        values, nudged, intervals = statistic(total), statistic(total + step * margins), {}
        members = (np.unique(strata)[:, None] == strata).astype(float)
        for name, value in values.items():
            slopes = (nudged[name] - value) / step
            deviations = slopes - members.T @ ((members * counts / drawn) @ slopes)
            reach = Z * np.sqrt((counts * weights**2 * drawn / np.maximum(drawn - 1, 1)) @ deviations**2)
            intervals[name] = np.stack([value - reach, value + reach]).clip(lowest, None if name == "area" else 1)
        return values, intervals if drawn.max() > 1 else {}
