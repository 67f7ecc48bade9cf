"""The commands that make maps."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.printing import show
from terratutor.cli.terminal import running, say
from terratutor.errors import InputError


def predict(
    model: o.Model,
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Rasters, folders, globs or URLs.")],
    output: Annotated[Path, Option("--output", "-o", help="A .tif, or a folder for one map per sheet.")],
    after: Annotated[list[str] | None, Option(metavar="IMAGE", help="The later images, for a change model.")] = None,
    threshold: Annotated[float | None, Option(help="The probability of change to use, not the model's own.")] = None,
    bands: Annotated[str, Option(help="The images' bands in order: a,b,c.")] = "",
    layer: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="A band from other files.")] = None,
    minus: Annotated[list[str] | None, Option(metavar="NAME=FILE", help="What to take from a layer.")] = None,
    mask: Annotated[str | None, Option(help="A cloud or quality raster.")] = None,
    mask_exclude: Annotated[str, Option(help="Its values to leave out; all but 0 by default.")] = "",
    mask_bits: Annotated[str, Option(help="Its bits that leave a pixel out.")] = "",
    metadata: Annotated[Path | None, Option(help="A JSON or CSV file, for a model that takes metadata.")] = None,
    series: Annotated[Path | None, Option(help="FLAIR #2's Sentinel-2 folder, for a model that takes it.")] = None,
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
            after=after,
            threshold=threshold,
            bands=bands,
            layers={name: {"path": path, "minus": terrains.get(name)} for name, path in paths.items()},
            mask={"path": mask, "exclude": mask_exclude, "bits": mask_bits} if mask else None,
            metadata=metadata,
            series=series,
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
    show(result)


def change(
    first: Annotated[str, Argument(metavar="MAP1", help="The earlier land-cover map: a raster, folder or glob.")],
    second: Annotated[str, Argument(metavar="MAP2", help="The later one.")],
    output: Annotated[Path, Option("--output", "-o", help="The from-to .tif; its .csv goes beside it.")],
    min_area: Annotated[float, Option(help="The smallest patch of change, in square metres.")] = 0.0,
    legend: Annotated[Path | None, Option(help="A CSV table that matches the two legends.")] = None,
    ignore: Annotated[str, Option(help="Values that mean unknown: a,b.")] = "",
    overwrite: o.Overwrite = False,
    threads: o.Threads = None,
) -> None:
    """Write the from-to classes between two maps, and their hectares."""
    with running():
        result = terratutor.change(
            first, second, output, min_area=min_area, legend=legend, ignore=ignore, overwrite=overwrite, threads=threads
        )
    show(result)


COMMANDS = (predict, change)
