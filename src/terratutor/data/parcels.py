"""The pieces of ground that weak labels speak of: each polygon, or each patch of one class in a raster."""

import numpy as np
from numpy.typing import NDArray

from terratutor.data.labels import Labels
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.vector_labels import VectorLabels
from terratutor.geo.grid import Grid
from terratutor.geo.shapes import NOTHING

Parcels = NDArray[np.int32]
"""For each pixel the number of its parcel, or `NOTHING`."""


def parcels_in(labels: Labels, grid: Grid, indices: Indices) -> Parcels:
    """A polygon has one number wherever it is. A raster's patches are numbered afresh on each grid."""
    from scipy import ndimage

    if isinstance(labels.files, VectorLabels):
        return np.where(indices != UNKNOWN, labels.files.shapes.burn(grid), np.int32(NOTHING))
    parcels, count = np.full(indices.shape, NOTHING, np.int32), 0
    for index in np.flatnonzero(np.bincount(indices.ravel())[:UNKNOWN]):
        patches, found = ndimage.label(indices == index)
        np.copyto(parcels, patches + (count - 1), where=patches > 0)
        count += found
    return parcels
