"""The plots of an assessment."""

from typing import Any

from matplotlib.figure import Figure

from terratutor.report.pictures import embed_figure
from terratutor.scoring.calibration import BINS
from terratutor.scoring.estimates import Calibration
from terratutor.scoring.places import Points

BLUE, RED, GREY = "#1f66c1", "#d8412f", "#b9c0c8"


def reliability(calibration: Calibration) -> str:
    figure = Figure(figsize=(10, 3.4))
    figure.subplots_adjust(0.06, 0.15, 0.99, 0.97, wspace=0.2)
    curve, shares = figure.subplots(1, 2)
    bins = calibration.bins
    confidence, accuracy = [item.confidence for item in bins], [item.accuracy for item in bins]
    curve.plot((0, 1), (0, 1), "--", color=GREY)
    curve.plot(confidence, accuracy, color=BLUE, linewidth=1)
    curve.scatter(confidence, accuracy, [6 + 300 * item.share for item in bins], BLUE, clip_on=False, zorder=3)
    curve.set(ylabel="share that is right", ylim=(0, 1))
    starts = [min(int(value * BINS), BINS - 1) / BINS for value in confidence]
    shares.bar(starts, [item.share for item in bins], 0.92 / BINS, align="edge", color=BLUE)
    shares.set(ylabel="share of pixels")
    for axes in (curve, shares):
        axes.set(xlabel="confidence", xlim=(0, 1))
        _tidy(axes)
    return embed_figure(figure)


def scatter(points: Points) -> str:
    figure = Figure(figsize=(10, 6), layout="constrained")
    axes, wrong = figure.subplots(), points.reference != points.predicted
    size, many = min(30, max(20_000 / len(wrong), 2)), len(wrong) > 5000
    for chosen, colour, marker, label in ((~wrong, GREY, "o", "right"), (wrong, RED, "X", "wrong")):
        x, y = points.coordinates[chosen].T
        axes.scatter(x, y, size, colour, marker=marker, label=label, lw=0, rasterized=many)
    axes.set_aspect("equal", "datalim")
    axes.ticklabel_format(useOffset=False, style="plain")
    figure.legend(frameon=False, loc="outside right upper")
    _tidy(axes)
    return embed_figure(figure)


def _tidy(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(alpha=0.2)
