"""Giving names to the bands of image files."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from terratutor.errors import InputError, listing
from terratutor.geo.files import stem
from terratutor.geo.grid import Window
from terratutor.geo.mosaic import Sheet
from terratutor.geo.raster import ALPHA, Raster, open_rasters

log = logging.getLogger(__name__)

RGB = ("red", "green", "blue")
Names = Sequence[str | None]


def open_sheets(paths: Sequence[str]) -> list[Sheet]:
    """A sheet for each file, but one for all single-band files of the same ground: a file per band.

    Our own maps are passed over, since people write them in among their images.
    """
    rasters = [raster for raster in open_rasters(paths) if not raster.ours]
    if not rasters:
        raise InputError(f"{paths[0]} is one of terratutor's own outputs, not imagery. Give the images.")
    groups: dict[object, list[Raster]] = defaultdict(list)
    for raster in rasters:
        if raster.palette:
            raise InputError(
                f"{raster.path} has a colour palette, as labels do. If it is imagery, expand it to RGB: "
                "gdal_translate -expand rgb."
            )
        alone = len(raster.names) > 1 or not raster.grid.placed
        groups[raster.path if alone else _ground(raster)].append(raster)
    return [Sheet(tuple(_named_by_file(group) if len(group) > 1 else group)) for group in groups.values()]


def _ground(raster: Raster) -> object:
    outline = raster.grid.outline()
    return raster.grid.crs, tuple(f"{value:.7g}" for value in (*outline.min(axis=0), *outline.max(axis=0)))


def _named_by_file(rasters: list[Raster]) -> list[Raster]:
    """Bands take the words in which their files' names differ: `T31_B04_10m` and `T31_B08_10m`."""
    if len({raster.names for raster in rasters}) == len(rasters) and all(r.described for r in rasters):
        return rasters
    words = [re.split(r"[_\-. ]+", stem(raster.path)) for raster in rasters]
    shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False)))
    own = [word[min(shared, len(word) - 1)] for word in words]
    if len(set(own)) < len(own):
        own = [stem(raster.path) for raster in rasters]
    return [raster.named([name]) for raster, name in zip(rasters, own, strict=True)]


def own_names(sheet: Sheet) -> list[str | None]:
    return [name for raster in sheet.rasters for name in raster.names]


def with_names(sheet: Sheet, names: Names, option: str) -> Sheet:
    """Name the bands in file order. An alpha band is data if it is named too. `option` is for messages."""
    own = own_names(sheet)
    if len(names) not in (len(own), len(own) - own.count(ALPHA)):
        raise InputError(
            f"{sheet.path} has {len(own)} bands, but {option} names {len(names)} ({listing(names)}). "
            "Name every band, in the file's order."
        )
    if len(sheet.rasters) == 1:
        return Sheet((sheet.rasters[0].named(names),))
    if {str(name).casefold() for name in names} == {str(name).casefold() for name in own}:
        return sheet  # a folder lists its files by the alphabet, whatever order was meant
    return Sheet(tuple(raster.named([name]) for raster, name in zip(sheet.rasters, names, strict=True)))


def numbered(sheet: Sheet) -> Sheet:
    """Bands that have no name become `band1`, `band2` and so on."""
    own = own_names(sheet)
    return sheet if all(own) else with_names(sheet, [n or f"band{i + 1}" for i, n in enumerate(own)], "")


def missing(needed: Sequence[str], names: Names) -> list[str]:
    have = {name.casefold() for name in names if name}
    return [band for band in needed if band.casefold() not in have]


def match_bands(
    sheets: Sequence[Sheet], needed: Sequence[str], trained_on: Sequence[str], trained_tags: Names
) -> list[Sheet]:
    """Find a model's bands in some sheets: by name, else by position where that is safe, saying so.

    `trained_on` names the bands of the training files, and `trained_tags` is what those files called them.
    """
    matched = [_match(sheet, needed, trained_on, trained_tags) for sheet in sheets]
    for names in {tuple(new.names) for old, new in zip(sheets, matched, strict=True) if new is not old}:
        log.info("Bands without names are taken by position, as %s.", listing(names))
    return matched


def _match(sheet: Sheet, needed: Sequence[str], trained_on: Sequence[str], trained_tags: Names) -> Sheet:
    own = own_names(sheet)
    tagged = not any(raster.described for raster in sheet.rasters) and len(sheet.rasters) == 1
    as_in_training = own == list(trained_tags)
    remedy = "Name the file's bands in order with --bands a,b,c, or add a band with --layer NAME=FILE."
    if tagged and as_in_training and _contradicts(own, trained_on):
        raise InputError(
            f"{sheet.path} is tagged {listing(own)}, but so were the training files, which held "
            f"{listing(trained_on)}. Say which this is with --bands."
        )
    if not missing(needed, own):
        return sheet
    data = [name for name in own if name != ALPHA]
    if as_in_training and len(trained_on) == len(own) and ALPHA in own and _holds_data(sheet.rasters[0]):
        data = own
    for names in (trained_on, needed):
        fits = len(names) == len(data) and not missing(needed, names)
        agrees = fits and all(n is None or n == band.casefold() for n, band in zip(data, names, strict=True))
        if fits and (agrees or as_in_training) and not _contradicts(data, names):
            return with_names(sheet, names, "")
    has = listing(name or "unnamed" for name in own)
    raise InputError(
        f"{sheet.path} lacks {listing(missing(needed, own))}, which the model needs. Its bands are: {has}. {remedy}"
    )


def _contradicts(tags: Names, names: Sequence[str]) -> bool:
    """Whether a colour is at one position in the tags and at another in the names."""
    folded = [name.casefold() for name in names]
    return any(tag in RGB and tag in folded and folded.index(tag) != at for at, tag in enumerate(tags))


def _holds_data(raster: Raster) -> bool:
    """Whether a band tagged alpha has shades in it, as NAIP's near infrared does."""
    middle = Window(raster.grid.height // 2, raster.grid.width // 2, 0, 0).grown(64) & raster.grid.window
    plain = raster.named([None] * len(raster.names))
    return len(np.unique(plain.read([raster.names.index(ALPHA)], raster.grid.crop(middle)))) > 8
