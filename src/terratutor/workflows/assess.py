"""`terratutor assess`."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor import progress
from terratutor.data.class_map import ClassMap, Parts, glance, scanning
from terratutor.data.class_rasters import ClassRasters, padded
from terratutor.data.crosswalk import MAP, REFERENCE, Side, keys_of, match
from terratutor.data.labels import Labels
from terratutor.data.legend import UNKNOWN, Indices, Legend
from terratutor.data.points import ReferencePoints
from terratutor.data.reference import Reference, open_reference, values_of
from terratutor.data.spec import ClassSpec
from terratutor.data.vector_labels import VectorLabels
from terratutor.data.vocabulary import IGNORED, Vocabulary, spelling
from terratutor.errors import InputError
from terratutor.geo.array import as_raster
from terratutor.geo.companions import pair
from terratutor.geo.gdal import Handles
from terratutor.geo.grid import Window
from terratutor.geo.mosaic import Sheet
from terratutor.geo.vector import Selection
from terratutor.machine import cores
from terratutor.outputs import PathLike
from terratutor.scoring.blocks import frames, placed
from terratutor.scoring.confusion import Scores
from terratutor.scoring.places import Places
from terratutor.scoring.questions import BOUNDARY, Questions, Values
from terratutor.scoring.tally import Tally
from terratutor.threads import ahead
from terratutor.workflows.point_scoring import score_points, visit
from terratutor.workspace import claim

_PART = (
    "The reference covers part of the map and is no probability sample, so the scores hold for that ground alone, "
    "and give no areas. `terratutor sample` draws one."
)


def assess(
    map: PathLike | NDArray[Any],
    reference: PathLike | NDArray[Any],
    *,
    legend: PathLike | None = None,
    ignore: Values = (),
    unmapped: Values = (),
    field: str | None = None,
    layer: str | None = None,
    where: str | None = None,
    crs: str | None = None,
    width: float | None = None,
    background: str | int | None = None,
    probability_sample: bool = False,
    classes: Values = (),
    against: PathLike | None = None,
    boundary: int = BOUNDARY,
    error_rate: float | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
) -> Scores:
    """Score a map from any tool against rasters, polygons or points. Points give corrected areas too.

    `legend` is a CSV table that matches the map's values to the reference's. `ignore` holds the values of the
    reference that mean unknown, and `unmapped` those of the map. `against` is a second map to compare with.
    """
    map, reference = as_raster(map), as_raster(reference)
    questions, subject = Questions(classes, boundary, error_rate), ClassMap.open(os.fspath(map))
    selection = Selection(os.fspath(reference), field, layer, where, crs, width)
    truth = open_reference(selection, subject, background is not None)
    if probability_sample and not isinstance(truth, ReferencePoints):
        raise InputError(f"--probability-sample is for points, and {reference} holds none. Leave it out.")
    if background is not None and not isinstance(truth, VectorLabels):
        raise InputError(f"--background is for polygons, and {reference} holds none. Leave it out.")
    rival = ClassRasters(pair([os.fspath(against)], subject.mosaic)) if against else None
    files = [path for part in (subject.files, rival, truth) if isinstance(part, ClassRasters) for path in part.paths()]
    job = _Assessment(
        subject=subject,
        truth=truth,
        source=selection.path,
        rival=rival,
        against=os.fspath(against) if against else None,
        table=Path(legend) if legend else None,
        ignored=keys_of(ignore),
        unmapped=keys_of(unmapped),
        background=spelling(background),
        probability_sample=probability_sample,
        questions=questions,
        drawn=bool(report),
        threads=cores(threads),
    )
    with claim(report, [reference, legend or reference, *files], overwrite), scanning():
        scores, shared, places = job.run()
        if report:
            from terratutor.report.assessment import Subject, write_assessment  # matplotlib is slow to load

            write_assessment(Path(report), Subject(subject.source, selection.path), scores, shared, places)
    return scores


@dataclass(frozen=True)
class _Assessment:
    subject: ClassMap
    truth: Reference
    source: str
    rival: ClassRasters | None
    against: str | None
    table: Path | None
    ignored: frozenset[str]
    unmapped: frozenset[str]
    background: str
    probability_sample: bool
    questions: Questions
    drawn: bool
    threads: int

    def run(self) -> tuple[Scores, Legend, Places]:
        """A glance mostly finds every value, and spares a large map a second reading. One that it missed is refused."""
        parts = [(sheet, sheet.grid.crop(self._around(sheet, window))) for sheet, window in self.subject.windows]
        if not isinstance(self.truth, ReferencePoints) and not self.background:
            parts = [part for part in parts if self.truth.touches(*part)]
        if not parts:
            raise InputError(f"{self.source} does not overlap {self.subject.source}. Check both, and their CRS.")
        if len(some := glance(parts)) < len(parts):
            with suppress(InputError):
                return self._run(some)
        return self._run(parts)

    def _around(self, sheet: Sheet, window: Window) -> Window:
        """A window with the margin that its boundaries need, as far as the sheet goes."""
        return window.grown(self.questions.boundary) & sheet.grid.window

    def _run(self, seen: Parts) -> tuple[Scores, Legend, Places]:
        values = values_of(self.truth, seen) | ({self.background: ClassSpec()} if self.background else {})
        sides = [Side(MAP, self.subject.source, self.subject.files.values_in(seen), self.unmapped)]
        if self.rival and self.against:
            sides.append(Side(MAP, self.against, self.rival.values_in(seen), self.unmapped))
        sides.append(Side(REFERENCE, self.source, values, self.ignored))
        legend, (ours, *_, theirs), notes = crosswalk = match(sides, self.table)
        other = Labels(self.rival, crosswalk.vocabularies[1]) if self.rival else None
        tally, places = Tally(legend, self.questions, self.against), Places()
        if isinstance(self.truth, ReferencePoints):
            visited = visit(self.truth, theirs, self.subject, sides[0], ours, other)
            scores, places.points = score_points(visited, tally, self.source, self.probability_sample)
        else:
            self._check_nodata(ours, theirs)
            filling = theirs.index(self.background) if self.background else None
            reference = Labels(self.truth, theirs, None if filling == IGNORED else filling)
            scores = self._score_ground(Labels(self.subject.files, ours), reference, other, tally, places)
        return scores.noting(*notes), tally.legend, places

    def _check_nodata(self, ours: Vocabulary, theirs: Vocabulary) -> None:
        """A mask that calls its background nodata would hide every false alarm."""
        if not isinstance(self.truth, ClassRasters) or self.table:
            return
        for raster in self.truth.source.rasters():
            value = spelling(raster.nodata[0])
            if value not in self.ignored and ours.index(value) not in (None, IGNORED, *theirs.indices.values()):
                raise InputError(
                    f"{raster.path} declares {value} as nodata, but it is a class of the map. Pass --ignore {value} "
                    f"if it means unknown there, or else clear the file's nodata: gdal_edit -unsetnodata."
                )

    def _score_ground(
        self, mapped: Labels, truth: Labels, other: Labels | None, tally: Tally, places: Places
    ) -> Scores:
        sheets, windows, split = self.subject.mosaic.sheets, self.subject.windows, self.subject.under(truth)
        corners = dict(zip(sheets, frames([sheet.grid for sheet in sheets]), strict=True))
        layers, handles = [mapped, other] if other else [mapped], Handles()

        def read(part: tuple[Sheet, Window]) -> tuple[list[Indices], Callable[[], None] | None]:
            sheet, held, wide = part[0], self._around(*part), part[1].grown(self.questions.boundary)
            grid = sheet.grid.crop(held)
            with handles.in_use():
                if not truth.touches(sheet, grid):
                    return [], None
                planes = [split.reference(sheet, grid), *(layer.read(sheet, grid) for layer in layers)]
            planes = [padded(plane, held, wide) for plane in planes]
            return planes, tally.prepare(placed(part[1], corners[sheet]), *planes)

        labelled = shown = 0
        stacks = ahead(read, windows) if self.threads > 1 else (read(part) for part in windows)
        with closing(handles), closing(stacks):
            for done, ((sheet, window), (planes, count)) in enumerate(zip(windows, stacks, strict=True), 1):
                progress.report("Scoring", done / len(windows))
                if not count:
                    shown += window.size
                    continue
                count()
                inner = window.within(window.grown(self.questions.boundary)).slices
                reference, predicted = planes[0][inner], planes[1][inner]
                labelled += int(np.count_nonzero(reference != UNKNOWN))
                shown += int(np.count_nonzero(predicted != UNKNOWN))
                if self.drawn:
                    places.add(sheet, window, reference, predicted)
        if not (pixels := int(tally.confusion.matrix.sum())):
            raise InputError(
                f"{self.source} has no class where {self.subject.source} has one. Check their CRS, nodata and --ignore."
            )
        notes = [f"The map is empty on {labelled - pixels:,} labelled pixels, which were left out."] * (
            labelled > pixels
        )
        return tally.scores().noting(*notes, *[_PART] * (pixels < 0.9 * shown))
