"""How far the doubtful training labels can move a classifier's test scores (Daudt et al. 2019, section 4).

Every score here is one that some labelling really reaches, so the true range is at least as wide.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import Indices, Legend
from terratutor.scoring.confusion import Confusion, margins, measure, ratio
from terratutor.scoring.linear import Fit, Floats, Solver
from terratutor.scoring.ranges import METRICS, Range, Ranges
from terratutor.scoring.rows import Rows

GOALS = tuple((metric, sign) for sign in (-1, 1) for metric in METRICS)

_SOFTNESS = (0.5, 0.05)
"""The softmax temperature of the first round and of the last."""

_ROUGHLY = 1000
"""Steps on the way are solved this much more loosely. Only where a search ends is reported, and solved in full."""


@dataclass(frozen=True)
class Problem:
    legend: Legend
    sure: Rows
    doubtful: Rows
    test: Rows

    def classes(self) -> Indices:
        """Those that a doubtful pixel may take: all that occur."""
        present = self.sure.class_pixels + self.doubtful.class_pixels + self.test.class_pixels
        return np.flatnonzero(present).astype(np.uint8)

    def close(self) -> None:
        for rows in (self.sure, self.doubtful, self.test):
            rows.close()


class Outcome(NamedTuple):
    """A labelling of the doubtful pixels, the classifier that it gives, and how that does on the test pixels."""

    labels: Indices
    fit: Fit
    margins: NDArray[np.int64]
    scores: dict[str, float]


class Poisoning:
    """Tries labellings, and keeps the lowest and the highest for each metric."""

    def __init__(self, problem: Problem, solver: Solver) -> None:
        self.problem, self.solver = problem, solver
        self.extremes: dict[tuple[str, int], Outcome] = {}
        self.gap = 0.0
        """The furthest that any class of any fit may be from its optimum."""
        self.plain = self.attempt(np.concatenate([labels for _, labels in problem.doubtful.blocks()]), None)

    def attempt(self, labels: Indices, start: Fit | None) -> Outcome:
        """Solve to the full tolerance, and keep the outcome if it is an extreme."""
        outcome = self._outcome(self.solver, labels, start)
        self.gap = max(self.gap, float(self.solver.gaps(outcome.fit).max()))
        for metric, sign in GOALS:
            if sign * outcome.scores[metric] >= sign * self.extremes.get((metric, sign), outcome).scores[metric]:
                self.extremes[metric, sign] = outcome
        return outcome

    def ranges(self) -> Ranges:
        def of(metric: str) -> Range:
            low, high = (self.extremes[metric, sign].scores[metric] for sign in (-1, 1))
            return Range(low=low, plain=self.plain.scores[metric], high=high)

        return Ranges(accuracy=of("accuracy"), miou=of("miou"))

    def one_shot(self) -> None:
        """The paper's: label the doubtful pixels as the best classifier of the test pixels would, then the worst.

        The worst is fitted to the opposite of every label, which by the loss's symmetry is the best one negated.
        """
        test = self.problem.test
        best = self.solver.fit(test.blocks, len(test), test.width, self.plain.fit).weights
        for weights in (-best, best):
            labels = [self.solver.predict(weights, values) for values, _ in self.problem.doubtful.blocks()]
            self.attempt(np.concatenate(labels), self.plain.fit)

    def search(self, rounds: int, report: Callable[[float], None]) -> None:
        """Go on from each extreme. A round relabels the pixels whose influence on the score is most promising."""
        rough = replace(self.solver, tolerance=_ROUGHLY * self.solver.tolerance)
        for number, (metric, sign) in enumerate(GOALS if rounds else ()):
            now, share = self.extremes[metric, sign], 1.0
            for done, softness in enumerate(np.geomspace(*_SOFTNESS, rounds), 1):
                choices, gains = self._promises(now, sign * self._slope(now, metric, softness))
                if (gains > 0).any():
                    least = np.quantile(gains[gains > 0], 1 - share, method="lower")
                    tried = self._outcome(rough, np.where(gains >= least, choices, now.labels), now.fit)
                    if sign * tried.scores[metric] > sign * now.scores[metric]:
                        now, share = tried, min(1.5 * share, 1)
                    else:
                        share /= 3
                report((number + done / rounds) / len(GOALS))
            self.attempt(now.labels, now.fit)

    def _outcome(self, solver: Solver, labels: Indices, start: Fit | None) -> Outcome:
        sure, doubtful = self.problem.sure, self.problem.doubtful
        pixels = len(sure) + len(doubtful)
        fit = solver.fit(lambda: chain(sure.blocks(), doubtful.blocks(labels)), pixels, doubtful.width, start)
        confusion = Confusion(self.problem.legend)
        for values, true in self.problem.test.blocks():
            confusion.add(true, solver.predict(fit.weights, values))
        counts = margins(confusion.matrix)
        scores = measure(counts, self.problem.legend)
        return Outcome(labels, fit, counts, {metric: float(np.nan_to_num(scores[metric])) for metric in METRICS})

    def _slope(self, outcome: Outcome, metric: str, softness: float) -> Floats:
        """The gradient of a metric by the weights, with a softmax in place of the hard choice of a class."""
        classes, legend = self.solver.classes, self.problem.legend
        right, true, mapped = outcome.margins[:, classes]
        if metric == "miou":
            union = (true + mapped - right) * np.isin(np.array(legend.codes)[classes], legend.scored)
            if_right, if_mapped = np.nan_to_num([ratio(union + right, union**2.0), ratio(-right, union**2.0)])
        else:
            if_right, if_mapped = np.full(len(classes), 1 / true.sum()), np.zeros(len(classes))
        if_right, if_mapped = (
            part[:, None].astype(np.float32) * np.float32(true.sum()) for part in (if_right, if_mapped)
        )
        weights, slope = (outcome.fit.weights / softness).astype(np.float32), np.zeros(outcome.fit.weights.shape)
        for values, labels in self.problem.test.blocks():
            scores = weights @ values.T
            shares = np.exp(np.maximum(scores - scores.max(axis=0), -30))
            shares /= shares.sum(axis=0)
            worth = (labels == classes[:, None]) * if_right + if_mapped
            slope += (shares * (worth - (shares * worth).sum(axis=0))) @ values
        return slope

    def _promises(self, outcome: Outcome, slope: Floats) -> tuple[Indices, Floats]:
        """Each doubtful pixel's label that moves the weights furthest along a slope, and its gain over its own."""
        response = np.linalg.solve(outcome.fit.hessian, slope[..., None])[..., 0].astype(np.float32)
        weights, loss, classes = outcome.fit.weights.astype(np.float32), self.solver.loss, self.solver.classes

        def each() -> Iterator[tuple[Indices, Floats]]:
            for values, labels in self.problem.doubtful.blocks(outcome.labels):
                scores = weights @ values.T
                pull = (loss(scores)[1] + loss(-scores)[1]) * (response @ values.T)
                yield classes[pull.argmax(axis=0)], pull.max(axis=0) - (pull * (labels == classes[:, None])).sum(axis=0)

        choices, gains = map(np.concatenate, zip(*each(), strict=True))
        return choices, gains
