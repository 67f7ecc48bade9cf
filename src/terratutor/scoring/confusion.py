"""The confusion matrix, and the scores that follow from it (thesis 2.4)."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import Indices, Legend
from terratutor.schema import Schema


class ClassScores(Schema):
    """Shares from 0 to 1; None where a share has nothing to be a share of."""

    code: int
    name: str
    scored: bool
    pixels: int
    iou: float | None
    f1: float | None
    precision: float | None
    recall: float | None


class Scores(Schema):
    """Means are over the scored classes that are in the reference or in the map."""

    miou: float | None
    f1: float | None
    precision: float | None
    recall: float | None
    accuracy: float | None
    """Over every labelled pixel, of a scored class or not."""
    pixels: int
    classes: tuple[ClassScores, ...]
    confusion: tuple[tuple[int, ...], ...]
    """Rows are the reference and columns the map, in the order of `classes`."""
    split: str | None = None
    notes: tuple[str, ...] = ()


class Confusion:
    """Pixel counts over a whole split. Pixels that either side leaves unknown are not counted."""

    def __init__(self, legend: Legend) -> None:
        self.legend = legend
        self.matrix: NDArray[np.int64] = np.zeros((len(legend), len(legend)), np.int64)

    def add(self, reference: Indices, predicted: Indices) -> None:
        pairs = (reference.astype(np.uint16) << 8 | predicted).ravel()
        size = len(self.legend)
        self.matrix += np.bincount(pairs, minlength=1 << 16).reshape(256, 256)[:size, :size]

    def scores(self, split: str | None = None, notes: Iterable[str] = ()) -> Scores:
        right, true, mapped = (v.tolist() for v in (self.matrix.diagonal(), self.matrix.sum(1), self.matrix.sum(0)))
        classes = tuple(
            ClassScores(
                code=item.code,
                name=item.name,
                scored=item.code in self.legend.scored,
                pixels=actual,
                iou=_share(hits, actual + claimed - hits),
                f1=_share(2 * hits, actual + claimed),
                precision=_share(hits, claimed),
                recall=_share(hits, actual),
            )
            for item, hits, actual, claimed in zip(self.legend.classes, right, true, mapped, strict=True)
        )
        counted = [item for item in classes if item.scored and item.iou is not None]

        def mean(name: str) -> float | None:
            # A class that is never predicted has no precision, but must not raise the mean by dropping out.
            return _share(sum(getattr(item, name) or 0 for item in counted), len(counted))

        return Scores(
            miou=mean("iou"),
            f1=mean("f1"),
            precision=mean("precision"),
            recall=mean("recall"),
            accuracy=_share(sum(right), sum(true)),
            pixels=sum(true),
            classes=classes,
            confusion=self.matrix.tolist(),
            split=split,
            notes=tuple(notes),
        )


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
