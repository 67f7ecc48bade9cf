"""The report of `evaluate` and `assess`: the scores, a map of the errors, and the worst places."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from terratutor.data.legend import UNKNOWN, Indices, Legend
from terratutor.geo.imagery import Imagery
from terratutor.report.pages import write_page
from terratutor.report.pictures import display_bands, embed, photograph
from terratutor.report.plots import RED, scatter
from terratutor.scoring.confusion import Scores
from terratutor.scoring.places import Overview, Place, Places, Points

_RIGHT = "#cfd6dd"
_LISTED = 30


class Subject(NamedTuple):
    """What was scored against what, and the imagery if it is known."""

    name: str
    reference: str
    imagery: Imagery | None = None
    bands: Sequence[str] = ()


def write_assessment(path: Path, subject: Subject, scores: Scores, legend: Legend, places: Places) -> None:
    write_page(
        path,
        "assessment.html",
        subject=subject,
        scores=scores,
        legend=legend,
        colours={"right": _RIGHT, "wrong": RED},
        scatter=places.points and scatter(places.points),
        mistakes=_mistakes(places.points) if places.points else [],
        sheets=[(_share_wrong(item), _errors(*item.planes)) for item in places.worst_sheets()],
        all_sheets=places.sheets,
        worst=[(_caption(place, legend), _pictures(place, subject, legend)) for place in places.worst],
    )


def _mistakes(points: Points) -> list[tuple[float, float, int, int]]:
    """Some points of the commonest errors, to look up: x, y, and the indices of the true and the mapped class."""
    wrong = [
        (*xy, true, mapped)
        for xy, true, mapped in zip(*(part.tolist() for part in points), strict=True)
        if true != mapped
    ]
    counts = Counter(point[2:] for point in wrong)
    return sorted(wrong, key=lambda point: (-counts[point[2:]], point[2:]))[:_LISTED]


def _errors(reference: Indices, predicted: Indices) -> str:
    table = np.array([(0, 0, 0, 0), *((*bytes.fromhex(colour[1:]), 255) for colour in (_RIGHT, RED))], np.uint8)
    return embed(table[((reference != UNKNOWN) & (predicted != UNKNOWN)) * (1 + (reference != predicted))])


def _share_wrong(item: Overview | Place) -> str:
    return f"{Path(item.sheet.path).name}: {100 * item.wrong / item.pixels:.0f} % wrong"


def _caption(place: Place, legend: Legend) -> str:
    x, y = place.grid.transform @ (place.grid.width / 2, place.grid.height / 2)
    where = f"x {x:.8g}, y {y:.8g}" if place.sheet.grid.placed else f"column {x:.0f}, row {y:.0f}"
    wrong = (place.reference != place.predicted) & (np.maximum(place.reference, place.predicted) != UNKNOWN)
    pair = Counter(zip(place.reference[wrong].tolist(), place.predicted[wrong].tolist(), strict=True)).most_common(1)
    true, mapped = (legend.classes[index].name for index in pair[0][0])
    return f"{_share_wrong(place)} around {where}. The commonest error is {true} mapped as {mapped}."


def _pictures(place: Place, subject: Subject, legend: Legend) -> dict[str, str]:
    pictures = {}
    if subject.imagery:
        pixels = subject.imagery.only([place.sheet]).read(display_bands(subject.bands), place.grid)
        pictures["Image"] = embed(photograph(pixels))
    return pictures | {
        "Reference": embed(legend.paint(place.reference)),
        "Map": embed(legend.paint(place.predicted)),
        "Errors": _errors(place.reference, place.predicted),
    }
