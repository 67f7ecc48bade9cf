"""Scoring a model on a split, through the pipeline that `predict` uses."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from terratutor import progress
from terratutor.data.dataset import Chunk, Dataset, Split
from terratutor.data.legend import Indices, Legend
from terratutor.data.vector_labels import VectorLabels
from terratutor.errors import InputError, listing
from terratutor.geo.bands import missing
from terratutor.geo.grid import Grid
from terratutor.geo.mosaic import Sheet
from terratutor.mapping.ensemble import Ensemble
from terratutor.mapping.job import Job
from terratutor.mapping.pipeline import Piece, Pipeline, Plan
from terratutor.mapping.planning import choose_tiling
from terratutor.mapping.radiometry import check_imagery
from terratutor.scoring.blocks import frames, placed
from terratutor.scoring.calibration import Confidence
from terratutor.scoring.canvas import Canvas
from terratutor.scoring.confusion import Scores
from terratutor.scoring.places import Places
from terratutor.scoring.questions import Questions
from terratutor.scoring.tally import Tally
from terratutor.workflows.hardware import Hardware, engine_named

_FEW_FEATURES = 100
_FEW_PIXELS = 10_000
_USUAL = Questions()


def score(
    ensemble: Ensemble, dataset: Dataset, name: str, hardware: Hardware, sample: Sequence[Chunk] | None = None
) -> Scores:
    """Each sheet, or each chunk of a `sample`, is mapped alone and compared on its own grid."""
    return examine(ensemble, dataset, name, hardware, sample).scores


class Examined(NamedTuple):
    scores: Scores
    legend: Legend
    """That of the scores: the data's classes, and then those that only a model has."""
    confidence: Confidence


def examine(
    ensemble: Ensemble,
    dataset: Dataset,
    name: str,
    hardware: Hardware,
    sample: Sequence[Chunk] | None = None,
    *,
    questions: Questions = _USUAL,
    against: Ensemble | None = None,
    places: Places | None = None,
) -> Examined:
    """`score`, with more to ask. `places` is told of every window."""
    split, legend = dataset.split(name), dataset.legend
    if split.labels is None:
        raise InputError(f"{dataset.source}: `{name}` has no labels to score against. Choose another --split.")
    for member in filter(None, (ensemble, against)):
        check_bands(member, split)
        legend = _shared_legend(legend, member, dataset.source)
    tally, confidence = Tally(legend, questions, str(against.models[0].path) if against else None), Confidence()

    if sample:
        parts = [native_place(split, chunk) for chunk in sample]
        notes = [f"Only {len(sample)} of {len(split.labelled_chunks):,} chunks were scored; `evaluate` does all."]
    else:
        sheets = [split.sheets[number] for number in dict.fromkeys(chunk.sheet for chunk in split.labelled_chunks)]
        parts, notes = [(sheet, sheet.grid) for sheet in sheets], []
    corners = frames([grid for _, grid in parts])

    with closing(Canvas()) as rival:
        if against:
            table = _translation(against, legend)
            for number, piece in pieces(against, split, parts, hardware, "Mapping with the other model"):
                rival.put(number, piece.window, table[piece.classes])
        table = _translation(ensemble, legend)
        for number, group in groupby(pieces(ensemble, split, parts, hardware, f"Scoring on {name}"), itemgetter(0)):
            (sheet, grid), corner = parts[number], corners[number]
            # Boundaries run across pieces, so a part is counted when it is whole.
            with closing(Canvas()) as truth, closing(Canvas()) as mapped:
                for _, piece in group:
                    assert piece.probe is not None
                    reference, predicted = split.reference(sheet, grid.crop(piece.window)), table[piece.classes]
                    confidence.add(placed(piece.window, corner), reference, predicted, piece.probe)
                    truth.put(number, piece.window, reference)
                    mapped.put(number, piece.window, predicted)
                    if places:
                        places.add(sheet, placed(piece.window, sheet.grid.window_over(grid)), reference, predicted)
                canvases = (truth, mapped, rival) if against else (truth, mapped)
                for window in mapped.windows(number):
                    wide = window.grown(questions.boundary)
                    tally.add(placed(window, corner), *(canvas.read(number, wide) for canvas in canvases))
    if not (pixels := int(tally.confusion.matrix.sum())):
        raise InputError(
            f"{dataset.source}: `{name}` has no label where its images have {listing(ensemble.band_names)}. "
            "Run `terratutor check` on it."
        )
    scores = tally.scores(name).noting(*_how_little(split, pixels), *notes)
    return Examined(scores.model_copy(update={"calibration": confidence.calibration()}), tally.legend, confidence)


