"""The area of each class in a map."""

from pathlib import Path

import numpy as np

from terratutor.data.legend import Legend
from terratutor.data.table import write_table
from terratutor.geo.raster import Raster


def write_areas(raster: Raster, legend: Legend, path: Path) -> None:
    """A CSV table of pixels, true hectares and shares. Hectares are empty for a map with no CRS."""
    pixels, hectares = np.zeros(len(legend), np.int64), np.zeros(len(legend))
    for window in raster.grid.window.split(2048):
        grid = raster.grid.crop(window)
        indices = legend.to_indices(raster.read([0], grid, categorical=True)[0])
        counts = np.bincount(indices.ravel(), minlength=256)[: len(legend)]
        pixels += counts
        hectares += counts * (grid.pixel_hectares() or 0)
    rows = [
        (item.code, item.name, count, f"{area:.4f}" if raster.grid.crs else None, f"{count / max(pixels.sum(), 1):.6f}")
        for item, count, area in zip(legend.classes, pixels, hectares, strict=True)
    ]
    write_table(path, ("code", "name", "pixels", "hectares", "share"), rows)
