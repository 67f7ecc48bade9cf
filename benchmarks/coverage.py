"""How often the 95 % intervals hold the truth, on generated maps whose errors come in patches.

python benchmarks/coverage.py [DRAWS]
"""

import sys
from pathlib import Path

import numpy as np
from measuring import row

from terratutor.data.legend import LandClass, Legend
from terratutor.geo.grid import Window
from terratutor.scoring.confusion import OVERALL, Confusion
from terratutor.scoring.questions import Questions
from terratutor.scoring.tally import Tally

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from landscapes import landscape

SIDE = 256
EVEN, RARE, CHANGE = (0.4, 0.3, 0.2, 0.1), (0.5, 0.3, 0.15, 0.04, 0.01), (0.95, 0.05)
WORLDS = [(EVEN, 1), (EVEN, 4), (RARE, 4), (CHANGE, 4), (EVEN, 8), (EVEN, 16)]


def coverage(shares, reach, draws):
    classes = [LandClass(code=code, name=str(code), color="#000000") for code in range(len(shares))]
    legend = Legend(classes=classes, scored=(1,) if shares == CHANGE else range(len(shares)))
    random, worlds, found = np.random.default_rng(1), [Confusion(legend), Confusion(legend)], []
    for _ in range(draws):
        true, *maps = landscape(random, SIDE, reach, shares, likeness=(0.9, 0.85))
        tally = Tally(legend, Questions(boundary=0), "other")
        tally.add(Window(0, 0, SIDE, SIDE), true, *maps)
        found.append(tally.scores())
        for world, mapped in zip(worlds, maps, strict=True):
            world.add(true, mapped)
    truth, other = (world.scores() for world in worlds)

    def held(value, intervals):
        return np.mean([low <= value <= high for low, high in intervals])

    result = [held(getattr(truth, name), [draw.intervals[name] for draw in found]) for name in OVERALL]
    result.append(held(truth.miou - other.miou, [draw.comparison.difference.intervals["miou"] for draw in found]))
    margin = 1.96 * (truth.accuracy * (1 - truth.accuracy)) ** 0.5 / SIDE
    return [*result, np.mean([abs(draw.accuracy - truth.accuracy) <= margin for draw in found])]


if __name__ == "__main__":
    row("Class shares", "Blur, px", *OVERALL, "Paired mIoU", "Accuracy, pixels as independent")
    for shares, reach in WORLDS:
        row(shares, reach, *(f"{100 * share:.1f}" for share in coverage(shares, reach, int([*sys.argv, 1000][1]))))
