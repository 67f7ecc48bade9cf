"""`terratutor train`."""

import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terratutor.data.assembly import open_dataset
from terratutor.data.cache import Cache
from terratutor.data.dataset import Dataset
from terratutor.data.spec import Data
from terratutor.data.survey import Survey, survey
from terratutor.errors import InputError, Problems, listing
from terratutor.machine import choose_device, cores
from terratutor.outputs import PathLike, Workspace, fingerprint, guard
from terratutor.scoring.confusion import Scores
from terratutor.training.budget import Budget, Clock, suitable_minutes
from terratutor.training.settings import Settings, Supply, resolve

if TYPE_CHECKING:
    from terratutor.methods.method import Roles

log = logging.getLogger(__name__)

FILES = ("model.ttm", "report.html", "scores.json", "settings.json")


@dataclass(frozen=True)
class TrainResult:
    model: Path
    report: Path
    scores: Scores
    """On `test` if there is one, else on `val`."""


def train(
    data: Data,
    output: PathLike,
    *,
    method: str | None = None,
    preset: str | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> TrainResult:
    """Train a model into the folder `output`. Called again after a kill, it goes on from its checkpoint.

    `minutes` is the budget of the whole call. `settings` overrides the preset, as `--set` does.
    """
    clock, folder, overrides = Clock(), Path(output), dict(settings or {})
    device, threads = choose_device(device), cores(threads)
    preset = preset or ("fast" if device == "cpu" else "accurate")
    seed = (42 if preset == "thesis" else 0) if seed is None else seed
    _check_budget(resolve(preset, overrides), minutes, seed)
    outputs, unfinished = [folder / name for name in FILES], folder / ".unfinished"
    guard(outputs, [], overwrite or unfinished.exists())

    cache, found = read_for_training(data)
    dataset, labelled = cache.dataset, found.splits["train"].labelled_in_all
    ground = sum(chunk.window.size for chunk in dataset.training_chunks())
    supply = Supply(dataset.pixel_size, labelled, ground)
    chosen = resolve(preset, overrides, supply.suited())
    steps = chosen.steps or (chosen.epochs and math.ceil(chosen.steps_for(chosen.epochs * labelled)))
    if not steps and not minutes:
        minutes = suitable_minutes(max(labelled, min(ground, 10 * labelled)), chosen.network, device)
        log.info("Training for %g minutes, which suits this data and machine; --minutes changes that.", minutes)

    # Torch takes seconds to load, so bad input is refused before it does.
    from terratutor.methods.catalogue import best_method, find_method
    from terratutor.training.run import Run
    from terratutor.workflows.finishing import Finish

    roles = _roles(dataset, chosen)
    method = method or best_method(roles, supply)
    stages = find_method(method)(roles, chosen)
    record = {"data": Path(dataset.source).name, "method": method, "preset": preset, "seed": seed}
    record |= {"minutes": minutes, "settings": chosen.model_dump(mode="json")}
    workspace = Workspace(unfinished, fingerprint(dataset.fingerprint, dataset.legend, record), overwrite)
    guard(outputs, dataset.paths(), overwrite or workspace.resumed)

    with workspace, _torch_threads(threads):
        run = Run(cache, found, chosen, seed, device, threads, unfinished, clock)
        run.resume_clock()
        finish = Finish.within(run, stages[-1].bands, minutes)
        budget = Budget(steps or math.inf, 60 * (minutes or math.inf) - finish.seconds)
        trained = run.train(stages, budget, found.splits["val"].sample(finish.watched_pixels))
        scores = finish.write(trained, record, *outputs)
    return TrainResult(outputs[0], outputs[1], scores)


def read_for_training(data: Data) -> tuple[Cache, Survey]:
    """Open a data set and take a first look at it, refusing all its problems at once."""
    problems = Problems()
    dataset = open_dataset(data, problems=problems)
    cache = Cache(dataset)
    found = survey(cache, problems)
    problems.refuse()
    dataset.split("train")
    for note in dataset.notes:
        log.info(note)
    return cache, found


def _check_budget(settings: Settings, minutes: float | None, seed: int) -> None:
    if minutes is not None and not 0 < minutes < 1e6:
        raise InputError(f"--minutes is {minutes:g}. Give a number above 0.")
    if minutes and (settings.steps or settings.epochs):
        raise InputError("Both --minutes and a number of steps or epochs are given. Keep one.")
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed is {seed}. Give a number from 0 to {2**32 - 1}.")


def _roles(dataset: Dataset, settings: Settings) -> "Roles":
    from terratutor.methods.method import Roles

    names = {name.casefold(): name for name in dataset.bands}
    if strays := [band for band in settings.inputs if band.casefold() not in names]:
        raise InputError(f"--set inputs has {listing(strays)}. The data's bands are {listing(dataset.bands)}.")
    inputs = tuple(names[band.casefold()] for band in settings.inputs) or dataset.inputs
    return Roles(inputs, tuple(band for band in dataset.bands if band not in inputs))


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