def check_bands(ensemble: Ensemble, split: Split) -> None:
    """Refuse a split that the models cannot map."""
    for sheet in split.sheets:
        if lacking := missing(ensemble.band_names, [*sheet.names, *split.imagery.layers]):
            raise InputError(
                f"{sheet.path} lacks {listing(lacking)}, which the model needs; its bands are "
                f"{listing(sheet.names)}. Name them with `bands`, or add the band under `layers`."
            )
    check_imagery(split.imagery, ensemble.bands, ensemble.card.pixel_size)


def native_place(split: Split, chunk: Chunk) -> tuple[Sheet, Grid]:
    """A chunk's ground, on its sheet's own grid."""
    sheet, grid = split.place(chunk)
    return sheet, sheet.grid.crop(sheet.grid.window_over(grid) & sheet.grid.window)


def pieces(
    ensemble: Ensemble, split: Split, parts: Sequence[tuple[Sheet, Grid]], hardware: Hardware, stage: str
) -> Iterator[tuple[int, Piece]]:
    """The map of the labelled ground in some parts of sheets, each piece with its part's number."""
    assert split.labels is not None
    size, touches = ensemble.card.pixel_size, split.labels.touches
    jobs = [
        Job(str(number), split.imagery.only([sheet]), grid, size, wanted=partial(touches, sheet))
        for number, (sheet, grid) in enumerate(parts)
    ]
    if not jobs:
        return
    engines = tuple(engine_named(name) for name in hardware.engine_names(ensemble, jobs))
    plan = Plan(ensemble, engines, choose_tiling(ensemble, engines, jobs))
    tasks = [(job, block) for job in jobs for block in job.blocks(plan.tiling)]
    total = sum(block.tiles for _, block in tasks)
    pipeline = Pipeline(plan, hardware.threads, few_tiles=total == 1)
    for done, (tile, piece) in enumerate(pipeline.run(tasks, probes=True), 1):
        progress.report(stage, done / total)
        if piece:
            yield int(tile.job.name), piece


def _shared_legend(ours: Legend, ensemble: Ensemble, source: str) -> Legend:
    """The data's classes, and then those that only the model has."""
    theirs = ensemble.card.legend
    codes = {item.name.casefold(): item.code for item in ours.classes}
    for item in theirs.classes:
        same = next((c for c in ours.classes if c.code == item.code), None)
        if codes.get(item.name.casefold(), item.code) != item.code and not (same and same.name == item.name):
            raise InputError(
                f"'{item.name}' is code {item.code} in {ensemble.models[0].path}, but "
                f"{codes[item.name.casefold()]} in {source}. Give `classes` the model's codes, with `from`."
            )
    extra = tuple(item for item in theirs.classes if item.code not in ours.codes)
    return Legend(classes=ours.classes + extra, scored=ours.scored)


def _translation(ensemble: Ensemble, legend: Legend) -> Indices:
    """Looks up the legend's index for each of the model's."""
    return legend.to_indices(np.array(ensemble.card.legend.codes + [np.nan] * (256 - len(ensemble.card.legend))))


def _how_little(split: Split, pixels: int) -> list[str]:
    labels, features = split.labels, math.inf
    if labels and isinstance(labels.files, VectorLabels) and labels.background is None:
        ground = labels.ground
        shapes = (
            next(iter(ground.shapes.values()))
            if ground and ground.inside and ground.whole_features
            else labels.files.shapes
        )
        features = len({int(number) for sheet in split.sheets for number in shapes.touching(sheet.grid)})
    if features < _FEW_FEATURES:
        return [f"This score rests on only {features} features, so it is a rough guide."]
    return [f"This score rests on only {pixels:,} pixels, so it is a rough guide."] if pixels < _FEW_PIXELS else []
