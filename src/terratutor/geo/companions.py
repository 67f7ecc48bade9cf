"""Rasters that go with the images, such as labels and layers: paired by place, else by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from affine import Affine

from terratutor.errors import InputError, listing
from terratutor.geo.files import find_rasters, stamp, stem
from terratutor.geo.grid import Grid
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.raster import Raster, open_raster, open_rasters

_ROLE_WORDS = {"img", "image", "images", "rgb", "ortho", "msk", "mask", "masks", "label", "labels", "gt"}
_ROLE_WORDS |= {"lbl", "dsm", "dtm", "dem", "ndsm", "height", "nir"}


class Companions(Protocol):
    def over(self, sheets: Sequence[Sheet]) -> Mosaic:
        """The companions of these images, on the images' ground."""

    def may_cover(self, sheet: Sheet, grid: Grid) -> bool:
        """False where there is surely nothing for this part of an image. Opens no file."""

    def rasters(self) -> list[Raster]:
        """The header of every file."""

    def paths(self) -> list[str]:
        """Every file, and those behind a VRT."""

    def identity(self) -> object:
        """A value whose `repr` changes when the files do."""


@dataclass(frozen=True)
class ByPlace:
    mosaic: Mosaic

    def over(self, sheets: Sequence[Sheet]) -> Mosaic:
        return self.mosaic

    def may_cover(self, sheet: Sheet, grid: Grid) -> bool:
        return bool(self.mosaic.touching(grid))

    def rasters(self) -> list[Raster]:
        return self.mosaic.rasters

    def paths(self) -> list[str]:
        return [path for raster in self.mosaic.rasters for path in (raster.path, *raster.parts)]

    def identity(self) -> object:
        return [raster.identity() for raster in self.mosaic.rasters]


@dataclass(frozen=True)
class ByName:
    """A file for each image, opened when it is needed."""

    partners: Mapping[str, str]
    band: int | None = None
    """The one band to use, where the files have several."""

    def over(self, sheets: Sequence[Sheet]) -> Mosaic:
        paired = [sheet for sheet in sheets if sheet.path in self.partners]
        return Mosaic.of([laid_on(self._open(self.partners[sheet.path]), sheet) for sheet in paired])

    def may_cover(self, sheet: Sheet, grid: Grid) -> bool:
        return sheet.path in self.partners

    def rasters(self) -> list[Raster]:
        return open_rasters(self.paths())

    def paths(self) -> list[str]:
        return list(self.partners.values())

    def identity(self) -> object:
        return self.band, [(image, path, stamp(path)) for image, path in self.partners.items()]

    def _open(self, path: str) -> Raster:
        raster = open_raster(path)
        if self.band is None:
            return raster
        if self.band >= len(raster.names):
            raise InputError(f"{path} has no band {self.band + 1}. Fetch the file again.")
        return replace(raster, first=self.band)


def pair(sources: Sequence[str], images: Mosaic) -> Companions:
    """Find the rasters of `sources`, and the way in which they go with `images`."""
    rasters = open_rasters(find_rasters(sources))
    if all(raster.grid.placed for raster in (*rasters, *images.rasters)):
        mosaic = Mosaic.of(rasters)
        if not any(mosaic.touching(sheet.grid) for sheet in images.sheets):
            raise InputError(
                f"{listing(sources, 3)} overlaps no image: it starts at {_corner(rasters[0].grid)}, and "
                f"{images.sheets[0].path} at {_corner(images.sheets[0].grid)}. Check the CRS of both."
            )
        return ByPlace(mosaic)
    partners = pair_names([sheet.path for sheet in images.sheets], [raster.path for raster in rasters])
    if not partners:
        raise InputError(
            f"{rasters[0].path} and {images.sheets[0].path} are not both georeferenced, and no names match. "
            "Give each file the name of its image."
        )
    return ByName(partners)


def pair_names(images: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """Match files by the strictest part of their names that tells them apart."""
    if len(images) == len(others) == 1:
        return {images[0]: others[0]}

    def words(text: str) -> tuple[str, ...]:
        return tuple(word for word in re.findall(r"[^\W\d_]+|\d+", text.casefold()) if word not in _ROLE_WORDS)

    keys: list[Callable[[str], object]] = [
        lambda path: stem(path).casefold(),
        lambda path: words(stem(path)),
        lambda path: words(f"{Path(path).parent.name} {stem(path)}"),
        lambda path: words(f"{Path(path).parent.parent.name} {Path(path).parent.name} {stem(path)}"),
    ]
    best: dict[str, str] = {}

    def own_words(paths: Sequence[str]) -> Callable[[str], object]:
        """Less those that all have, such as a year."""
        common = set.intersection(*(set(words(stem(path))) for path in paths))
        return lambda path: tuple(word for word in words(stem(path)) if word not in common)

    for ours, theirs in [*((key, key) for key in keys), (own_words(images), own_words(others))]:
        left, right = _unique(images, ours), _unique(others, theirs)
        best = max(best, {left[k]: right[k] for k in left if k in right and k != ()}, key=len)
    return best


def _unique(paths: Sequence[str], key: Callable[[str], object]) -> dict[object, str]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return {name: group[0] for name, group in groups.items() if len(group) == 1}


def laid_on(raster: Raster, sheet: Sheet) -> Raster:
    """Unless both have coordinates, the companion covers exactly its image."""
    own, image = raster.grid, sheet.grid
    if own.placed and image.placed:
        if not (image.window_over(own) & image.window).size:
            raise InputError(f"{raster.path} does not overlap its image, {sheet.path}. Check the pair.")
        return raster
    down, across = image.height / own.height, image.width / own.width
    if abs(down / across - 1) > 1e-9 or not (max(down, 1 / down) + 1e-9) % 1 < 2e-9:
        raise InputError(
            f"{raster.path} is {own.width} × {own.height} px and {sheet.path} is {image.width} × "
            f"{image.height} px, with no georeferencing to align them. Give them one size."
        )
    return replace(raster, grid=Grid(*own.shape, image.transform @ Affine.scale(across, down), image.crs))


def _corner(grid: Grid) -> str:
    return f"x {grid.transform.c:.7g}, y {grid.transform.f:.7g}"
