"""The result of `bounds`: a range of scores for each feature extractor, and what they say of the ranking."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from terratutor.schema import Schema
from terratutor.view import View, Viewable

METRICS = ("accuracy", "miou")


class Range(Schema):
    low: float
    plain: float
    """With the labels as they are."""
    high: float


class Ranges(Schema):
    accuracy: Range
    miou: Range


class FeatureBounds(Ranges):
    name: str
    dimensions: int
    one_shot: Ranges
    """What the paper's procedure finds, from which the search goes on."""
    gap: float
    """The furthest that any classifier's objective may be from its optimum."""


class Overlap(Schema):
    """Whether two extractors' ranges overlap. `better` has the higher plain mIoU."""

    better: str
    worse: str
    accuracy: bool
    miou: bool


class Bounds(Schema, Viewable):
    features: tuple[FeatureBounds, ...]
    ranking: tuple[str, ...]
    """By plain mIoU, the best first."""
    overlaps: tuple[Overlap, ...]
    trusted: bool | None
    """Whether the ranking held for both metrics under every labelling found; None for one extractor."""
    split: str
    classifier: str
    doubtful_share: float
    train_pixels: int
    test_pixels: int
    notes: tuple[str, ...] = ()

    def view(self) -> View:
        from terratutor.scoring.wording import view_bounds

        return view_bounds(self)


def rank(features: Sequence[FeatureBounds]) -> dict[str, Any]:
    """The fields of `Bounds` that compare its features."""
    ranked = sorted(features, key=lambda item: -item.miou.plain)
    pairs = list(combinations(ranked, 2))
    overlaps = [
        Overlap(better=a.name, worse=b.name, accuracy=_meet(a.accuracy, b.accuracy), miou=_meet(a.miou, b.miou))
        for a, b in pairs
    ]
    trusted = all(a.miou.low > b.miou.high and a.accuracy.low > b.accuracy.high for a, b in pairs) if pairs else None
    return {"ranking": [item.name for item in ranked], "overlaps": overlaps, "trusted": trusted}


def _meet(one: Range, other: Range) -> bool:
    return one.low <= other.high and other.low <= one.high
