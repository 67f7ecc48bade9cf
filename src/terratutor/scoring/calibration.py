"""Whether a model's confidence is its chance of being right, and the temperature that makes it so."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.grid import Window
from terratutor.scoring.blocks import Blocks
from terratutor.scoring.confusion import Measures, fields, ratio
from terratutor.scoring.estimates import Bin, Calibration
from terratutor.scoring.intervals import estimate

BINS = 15
TEMPERATURES = (0.2, 10.0)
_MOST_PIXELS = 120_000
_FEWEST = 20
"""With fewer right or wrong pixels than this, there is nothing to fit a temperature to."""

Probe = Callable[[NDArray[np.intp], NDArray[np.intp]], NDArray[np.float32]]
"""The logits, as (n, classes), at some rows and columns."""


class _Sample(NamedTuple):
    places: NDArray[np.int64]
    right: NDArray[np.bool_]
    logits: NDArray[np.float32]
    """Less the largest of each pixel's."""


class Confidence:
    """An even random sample of the labelled pixels, which is thinned as more of them come."""

    def __init__(self) -> None:
        self._random, self._rate = np.random.default_rng(0), 1.0
        self._parts: list[_Sample] = []
        self._size = 0

    def add(self, window: Window, reference: Indices, predicted: Indices, probe: Probe) -> None:
        known = np.flatnonzero((reference != UNKNOWN) & (predicted != UNKNOWN))
        while self._size + self._rate * len(known) > _MOST_PIXELS:
            self._thin()
        picks = self._random.choice(known, self._random.binomial(len(known), self._rate), replace=False)
        if len(picks):
            at = np.divmod(np.sort(picks), window.width)
            logits = probe(*at)
            places = np.column_stack(at) + window[:2]
            self._parts.append(_Sample(places, reference[at] == predicted[at], logits - logits.max(1, keepdims=True)))
            self._size += len(picks)

    def temperature(self) -> float:
        """The divisor of the logits that gives the confidence its least Brier score as the chance of being right.

        Log loss would be swayed by the few pixels where a sure model meets a wrong label.
        """
        from scipy.optimize import minimize_scalar

        _, right, logits = self._sample()
        if min(right.sum(), (~right).sum()) < _FEWEST:
            return 1.0

        def loss(exponent: float) -> float:
            return float(((_confidence(logits, np.exp(exponent)) - right) ** 2).mean())

        best = minimize_scalar(loss, bounds=np.log(TEMPERATURES), method="bounded", options={"xatol": 0.005})
        return round(float(np.exp(best.x)), 3)

    def calibration(self, temperature: float = 1.0) -> Calibration:
        places, right, logits = self._sample()
        confidence = _confidence(logits, temperature)
        bins = np.minimum(confidence * BINS, BINS - 1).astype(np.intp)
        terms = np.array([np.ones(len(right)), right, confidence, confidence * right])
        blocks = Blocks()
        blocks.add_points(places, lambda at: np.array([np.bincount(bins[at], term, BINS) for term in terms[:, at]]))
        counts = blocks.joined()[0]
        values, intervals = estimate(counts, _measure)
        filled = [
            Bin(confidence=sure / pixels, accuracy=hits / pixels, share=pixels / len(right))
            for pixels, hits, sure, _ in counts.sum(axis=0).T.tolist()
            if pixels
        ]
        return Calibration(**fields(values, intervals, list(values)), pixels=len(right), bins=tuple(filled))

    def _sample(self) -> _Sample:
        return _Sample._make(map(np.concatenate, zip(*self._parts, strict=True)))

    def _thin(self) -> None:
        self._rate /= 2
        if self._parts:
            kept = self._random.random(self._size) < 0.5
            self._parts, self._size = [_Sample._make(column[kept] for column in self._sample())], int(kept.sum())


def _confidence(logits: NDArray[np.float32], temperature: float) -> NDArray[np.float64]:
    return np.asarray(1 / np.exp(logits / np.float32(temperature)).sum(axis=1), np.float64)


def _measure(counts: NDArray[Any]) -> Measures:
    gaps = np.abs(counts[..., 1, :] - counts[..., 2, :]).sum(axis=-1)
    pixels, right, sure, sure_and_right = np.moveaxis(counts.sum(axis=-1), -1, 0)
    return {
        "error": ratio(gaps, pixels),
        "confidence_right": ratio(sure_and_right, right),
        "confidence_wrong": ratio(sure - sure_and_right, pixels - right),
    }
