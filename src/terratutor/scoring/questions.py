"""What the user asks of an assessment, beyond the plain scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from terratutor.data.legend import Legend
from terratutor.data.spec import split_words
from terratutor.data.vocabulary import key_of
from terratutor.errors import InputError, nearest
from terratutor.scoring.boundaries import MAX_WIDTH
from terratutor.scoring.confusion import Scores
from terratutor.scoring.estimates import Doubt

BOUNDARY = 2

Values = str | int | Sequence[str | int]
"""Codes or names: a list, or one text with commas."""


@dataclass(frozen=True)
class Questions:
    classes: Values = ()
    """The classes in the means, in place of the legend's own choice."""
    boundary: int = BOUNDARY
    """The pixels on each side of a boundary that are scored apart; 0 for none."""
    error_rate: float | None = None
    """The share of the reference that may be wrong."""

    def __post_init__(self) -> None:
        if not 0 <= self.boundary <= MAX_WIDTH:
            raise InputError(f"--boundary is {self.boundary}. Give a width from 0 to {MAX_WIDTH} pixels.")
        if self.error_rate is not None and not 0 <= self.error_rate < 1:
            raise InputError(f"--error-rate is {self.error_rate:g}. Give a share from 0 to 1, such as 0.04 for 4 %.")

    def scoring(self, legend: Legend) -> Legend:
        """The legend with the chosen classes as its scored ones."""
        known = {key_of(item.name): item.code for item in legend.classes} | {str(c): c for c in legend.codes}
        words = [self.classes] if key_of(self.classes) in known else split_words(self.classes)
        for word in words:
            if key_of(word) not in known:
                choices = [item.name for item in legend.classes] if not key_of(word).isdigit() else legend.codes
                raise InputError(f"--classes has '{word}', which is no class. {nearest(str(word), map(str, choices))}")
        chosen = tuple(dict.fromkeys(known[key_of(word)] for word in words))
        return Legend(classes=legend.classes, scored=chosen) if chosen else legend

    def doubting(self, scores: Scores) -> Scores:
        if self.error_rate is None or scores.accuracy is None:
            return scores
        span = max(scores.accuracy - self.error_rate, 0), min(scores.accuracy + self.error_rate, 1)
        return scores.model_copy(update={"doubt": Doubt(error_rate=self.error_rate, accuracy=span)})
