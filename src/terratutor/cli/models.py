"""The commands for model files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.printing import show, show_json
from terratutor.cli.terminal import running


def info(model: o.Model, as_json: o.Json = False) -> None:
    """Show a model's bands, pixel size, classes and scores."""
    with running():
        card = terratutor.info(model)
    (show_json if as_json else show)(card)


def export(
    model: o.Model,
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file.")],
    overwrite: o.Overwrite = False,
) -> None:
    """Write a model as one ONNX file for other tools, with a STAC item."""
    with running():
        written = terratutor.export(model, output, overwrite=overwrite)
    print(*written, sep="\n")


def import_model(
    checkpoint: Annotated[Path, Argument(help="Weights from segmentation-models-pytorch.")],
    output: Annotated[Path, Option("--output", "-o", help="The .ttm file.")],
    data: Annotated[Path | None, Option(help="Its data set: bands, legend, scores and int8.")] = None,
    bands: Annotated[str, Option(help="The bands that it takes, in order.")] = "",
    mean: Annotated[str, Option(help="What it subtracts from each band.")] = "",
    std: Annotated[str, Option(help="What it then divides each by.")] = "",
    pixel_size: Annotated[float | None, Option(help="The metres that it was trained at.")] = None,
    encoder: Annotated[str | None, Option(help="Its encoder's name, if that is timm's.")] = None,
    overwrite: o.Overwrite = False,
    threads: o.Threads = None,
) -> None:
    """Make a model file from another tool's checkpoint, such as IGN's."""
    with running():
        card = terratutor.import_model(
            checkpoint,
            output,
            data=data,
            bands=bands,
            mean=o.numbers(mean, "--mean"),
            std=o.numbers(std, "--std"),
            pixel_size=pixel_size,
            encoder=encoder,
            overwrite=overwrite,
            threads=threads,
        )
    show(card)


COMMANDS = (info, export, import_model)
