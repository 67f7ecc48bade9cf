"""`terratutor sample`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.class_map import ClassMap, scanning
from terratutor.data.crosswalk import MAP, Side, keys_of, match
from terratutor.data.labels import Labels
from terratutor.data.points import write_points
from terratutor.errors import InputError
from terratutor.geo.crs import move_points
from terratutor.geo.grid import apply
from terratutor.outputs import PathLike
from terratutor.scoring.questions import Values
from terratutor.scoring.strata import allocate
from terratutor.view import Table, View, Viewable
from terratutor.workspace import claim

MAX_POINTS = 100_000
_USUAL_POINTS = 500


class Stratum(NamedTuple):
    code: int
    name: str
    area: float
    points: int


@dataclass(frozen=True)
class SampleResult(Viewable):
    path: Path
    unit: str
    """Of the areas: `ha`, or `px` for a map with no CRS."""
    strata: tuple[Stratum, ...]

    def view(self) -> View:
        rows = [(f"{item.code} {item.name}", f"{item.area:,.2f}", f"{item.points:,}") for item in self.strata]
        yield Table(("Class", f"Mapped, {self.unit}", "Points"), rows)
        yield f"Points: {self.path}"
        yield "Fill in each point's true class under 'reference', without seeing the map, and give the file to assess."


def sample(
    map: PathLike,
    output: PathLike,
    *,
    points: int | None = None,
    at_least: int = 50,
    unmapped: Values = (),
    seed: int = 0,
    overwrite: bool = False,
) -> SampleResult:
    """Draw random points within each class of a map, for a person to check and `assess` to read.

    Classes get points in proportion to their size, but each `at_least` so many, as far as `points` allows.
    Left out, `points` is twice that for each class, and no fewer than 500.
    """
    path = Path(output)
    if path.suffix.lower() not in (".gpkg", ".csv"):
        raise InputError(f"{path} is no name for a file of points. End it in .gpkg or .csv.")
    for flag, count in (("--points", points), ("--at-least", at_least)):
        if count is not None and not 2 <= count <= MAX_POINTS:
            raise InputError(f"{flag} is {count}. Give a number from 2 to {MAX_POINTS:,}.")
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give a number from 0 up.")
    subject = ClassMap.open(os.fspath(map))
    subject.require_one_plane()
    random = np.random.default_rng(seed)
    with claim(path, subject.files.paths(), overwrite), scanning():
        side = Side(MAP, subject.source, subject.files.values_in(subject.parts()), keys_of(unmapped))
        legend, (vocabulary,), _ = match([side])
        pixels, areas = subject.census(vocabulary)
        if not (present := int(np.count_nonzero(areas))):
            raise InputError(f"{subject.source} holds only nodata. Check the file, and --unmapped.")
        points = points or min(max(2 * at_least * present, _USUAL_POINTS), MAX_POINTS)
        if points < 2 * present:
            raise InputError(f"--points is {points}, for {present} classes. Give at least {2 * present}.")
        counts = allocate(pixels.sum(axis=0), points, at_least)
        places, strata = _draw(subject, Labels(subject.files, vocabulary), pixels, counts, random)
        order = random.permutation(len(strata))  # so that whoever stops early still has a random sample
        write_points(path, places[order], subject.crs, np.array(legend.codes)[strata[order]], areas[strata[order]])
    rows = zip(legend.classes, areas.tolist(), counts.tolist(), strict=True)
    return SampleResult(path, subject.unit, tuple(Stratum(c.code, c.name, area, n) for c, area, n in rows if n))


def _draw(
    subject: ClassMap, labels: Labels, pixels: NDArray[np.int64], counts: NDArray[np.int64], random: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The centres of some pixels of each class, and their classes. `pixels` counts each class in each window."""
    ends = pixels.cumsum(axis=0)
    ranks = [random.choice(total, count, replace=False) for total, count in zip(ends[-1], counts, strict=True)]
    split, places, strata = subject.under(labels), [], []
    for (sheet, grid), start, end in zip(subject.parts(), ends - pixels, ends, strict=True):
        wanted = [own[(own >= low) & (own < high)] - low for own, low, high in zip(ranks, start, end, strict=True)]
        if any(len(own) for own in wanted):
            indices = split.reference(sheet, grid)
            flat = np.concatenate([np.flatnonzero(indices == at)[own] for at, own in enumerate(wanted) if len(own)])
            centres = np.column_stack(np.divmod(flat, grid.width)[::-1]) + 0.5
            places.append(move_points(apply(grid.transform, centres), grid.crs, subject.crs))
            strata.append(indices.ravel()[flat].astype(np.intp))
    return np.concatenate(places), np.concatenate(strata)
