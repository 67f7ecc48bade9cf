"""`terratutor train`."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terratutor.data.spec import Data
from terratutor.machine import choose_device, cores, torch_threads
from terratutor.outputs import PathLike, Workspace, fingerprint, guard
from terratutor.scoring.confusion import Scores
from terratutor.team import in_team
from terratutor.training.budget import Budget, Clock
from terratutor.training.settings import resolve
from terratutor.workflows.recipe import (
    FILES,
    Recipe,
    check_budget,
    default_preset,
    first_seed,
    read_for_training,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainResult:
    model: Path
    report: Path
    scores: Scores
    """On `test` if there is one, else on `val`."""


@in_team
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
    preset = preset or default_preset(device)
    seed, asked = first_seed(preset) if seed is None else seed, resolve(preset, overrides)
    check_budget(asked, minutes, seed)
    outputs, unfinished = [folder / name for name in FILES], folder / ".unfinished"
    guard(outputs, [], overwrite or unfinished.exists())

    recipe = Recipe.of(*read_for_training(data, asked.share), method, preset, overrides)
    if math.isinf(recipe.steps) and not minutes:
        minutes = recipe.suitable_minutes(device)
        log.info("Training for %g minutes, which suits this data and machine; --minutes changes that.", minutes)
    record = recipe.record(seed, minutes)
    workspace = Workspace(unfinished, fingerprint(recipe.identity(), record), overwrite)
    guard(outputs, recipe.paths(), overwrite or workspace.resumed)

    from terratutor.training.run import Run
    from terratutor.workflows.finishing import Finish

    with workspace, torch_threads(threads):
        run = Run(recipe.cache, recipe.survey, recipe.settings, seed, device, threads, unfinished, clock)
        run.resume_clock()
        finish = Finish.within(run, recipe.stages, minutes)
        budget = Budget(recipe.steps, 60 * (minutes or math.inf) - finish.seconds)
        trained = run.train(recipe.stages, budget, finish.watched(run))
        scores = finish.write(run, trained, record, *outputs)
    return TrainResult(outputs[0], outputs[1], scores)
