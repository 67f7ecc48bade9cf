"""`terratutor train`."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terratutor.data.spec import Data
from terratutor.machine import torch_threads
from terratutor.outputs import PathLike
from terratutor.scoring.confusion import Scores
from terratutor.team import in_team
from terratutor.training.budget import Budget
from terratutor.view import View, Viewable
from terratutor.workflows.recipe import FILES, Recipe, read_for_training
from terratutor.workflows.request import Request

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainResult(Viewable):
    model: Path
    report: Path
    scores: Scores
    """On `test` if there is one, else on `val`."""

    def view(self) -> View:
        yield from self.scores.view()
        yield from (f"Model: {self.model}", f"Report: {self.report}")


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
    asked = Request.of(output, preset, settings, minutes, seed, overwrite, device, threads)
    share, outputs = asked.settings().share, asked.outputs(*FILES)
    recipe = Recipe.of(*read_for_training(data, share), method, asked.preset, asked.overrides)
    if math.isinf(recipe.steps) and not minutes:
        minutes = recipe.suitable_minutes(asked.device)
        log.info("Training for %g minutes, which suits this data and machine; --minutes changes that.", minutes)
    record = recipe.record(asked.seed, minutes)

    with asked.workspace((recipe.identity(), record), outputs, recipe.paths()), torch_threads(asked.threads):
        from terratutor.workflows.finishing import Finish

        run = asked.run(recipe)
        run.resume_clock()
        finish = Finish.within(run, recipe.stages, minutes)
        budget = Budget(recipe.steps, 60 * (minutes or math.inf) - finish.seconds)
        trained = run.train(recipe.stages, budget, finish.watched(run))
        scores = finish.write(run, trained, record, *outputs)
    return TrainResult(outputs[0], outputs[1], scores)
