"""The options that several commands share, each defined once, and their text as values."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from terratutor.errors import InputError

if TYPE_CHECKING:
    from terratutor.data.spec import Data

_SCENE, _MACHINE, _ENSEMBLE, _EXTRAS = "One scene, in place of DATA", "Machine", "Ensemble", "More outputs"

Model = Annotated[Path, Argument(metavar="MODEL", help="A .ttm model file.")]
DataFile = Annotated[
    Path | None, Argument(metavar="[DATA]", help="A data set file, a split list, or a known layout's folder.")
]
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]

Preset = Annotated[str | None, Option(help="fast (on a CPU), accurate (on a GPU) or thesis.")]
Minutes = Annotated[float | None, Option(help="The time for the whole command.")]
Seed = Annotated[int | None, Option(help="Seeds the weights and the crops.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]

Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.", rich_help_panel=_MACHINE)]
Threads = Annotated[int | None, Option(help="Cores to use; all when left out.", rich_help_panel=_MACHINE)]
Precision = Annotated[str, Option(help="auto, fp32 or int8.", rich_help_panel=_MACHINE)]
Cluster = Annotated[str | None, Option(help="A Dask scheduler's address, or local.", rich_help_panel=_MACHINE)]

With = Annotated[list[Path] | None, Option("--with", help="Another model to average.", rich_help_panel=_ENSEMBLE)]
Temperature = Annotated[str, Option(help="One for each model, in order: 1,2.", rich_help_panel=_ENSEMBLE)]
Flips = Annotated[bool, Option("--flips", help="Average four flipped views.", rich_help_panel=_ENSEMBLE)]


def extra(flag: str, text: str) -> Any:
    return Option(flag, help=text, rich_help_panel=_EXTRAS)


class Scene(NamedTuple):
    """The options that stand in for DATA. A command takes them all as its `scene`."""

    images: Annotated[list[str] | None, Option(help="A raster, folder or glob.", rich_help_panel=_SCENE)] = None
    labels: Annotated[str | None, Option(help="Rasters or a vector file.", rich_help_panel=_SCENE)] = None
    field: Annotated[str | None, Option(help="The vector field that holds the class.", rich_help_panel=_SCENE)] = None
    bands: Annotated[str, Option(help="The images' bands in order: a,b,c.", rich_help_panel=_SCENE)] = ""
    privileged: Annotated[str, Option(help="The bands that mapping will not have.", rich_help_panel=_SCENE)] = ""

    def unless(self, data: Path | None) -> "Data":
        from terratutor.data.spec import OneScene

        if data and not any(self):
            return data
        if data or not self.images or not self.labels:
            raise InputError("Give either DATA, or --images and --labels with their --field, --bands and --privileged.")
        return OneScene(self.images, self.labels, self.field, self.bands, self.privileged)


NO_SCENE = Scene()


def with_scene_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with the fields of `Scene` in the place of its `scene`."""
    own, fields = inspect.signature(command), inspect.signature(Scene).parameters
    if "scene" not in own.parameters:
        return command

    @functools.wraps(command)
    def spread(**options: Any) -> None:
        command(scene=Scene(*map(options.pop, fields)), **options)

    groups = (fields.values() if name == "scene" else [parameter] for name, parameter in own.parameters.items())
    parameters = [parameter for group in groups for parameter in group]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    spread.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return spread


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text:
            raise InputError(f"{flag} is '{text}'. Write it as NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts or ())}


def numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",") if part.strip()]
    except ValueError:
        raise InputError(f"{flag} is '{text}'. Give numbers with commas between them.") from None
