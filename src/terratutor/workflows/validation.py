"""What a new model file learns of itself from the validation split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from terratutor.data.dataset import Chunk, Dataset
from terratutor.mapping.ensemble import Ensemble
from terratutor.model.card import Card
from terratutor.model.file import INT8, save_model
from terratutor.scoring.questions import Questions
from terratutor.workflows.hardware import Hardware
from terratutor.workflows.scoring import examine


def validated(
    card: Card,
    parts: dict[str, bytes],
    dataset: Dataset,
    path: Path,
    threads: int,
    sample: Sequence[Chunk] | None,
    calibrate: bool = True,
) -> Card:
    """The card with its temperature, validation scores and the cost of int8, measured on a draft saved at `path`."""
    ensemble = Ensemble((save_model(path, card, parts),), (1.0,))
    exact, _, confidence = examine(ensemble, dataset, "val", Hardware("cpu", "fp32", threads), sample)
    factor = confidence.temperature() if calibrate else 1.0
    exact = exact.model_copy(update={"calibration": confidence.calibration(factor)})
    update: dict[str, Any] = {"scores": {"val": exact}, "temperature": card.temperature * factor}
    if INT8 in parts:
        int8 = Hardware("cpu", "int8", threads)
        rounded = examine(ensemble, dataset, "val", int8, sample, questions=Questions(boundary=0)).scores
        update["int8_cost"] = None if exact.miou is None else exact.miou - (rounded.miou or 0)
    return card.model_copy(update=update)
