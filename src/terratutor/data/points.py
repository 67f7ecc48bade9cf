"""Reference points, from a table or a vector file, and the file of points to check."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from terratutor.data.table import read_table, write_table
from terratutor.data.vocabulary import spelling
from terratutor.errors import InputError, listing, nearest
from terratutor.geo.crs import DEGREES, move_points, parse_crs
from terratutor.geo.polygons import write_layer
from terratutor.geo.vector import Features, Selection, read_features
from terratutor.outputs import atomic

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
STRATUM, STRATUM_AREA = "stratum", "strat_area"
"""The columns that record how a sample was drawn. A Shapefile keeps only ten letters of a name."""

_CLASS_FIELDS = ("reference", "class", "label", "code")
_IN_DEGREES = (("longitude", "latitude"), ("lon", "lat"), ("long", "lat"), ("lng", "lat"))
_PROJECTED = (("x", "y"), ("easting", "northing"))


@dataclass(frozen=True)
class Design:
    """Each point's stratum, and that stratum's area."""

    strata: NDArray[np.intp]
    areas: NDArray[np.float64]

    @classmethod
    def of(cls, strata: Sequence[object], areas: Sequence[object], path: str) -> "Design":
        names, numbers = np.unique([spelling(name) for name in strata], return_inverse=True)
        try:
            sizes = np.array(areas, float)
        except (TypeError, ValueError):
            sizes = np.full(len(areas), np.nan)
        each = np.zeros(len(names))
        each[numbers] = sizes
        if "" in names or not ((sizes > 0) & np.isfinite(sizes)).all() or not np.allclose(each[numbers], sizes, 1e-3):
            raise InputError(
                f"{path} has points with no {STRATUM}, or without their stratum's one {STRATUM_AREA}. "
                "Restore both columns as `sample` wrote them, and remove points that were added by hand."
            )
        return cls(numbers, each)


@dataclass(frozen=True)
class ReferencePoints:
    coordinates: NDArray[np.float64]
    """(n, 2), in the map's CRS."""
    words: list[str]
    """Each point's class; empty where it has not been checked."""
    design: Design | None


def class_field(wanted: str | None, fields: Sequence[str], path: str) -> str:
    """The field that was asked for, or else the one that is plainly the class."""
    folded = {name.strip().casefold(): name for name in fields if name}
    if wanted:
        if wanted.strip().casefold() not in folded:
            raise InputError(f"{path} has no field '{wanted}'. {nearest(wanted, folded.values())}")
        return folded[wanted.strip().casefold()]
    usual = [folded[name] for name in _CLASS_FIELDS if name in folded]
    if usual or len(folded) == 1:
        return (usual or list(folded.values()))[0]
    raise InputError(f"{path} has the fields {listing(folded.values())}. Name the one with the class: --field NAME.")


def table_points(selection: Selection, crs: str | None) -> ReferencePoints:
    """Longitude and latitude are degrees, and x and y are in the map's `crs`, unless the selection names another."""
    path, rows = selection.path, read_table(Path(selection.path))
    titles = list(rows[0].cells)
    pairs = _IN_DEGREES + _PROJECTED if crs and not selection.crs else _PROJECTED + _IN_DEGREES
    axes = next((pair for pair in pairs if set(pair) <= set(titles)), None)
    if axes is None:
        raise InputError(f"{path} has the columns {listing(titles)}. Call two of them x and y, or lon and lat.")
    own = parse_crs(selection.crs, path) if selection.crs else DEGREES if axes in _IN_DEGREES else crs
    if own and not crs:
        raise InputError(f"{path} has places on the Earth, and the map has no CRS. Give x and y in the map's units.")
    field = class_field(selection.field, [title for title in titles if title not in axes], path)
    points = np.array([[row.number(axis) for axis in axes] for row in rows])
    design = None
    if {STRATUM, STRATUM_AREA} <= set(titles):
        design = Design.of([row.cells[STRATUM] for row in rows], [row.number(STRATUM_AREA) for row in rows], path)
    return ReferencePoints(move_points(points, own, crs), [spelling(row.cells[field]) for row in rows], design)


def vector_points(features: Features, selection: Selection, crs: str | None) -> ReferencePoints:
    """`features` are the selection's, and all points."""
    points, owners = shapely.get_coordinates(features.shapes.geometries, return_index=True)
    design = None
    if {STRATUM, STRATUM_AREA} <= {name.casefold() for name in features.fields}:
        strata, areas = (
            read_features(replace(selection, field=name), needs_crs=bool(crs)).values[owners].tolist()
            for name in (STRATUM, STRATUM_AREA)
        )
        design = Design.of(strata, areas, selection.path)
    words = [spelling(value) for value in features.values[owners].tolist()]
    return ReferencePoints(move_points(points, features.shapes.crs, crs), words, design)


def write_points(path: Path, points: NDArray[np.float64], crs: str | None, strata: Any, areas: Any) -> None:
    """A CSV table or a GeoPackage, with an empty `reference` to fill in."""
    columns = {
        "point": np.arange(1, len(points) + 1),
        "reference": np.full(len(points), None, object),
        STRATUM: strata,
        STRATUM_AREA: areas,
    }
    if path.suffix.lower() == ".csv":
        places = move_points(points, crs, DEGREES).round(9) if crs else points
        columns |= dict(zip(_IN_DEGREES[0] if crs else _PROJECTED[0], places.T, strict=True))
        write_table(path, list(columns), zip(*(column.tolist() for column in columns.values()), strict=True))
    else:
        with atomic(path) as draft:
            write_layer(draft, "sample", shapely.points(points), columns, crs, "Point")
