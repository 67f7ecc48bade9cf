"""The report of a study, and its table of runs."""

import statistics
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from terratutor.data.legend import Legend
from terratutor.data.table import write_table
from terratutor.report.pages import write_page
from terratutor.report.pictures import embed_figure
from terratutor.scoring.findings import Arm, best_control, controls_of, group_mean

Groups = Mapping[str, Sequence[int]]
"""Class codes, by a name for them."""

_CONFIDENCES = ("confidence_right", "confidence_wrong")
_KINDS = {"learns with privileged bands": "#c2571a", "needs more to map": "#8a929c", "the inputs alone": "#1f66c1"}


def write_results(path: Path, arms: Sequence[Arm], legend: Legend, groups: Groups) -> None:
    figures = ("miou", "precision", "recall", "accuracy", "split")
    titles = ["method", "seed", *figures, "val_miou", "steps", "seconds", *_CONFIDENCES]
    titles += [*(f"miou {name}" for name in groups), *(f"iou {item.code} {item.name}" for item in legend.classes)]
    rows = [
        [
            *(arm.name, trial.seed, *(getattr(trial.scores, name) for name in figures)),
            *(trial.val_miou, trial.steps, round(trial.seconds, 1)),
            *(getattr(trial.scores.calibration, name, None) for name in _CONFIDENCES),
            *(group_mean(trial.scores, codes) for codes in groups.values()),
            *(item.iou for item in trial.scores.classes),
        ]
        for arm in arms
        for trial in arm.trials
    ]
    write_table(path, titles, rows)


def write_study(
    path: Path,
    title: str,
    arms: Sequence[Arm],
    legend: Legend,
    groups: Groups,
    answers: Sequence[str],
    notes: Sequence[str],
    skipped: Mapping[str, str],
) -> None:
    controls = {arm.name: {control.name: arm.over(control) for control in controls_of(arm, arms)} for arm in arms}
    compared = [(arm, control) for arm in arms if (control := best_control(arm, arms))]
    classes = [
        (item, [arm.over(control, partial(group_mean, codes=[item.code])) for arm, control in compared])
        for item, found in zip(legend.classes, arms[0].trials[0].scores.classes, strict=True)
        if found.scored and found.pixels
    ]
    write_page(
        path,
        "study.html",
        title=title,
        arms=arms,
        answers=answers,
        notes=notes,
        skipped=skipped,
        split=arms[0].trials[0].scores.split,
        plot=_plot(arms),
        controls=controls,
        control_names=[arm.name for arm in arms if any(arm.name in found for found in controls.values())],
        groups={
            name: [arm.estimate(partial(group_mean, codes=codes)) for arm in arms] for name, codes in groups.items()
        },
        seconds=[statistics.fmean(trial.seconds for trial in arm.trials) for arm in arms],
        steps=[round(statistics.fmean(trial.steps for trial in arm.trials)) for arm in arms],
        compared=compared,
        classes=classes,
    )


def _plot(arms: Sequence[Arm]) -> str:
    figure = Figure(figsize=(10, 1.2 + 0.32 * len(arms)), layout="constrained")
    axes, labelled = figure.subplots(), set()
    for row, arm in enumerate(arms):
        kind = list(_KINDS)[0 if arm.taught else 1 if any(other.needs < arm.needs for other in arms) else 2]
        mean, margin = arm.estimate()
        axes.errorbar(mean, row, xerr=margin, fmt="o", color=_KINDS[kind], label=None if kind in labelled else kind)
        axes.plot([trial.scores.miou or 0 for trial in arm.trials], [row] * len(arm.trials), "|", color=_KINDS[kind])
        labelled.add(kind)
    axes.set_yticks(range(len(arms)), [arm.name for arm in arms], parse_math=False)
    axes.set(ylim=(len(arms) - 0.5, -0.5), xlabel="mIoU: the mean, its interval, and each seed")
    axes.set_xlim(max(axes.get_xlim()[0], 0), min(axes.get_xlim()[1], 1.01))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.legend(frameon=False, ncols=3, loc="outside upper center")
    return embed_figure(figure)
