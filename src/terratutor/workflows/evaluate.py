"""`terratutor evaluate`."""

from collections.abc import Sequence

from terratutor.data.assembly import open_dataset
from terratutor.data.dataset import Dataset
from terratutor.data.leaks import find_leaks
from terratutor.data.spec import Data
from terratutor.errors import Problems
from terratutor.outputs import PathLike
from terratutor.scoring.confusion import Scores
from terratutor.workflows.hardware import Hardware, open_ensemble
from terratutor.workflows.scoring import score


def evaluate(
    model: PathLike,
    data: Data,
    *,
    split: str | None = None,
    with_models: Sequence[PathLike] = (),
    temperatures: Sequence[float] = (),
    flips: bool = False,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> Scores:
    """Score a model, or an ensemble, on a split: `test` if there is one, else `val`, with a note."""
    hardware = Hardware.of(device, precision, threads)
    ensemble = open_ensemble(model, with_models, temperatures, flips)
    dataset, problems = open_dataset(data, known=ensemble.card.legend), Problems()
    find_leaks(dataset, problems)
    problems.refuse()
    if split not in (None, "test") or "test" in dataset.splits:
        return score(ensemble, dataset, split or "test", hardware)
    return in_place_of_test(score(ensemble, dataset, "val", hardware), dataset)


def in_place_of_test(scores: Scores, dataset: Dataset) -> Scores:
    note = "There is no test split to score, so this is `val`. Training picks its checkpoint by it, so it runs high."
    return scores.model_copy(update={"notes": (*dataset.notes, note, *scores.notes)})
