"""The imagery that `predict` is given, and the maps to make of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from terratutor.data.context import require
from terratutor.data.sources import open_context, open_imagery
from terratutor.data.spec import BandNames, LayerSpec, MaskSpec, Text
from terratutor.errors import InputError, listing
from terratutor.geo.bands import match_bands, missing, open_sheets, with_names
from terratutor.geo.dates import pair_dates, undated
from terratutor.geo.files import find_rasters, is_url
from terratutor.geo.imagery import Imagery
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.shapes import Shapes
from terratutor.geo.vector import Selection, read_features
from terratutor.mapping.ensemble import Ensemble
from terratutor.mapping.job import Adjustment, Job
from terratutor.outputs import PathLike
from terratutor.schema import Schema, parse

Images = PathLike | Sequence[PathLike]
AreaOfInterest = PathLike | Sequence[float]
"""A vector file, or west, south, east and north in the imagery's CRS."""

MAX_MAP_PIXELS = 10**12


class _Options(Schema):
    bands: BandNames
    layer: dict[Text, LayerSpec]
    mask: MaskSpec | None


def open_scene(
    images: Images,
    after: Images | None,
    ensemble: Ensemble,
    bands: str | Sequence[str],
    layers: Mapping[str, object],
    mask: object,
) -> Imagery:
    options = parse(_Options, {"bands": bands, "layer": layers, "mask": mask}, "the options")
    path, change = ensemble.models[0].path, ensemble.card.task == "change"
    if change != bool(after):
        raise InputError(
            f"{path} maps change. Give the later images with --after."
            if change
            else f"{path} maps land cover, at one date. Leave out --after; `terratutor change` compares two maps."
        )
    sheets = _with_bands(_open(images), ensemble, options)
    imagery = open_imagery(Mosaic(sheets), options.layer, options.mask, Path.cwd())
    if after:
        return imagery.only(pair_dates(sheets, _with_bands(_open(after), ensemble, options), imagery.mask))
    return imagery


def _open(images: Images) -> list[Sheet]:
    """With absolute paths, which a cluster's workers can open too."""
    given = [os.fspath(image) for image in ([images] if isinstance(images, str | os.PathLike) else images)]
    if not given:
        raise InputError("No image was given. Name a raster or a folder of them.")
    sources = [source if is_url(source) else str(Path(source).absolute()) for source in given]
    return open_sheets(find_rasters(sources))


def with_context(
    imagery: Imagery, ensemble: Ensemble, metadata: PathLike | None, series: PathLike | None
) -> tuple[Imagery, list[str]]:
    """With the metadata and the series that the models take, and the files of those."""
    taken = {name for model in ensemble.models for name in model.card.architecture.context}
    context = {name: source for name, source in open_context(metadata, series, Path.cwd()).items() if name in taken}
    imagery = replace(imagery, context=context)
    for model in ensemble.models:
        require(model.card.inputs, imagery, imagery.images.sheets)
    return imagery, [path for source in context.values() for path in source.paths()]


def _with_bands(sheets: Sequence[Sheet], ensemble: Ensemble, options: _Options) -> list[Sheet]:
    needed, card = undated(missing(ensemble.band_names, list(options.layer))), ensemble.card
    if not options.bands:
        return match_bands(sheets, needed, card.file_bands, card.file_tags)
    if lacking := missing(needed, options.bands):
        raise InputError(
            f"--bands is {listing(options.bands)}, but the model needs {listing(lacking)}. "
            "Name it too, or add it with --layer NAME=FILE."
        )
    return [with_names(sheet, options.bands, "--bands") for sheet in sheets]


def open_area(aoi: AreaOfInterest, imagery: Imagery) -> Shapes:
    crs = imagery.images.sheets[0].grid.crs
    if isinstance(aoi, str | os.PathLike):
        area = read_features(Selection(str(aoi)), needs_crs=crs is not None).shapes
    elif len(aoi) == 4 and aoi[0] < aoi[2] and aoi[1] < aoi[3] and np.isfinite(aoi).all():
        area = Shapes(np.array([shapely.box(*aoi)]), crs)
    else:
        raise InputError(f"--aoi is {listing(aoi)}. Give west, south, east, north in the imagery's CRS, or a file.")
    if not any(len(area.touching(sheet.grid)) for sheet in imagery.images.sheets):
        raise InputError(f"--aoi {aoi} overlaps no image, such as {imagery.images.sheets[0].path}. Check its CRS.")
    return area


def make_jobs(
    imagery: Imagery,
    pixel_size: float | None,
    area: Shapes | None,
    adjustment: Adjustment | None,
    per_sheet: bool,
) -> dict[Job, str]:
    """Each job with the path of its first image."""
    sheets = [sheet for sheet in imagery.images.sheets if not area or len(area.touching(sheet.grid))]
    if per_sheet:
        places = [(sheet, sheet.grid, imagery if sheet.grid.placed else imagery.only([sheet])) for sheet in sheets]
    elif len(sheets) == 1:
        places = [(sheets[0], sheets[0].grid, imagery)]
    elif plain := [sheet.path for sheet in sheets if not sheet.grid.placed]:
        raise InputError(
            f"{plain[0]} has no georeferencing, so it cannot be joined to the other images. "
            "Give a folder as the output, for one map per image."
        )
    else:
        places = [(sheets[0], Mosaic(sheets).surface(), imagery)]
    jobs = {}
    for number, (sheet, grid, seen) in enumerate(places):
        window = area.window_in(grid) if area else grid.window
        if window.size > MAX_MAP_PIXELS:
            raise InputError(
                f"One map of {sheet.path} and the other images would be {window.width:,} × {window.height:,} px, "
                f"past the limit of {MAX_MAP_PIXELS:.0e}. Give a folder as the output, for one map per sheet."
            )
        if window.size:
            jobs[Job(str(number), seen, grid.crop(window) if area else grid, pixel_size, area, adjustment)] = sheet.path
    if not jobs:
        raise InputError(f"--aoi covers no whole pixel of {sheets[0].path}. Give a larger area.")
    return jobs
