"""The area of each class in a map."""

import csv
import io
from pathlib import Path

import numpy as np

from terratutor.data.legend import Legend
from terratutor.geo.raster import Raster
from terratutor.outputs import write_text


def write_areas(raster: Raster, legend: Legend, path: Path) -> None:
    """A CSV table of pixels, true hectares and shares. Hectares are empty for a map with no CRS."""
    pixels, hectares = np.zeros(len(legend), np.int64), np.zeros(len(legend))
    for window in raster.grid.window.split(2048):
        grid = raster.grid.crop(window)
        indices = legend.to_indices(raster.read([0], grid, categorical=True)[0])
        counts = np.bincount(indices.ravel(), minlength=256)[: len(legend)]
        pixels += counts
        hectares += counts * (grid.pixel_hectares() or 0)
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["code", "name", "pixels", "hectares", "share"])
    for item, count, area in zip(legend.classes, pixels, hectares, strict=True):
        share = f"{count / max(pixels.sum(), 1):.6f}"
        table.writerow([item.code, _as_text(item.name), count, f"{area:.4f}" if raster.grid.crs else "", share])
    write_text(path, text.getvalue())


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
