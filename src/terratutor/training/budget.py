"""Sharing a run's time, or its steps, among its stages."""

import time
from dataclasses import dataclass


class Clock:
    """Seconds spent on a run, over all its attempts."""

    def __init__(self) -> None:
        self._start = time.monotonic()

    def resume_from(self, seconds: float) -> None:
        self._start -= seconds

    def __call__(self) -> float:
        return time.monotonic() - self._start


@dataclass(frozen=True)
class Allowance:
    """One stage's part: so many steps, or else the time between two readings of the clock."""

    steps: int | None
    start: float = 0.0
    end: float = 0.0

    def progress(self, step: int, now: float) -> float:
        if self.steps:
            return step / self.steps
        return min(max(now - self.start, 0) / max(self.end - self.start, 1e-6), 1.0)


@dataclass(frozen=True)
class Budget:
    steps: int | None
    deadline: float
    """The reading of the clock at which the last stage must end, if there are no `steps`."""

    def allow(self, share: float, shares_left: float, now: float) -> Allowance:
        """`shares_left` includes this stage's. Time that one stage loses is taken evenly from the rest."""
        if self.steps:
            return Allowance(max(round(self.steps * share), 1))
        return Allowance(None, now, now + (self.deadline - now) * share / shares_left)


def suitable_minutes(pixels: float, network: str, device: str) -> float:
    """A budget for so many training pixels, where the user gave none."""
    if network == "pixel":
        return 0.5
    per_megapixel, most = (0.64, 60) if device == "cpu" else (0.1, 480)
    return float(min(max(round(pixels / 1e6 * per_megapixel), 2), most))
