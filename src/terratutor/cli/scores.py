"""Scores as text on standard output."""

from typing import TYPE_CHECKING

from terratutor.cli.tables import share, show, table

if TYPE_CHECKING:
    from terratutor.scoring.confusion import Scores
    from terratutor.scoring.estimates import Areas
    from terratutor.scoring.ranges import Bounds
    from terratutor.workflows.sample import SampleResult


def show_scores(scores: "Scores") -> None:
    from terratutor.report import wording

    unit = "points" if scores.areas else "pixels"
    table(
        ("Class", unit.capitalize(), "IoU", "F1", "Precision", "Recall"),
        [
            (
                f"{c.code} {c.name}{'' if c.scored else ' (not scored)'}",
                f"{c.pixels:,}",
                wording.stated(c, "iou"),
                *map(share, (c.f1, c.precision, c.recall)),
            )
            for c in scores.classes
            if c.iou is not None
        ],
    )
    if scores.areas:
        _show_areas(scores.areas)
    headline = ", ".join(f"{title} {wording.stated(scores, name)}" for name, title in wording.leading(scores).items())
    show(f"{f'{scores.split}: ' if scores.split else ''}{headline}, on {scores.pixels:,} {unit}.")
    topics = (wording.basis, wording.on_comparison, wording.on_doubt, wording.on_boundaries, wording.on_calibration)
    for line in (*(line for topic in topics for line in topic(scores)), *scores.notes):
        show(line)


def _show_areas(areas: "Areas") -> None:
    from terratutor.report.wording import area_form, stated

    form = area_form(areas)
    table(
        ("Class", f"Mapped, {areas.unit}", f"Corrected, {areas.unit}", "User's accuracy", "Producer's accuracy"),
        [
            (
                f"{c.code} {c.name}",
                format(c.mapped, form),
                stated(c, "area", form),
                stated(c, "users_accuracy", ".2f"),
                stated(c, "producers_accuracy", ".2f"),
            )
            for c in areas.classes
        ],
    )


def show_bounds(result: "Bounds") -> None:
    from terratutor.report.wording import on_bounds

    table(
        ("Features", "Accuracy low", "plain", "high", "mIoU low", "plain", "high"),
        [
            (item.name, *(share(end) for r in (item.accuracy, item.miou) for end in (r.low, r.plain, r.high)))
            for item in result.features
        ],
    )
    for line in (*on_bounds(result), *result.notes):
        show(line)


def show_sample(result: "SampleResult") -> None:
    table(
        ("Class", f"Mapped, {result.unit}", "Points"),
        [(f"{item.code} {item.name}", f"{item.area:,.2f}", f"{item.points:,}") for item in result.strata],
    )
    show(f"Points: {result.path}")
    show("Fill in each point's true class under 'reference', without looking at the map, and give the file to assess.")
