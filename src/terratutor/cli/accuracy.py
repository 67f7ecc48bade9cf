"""The commands that score models and maps."""

from typing import Annotated

from typer import Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.scores import show_scores
from terratutor.cli.tables import show
from terratutor.cli.terminal import running, say


def evaluate(
    model: o.Model,
    data: o.DataFile = None,
    split: Annotated[str | None, Option(help="test, or val where there is no test split.")] = None,
    as_json: o.Json = False,
    with_models: o.With = None,
    temperature: o.Temperature = "",
    flips: o.Flips = False,
    images: o.Images = None,
    labels: o.Labels = None,
    field: o.Field = None,
    bands: o.SceneBands = "",
    privileged: o.Privileged = "",
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Score a model on a data set, mapping it just as predict does."""
    with running():
        scores = terratutor.evaluate(
            model,
            o.data_of(data, images, labels, field, bands, privileged),
            split=split,
            with_models=with_models or (),
            temperatures=o.numbers(temperature, "--temperature"),
            flips=flips,
            precision=precision,
            device=device,
            threads=threads,
        )
    if as_json:
        show(scores.model_dump_json(indent=2))
        for note in scores.notes:
            say(note)
    else:
        show_scores(scores)


COMMANDS = (evaluate,)
