"""The commands that read a data set and learn from it."""

from pathlib import Path
from typing import Annotated

from typer import Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.printing import show, show_json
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
    show(result)


def check(
    data: o.DataFile = None,
    preview: Annotated[Path | None, Option("--preview", "-o", help="A PNG to draw the labels in.")] = None,
    as_json: o.Json = False,
    overwrite: o.Overwrite = False,
    scene: o.Scene = o.NO_SCENE,
) -> None:
    """Read a whole data set, summarise it, and list every problem."""
    from terratutor.workflows.check import CheckFailed

    with running():
        try:
            given = scene.unless(data)
            summary, failure = terratutor.check(given, preview=preview, overwrite=overwrite), None
        except CheckFailed as error:
            summary, failure = error.summary, error
    with running():
        (show_json if as_json else show)(summary)
        if failure:
            raise failure
    say("No problem was found.")


def train(
    output: Annotated[Path, Option("--output", "-o", help="The run's folder.")],
    data: o.DataFile = None,
    method: Annotated[
        str | None, Option(help="distill, control, supervised, all-bands, another of the thesis', or module:Class.")
    ] = None,
    preset: o.Preset = None,
    minutes: o.Minutes = None,
    seed: o.Seed = None,
    settings: o.Settings = None,
    overwrite: o.Overwrite = False,
    scene: o.Scene = o.NO_SCENE,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Train a model, score it and write a report. After a kill, the same command goes on."""
    with running():
        result = terratutor.train(
            scene.unless(data),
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
    show(result)


def clean(
    output: Annotated[Path, Option("--output", "-o", help="The run's folder.")],
    data: o.DataFile = None,
    rule: Annotated[str, Option(help="sharpen; the paper's 1, 2 or 3; or none, the control.")] = "sharpen",
    rounds: Annotated[int | None, Option(help="How often to clean; 1 for sharpen and 4 for the paper's.")] = None,
    preset: o.Preset = None,
    minutes: o.Minutes = None,
    seed: o.Seed = None,
    settings: o.Settings = None,
    overwrite: o.Overwrite = False,
    scene: o.Scene = o.NO_SCENE,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Train from weak labels, while cleaning a copy of them. After a kill, the same command goes on."""
    with running():
        result = terratutor.clean(
            scene.unless(data),
            output,
            rule=rule,
            rounds=rounds,
            preset=preset,
            minutes=minutes,
            seed=seed,
            settings=o.pairs(settings, "--set"),
            overwrite=overwrite,
            device=device,
            threads=threads,
        )
    show(result)


def study(
    output: Annotated[Path, Option("--output", "-o", help="The study's folder.")],
    data: o.DataFile = None,
    methods: Annotated[str, Option(help="a,b or all; supervised, control, distill and all-bands by default.")] = "",
    plan: Annotated[str | None, Option(help="A study file, or a table of the thesis such as table-17.")] = None,
    each_band: Annotated[bool, Option("--each-band", help="Find which privileged band is worth most.")] = False,
    seeds: Annotated[int | None, Option(help="Runs of each method; 3 by default.")] = None,
    minutes: o.Minutes = None,
    split: Annotated[str | None, Option(help="test, or val to leave the test split untouched.")] = None,
    preset: o.Preset = None,
    settings: o.Settings = None,
    overwrite: o.Overwrite = False,
    scene: o.Scene = o.NO_SCENE,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Compare methods at equal effort. After a kill, the same command goes on."""
    with running():
        result = terratutor.study(
            scene.unless(data),
            output,
            methods=methods,
            plan=plan,
            each_band=each_band,
            seeds=seeds,
            minutes=minutes,
            split=split,
            preset=preset,
            settings=o.pairs(settings, "--set"),
            overwrite=overwrite,
            device=device,
            threads=threads,
        )
    show(result)


COMMANDS = (demo, check, train, clean, study)
