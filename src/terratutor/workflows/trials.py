"""The runs of a study: their equal shares of its time, the stages that they share, and their results."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from terratutor.data.dataset import Dataset
from terratutor.errors import InputError, Unsuited, listing
from terratutor.methods.catalogue import find_method
from terratutor.model.file import open_model
from terratutor.outputs import fingerprint, remove
from terratutor.plugins import is_plugin
from terratutor.scoring.confusion import Scores
from terratutor.scoring.findings import Arm, Trial
from terratutor.training.budget import Budget, Clock
from terratutor.training.run import Run
from terratutor.workflows.finishing import Finish
from terratutor.workflows.hardware import Hardware, open_ensemble
from terratutor.workflows.plans import run_folder
from terratutor.workflows.recipe import FILES, Recipe
from terratutor.workflows.request import Request
from terratutor.workflows.scoring import score
from terratutor.workspace import Workspace

log = logging.getLogger(__name__)

_LEAST_SECONDS = 1.0


@dataclass(frozen=True)
class Entrant:
    """A recipe that is known to run."""

    recipe: Recipe
    finish: Finish
    seconds: float
    """To train for; infinite under a budget of steps."""


def check_fed(recipe: Recipe) -> Recipe:
    """`train` runs these two on any data, but a study would learn nothing from that."""
    if recipe.method in ("distill", "all-bands") and not (recipe.roles.privileged or recipe.settings.inputs):
        raise Unsuited("There are no privileged bands, so it would only repeat its control.")
    return recipe


def _shared_stages(recipe: Recipe) -> dict[str, tuple[str, float]]:
    """For each stage that another method could have too: a key that is equal if so, and its share of the run."""
    settings, total, found = recipe.settings, sum(stage.share for stage in recipe.stages), {}
    for number, stage in enumerate(recipe.stages):
        if stage.stands_alone:
            effort = round(stage.share / total * (settings.steps or settings.epochs or 1), 9), bool(settings.steps)
            own = settings.model_copy(update=stage.changes).common()
            key = fingerprint(number, stage.bands, stage.architecture, stage.most_epochs, effort, own)
            found[stage.name] = key, stage.share / total
    return found


@dataclass(frozen=True)
class Bench:
    asked: Request
    workspace: Workspace
    split: str

    def folder_of(self, name: str, seed: int) -> Path:
        return run_folder(self.asked.folder, name, seed)

    def prepare(
        self, recipes: Mapping[str, Recipe], seeds: int, ensembles: Mapping[str, Any]
    ) -> tuple[dict[str, Entrant], dict[str, str]]:
        """Try each recipe's networks, and share out the time. Returns those that can run, and why the others cannot."""
        finishes, unfit, minutes, clock = {}, {}, self.asked.minutes, self.asked.clock
        for name, recipe in recipes.items():
            each = None if math.isfinite(recipe.steps) else recipe.suitable_minutes(self.asked.device)
            each = minutes / len(recipes) / seeds if minutes else each
            try:
                self._check_test(recipe)
                finish = Finish.within(self.asked.run(recipe), recipe.stages, each, whole=True)
                finishes[name] = replace(finish, test=self.split == "test")
            except Unsuited as reason:
                unfit[name] = str(reason)

        def share_out() -> float:
            if not minutes:
                return 60 * max(recipes[name].suitable_minutes(self.asked.device) for name in finishes)
            stages = [stage for name in finishes for stage in _shared_stages(recipes[name]).values()]
            runs = len(finishes) - sum(share for _, share in stages) + sum(dict(stages).values())
            members = [member for group in ensembles.values() for member in group if member in finishes]
            ending = sum(finishes[name].seconds for name in (*finishes, *members))
            seconds = ((60 * minutes - clock()) / seeds - ending) / runs
            if seconds < _LEAST_SECONDS:
                least = math.ceil((clock() + seeds * (ending + 5 * runs)) / 60)
                raise InputError(
                    f"--minutes is {minutes:g}, too few for {len(finishes) * seeds} runs. Give {least} or more."
                )
            return seconds

        timed = [name for name in finishes if math.isinf(recipes[name].steps)]
        seconds = self.workspace.fixed("seconds", share_out) if timed else math.inf
        if timed:
            log.info("Each of %d runs trains for %.0f s; --minutes changes that.", len(timed) * seeds, seconds)
        ready = {
            name: Entrant(recipes[name], f, seconds if name in timed else math.inf) for name, f in finishes.items()
        }
        return ready, unfit

    def run(
        self, entrants: Mapping[str, Entrant], seeds: range, published: Mapping[str, float | None]
    ) -> dict[str, Arm]:
        """Seed by seed, so that a change in the machine's speed falls on every method."""
        trials: dict[str, list[Trial]] = {name: [] for name in entrants}
        for seed in seeds:
            for name, entrant in entrants.items():
                found = self.workspace.fixed(f"{seed} {name}", partial(self._train, name, entrant, seed))
                trials[name].append(Trial(**found | {"scores": Scores.model_validate(found["scores"])}))
                remove([self._scratch(name, seed)])
                log.info("%s, seed %d: mIoU %.3f", name, seed, trials[name][-1].scores.miou or 0)
            remove((self.workspace.folder / "shared").glob(f"{seed}-*"))
        return {name: _arm(name, each.recipe, trials[name], published[name]) for name, each in entrants.items()}

    def join(self, name: str, members: Mapping[str, float], arms: Mapping[str, Arm], dataset: Dataset) -> Arm:
        """An ensemble of each seed's models (thesis 4.11), charged for them all."""
        parts, trials, hardware = (
            [arms[member] for member in members],
            [],
            Hardware(self.asked.device, "fp32", self.asked.threads),
        )
        for own in zip(*(part.trials for part in parts), strict=True):
            first, *others = (self.folder_of(member, own[0].seed) / FILES[0] for member in members)
            ensemble = open_ensemble(first, others, list(members.values()), flips=False)
            scored = "val" if any(trial.scores.split == "val" for trial in own) else "test"
            scores = {split: score(ensemble, dataset, split, hardware) for split in dict.fromkeys(("val", scored))}
            steps, seconds = sum(trial.steps for trial in own), sum(trial.seconds for trial in own)
            trials.append(Trial(own[0].seed, scores[scored], scores["val"].miou, steps, seconds))
        needs = frozenset[str]().union(*(part.needs for part in parts))
        return Arm(
            name, needs, frozenset[str]().union(*(part.taught for part in parts)) - needs, "ensemble", tuple(trials)
        )

    def _check_test(self, recipe: Recipe) -> None:
        """`train` would score such a model on `val`, which cannot stand beside the others' test scores."""
        test, dataset = recipe.survey.splits.get("test"), recipe.cache.dataset
        needs_all = dataset.needs_privileged(recipe.stages[-1].bands)
        if self.split == "test" and test and needs_all and not test.labelled_complete:
            raise Unsuited(f"Its model needs {listing(dataset.privileged)}, which `test` lacks. Try --split val.")

    def _scratch(self, name: str, seed: int) -> Path:
        return self.workspace.folder / self.folder_of(name, seed).name

    def _run(self, recipe: Recipe, seed: int, folder: Path) -> Run:
        shared = {
            name: self.workspace.folder / "shared" / f"{seed}-{key}.pt"
            for name, (key, _) in _shared_stages(recipe).items()
        }
        logs = self.asked.folder / "logs" / folder.name
        return replace(self.asked.run(recipe), seed=seed, folder=folder, clock=Clock(), shared=shared, logs=logs)

    def _train(self, name: str, entrant: Entrant, seed: int) -> dict[str, Any]:
        recipe, finish, run = entrant.recipe, entrant.finish, self._run(entrant.recipe, seed, self._scratch(name, seed))
        run.resume_clock()
        trained = run.train(recipe.stages, Budget(recipe.steps, entrant.seconds), finish.watched(run))
        spent = {"steps": sum(stage.steps for stage in trained), "seconds": run.clock()}
        record = recipe.record(seed, entrant.seconds / 60 if math.isfinite(entrant.seconds) else None)
        files = [self.folder_of(name, seed) / file for file in FILES]
        scores = finish.write(run, trained, record, *files)
        validation = open_model(files[0]).card.scores["val"]
        return {"seed": seed, "scores": scores.model_dump(mode="json"), "val_miou": validation.miou, **spent}


def _arm(name: str, recipe: Recipe, trials: Sequence[Trial], published: float | None) -> Arm:
    last = recipe.stages[-1]
    spelt = {band.casefold(): band for band in recipe.cache.dataset.bands}
    seen = {spelt[band.casefold()] for stage in recipe.stages for band in (*stage.bands, *stage.architecture.absent)}
    if find_method(recipe.method).privileged and is_plugin(recipe.method):  # its lesson may read any band
        seen |= set(recipe.roles.privileged)
    needs = frozenset((*last.bands, *last.architecture.context))
    footing = last.architecture.plain, recipe.settings.share
    return Arm(name, needs, frozenset(seen - needs), footing, tuple(trials), published)


def effort(entrants: Sequence[Entrant]) -> str:
    """A sentence on how fair the comparison is."""
    budgets = {(entrant.recipe.steps, entrant.seconds) for entrant in entrants}
    if len(budgets) > 1:
        return "The runs have the budgets that their settings give, so the effort is not equal."
    steps, seconds = budgets.pop()
    return (
        f"Each run trained for {f'{seconds:,.0f} s' if math.isinf(steps) else f'{steps:,} steps'}, teachers included."
    )
