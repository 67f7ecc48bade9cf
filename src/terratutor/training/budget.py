"""Sharing a run's time, or its steps, among its stages."""

import math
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
    """One stage's part: so many steps, or the time between two readings of the clock, whichever ends first."""

    steps: float
    start: float
    end: float

    def progress(self, step: int, now: float) -> float:
        return min(max(step / self.steps, (now - self.start) / max(self.end - self.start, 1e-6)), 1.0)


@dataclass(frozen=True)
class Budget:
    """A run's steps, and the reading of the clock at which its training ends. One of them is infinite."""

    steps: float
    deadline: float

    def allow(self, share: float, steps_used: float, now: float, most_steps: float) -> Allowance:
        """A share of what is left, so that whatever one stage does not use goes to the next."""
        if not share:
            return Allowance(0, now, now)
        steps = min((self.steps - steps_used) * share, most_steps)
        return Allowance(steps if math.isinf(steps) else max(round(steps), 1), now, now + (self.deadline - now) * share)


def suitable_minutes(pixels: float, network: str, device: str) -> float:
    """A budget for so many training pixels, where the user gave none."""
    if network == "pixel":
        return 0.5
    per_megapixel, most = (0.64, 60) if device == "cpu" else (0.1, 480)
    return float(min(max(round(pixels / 1e6 * per_megapixel), 2), most))
