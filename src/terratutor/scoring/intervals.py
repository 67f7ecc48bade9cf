"""95 % intervals by the jackknife: leave out each block in turn, and see how far the scores move."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.scoring.blocks import effective_number
from terratutor.scoring.confusion import Measures, ratio

FEWEST_BLOCKS = 4

Statistic = Callable[[NDArray[Any]], Measures]
"""From counts to scores. It keeps any leading axes."""


def estimate(blocks: NDArray[Any], statistic: Statistic, *, shares: bool = True) -> tuple[Measures, Measures]:
    """The scores of all the blocks together, and their intervals. Differences are not `shares`."""
    total = blocks.sum(axis=0)
    values = statistic(total)
    if len(blocks) < FEWEST_BLOCKS:
        return values, {}
    without, most = statistic(total - blocks), max(effective_number(blocks) - 1, 1)
    return values, {name: _interval(values[name], without[name], most, shares) for name in values}


def _interval(value: NDArray[Any], without: NDArray[Any], most_freedom: float, share: bool) -> NDArray[np.float64]:
    """NaN where leaving out one block leaves no score."""
    from scipy.special import expit, logit, stdtrit

    count, squares = len(without), (without - without.mean(axis=0)) ** 2
    spread = squares.sum(axis=0)
    # Satterthwaite's degrees of freedom: few where a few blocks decide the score, as they do a rare class's.
    freedom = np.fmin(ratio(2 * spread**2, (squares**2).sum(axis=0) - spread**2 / count), most_freedom)
    reach = stdtrit(freedom, 0.975) * np.sqrt(spread * (count - 1) / count)
    both = np.stack([-reach, reach])
    if not share:
        return np.asarray((value + both).clip(-1, 1))
    # On the logit scale, a share near 0 or 1 gets the lopsided interval that it should have.
    inside = (value > 0) & (value < 1)
    safe = np.where(inside, value, 0.5)
    low, high = np.where(inside, expit(logit(safe) + both / (safe * (1 - safe))), (value + both).clip(0, 1))
    return np.stack([np.minimum(low, value), np.maximum(high, value)])


def difference(statistic: Statistic, axis: int) -> Statistic:
    """The first map's scores less the second's, from counts that hold the two along an axis."""

    def both(counts: NDArray[Any]) -> Measures:
        first, second = map(statistic, np.moveaxis(counts, axis, 0))
        return {name: first[name] - second[name] for name in first}

    return both
