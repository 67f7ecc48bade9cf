"""`terratutor study`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from terratutor.data.spec import Data
from terratutor.errors import InputError, Unsuited
from terratutor.machine import torch_threads
from terratutor.outputs import PathLike
from terratutor.scoring.findings import Arm, band_verdicts, verdict
from terratutor.team import in_team
from terratutor.view import Table, View, Viewable
from terratutor.workflows import plans
from terratutor.workflows.recipe import FILES, Recipe, read_for_training
from terratutor.workflows.request import Request

log = logging.getLogger(__name__)

MAX_SEEDS = 100


@dataclass(frozen=True)
class StudyResult(Viewable):
    results: Path
    report: Path
    arms: tuple[Arm, ...]
    answers: tuple[str, ...]
    """Whether privileged bands helped and, after a band study, which is worth acquiring."""
    skipped: Mapping[str, str]
    """The methods that the data cannot feed, each with the reason."""

    def view(self) -> View:
        yield Table(("Method", "mIoU"), [(arm.name, arm.estimate().text()) for arm in self.arms])
        yield from (*self.answers, f"Results: {self.results}", f"Report: {self.report}")


@in_team
def study(
    data: Data,
    output: PathLike,
    *,
    methods: str | Sequence[str] = (),
    plan: PathLike | None = None,
    each_band: bool = False,
    seeds: int | None = None,
    minutes: float | None = None,
    split: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> StudyResult:
    """Train methods × seeds at equal effort, and compare them. Called again after a kill, it goes on.

    `minutes` is the budget of the whole call. `plan` is a study file, or a table of the thesis such as `table-17`.
    """
    if bool(methods) + bool(plan) + each_band > 1:
        raise InputError("More than one of --methods, --plan and --each-band is given. Keep one.")
    chosen = plans.read_plan(plan) if plan else plans.of_methods(methods)
    asked = Request.of(output, preset or chosen.preset, settings, minutes, None, overwrite, device, threads)
    outputs, read = asked.outputs("results.csv", "report.html"), cache(lambda share: read_for_training(data, share))
    preset, given, split = asked.preset, dict(asked.overrides), split or chosen.split or "test"
    count = chosen.seeds if seeds is None else seeds
    if not 1 <= count <= MAX_SEEDS or split not in ("val", "test"):
        raise InputError(f"--seeds is {count} and --split '{split}'. Give 1 to {MAX_SEEDS} seeds, and val or test.")
    if each_band:
        whole = Recipe.of(*read(asked.settings().share), "supervised", preset, given)
        chosen, given = plans.of_bands(whole.roles.privileged), given | {"inputs": whole.roles.inputs}
        given.pop("privileged", None)

    from terratutor.report.study import write_results, write_study
    from terratutor.workflows.trials import Bench, check_fed, effort

    recipes, skipped = {}, {}
    for name, entry in chosen.runs.items():
        overrides = chosen.overrides(name, given, minutes is not None)
        share = asked.settings(overrides).share
        try:
            recipes[name] = check_fed(Recipe.of(*read(share), entry.method or name, preset, overrides))
        except Unsuited as reason:
            skipped[name] = str(reason)
    _need_some(recipes, skipped)
    dataset = next(iter(recipes.values())).cache.dataset
    groups, numbers = chosen.group_codes(dataset.legend), range(asked.seed, asked.seed + count)
    key = [(name, recipe.identity(), recipe.record(0, minutes)) for name, recipe in recipes.items()]
    runs = [plans.run_folder(asked.folder, name, seed) / file for name in recipes for seed in numbers for file in FILES]
    inputs = [*(path for recipe in recipes.values() for path in recipe.paths()), *([plan] if plan else [])]
    workspace = asked.workspace((key, numbers, split, chosen.ensembles), [*outputs, *runs], inputs)

    with workspace, torch_threads(asked.threads):
        bench = Bench(asked, workspace, split)
        ready, unfit = bench.prepare(recipes, count, chosen.ensembles)
        skipped |= unfit
        _need_some(ready, skipped)
        for name, why in skipped.items():
            log.info("Skipping %s. %s", name, why)
        arms = bench.run(ready, numbers, {name: entry.published for name, entry in chosen.runs.items()})
        for name, members in chosen.ensembles.items():
            if lacking := [member for member in members if member not in arms]:
                skipped[name] = f"Its member {lacking[0]} was skipped."
            else:
                arms[name] = bench.join(name, members, arms, dataset)
        found = tuple(arms.values())
        answers = (verdict(found), *band_verdicts(found, dataset.bands))
        notes = [f"Preset {preset}; {count} seed{'s' * (count > 1)}.", effort(list(ready.values()))]
        notes += dict.fromkeys(note for arm in found for note in arm.trials[0].scores.notes)
        title = chosen.title or f"A study of {Path(dataset.source).name}"
        write_study(outputs[1], title, found, dataset.legend, groups, answers, notes, skipped)
        write_results(outputs[0], found, dataset.legend, groups)
    return StudyResult(outputs[0], outputs[1], found, answers, skipped)


def _need_some(runs: Mapping[str, object], skipped: Mapping[str, str]) -> None:
    if not runs:
        raise InputError("The data can feed none of the methods. " + " ".join(f"{n}: {r}" for n, r in skipped.items()))
