"""The confusion matrix, and the scores that follow from it (thesis 2.4)."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import Indices, Legend
from terratutor.scoring.estimates import Areas, Boundaries, Calibration, ClassScores, Comparison, Doubt, Summary
from terratutor.view import View, Viewable

OVERALL = ("miou", "f1", "precision", "recall", "accuracy")
_OF_CLASS = {name: f"class {name}" for name in ("iou", "f1", "precision", "recall")}

Measures = Mapping[str, NDArray[np.float64]]
"""Scores by name; NaN where there is none. The classes' have one more axis; intervals have low and high first."""


class Scores(Summary, Viewable):
    pixels: int
    classes: tuple[ClassScores, ...]
    confusion: tuple[tuple[int, ...], ...]
    """Rows are the reference and columns the map, in the order of `classes`."""
    split: str | None = None
    notes: tuple[str, ...] = ()
    blocks: int | None = None
    block_side: int | None = None
    """The squares of ground that were resampled for the intervals, and their side in pixels."""
    calibration: Calibration | None = None
    boundaries: Boundaries | None = None
    doubt: Doubt | None = None
    comparison: Comparison | None = None
    areas: Areas | None = None

    def noting(self, *notes: str) -> "Scores":
        """With more notes, before its own."""
        return self.model_copy(update={"notes": (*notes, *self.notes)})

    def view(self) -> View:
        from terratutor.scoring.wording import view_scores

        return view_scores(self)


class Confusion:
    """Pixel counts over a whole split. Pixels that either side leaves unknown are not counted."""

    def __init__(self, legend: Legend) -> None:
        self.legend = legend
        self.matrix: NDArray[np.int64] = np.zeros((len(legend), len(legend)), np.int64)

    def add(self, reference: Indices, predicted: Indices) -> None:
        self.matrix += count_pairs(reference, predicted, len(self.legend))[0]

    def scores(
        self,
        split: str | None = None,
        notes: Iterable[str] = (),
        intervals: Measures | None = None,
        values: Measures | None = None,
    ) -> Scores:
        """`values` take the place of the counts' own scores, where the counts are of a weighted sample."""
        values, intervals = values or measure(margins(self.matrix), self.legend), intervals or {}
        classes = tuple(
            ClassScores(
                code=item.code,
                name=item.name,
                scored=item.code in self.legend.scored,
                pixels=pixels,
                **fields(values, intervals, _OF_CLASS, index),
            )
            for index, (item, pixels) in enumerate(zip(self.legend.classes, self.matrix.sum(1).tolist(), strict=True))
        )
        return Scores(
            **fields(values, intervals, OVERALL),
            pixels=int(self.matrix.sum()),
            classes=classes,
            confusion=self.matrix.tolist(),
            split=split,
            notes=tuple(notes),
        )


def count_pairs(
    reference: Indices, predicted: Indices, size: int, zone: NDArray[np.bool_] | None = None
) -> NDArray[np.int64]:
    """The confusion matrices outside a zone and inside it, as (2, size, size).

    Maps are mostly long runs of one pair, which are counted whole.
    """
    planes = [plane.astype(np.uint8, copy=False).ravel() for plane in (predicted, reference)]
    planes += [] if zone is None else [zone.ravel().view(np.uint8)]
    last = np.zeros(reference.size, bool)
    last[-1:] = True
    for plane in planes:
        last[:-1] |= plane[1:] != plane[:-1]
    lengths = None
    if np.count_nonzero(last) < len(last) // 3:
        ends = np.flatnonzero(last)
        planes, lengths = [plane.take(ends) for plane in planes], np.diff(ends, prepend=-1)
    side = size + 1  # with a place for all that is no class
    keys = np.zeros(len(planes[0]), np.uint32)
    for plane in reversed(planes):
        keys *= side
        keys += np.minimum(plane, size)
    counts = np.bincount(keys, lengths, minlength=2 * side**2).reshape(2, side, side)
    return counts[:, :size, :size].astype(np.int64)


def margins(matrix: NDArray[Any]) -> NDArray[Any]:
    """All that the scores need of a matrix, as (3, classes): each class's right, true and mapped pixels."""
    return np.array([matrix.diagonal(), matrix.sum(1), matrix.sum(0)])


def measure(counts: NDArray[Any], legend: Legend) -> Measures:
    """The scores of (..., 3, classes) margins."""
    right, true, mapped = np.moveaxis(counts, -2, 0)
    each = {
        "iou": ratio(right, true + mapped - right),
        "f1": ratio(2 * right, true + mapped),
        "precision": ratio(right, mapped),
        "recall": ratio(right, true),
    }
    counted = np.isin(legend.codes, legend.scored) & (true + mapped > 0)
    # A class that is never predicted has no precision, but must not raise the mean by dropping out.
    means = {name: ratio((np.nan_to_num(value) * counted).sum(-1), counted.sum(-1)) for name, value in each.items()}
    means |= {"miou": means.pop("iou"), "accuracy": ratio(right.sum(-1), true.sum(-1))}
    return means | {_OF_CLASS[name]: value for name, value in each.items()}


def ratio(part: Any, whole: Any) -> NDArray[np.float64]:
    return np.asarray(np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=whole > 0))


def fields(
    values: Measures, intervals: Measures, names: Iterable[str] | Mapping[str, str], index: int | None = None
) -> dict[str, Any]:
    """Some measures, of the class `index` if given, as the fields of some `Estimates`. A mapping renames them."""
    keys = names if isinstance(names, Mapping) else {name: name for name in names}
    at = (...,) if index is None else (..., index)
    found = {name: value for name, key in keys.items() if math.isfinite(value := float(values[key][at]))}
    spans = {name: tuple(intervals[keys[name]][at].tolist()) for name in found if keys[name] in intervals}
    return dict.fromkeys(keys) | found | {"intervals": {n: s for n, s in spans.items() if math.isfinite(sum(s))}}
