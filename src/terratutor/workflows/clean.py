"""`terratutor clean`."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from terratutor.data.spec import Data
from terratutor.errors import InputError, nearest
from terratutor.machine import torch_threads
from terratutor.outputs import PathLike
from terratutor.team import in_team
from terratutor.training.budget import Budget
from terratutor.view import View
from terratutor.workflows.recipe import FILES, Recipe, read_for_training
from terratutor.workflows.request import Request
from terratutor.workflows.train import TrainResult

log = logging.getLogger(__name__)

ROUNDS = {"sharpen": 1, "1": 4, "2": 4, "3": 4, "none": 0}
"""The rules, each with its usual number of rounds."""

MAX_ROUNDS = 20
_MOST_OVERHEAD = 0.7
"""The share of the time that may go to mapping the training set, and not to learning."""


@dataclass(frozen=True)
class CleanResult(TrainResult):
    labels: tuple[Path, ...]
    suspects: Path
    wrong: int
    """How many parcels are likelier wrong than right."""

    def view(self) -> View:
        yield from super().view()
        yield f"Cleaned labels: {self.labels[0].parent}"
        yield f"Suspect parcels, {self.wrong:,} of them likely wrong: {self.suspects}"


@in_team
def clean(
    data: Data,
    output: PathLike,
    *,
    rule: str | int = "sharpen",
    rounds: int | None = None,
    preset: str | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> CleanResult:
    """Train from weak labels while cleaning a copy of them. Called again after a kill, it goes on.

    `rule` is `sharpen`, one of the paper's 1, 2 and 3, or `none` for the control. The rest is as in `train`.
    """
    asked = Request.of(output, preset, settings, minutes, seed, overwrite, device, threads)
    folder, device, rule = asked.folder, asked.device, str(rule).strip().lower()
    if rule not in ROUNDS:
        raise InputError(f"--rule is '{rule}'. {nearest(rule, ROUNDS)}")
    if rounds is not None and not 1 <= rounds <= MAX_ROUNDS:
        raise InputError(f"--rounds is {rounds}. Give 1 to {MAX_ROUNDS}, or --rule none for no cleaning.")
    rounds, share = ROUNDS[rule] and (rounds or ROUNDS[rule]), asked.settings().share
    *outputs, suspects = asked.outputs(*FILES, "suspects.gpkg")
    recipe = Recipe.of(*read_for_training(data, share), "supervised", asked.preset, asked.overrides)

    from terratutor.cleaning.suspects import write_suspects
    from terratutor.methods.rounds import PROBE, cleaning_stages
    from terratutor.training.relabelling import Relabelled
    from terratutor.workflows import cleaned
    from terratutor.workflows.finishing import Finish, mapping_rate

    stages = cleaning_stages(rule, rounds, recipe.roles, recipe.settings, recipe.supply, device)
    recipe, dataset = recipe.with_stages(f"clean, rule {rule}", stages), recipe.cache.dataset
    places, labels = cleaned.training_places(dataset), cleaned.label_paths(dataset, folder / "labels")
    record = recipe.record(asked.seed, minutes) | {"rounds": rounds}
    workspace = asked.workspace((recipe.identity(), record), [*outputs, suspects, *labels.values()], recipe.paths())
    if among := [path for path in dataset.paths() if Path(path).absolute().parent == (folder / "labels").absolute()]:
        raise InputError(f"The cleaned labels would lie among your own, such as {among[0]}. Choose another output.")

    def time_a_pass() -> float:
        rate = mapping_rate(run.untrained(recipe.stages[-1]).eval(), device)
        return 1.5 * rate * sum(chunks[0].window.size for chunks in places)

    with workspace, torch_threads(asked.threads):
        run = asked.run(recipe)
        run.resume_clock()
        one_pass = workspace.fixed("pass", time_a_pass) if math.isinf(recipe.steps) else 0
        least = (rounds + 1) * one_pass / _MOST_OVERHEAD / 60
        if minutes and minutes < least:
            raise InputError(
                f"--minutes is {minutes:g}, and mapping the training set {rounds + 1} times would take most of that. "
                f"Give {math.ceil(2 * least)} or more, or clean a part: --set share=0.1."
            )
        if math.isinf(recipe.steps) and not minutes:
            minutes = record["minutes"] = max(recipe.suitable_minutes(device), math.ceil(2 * least))
            log.info("Cleaning for %g minutes, which suits this data and machine; --minutes changes that.", minutes)
        finish = Finish.within(run, recipe.stages, minutes)
        budget = Budget(recipe.steps, 60 * (minutes or math.inf) - finish.seconds - one_pass)
        trained = run.train(recipe.stages, budget, finish.watched(run))

        folders = {stage.name: run.labels_of(stage) for stage in recipe.stages if stage.rule}
        last = Relabelled(dataset, list(folders.values())[-1]) if folders else recipe.cache
        judges = [each.network.to(device) for each in trained if each.name == PROBE or each is trained[-1]]
        wrong = write_suspects(suspects, judges, run.classifier(recipe.cache), places)
        trained[-1].network.cpu()
        cleaned.write_labels(last, labels, workspace.folder)
        finish = replace(finish, rounds=cleaned.rounds_of(recipe.cache, folders, wrong))
        scores = finish.write(run, trained, record, *outputs)
    return CleanResult(outputs[0], outputs[1], scores, tuple(labels.values()), suspects, wrong)
