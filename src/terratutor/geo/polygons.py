"""A map's patches as polygons in a GeoPackage."""

import errno
import math
import warnings
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import shapes, sieve

from terratutor.geo.gdal import opened
from terratutor.geo.raster import Raster
from terratutor.outputs import atomic

MAX_PIXELS = 400_000_000
"""Tracing holds the map and its polygons in memory."""


def write_polygons(raster: Raster, names: Mapping[int, str], min_area: float, path: Path) -> None:
    """Patches under `min_area` square metres (pixels, with no CRS) first join their largest neighbour."""
    grid = raster.grid
    with opened(raster.path) as dataset:
        codes = dataset.read(1)
    mapped, pixel_area = codes != raster.nodata[0], (grid.pixel_hectares() or 1e-4) * 1e4
    smallest = min(math.ceil(min_area / pixel_area), codes.size - 1)
    if smallest > 1:
        codes = sieve(codes, smallest, mask=mapped)
    traced = shapes(codes, mask=mapped, transform=grid.transform)
    with atomic(path) as draft:
        while (batch := list(islice(traced, 20_000))) or not draft.exists():
            polygons = np.array([shapely.geometry.shape(outline) for outline, _ in batch], object)
            code = np.array([value for _, value in batch], np.int32)
            area = shapely.area(polygons) / abs(grid.transform.determinant) * pixel_area
            kept = area >= min_area * (1 - 1e-9)  # an island in nodata has no neighbour to join
            columns = {"code": code[kept], "name": np.array([names[value] for value in code[kept]], object)}
            columns["area_m2" if grid.crs else "area_px"] = area[kept]
            write_layer(draft, "land_cover", polygons[kept], columns, grid.crs, "Polygon")


def write_layer(
    path: Path, layer: str, geometries: NDArray[Any], columns: Mapping[str, NDArray[Any]], crs: str | None, kind: str
) -> None:
    """Add features to a GeoPackage."""
    import pyogrio

    where = {"layer": layer, "driver": "GPKG", "geometry_type": kind, "crs": crs, "append": path.exists()}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(path, shapely.to_wkb(geometries), list(columns.values()), list(columns), **where)
        # The index is written as the file closes, and GDAL does not report a full disk then.
        if not pyogrio.read_info(path, layer)["capabilities"]["fast_spatial_filter"]:
            raise pyogrio.errors.DataLayerError("its index is missing")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(errno.EIO, f"A GeoPackage could not be written ({error})", str(path.parent)) from None
