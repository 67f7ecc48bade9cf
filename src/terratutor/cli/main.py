"""The program. Each command is a thin call of the package's function of the same name."""

import io
import sys
from typing import Annotated

import typer
from typer import Option

import terratutor
from terratutor.cli import accuracy, learning, mapping, models
from terratutor.cli.options import with_scene_options

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (*learning.COMMANDS, *mapping.COMMANDS, *accuracy.COMMANDS, *models.COMMANDS):
    app.command(command.__name__.removesuffix("_model"))(with_scene_options(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(terratutor.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Land-cover and change maps from aerial and satellite imagery, learnt from imperfect supervision."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name must not crash a terminal that cannot show it
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="terratutor")
