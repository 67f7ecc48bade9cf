"""The reference that a map is assessed against: rasters, polygons or points."""

from dataclasses import replace

import shapely

from terratutor.data.class_map import ClassMap, Parts
from terratutor.data.class_rasters import ClassRasters
from terratutor.data.points import TABLE_SUFFIXES, ReferencePoints, class_field, table_points, vector_points
from terratutor.data.spec import ClassSpec
from terratutor.data.vector_labels import VectorLabels
from terratutor.errors import InputError
from terratutor.geo.companions import pair
from terratutor.geo.vector import Selection, is_vector, read_features

Reference = ClassRasters | VectorLabels | ReferencePoints


def open_reference(selection: Selection, over: ClassMap, background: bool) -> Reference:
    """With a `background`, polygons with no field chosen are all of class 1."""
    path, is_table = selection.path, selection.path.lower().endswith(TABLE_SUFFIXES)
    if selection.width is not None and not 0 < selection.width <= 10_000:
        raise InputError(f"--width is {selection.width:g}. Give metres, above 0 and up to 10,000.")
    if not is_vector(path):
        idle = ("layer", "where", "width") if is_table else ("field", "layer", "where", "crs", "width")
        if given := [key for key in idle if getattr(selection, key)]:
            raise InputError(f"{path} is no vector file, so --{given[0]} means nothing. Leave it out.")
        if not is_table:
            return ClassRasters(pair([path], over.mosaic))
    over.require_one_plane()
    if is_table:
        return table_points(selection, over.crs)
    try:
        return _open_vectors(selection, over.crs, background)
    except InputError as error:
        if not any(sign in str(error) for sign in "`{"):
            raise
        raise InputError(f"{error} Here each key is an option, as in --crs EPSG:2154.") from None


def _open_vectors(selection: Selection, crs: str | None, background: bool) -> VectorLabels | ReferencePoints:
    features = read_features(selection, needs_crs=bool(crs))
    points = not shapely.get_dimensions(features.shapes.geometries).any()
    if selection.field is None and (points or not background):
        selection = replace(selection, field=class_field(None, features.fields, selection.path))
    if points:
        return vector_points(read_features(selection, needs_crs=bool(crs)), selection, crs)
    return VectorLabels.open([selection], needs_crs=bool(crs))


def values_of(reference: Reference, parts: Parts) -> dict[str, ClassSpec]:
    """Those of rasters are looked for on some parts of the map."""
    if isinstance(reference, ReferencePoints):
        return dict.fromkeys(filter(None, reference.words), ClassSpec())
    return reference.values_in(parts) if isinstance(reference, ClassRasters) else reference.values()
