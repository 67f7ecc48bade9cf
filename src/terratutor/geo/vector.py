"""Reading features from a GeoPackage, Shapefile, GeoJSON or any other vector file."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from terratutor.errors import InputError, listing, nearest
from terratutor.geo.crs import DEGREES, local_metres, move_points, move_shapes, on_earth, parse_crs
from terratutor.geo.shapes import Shapes

VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gdb", ".kml", ".gml", ".zip", ".sqlite")


@dataclass(frozen=True)
class Selection:
    """Which features of a file to take, and how."""

    path: str
    field: str | None = None
    layer: str | None = None
    where: str | None = None
    crs: str | None = None
    width: float | None = None
    """Metres across which lines and points are buffered."""


@dataclass(frozen=True)
class Features:
    shapes: Shapes
    values: NDArray[Any]
    """Each feature's value in the chosen field; ones where no field was chosen."""
    fields: list[str]
    repaired: int
    empty: int


def is_vector(path: str) -> bool:
    return path.lower().endswith(VECTOR_SUFFIXES)


def read_features(selection: Selection, *, needs_crs: bool = True) -> Features:
    """Valid polygons and points. Broken geometries are repaired, and empty ones skipped."""
    path = selection.path
    found, fields, wkb, values = _read(selection)
    crs = parse_crs(selection.crs, path) if selection.crs else found if found and on_earth(found) else None
    if crs is None and needs_crs:
        raise InputError(
            f"{path} does not say what its CRS is. Restore its .prj file, or name it in the data set file: "
            f"{{path: {Path(path).name}, crs: EPSG:2154}}."
        )
    geometries = shapely.force_2d(shapely.from_wkb(wkb, on_invalid="fix"))
    broken = shapely.is_geometry(geometries) & ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    kept = shapely.is_geometry(geometries) & ~shapely.is_empty(geometries)
    if not kept.any():
        chosen = f" where {selection.where}" if selection.where else ""
        raise InputError(f"{path} has no feature with a geometry{chosen}. Check the file, layer and `where`.")
    geometries = geometries[kept]
    if not needs_crs and not selection.crs:
        crs = None  # GeoJSON claims degrees even when it holds the pixel coordinates of a plain image
    centre = shapely.total_bounds(geometries).reshape(2, 2).mean(axis=0)
    if crs and not np.all(np.abs(move_points(centre[None], crs, DEGREES)) <= (360, 90)):
        raise InputError(
            f"{path} has coordinates such as {centre[0]:.7g}, {centre[1]:.7g}, which its CRS cannot hold. "
            "Name the true one with the `crs` key, such as crs: EPSG:2154."
        )
    shapes = Shapes(_widened(geometries, crs, centre, selection), crs)
    return Features(shapes, values[kept], fields, int((broken & kept).sum()), int((~kept).sum()))


def _read(selection: Selection) -> tuple[str | None, list[str], NDArray[Any], NDArray[Any]]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    path = selection.path
    if not Path(path).exists():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # what GDAL remarks on is counted or refused here
            layers = [str(name) for name, kind in pyogrio.list_layers(path) if kind]
            if selection.layer is None and len(layers) != 1:
                raise InputError(f"{path} has these layers: {listing(layers)}. Choose one with `layer`.")
            layer = _choose(selection.layer or layers[0], layers, "layer", path)
            meta, _, wkb, columns = pyogrio.raw.read(path, layer=layer, where=selection.where)
    except InputError:
        raise
    except (DataSourceError, DataLayerError, ValueError) as error:
        remedy = "Check `where`, which is SQL." if selection.where else "Save it again from your GIS."
        raise InputError(f"{path} cannot be read as vectors ({error}). {remedy}") from None
    fields = [str(name) for name in meta["fields"]]
    if selection.field is None or not len(wkb):
        return meta["crs"], fields, wkb, np.ones(len(wkb), int)
    return meta["crs"], fields, wkb, columns[fields.index(_choose(selection.field, fields, "field", path))]


def _choose(wanted: str, names: list[str], kind: str, path: str) -> str:
    for name in sorted(names, key=lambda name: name != wanted):
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    raise InputError(f"{path} has no {kind} '{wanted}'. {nearest(wanted, names)}")


def _widened(geometries: NDArray[Any], crs: str | None, centre: Any, selection: Selection) -> NDArray[Any]:
    dimensions = shapely.get_dimensions(geometries)
    if selection.width is None:
        if lines := int((dimensions == 1).sum()):
            raise InputError(
                f"{selection.path} holds {lines} lines, which cover no ground. Give their width in metres: "
                f"{{path: {Path(selection.path).name}, width: 5}}."
            )
        return geometries
    thin, metres = dimensions < 2, crs and local_metres(centre, crs)
    wide = shapely.buffer(move_shapes(geometries[thin], crs, metres), selection.width / 2)
    geometries[thin] = move_shapes(wide, metres, crs)
    return geometries
