"""The labels of a split on any grid, whatever files they come from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.raster_labels import RasterLabels
from terratutor.data.vector_labels import VectorLabels
from terratutor.data.vocabulary import IGNORED, Vocabulary
from terratutor.geo.grid import Grid
from terratutor.geo.mosaic import Sheet
from terratutor.geo.shapes import Shapes

LabelFiles = RasterLabels | VectorLabels


def world_of(sheet: Sheet) -> str:
    """Sheets with coordinates all lie in one world. Each of the others is a world of its own."""
    return "" if sheet.grid.placed else sheet.path


@dataclass(frozen=True)
class Ground:
    """A part of the ground: the shapes of each world or, if not `inside`, all the rest."""

    shapes: Mapping[str, Shapes]
    inside: bool
    whole_features: bool
    """Whether the shapes are some of the labels' own, and not blocks."""

    def covers(self, sheet: Sheet, grid: Grid) -> NDArray[np.bool_]:
        shapes = self.shapes.get(world_of(sheet))
        return np.asarray((shapes.covers(grid) if shapes else np.zeros(grid.shape, bool)) == self.inside)

    def touches(self, sheet: Sheet, grid: Grid) -> bool:
        shapes = self.shapes.get(world_of(sheet))
        return not self.inside or bool(shapes and len(shapes.touching(grid)))

    def identity(self) -> object:
        return self.inside, [(world, shapes.identity()) for world, shapes in self.shapes.items()]


@dataclass(frozen=True)
class Labels:
    files: LabelFiles
    vocabulary: Vocabulary
    background: int | None = None
    """The class index of ground that has no label, inside `surveyed` if that is given."""
    surveyed: Shapes | None = None
    ground: Ground | None = None
    """The part of the ground that belongs to this split, where two splits share the files."""

    def touches(self, sheet: Sheet, grid: Grid) -> bool:
        """False where there is surely no label. Reads no pixel."""
        filled = self.background is not None and (not self.surveyed or len(self.surveyed.touching(grid)) > 0)
        return (filled or self.files.touches(sheet, grid)) and (not self.ground or self.ground.touches(sheet, grid))

    def read(self, sheet: Sheet, grid: Grid) -> Indices:
        indices = self.files.read(sheet, grid, self.vocabulary)
        if self.background is not None:
            bare = indices == UNKNOWN
            indices[bare & self.surveyed.covers(grid) if self.surveyed else bare] = self.background
        indices[indices == IGNORED] = UNKNOWN
        if self.ground:
            indices[~self.ground.covers(sheet, grid)] = UNKNOWN
        return indices

    def identity(self) -> object:
        parts = [part and part.identity() for part in (self.files, self.surveyed, self.ground)]
        return parts, sorted(self.vocabulary.indices.items()), self.background
