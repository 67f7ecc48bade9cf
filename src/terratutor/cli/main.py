"""The commands. Each is a thin call of the package's function of the same name."""

import io
import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.tables import show, show_card, show_scores, show_summary
from terratutor.cli.terminal import running, say
from terratutor.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        show(terratutor.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Land-cover maps from aerial and satellite imagery, learnt from imperfect supervision."""


@app.command()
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


@app.command()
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


@app.command()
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


@app.command()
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


@app.command()
def predict(
    model: o.Model,
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Rasters, folders, globs or URLs.")],
    output: Annotated[Path, Option("--output", "-o", help="A .tif, or a folder for one map per sheet.")],
    bands: Annotated[str, Option(help="The images' bands in order: a,b,c.")] = "",
    layer: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="A band from other files.")] = None,
    minus: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="What to take from a layer.")] = None,
    mask: Annotated[str | None, Option(help="A cloud or quality raster.")] = None,
    mask_exclude: Annotated[str, Option(help="Its values to leave out; all but 0 by default.")] = "",
    mask_bits: Annotated[str, Option(help="Its bits that leave a pixel out.")] = "",
    aoi: Annotated[str | None, Option(help="A vector file, or west,south,east,north.")] = None,
    match: Annotated[bool, Option("--match", help="Match each band's statistics to training's.")] = False,
    overwrite: o.Overwrite = False,
    confidence: Annotated[bool, o.extra("--confidence", "MAP_confidence.tif, in per cent.")] = False,
    probabilities: Annotated[bool, o.extra("--probabilities", "MAP_probabilities.tif, a band a class.")] = False,
    polygons: Annotated[bool, o.extra("--polygons", "MAP.gpkg.")] = False,
    min_area: Annotated[float, o.extra("--min-area", "The smallest polygon, in square metres.")] = 0.0,
    areas: Annotated[bool, o.extra("--areas", "MAP_areas.csv: hectares of each class.")] = False,
    preview: Annotated[bool, o.extra("--preview", "MAP_preview.png, with a legend.")] = False,
    submission: Annotated[bool, o.extra("--submission", "FLAIR's PRED_<id>.tif in place of maps.")] = False,
    with_models: o.With = None,
    temperature: o.Temperature = "",
    flips: o.Flips = False,
    precision: o.Precision = "auto",
    cluster: o.Cluster = None,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Map images as one seamless surface. After a kill, the same command goes on."""
    with running():
        paths, terrains = o.pairs(layer, "--layer"), o.pairs(minus, "--minus")
        if set(terrains) - set(paths) or ((mask_exclude or mask_bits) and not mask):
            raise InputError("--minus goes with a --layer of its name, and --mask-exclude and --mask-bits with --mask.")
        result = terratutor.predict(
            model,
            images,
            output,
            bands=bands,
            layers={name: {"path": path, "minus": terrains.get(name)} for name, path in paths.items()},
            mask={"path": mask, "exclude": mask_exclude, "bits": mask_bits} if mask else None,
            aoi=o.numbers(aoi, "--aoi") if aoi and re.fullmatch(r"[-+\d.e, ]+", aoi) else aoi,
            match=match,
            with_models=with_models or (),
            temperatures=o.numbers(temperature, "--temperature"),
            flips=flips,
            confidence=confidence,
            probabilities=probabilities,
            polygons=polygons,
            min_area=min_area,
            areas=areas,
            preview=preview,
            submission=submission,
            precision=precision,
            cluster=cluster,
            overwrite=overwrite,
            device=device,
            threads=threads,
        )
    say(f"Mapped with {', '.join(dict.fromkeys(result.engines))}.")
    written = [*result.maps, *result.extras]
    show(f"{len(result.maps):,} maps in {output}" if len(result.maps) > 1 else "\n".join(map(str, written)))


@app.command()
def info(model: o.Model, as_json: o.Json = False) -> None:
    """Show a model's bands, pixel size, classes and scores."""
    with running():
        card = terratutor.info(model)
    show(card.model_dump_json(indent=2)) if as_json else show_card(card)


@app.command()
def export(
    model: o.Model,
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file.")],
    overwrite: o.Overwrite = False,
) -> None:
    """Write a model as one ONNX file for other tools, with a STAC item."""
    with running():
        written = terratutor.export(model, output, overwrite=overwrite)
    show("\n".join(map(str, written)))


@app.command("import")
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
    show_card(card)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name must not crash a terminal that cannot show it
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="terratutor")
