"""`terratutor evaluate`."""

from collections.abc import Sequence
from pathlib import Path

from terratutor.data.assembly import open_dataset
from terratutor.data.dataset import Dataset
from terratutor.data.leaks import find_leaks
from terratutor.data.spec import Data
from terratutor.errors import Problems
from terratutor.outputs import PathLike
from terratutor.scoring.confusion import Scores
from terratutor.scoring.places import Places
from terratutor.scoring.questions import BOUNDARY, Questions, Values
from terratutor.workflows.hardware import Hardware, open_ensemble
from terratutor.workflows.scoring import examine
from terratutor.workspace import claim


def evaluate(
    model: PathLike,
    data: Data,
    *,
    split: str | None = None,
    classes: Values = (),
    against: PathLike | None = None,
    boundary: int = BOUNDARY,
    error_rate: float | None = None,
    report: PathLike | None = None,
    overwrite: bool = False,
    with_models: Sequence[PathLike] = (),
    temperatures: Sequence[float] = (),
    flips: bool = False,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> Scores:
    """Score a model, or an ensemble, on a split: `test` if there is one, else `val`, with a note.

    `classes` are the codes or names to take the means over. `against` is a second model to compare with.
    """
    hardware, questions = Hardware.of(device, precision, threads), Questions(classes, boundary, error_rate)
    ensemble = open_ensemble(model, with_models, temperatures, flips)
    rival = open_ensemble(against, (), (), False) if against else None
    dataset, problems = open_dataset(data, known=ensemble.card.legend), Problems()
    find_leaks(dataset, problems)
    problems.refuse()

    stands_in = split in (None, "test") and "test" not in dataset.splits
    name, places = "val" if stands_in else split or "test", Places() if report else None
    with claim(report, [model, *with_models, against or model, *dataset.paths()], overwrite):
        scores, legend, _ = examine(
            ensemble, dataset, name, hardware, questions=questions, against=rival, places=places
        )
        if stands_in:
            scores = in_place_of_test(scores, dataset)
        if report and places:
            from terratutor.report.assessment import Subject, write_assessment  # matplotlib is slow to load

            subject = Subject(str(model), dataset.source, dataset.split(name).imagery, ensemble.band_names)
            write_assessment(Path(report), subject, scores, legend, places)
    return scores


def in_place_of_test(scores: Scores, dataset: Dataset) -> Scores:
    note = "There is no test split to score, so this is `val`. Training picks its checkpoint by it, so it runs high."
    return scores.noting(*dataset.notes, note)
