"""A network's named inputs, and those beside the image: a sheet's metadata and series, and noise."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data import series
from terratutor.data.statistics import Band
from terratutor.errors import InputError
from terratutor.geo.grid import Grid
from terratutor.geo.imagery import Imagery
from terratutor.geo.mosaic import Sheet

INPUTS = IMAGE, METADATA, SERIES, NOISE = "image", "metadata", "series", "noise"
OF_SHEETS = (METADATA, SERIES)
"""The inputs that hold for a whole sheet."""

Inputs = Mapping[str, Sequence[Band]]
"""The values in each of a network's inputs, with the statistics that scale them."""

Arrays = dict[str, NDArray[np.float32]]

_SAMPLED_SHEETS = {METADATA: 100_000, SERIES: 200}


class Place(NamedTuple):
    """Where some pixels are."""

    imagery: Imagery
    sheet: Sheet
    grid: Grid


def blank_inputs(inputs: Inputs, side: int) -> Arrays:
    """A batch of one of each input, for trial runs."""
    shapes = {METADATA: ((), ()), SERIES: ((series.MONTHS,), (series.SIDE, series.SIDE))}
    around = {name: shapes.get(name, ((), (side, side))) for name in inputs}
    return {
        name: np.ones((1, *before, len(inputs[name]), *after), np.float32) for name, (before, after) in around.items()
    }


def read_context(inputs: Inputs, place: Place) -> Arrays:
    """Each input but the image, with no axis for the batch."""
    context = {NOISE: noise_at(place.grid, len(inputs[NOISE]))} if NOISE in inputs else {}
    for name in OF_SHEETS:
        if name in inputs:
            require(inputs, place.imagery, [])
            context[name] = place.imagery.context[name].read(place.sheet, [band.name for band in inputs[name]])
    return context


def require(inputs: Inputs, imagery: Imagery, sheets: Sequence[Sheet]) -> None:
    """Refuse sheets that lack a model's metadata or series, before any is mapped."""
    for name in (name for name in OF_SHEETS if name in inputs):
        if name not in imagery.context:
            raise InputError(
                f"The model needs the {name} of {imagery.images.sheets[0].path}. "
                f"Give it with --{name}, or with `{name}` in the data set file."
            )
        imagery.context[name].check(sheets, [band.name for band in inputs[name]])


def describe_context(name: str, imagery: Imagery) -> tuple[Band, ...]:
    """The statistics of the metadata or the series over some sheets. Values that none has are left out."""
    source, sheets = imagery.context[name], imagery.images.sheets
    names = source.names()
    values = np.stack([source.read(sheet, names) for sheet in sheets[:: len(sheets) // _SAMPLED_SHEETS[name] + 1]])
    found = (Band.of(*band, None) for band in zip(names, np.moveaxis(values, 1 + (name == SERIES), 0), strict=True))
    if not (bands := tuple(band for band in found if band)):
        raise InputError(
            f"{source.paths()[0]} holds no {name} for the training images: all is empty or cloudy. Check it."
        )
    return bands


def noise_at(grid: Grid, bands: int) -> NDArray[np.float32]:
    """Standard normal noise that is a hash of each pixel's place, so that no tiling or area of interest changes it."""
    left, top = (-np.floor(zero + 0.25) for zero in ~grid.transform @ (0, 0))
    rows, cols = (np.arange(count) + int(first) for count, first in ((grid.height, top), (grid.width, left)))
    state = ((rows[:, None] * 0x9E3779B1 + cols) * bands + np.arange(bands)[:, None, None]).view(np.uint64)
    for shift, factor in ((0, 0x9E3779B97F4A7C15), (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        state = (state ^ (state >> shift) if shift else state) * np.uint64(factor)
    radius, angle = ((((state >> shift) & 0x7FFFFF).astype(np.float32) + 0.5) / 2**23 for shift in (41, 18))
    return np.asarray(np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle), np.float32)
