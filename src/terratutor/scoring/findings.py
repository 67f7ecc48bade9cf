"""What the runs of a study show: means over seeds, paired differences, and a plain answer."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from terratutor.scoring.confusion import Scores


class Estimate(NamedTuple):
    """A mean over seeds, and half the width of its 95 % Student interval: None for one seed."""

    mean: float
    margin: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        from scipy.special import stdtrit

        if len(values) < 2:
            return cls(values[0], None)
        error = statistics.stdev(values) / len(values) ** 0.5
        return cls(statistics.fmean(values), float(stdtrit(len(values) - 1, 0.975)) * error)

    def text(self, sign: str = "") -> str:
        return f"{self.mean:{sign}.3f}" + ("" if self.margin is None else f" ± {self.margin:.3f}")

    @property
    def sign(self) -> int:
        """0 where the interval holds zero, or there is none."""
        return 0 if self.margin is None or abs(self.mean) <= self.margin else 1 if self.mean > 0 else -1


@dataclass(frozen=True)
class Trial:
    """One method with one seed."""

    seed: int
    scores: Scores
    val_miou: float | None
    steps: int
    seconds: float
    """Of training, with that of its teachers though they were shared."""


@dataclass(frozen=True)
class Arm:
    """One method with its settings, over all the seeds."""

    name: str
    needs: frozenset[str]
    """The bands and the other inputs that its model maps from."""
    taught: frozenset[str]
    """The bands that only its training had."""
    footing: object
    """Arms are compared only where this is equal: their network, and their share of the data."""
    trials: tuple[Trial, ...] = ()
    published: float | None = None

    def estimate(self, figure: Callable[[Scores], float | None] = lambda scores: scores.miou) -> Estimate:
        return Estimate.of([figure(trial.scores) or 0 for trial in self.trials])

    def over(self, other: "Arm", figure: Callable[[Scores], float | None] = lambda scores: scores.miou) -> Estimate:
        """The difference, seed by seed."""
        pairs = zip(self.trials, other.trials, strict=True)
        return Estimate.of([(figure(ours.scores) or 0) - (figure(theirs.scores) or 0) for ours, theirs in pairs])

    @property
    def val_miou(self) -> float:
        return statistics.fmean(trial.val_miou or 0 for trial in self.trials)


def group_mean(scores: Scores, codes: Sequence[int]) -> float | None:
    """The mean IoU of some classes (thesis 4.10)."""
    ious = [item.iou for item in scores.classes if item.code in codes and item.iou is not None]
    return statistics.fmean(ious) if ious else None


def controls_of(arm: Arm, arms: Sequence[Arm]) -> list[Arm]:
    """The arms that had less to learn from: nothing in training that they map without, and no more to map from."""
    plain = [other for other in arms if not other.taught and other.footing == arm.footing]
    if arm.taught:
        return [other for other in plain if other.needs == arm.needs]
    fewer = [other for other in plain if other.needs < arm.needs]
    return [other for other in fewer if not any(rest.needs < other.needs for rest in fewer)]


def best_control(arm: Arm, arms: Sequence[Arm]) -> Arm | None:
    return max(controls_of(arm, arms), key=lambda control: control.val_miou, default=None)


def verdict(arms: Sequence[Arm]) -> str:
    """Whether privileged bands helped. The pair is picked on validation, so that the test cannot flatter it."""
    pairs = [(arm, control) for arm in arms if arm.taught and (control := best_control(arm, arms))]
    if not pairs:
        return "This study has no method with privileged bands beside a control, so it cannot say whether they help."
    arm, control = max(pairs, key=lambda pair: pair[0].val_miou - pair[1].val_miou)
    gain = arm.over(control)
    answer = f"Privileged bands {('made no clear difference', 'helped', 'did harm')[gain.sign]}"
    if gain.margin is None:
        answer = "One seed cannot show whether privileged bands helped"
    return (
        f"{answer}: {arm.name}, the best way to use them on validation, has {gain.text('+')} mIoU "
        f"over {control.name}, its best control."
    )


def band_verdicts(arms: Sequence[Arm], bands: Sequence[str]) -> list[str]:
    """Which extra band is worth most, from the arms that have just one more than their control."""
    gains: dict[str, dict[str, Estimate]] = {"for training and mapping": {}, "for training alone": {}}
    for arm in sorted(arms, key=lambda arm: arm.val_miou):
        if control := best_control(arm, arms):
            more = arm.taught or arm.needs - control.needs
            if len(more) == 1 and more <= set(bands):
                gains["for training alone" if arm.taught else "for training and mapping"][min(more)] = arm.over(control)
    return [_ranking(use, found) for use, found in gains.items() if len(found) > 1]


def _ranking(use: str, gains: Mapping[str, Estimate]) -> str:
    ranked = sorted(gains, key=lambda band: -gains[band].mean)
    best = gains[ranked[0]]
    answer = f"{ranked[0]} is the band most worth acquiring" if best.sign > 0 else "no band is clearly worth acquiring"
    listed = "; ".join(f"{band} {gains[band].text('+')}" for band in ranked)
    return f"{use.capitalize()}, {answer}. Gains in mIoU: {listed}."
