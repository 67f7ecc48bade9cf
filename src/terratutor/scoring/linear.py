"""A linear classifier, solved to a proven tolerance in a few passes over data of any size.

Each class is set against the rest, as liblinear does: the mean loss plus `penalty` / 2 times the squared weights.
The steps are Newton's, with exact gradients, and curvature from a sample of the pixels that have any.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import Indices
from terratutor.scoring.rows import BLOCK, Block

Floats = NDArray[np.floating[Any]]
Loss = Callable[[Floats], tuple[Floats, Floats, Floats]]
"""From (classes, pixels) scores, signed so that less is better: each class's sum, the slopes and the curvatures."""

_MOST_PASSES = 300
_SAMPLED_PER_FEATURE = 100
_HELD_VALUES = 4 << 20
_NOISE = 1e-6


def _squared_hinge(scores: Floats) -> tuple[Floats, Floats, Floats]:
    slopes = np.maximum(scores + 1, 0)
    total = np.vecdot(slopes, slopes)
    return total, 2 * slopes, (slopes > 0) * np.float32(2)


def _logistic(scores: Floats) -> tuple[Floats, Floats, Floats]:
    capped = scores.clip(-30, 30)  # denormal numbers are slow
    odds = np.exp(capped)
    slopes = odds / (1 + odds)
    return (np.log1p(odds) + np.maximum(scores - 30, 0)).sum(axis=1), slopes, slopes * (1 - slopes)


LOSSES: dict[str, Loss] = {"svm": _squared_hinge, "logistic": _logistic}


class Fit(NamedTuple):
    weights: Floats
    """(classes, features + 1)."""
    objective: Floats
    gradient: Floats
    hessian: Floats
    curvature: Floats
    """Its sum over the pixels, which sets how many are sampled."""


@dataclass(frozen=True)
class Solver:
    classes: Indices
    loss: Loss
    penalty: float
    tolerance: float
    """How far above its least value each class's objective may be."""

    def gaps(self, fit: Fit) -> Floats:
        """An upper bound on that distance, which holds since the penalty makes the objective strongly convex."""
        return np.asarray((fit.gradient**2).sum(axis=1) / (2 * self.penalty))

    def predict(self, weights: Floats, values: Floats) -> Indices:
        return np.asarray(self.classes[(values @ weights.T.astype(np.float32)).argmax(axis=1)])

    def fit(self, data: Callable[[], Iterable[Block]], pixels: int, width: int, start: Fit | None = None) -> Fit:
        """`data` gives the same blocks on every call. A `start` from similar labels saves most of the passes."""
        everyone = np.arange(len(self.classes))
        if start:
            best = self._survey(data(), everyone, start.weights.copy(), start.curvature)
        else:
            at_zero = pixels * self.loss(np.zeros((len(everyone), 1), np.float32))[2][:, 0]
            best = self._survey(data(), everyone, np.zeros((len(everyone), width)), at_zero)
        damping = np.zeros_like(best.hessian)
        for _ in range(_MOST_PASSES):
            if not len(left := np.flatnonzero(self.gaps(best) > self.tolerance)):
                break
            now = Fit._make(part[left] for part in best)
            steps = -np.linalg.solve(now.hessian + damping[left], now.gradient[..., None])[..., 0]
            trial = self._survey(data(), left, now.weights + steps, now.curvature)
            # Close to the optimum, float32 sums can no longer tell which objective is less, but the gradients can.
            rise = trial.objective - now.objective
            better = np.where(np.abs(rise) > _NOISE * now.objective, rise < 0, self.gaps(trial) < self.gaps(now))
            for kept, tried in zip(best, trial, strict=True):
                kept[left[better]] = tried[better]
            damping[left[better]] *= 0.4
            # A step that failed ran into pixels with no curvature where it began, so the next one allows for them.
            damping[left[~better]] = 2 * damping[left[~better]] + trial.hessian[~better] / 2
        return best

    def _survey(self, blocks: Iterable[Block], chosen: NDArray[np.intp], weights: Floats, curvature: Floats) -> Fit:
        """One pass, for some of the classes."""
        (count, width), pixels = weights.shape, 0
        objective, gradient, total = np.zeros(count), np.zeros((count, width)), np.zeros(count)
        hessians = _Hessians(width, _SAMPLED_PER_FEATURE * width / np.maximum(curvature, 1e-3))
        narrow, classes = weights.astype(np.float32), self.classes[chosen, None]
        for values, labels in blocks:
            signs = (labels == classes) * np.float32(-2) + 1
            loss, slopes, bends = self.loss(narrow @ values.T * signs)
            objective += loss
            gradient += (slopes * signs) @ values
            total += bends.sum(axis=1)
            hessians.add(values, bends)
            pixels += len(labels)
        return Fit(
            weights,
            objective / pixels + self.penalty / 2 * (weights**2).sum(axis=1),
            gradient / pixels + self.penalty * weights,
            hessians.sums() / pixels + self.penalty * np.eye(width),
            total,
        )


class _Hessians:
    """Each class's, from pixels that are drawn in proportion to their curvature. A small problem's are exact."""

    def __init__(self, width: int, rates: Floats) -> None:
        self._least = (1 / rates).astype(np.float32)
        self._random = np.random.default_rng(0)
        self._sums = np.zeros((len(rates), width, width))
        self._held: list[tuple[NDArray[np.intp], Floats]] = []
        self._size = 0

    def add(self, values: Floats, bends: Floats) -> None:
        chances = self._random.random(BLOCK, np.float32)[: len(values)]
        classes, rows = np.divmod(np.flatnonzero(bends > self._least[:, None] * chances), len(values))
        weights = np.sqrt(np.maximum(bends[classes, rows], self._least[classes]))
        self._held.append((classes, values[rows] * weights[:, None]))
        self._size += len(rows) * values.shape[1]
        if self._size > _HELD_VALUES:
            self.sums()

    def sums(self) -> Floats:
        if self._held:
            classes, rows = map(np.concatenate, zip(*self._held, strict=True))
            for index, own in enumerate(self._sums):
                part = rows[classes == index]
                own += part.T @ part
        self._held, self._size = [], 0
        return self._sums
