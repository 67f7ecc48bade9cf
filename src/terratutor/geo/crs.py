"""Coordinate reference systems, held as WKT text: cheap to compare, hash and send to a worker."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from terratutor.errors import InputError

DEGREES = "EPSG:4326"
_EARTH = pyproj.Geod(ellps="WGS84")


def parse_crs(text: str, source: object) -> str:
    try:
        return pyproj.CRS.from_user_input(text).to_wkt()
    except pyproj.exceptions.CRSError:
        raise InputError(f"{source}: '{text}' is not a known CRS. Write one such as EPSG:2154.") from None


@lru_cache(maxsize=256)
def on_earth(crs: str) -> bool:
    """False for a `LOCAL_CS` and its kin, which say nothing of where the ground is."""
    parsed = pyproj.CRS.from_user_input(crs)
    return parsed.is_projected or parsed.is_geographic


@lru_cache(maxsize=256)
def same_crs(one: str | None, other: str | None) -> bool:
    """Coordinates with no CRS are taken to be in the CRS of whatever they are laid over."""
    if one is None or other is None or one == other:
        return True
    return pyproj.CRS.from_user_input(one).equals(other, ignore_axis_order=True)


@lru_cache(maxsize=256)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def move_points(points: NDArray[np.float64], source: str | None, target: str | None) -> NDArray[np.float64]:
    """(n, 2) points as x, y in another CRS; infinite where that CRS does not reach."""
    if source is None or target is None or same_crs(source, target):
        return points
    return np.column_stack(_transformer(source, target).transform(points[:, 0], points[:, 1]))


def move_shapes(shapes: Any, source: str | None, target: str | None) -> Any:
    if same_crs(source, target):
        return shapes
    return shapely.transform(shapes, lambda points: move_points(points, source, target))


def metres_from(origin: NDArray[np.float64], points: NDArray[np.float64], crs: str) -> NDArray[np.float64]:
    """Distances on the ground from one point to (n, 2) others, whatever the CRS's unit and distortion."""
    (lon, lat), *others = move_points(np.vstack([origin, points]), crs, DEGREES).tolist()
    return np.array([_EARTH.inv(lon, lat, *other)[2] for other in others])


def local_metres(point: NDArray[np.float64], crs: str) -> str:
    """A CRS whose unit is a true metre around `point`."""
    lon, lat = move_points(point[None], crs, DEGREES)[0]
    return f"+proj=aeqd +lat_0={lat:.1f} +lon_0={lon:.1f} +datum=WGS84 +units=m"
