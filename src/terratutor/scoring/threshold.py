"""Choosing the probability from which a pixel counts as changed."""

import numpy as np
from numpy.typing import NDArray

_STEP, _BINS = 0.05, 400
"""Of the log-odds, from −10 to 10."""

_NEARLY = 0.98


class Odds:
    """How many pixels of each label got each log-odds of change."""

    def __init__(self) -> None:
        self.counts = np.zeros((_BINS, 2), np.int64)

    def add(self, log_odds: NDArray[np.floating], changed: NDArray[np.bool_]) -> None:
        bins = (np.floor(log_odds / _STEP) + _BINS // 2).clip(0, _BINS - 1).astype(np.intp)
        self.counts += np.bincount(2 * bins.ravel() + changed.ravel(), minlength=2 * _BINS).reshape(-1, 2)

    def _above(self) -> NDArray[np.int64]:
        return self.counts[::-1].cumsum(axis=0)[::-1]

    def f1(self) -> NDArray[np.float64]:
        """At each threshold."""
        above = self._above()
        return np.asarray(2 * above[:, 1] / np.maximum(above.sum(axis=1) + above[0, 1], 1))

    def best(self) -> tuple[float, NDArray[np.int64]]:
        """The threshold with the best F1, and its confusion matrix.

        The top of the curve is flat and noisy, so this takes the middle of those within 2 % of the best.
        """
        above, f1 = self._above(), self.f1()
        good = np.flatnonzero(f1[1:] >= _NEARLY * f1[1:].max()) + 1
        chosen = good[len(good) // 2] if f1.any() else _BINS // 2
        threshold = 1 / (1 + np.exp((_BINS // 2 - chosen) * _STEP))
        return float(threshold), np.column_stack([above[0] - above[chosen], above[chosen]])


def log_odds(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))
