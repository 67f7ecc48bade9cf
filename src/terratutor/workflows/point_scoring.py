"""Scoring a map at reference points, and estimating its areas from them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.class_map import ClassMap
from terratutor.data.crosswalk import Side, match
from terratutor.data.labels import Labels
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.points import ReferencePoints
from terratutor.data.vocabulary import IGNORED, Vocabulary, key_of
from terratutor.errors import InputError, listing
from terratutor.geo.grid import apply
from terratutor.scoring.confusion import Scores
from terratutor.scoring.estimates import Areas
from terratutor.scoring.places import Points
from terratutor.scoring.strata import Sample
from terratutor.scoring.tally import Tally

_FEW_POINTS = 20
_NOT_RANDOM = (
    "The points are not known to be a probability sample, so the scores hold for them alone, and the areas may be "
    "far off. If they were drawn at random, overall or within the map's classes, pass --probability-sample. "
    "Otherwise `terratutor sample` draws one."
)


class Visited(NamedTuple):
    """What the reference and the maps say at every point, and how the points stand for the map."""

    subject: ClassMap
    points: Points
    other: Indices | None
    strata: NDArray[np.intp]
    sizes: NDArray[np.float64]
    mapped: NDArray[np.float64]
    designed: bool


def visit(
    truth: ReferencePoints, theirs: Vocabulary, subject: ClassMap, side: Side, ours: Vocabulary, rival: Labels | None
) -> Visited:
    """Unless the points record their strata, those are the map's own values, before any table joins them."""
    own = match([side]).vocabularies[0]
    table = np.full(256, UNKNOWN, np.uint8)
    for key, index in own.indices.items():
        if index != IGNORED:
            table[index] = ours.indices[key]
    areas = subject.census(own)[1]
    mapped = np.bincount(table[: len(areas)], areas, minlength=len(ours.legend)).astype(float)
    values = subject.at(truth.coordinates, Labels(subject.files, own))
    known = {word: theirs.indices.get(key_of(word), IGNORED) for word in set(truth.words)}
    reference = np.array([known[word] for word in truth.words], np.uint8)
    reference[reference == IGNORED] = UNKNOWN

    strata, sizes = values.astype(np.intp), areas
    if design := truth.design:  # a stratum shrinks by the share of its points that this map does not cover
        covered = np.bincount(design.strata, values != UNKNOWN) / np.bincount(design.strata)
        strata, sizes = design.strata, design.areas * covered
    other = subject.at(truth.coordinates, rival) if rival else None
    points = Points(truth.coordinates, reference, table[values])
    return Visited(subject, points, other, strata, sizes, mapped, bool(design))


def score_points(visited: Visited, tally: Tally, source: str, probability_sample: bool) -> tuple[Scores, Points]:
    """The scores, and the points that they rest on. A probability sample's are estimates for the whole map."""
    everyone, subject = visited.points, visited.subject
    checked, covered = everyone.reference != UNKNOWN, everyone.predicted != UNKNOWN
    if not checked.any():
        raise InputError(
            f"{source} has no point with a class. Fill in the column 'reference', or name one with --field."
        )
    if not (used := checked & covered).any():
        x, y = everyone.coordinates[checked][0]
        raise InputError(
            f"{source} has no point where {subject.source} has a class; the first is at x {x:.7g}, y {y:.7g} in the "
            "map's CRS. Check the order of the coordinates, and name their CRS with --crs."
        )
    points = Points._make(column[used] for column in everyone)
    other = None if visited.other is None else visited.other[used]
    sample = Sample(tally.legend, visited.strata[used], visited.sizes, points.reference, points.predicted)

    if random := probability_sample or visited.designed:
        scores = tally.questions.doubting(sample.scores())
        if other is not None and tally.against:
            if (other == UNKNOWN).all():
                raise InputError(f"{tally.against} has no class at any of the points. Give a map of the same ground.")
            scores = scores.model_copy(update={"comparison": sample.comparison(other, tally.against)})
    else:
        pixels = apply(~subject.mosaic.sheets[0].grid.transform, points.coordinates)
        tally.add_points(np.floor(pixels[:, ::-1]).astype(np.int64), points.reference, points.predicted, other)
        scores = tally.scores().noting(_NOT_RANDOM)

    counts = {"have no class": int((~checked).sum()), "lie where the map has none": int((checked & ~covered).sum())}
    notes = [f"{count:,} of {len(used):,} points {why}, and were left out." for why, count in counts.items() if count]
    areas = sample.areas(visited.mapped, subject.unit, random)
    return scores.model_copy(update={"areas": areas}).noting(*notes, *_cautions(sample, areas)), points


def _cautions(sample: Sample, areas: Areas) -> list[str]:
    drawn, shares = np.bincount(sample.strata, minlength=len(sample.sizes)), sample.sizes / sample.sizes.sum()
    notes = []
    if missed := shares[drawn == 0].sum():
        notes.append(f"Strata with no point make up {100 * missed:.2g} % of the map, and are in no area or score.")
    if thin := np.count_nonzero((drawn > 0) & (drawn < _FEW_POINTS)):
        notes.append(
            f"{thin} of the strata have under {_FEW_POINTS} points, so the areas' intervals may be too narrow."
        )
    flawless = [item.name for item in areas.classes if item.users_accuracy == 1 and item.producers_accuracy == 1]
    if flawless:
        notes.append(f"No point shows an error in {listing(flawless, 5)}, so the intervals there are too narrow.")
    return notes
