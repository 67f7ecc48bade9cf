"""The commands that read a data set and learn from it."""

from pathlib import Path
from typing import Annotated

from typer import Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.scores import show_scores
from terratutor.cli.tables import show, show_summary
from terratutor.cli.terminal import running, say


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("demo"),
    minutes: Annotated[float, Option(help="The time to train for.")] = 1.75,
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Train, score, map and report on a small generated town."""
    with running():
        result = terratutor.demo(output, minutes=minutes, overwrite=overwrite, device=device, threads=threads)
    show_scores(result.trained.scores)
    show(f"Report: {result.trained.report}\nMap: {result.mapped.maps[0]}\nPreview: {result.mapped.extras[0]}")


def check(
    data: o.DataFile = None,
    preview: Annotated[Path | None, Option("--preview", "-o", help="A PNG to draw the labels in.")] = None,
    as_json: o.Json = False,
    overwrite: o.Overwrite = False,
    images: o.Images = None,
    labels: o.Labels = None,
    field: o.Field = None,
    bands: o.SceneBands = "",
    privileged: o.Privileged = "",
) -> None:
    """Read a whole data set, summarise it, and list every problem."""
    from terratutor.workflows.check import CheckFailed

    with running():
        try:
            given = o.data_of(data, images, labels, field, bands, privileged)
            summary, failure = terratutor.check(given, preview=preview, overwrite=overwrite), None
        except CheckFailed as error:
            summary, failure = error.summary, error
    with running():
        show(summary.model_dump_json(indent=2)) if as_json else show_summary(summary)
        if failure:
            raise failure
    say("No problem was found.")


def train(
    output: Annotated[Path, Option("--output", "-o", help="The run's folder.")],
    data: o.DataFile = None,
    method: Annotated[str | None, Option(help="distill, control, supervised or all-bands.")] = None,
    preset: Annotated[str | None, Option(help="fast (on a CPU), accurate (on a GPU) or thesis.")] = None,
    minutes: Annotated[float | None, Option(help="The time for the whole command.")] = None,
    seed: Annotated[int | None, Option(help="Seeds the weights and the crops.")] = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")] = None,
    overwrite: o.Overwrite = False,
    images: o.Images = None,
    labels: o.Labels = None,
    field: o.Field = None,
    bands: o.SceneBands = "",
    privileged: o.Privileged = "",
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Train a model, score it and write a report. After a kill, the same command goes on."""
    with running():
        result = terratutor.train(
            o.data_of(data, images, labels, field, bands, privileged),
            output,
            method=method,
            preset=preset,
            minutes=minutes,
            seed=seed,
            settings=o.pairs(settings, "--set"),
            overwrite=overwrite,
            device=device,
            threads=threads,
        )
    show_scores(result.scores)
    show(f"Model: {result.model}\nReport: {result.report}")


COMMANDS = (
    demo,
    check,
    train,
)
