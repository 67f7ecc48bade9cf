"""The commands that score models and maps."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import terratutor
from terratutor.cli import options as o
from terratutor.cli.printing import show, show_json
from terratutor.cli.terminal import running

_VECTORS, _DOUBT, _SEARCH = "Polygons and points", "Doubtful labels", "Classifier and search"

Map = Annotated[str, Argument(metavar="MAP", help="A raster of classes, or a folder or glob of them.")]
Unmapped = Annotated[str, Option(help="The map's values that mean nodata: a,b.")]
Seed = Annotated[int, Option(help="For every random draw.")]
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
    scene: o.Scene = o.NO_SCENE,
    precision: o.Precision = "auto",
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Score a model on a data set, mapping it just as predict does."""
    with running():
        scores = terratutor.evaluate(
            model,
            scene.unless(data),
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
    (show_json if as_json else show)(scores)


def assess(
    map: Map,
    reference: Annotated[str, Argument(metavar="REFERENCE", help="Rasters, polygons or points, in CSV too.")],
    legend: Annotated[Path | None, Option(metavar="CSV", help="Matches values: columns map, reference, name.")] = None,
    ignore: Annotated[str, Option(help="The reference's values that mean unknown: a,b.")] = "",
    unmapped: Unmapped = "",
    classes: Classes = "",
    against: Annotated[str | None, Option(metavar="MAP", help="A second map to compare with.")] = None,
    boundary: Boundary = 2,
    error_rate: ErrorRate = None,
    report: Report = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
    field: Annotated[str | None, Option(help="The field that holds the class.", rich_help_panel=_VECTORS)] = None,
    layer: Annotated[str | None, Option(help="The layer to read.", rich_help_panel=_VECTORS)] = None,
    where: Annotated[str | None, Option(help="SQL that picks features.", rich_help_panel=_VECTORS)] = None,
    crs: Annotated[str | None, Option(help="The reference's CRS, such as EPSG:2154.", rich_help_panel=_VECTORS)] = None,
    width: Annotated[float | None, Option(help="Metres across lines.", rich_help_panel=_VECTORS)] = None,
    background: Annotated[str | None, Option(help="The class outside all polygons.", rich_help_panel=_VECTORS)] = None,
    probability_sample: Annotated[
        bool, Option("--probability-sample", help="The points were drawn at random.", rich_help_panel=_VECTORS)
    ] = False,
    threads: o.Threads = None,
) -> None:
    """Score a map from any tool. Points give corrected areas too."""
    with running():
        scores = terratutor.assess(
            map,
            reference,
            legend=legend,
            ignore=ignore,
            unmapped=unmapped,
            field=field,
            layer=layer,
            where=where,
            crs=crs,
            width=width,
            background=background,
            probability_sample=probability_sample,
            classes=classes,
            against=against,
            boundary=boundary,
            error_rate=error_rate,
            report=report,
            overwrite=overwrite,
            threads=threads,
        )
    (show_json if as_json else show)(scores)


def sample(
    map: Map,
    output: Annotated[Path, Option("--output", "-o", help="The points to write: a .gpkg or .csv file.")],
    points: Annotated[int | None, Option(help="How many in all; 100 a class and at least 500 by default.")] = None,
    at_least: Annotated[int, Option(help="The fewest in a class, as far as --points allows.")] = 50,
    unmapped: Unmapped = "",
    seed: Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Draw random points in each class of a map, to check by eye and give to assess."""
    with running():
        result = terratutor.sample(
            map, output, points=points, at_least=at_least, unmapped=unmapped, seed=seed, overwrite=overwrite
        )
    show(result)


def bounds(
    arguments: Annotated[
        list[str] | None, Argument(metavar="[DATA]", help="A data set file, a split list, or a known layout's folder.")
    ] = None,
    features: Annotated[
        list[str] | None, Option(metavar="F...", help="Model files, bands, autoencoder or imagenet.")
    ] = None,
    report: Report = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
    seed: Seed = 0,
    pretrained: Annotated[Path | None, Option(metavar="FILE", help="The weights for imagenet.")] = None,
    share: Annotated[
        float | None, Option(help="The share nearest to class boundaries; 0.04 by default.", rich_help_panel=_DOUBT)
    ] = None,
    width: Annotated[int | None, Option(help="Or all within so many pixels of one.", rich_help_panel=_DOUBT)] = None,
    mask: Annotated[str | None, Option(help="Or where these rasters are not 0.", rich_help_panel=_DOUBT)] = None,
    classifier: Annotated[str, Option(help="logistic or svm.", rich_help_panel=_SEARCH)] = "logistic",
    one_shot: Annotated[
        bool, Option("--one-shot", help="The paper's procedure alone.", rich_help_panel=_SEARCH)
    ] = False,
    rounds: Annotated[int, Option(help="Of search, for each end of a range.", rich_help_panel=_SEARCH)] = 8,
    pixels: Annotated[int, Option(help="The most from each split; 0 for all.", rich_help_panel=_SEARCH)] = 1_000_000,
    penalty: Annotated[float, Option(help="On the squared weights.", rich_help_panel=_SEARCH)] = 1e-4,
    tolerance: Annotated[float, Option(help="On each class's objective.", rich_help_panel=_SEARCH)] = 1e-6,
    scene: o.Scene = o.NO_SCENE,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """The range of accuracy that doubtful training labels allow, for each kind of features."""
    # An option takes one value, so in `--features a b` the b arrives as an argument, after DATA if that is given.
    more = list(arguments or ())
    data = Path(more.pop(0)) if more and not scene.images else None
    with running():
        result = terratutor.bounds(
            scene.unless(data),
            [*(features or ()), *more],
            share=share,
            width=width,
            mask=mask,
            classifier=classifier,
            one_shot=one_shot,
            rounds=rounds,
            pixels=pixels,
            penalty=penalty,
            tolerance=tolerance,
            pretrained=pretrained,
            seed=seed,
            report=report,
            overwrite=overwrite,
            device=device,
            threads=threads,
        )
    (show_json if as_json else show)(result)


COMMANDS = (evaluate, assess, sample, bounds)
