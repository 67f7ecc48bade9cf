"""A finished map, in one file or many sheets, and what is laid over it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import rasterio
from numpy.typing import NDArray

from terratutor import progress
from terratutor.data.class_rasters import ClassRasters
from terratutor.data.dataset import Split
from terratutor.data.labels import Labels
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.vocabulary import Vocabulary
from terratutor.errors import InputError
from terratutor.geo.companions import ByPlace
from terratutor.geo.crs import move_points
from terratutor.geo.files import find_rasters
from terratutor.geo.gdal import Handles, reading
from terratutor.geo.grid import Grid, Window, apply
from terratutor.geo.imagery import Imagery
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.raster import check_size, open_rasters

_SIDE = 1024
_POINT_SIDE = 256
_GLANCE = 48
_GDAL_CACHE = 300 << 20
"""Room for a row of windows of two files that are stored in strips."""

Parts = Sequence[tuple[Sheet, Grid]]


class _Themselves(ByPlace):
    """Each sheet is its own companion, with coordinates or without."""

    def over(self, sheets: Sequence[Sheet]) -> Mosaic:
        return Mosaic(sheets)


@dataclass(frozen=True)
class ClassMap:
    source: str
    mosaic: Mosaic

    @classmethod
    def open(cls, source: str) -> "ClassMap":
        """A file, a folder or a glob. The confidence and probabilities that `predict` puts beside a map are left."""
        rasters = open_rasters(find_rasters([source]))
        maps = [raster for raster in rasters if not (raster.ours and (raster.names[0] or "").endswith("%"))]
        if not maps:
            raise InputError(f"{source} holds a model's confidence, not classes. Give the map itself.")
        check_size(source, (raster.grid for raster in maps))
        return cls(source, Mosaic.of(maps))

    @property
    def files(self) -> ClassRasters:
        return ClassRasters(_Themselves(self.mosaic))

    @property
    def crs(self) -> str | None:
        return self.mosaic.sheets[0].grid.crs

    @cached_property
    def windows(self) -> list[tuple[Sheet, Window]]:
        return [(sheet, window) for sheet in self.mosaic.sheets for window in sheet.grid.window.split(_SIDE)]

    def parts(self) -> Parts:
        return [(sheet, sheet.grid.crop(window)) for sheet, window in self.windows]

    def under(self, labels: Labels) -> Split:
        """Labels as seen through the map's sheets, so that ground where two overlap counts once."""
        return Split("map", Imagery(self.mosaic), labels, None)

    def require_one_plane(self) -> None:
        """Refuse sheets that coordinates cannot tell apart."""
        plain = [sheet.path for sheet in self.mosaic.sheets if not sheet.grid.placed]
        if plain and len(self.mosaic.sheets) > 1:
            raise InputError(
                f"{plain[0]} has no georeferencing, so points and polygons cannot be placed among the sheets of "
                f"{self.source}. Restore its world file, or give one sheet."
            )

    def census(self, vocabulary: Vocabulary) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The pixels of each class in each window, and each class's hectares: pixels again, with no CRS."""
        split, size = self.under(Labels(self.files, vocabulary)), len(vocabulary.legend)
        pixels, areas = np.zeros((len(self.windows), size), np.int64), np.zeros(size)
        for number, (sheet, grid) in enumerate(self.parts()):
            pixels[number] = np.bincount(split.reference(sheet, grid).ravel(), minlength=size)[:size]
            areas += pixels[number] * (grid.pixel_hectares() or 1)
            progress.report("Measuring the map", (number + 1) / len(pixels))
        return pixels, areas

    @property
    def unit(self) -> str:
        return "ha" if self.mosaic.sheets[0].grid.pixel_hectares() else "px"

    def at(self, points: NDArray[np.float64], labels: Labels) -> Indices:
        """Some labels at (n, 2) points in the map's CRS. The first sheet with a label there wins."""
        found = np.full(len(points), UNKNOWN, np.uint8)
        for sheet in self.mosaic.sheets:
            grid = sheet.grid
            with np.errstate(invalid="ignore"):
                pixels = np.floor(apply(~grid.transform, move_points(points, self.crs, grid.crs)))[:, ::-1]
            numbers = np.flatnonzero(((pixels >= 0) & (pixels < grid.shape)).all(axis=1) & (found == UNKNOWN))
            places = pixels[numbers].astype(np.int64)
            squares, owners = np.unique(places // _POINT_SIDE, axis=0, return_inverse=True)
            for square in range(len(squares)):
                here = owners.ravel() == square
                corner, far = places[here].min(axis=0), places[here].max(axis=0)
                indices = labels.read(sheet, grid.crop(Window(*corner.tolist(), *(far - corner + 1).tolist())))
                found[numbers[here]] = indices[*(places[here] - corner).T]
        return found


def glance(parts: Parts) -> Parts:
    """A few of some parts, spread over them all."""
    return [parts[number] for number in np.sort(np.random.default_rng(0).permutation(len(parts))[:_GLANCE])]


@contextmanager
def scanning() -> Iterator[None]:
    """Around much reading on one thread: files stay open, and GDAL's cache stays small."""
    # Once glibc has seen a large block freed, it keeps smaller ones, and does not have each window's zeroed anew.
    np.empty(30 << 20, np.uint8)
    with rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE), reading(""), closing(Handles()) as handles, handles.in_use():
        yield
