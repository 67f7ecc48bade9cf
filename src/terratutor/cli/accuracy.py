"""The commands that score models and maps."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.scores import show_scores
from terratutor.cli.tables import show
from terratutor.cli.terminal import running, say

if TYPE_CHECKING:
    from terratutor.scoring.confusion import Scores

Classes = Annotated[str, Option(help="The codes or names to take the means over: a,b.")]
Boundary = Annotated[int, Option(help="Pixels on each side of a class boundary to score apart; 0 for none.")]
ErrorRate = Annotated[float | None, Option(help="The share of the reference that may be wrong, such as 0.04.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")]


def evaluate(
    model: o.Model,
    data: o.DataFile = None,
    split: Annotated[str | None, Option(help="test, or val where there is no test split.")] = None,
    classes: Classes = "",
    against: Annotated[Path | None, Option(metavar="MODEL", help="A second model to compare with.")] = None,
    boundary: Boundary = 2,
    error_rate: ErrorRate = None,
    report: Report = None,
    overwrite: o.Overwrite = False,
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
            classes=classes,
            against=against,
            boundary=boundary,
            error_rate=error_rate,
            report=report,
            overwrite=overwrite,
            with_models=with_models or (),
            temperatures=o.numbers(temperature, "--temperature"),
            flips=flips,
            precision=precision,
            device=device,
            threads=threads,
        )
    _show(scores, as_json)


def _show(scores: "Scores", as_json: bool) -> None:
    if as_json:
        show(scores.model_dump_json(indent=2))
        for note in scores.notes:
            say(note)
    else:
        show_scores(scores)


COMMANDS = (evaluate,)
