"""Opening the files that one split of a data set file names."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from terratutor.data.context import METADATA, SERIES
from terratutor.data.labels import LabelFiles
from terratutor.data.layouts import Listed
from terratutor.data.metadata import Metadata
from terratutor.data.raster_labels import RasterLabels
from terratutor.data.series import Series
from terratutor.data.spec import LabelSpec, LayerSpec, MaskSpec, SplitSpec
from terratutor.data.vector_labels import VectorLabels
from terratutor.errors import InputError, Problems, listing
from terratutor.geo.bands import missing, numbered, open_sheets, own_names, with_names
from terratutor.geo.companions import ByName, pair
from terratutor.geo.dates import pair_dates
from terratutor.geo.files import find_rasters, locate
from terratutor.geo.imagery import Imagery, Layer, Mask, SheetData
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.shapes import Shapes
from terratutor.geo.vector import Selection, is_vector
from terratutor.outputs import PathLike


@dataclass(frozen=True)
class Opened:
    """A split's files, before the legend is known."""

    spec: SplitSpec
    imagery: Imagery
    tags: tuple[str | None, ...]
    labels: LabelFiles | None
    surveyed: Shapes | None
    cover: tuple[LabelFiles | None, ...] = ()
    """The land cover of each of two dates."""


def open_split(spec: SplitSpec, listed: Listed | None, bands: Sequence[str], base: Path) -> Opened:
    paths = listed.images if listed else find_rasters(_located(spec.images, base))
    sheets = open_sheets(paths)
    images = Mosaic(_named(sheets, bands))
    imagery, labels, surveyed, problems = Imagery(images), None, None, Problems()
    with problems.gathering():
        imagery = open_imagery(images, spec.layers, spec.mask, base)
    with problems.gathering():
        partners = listed.after if listed else {}
        if later := list(partners.values()) or (spec.after and find_rasters(_located(spec.after, base))):
            pairs = pair_dates(images.sheets, _named(open_sheets(later), bands), imagery.mask, partners)
            imagery = imagery.only(pairs)
    with problems.gathering():
        cover = [_open_labels(own, images, base) if own else None for own in (spec.labels_before, spec.labels_after)]
    with problems.gathering():
        if spec.labels:
            labels = _open_labels(spec.labels, images, base)
    with problems.gathering():
        if spec.background and spec.background.within:
            surveyed = _open_vectors(spec.background.within, images, base).shapes
    problems.refuse()
    if listed:
        imagery = replace(imagery, layers={**listed.layers(), **imagery.layers})
        labels = labels or (RasterLabels(ByName(listed.labels)) if listed.labels else None)
        cover = [
            own or (RasterLabels(ByName(files)) if files else None)
            for own, files in zip(cover, listed.cover, strict=True)
        ]
    return Opened(spec, imagery, tuple(own_names(sheets[0])), labels, surveyed, tuple(cover) if any(cover) else ())


def open_imagery(images: Mosaic, layers: Mapping[str, LayerSpec], mask: MaskSpec | None, base: Path) -> Imagery:
    """Lay layers and a mask over images."""
    opened, hiding, problems = {}, None, Problems()
    for name, layer in layers.items():
        with problems.gathering():
            minus = layer.minus and pair(_located(layer.minus, base), images)
            opened[name] = Layer(pair(_located(layer.path, base), images), minus or None)
    with problems.gathering():
        if mask:
            hiding = Mask(pair(_located(mask.path, base), images), mask.exclude, mask.bits)
    problems.refuse()
    for source in (part for layer in opened.values() for part in (layer.source, layer.minus) if part):
        if wide := [raster for raster in source.rasters() if len(raster.data_bands) > 1]:
            raise InputError(
                f"{wide[0].path} has {len(wide[0].data_bands)} bands, and a layer is one. "
                "Save the one that you mean: gdal_translate -b N."
            )
    return Imagery(images, opened, hiding)


def open_context(metadata: PathLike | None, series: PathLike | None, base: Path) -> dict[str, SheetData]:
    """No more than the paths is checked, as most methods need neither."""
    context: dict[str, SheetData] = {}
    for name, given, kind in ((METADATA, metadata, Metadata), (SERIES, series, Series)):
        if given:
            path = Path(locate(str(given), base))
            if not (path.is_dir() if name == SERIES else path.is_file()):
                raise InputError(f"{path} is no {'folder' if name == SERIES else 'file'} of {name}. Check the path.")
            context[name] = kind(path)
    return context


def _located(paths: Sequence[str], base: Path) -> list[str]:
    return [locate(path, base) for path in paths]


def _named(sheets: Sequence[Sheet], bands: Sequence[str]) -> list[Sheet]:
    """Give the sheets the names in `bands`, unless a file's own descriptions already include them all."""
    named, problems = [], Problems()
    for sheet in sheets:
        with problems.gathering():
            described = all(raster.described for raster in sheet.rasters)
            if bands and not (described and not missing(bands, own_names(sheet))):
                named.append(with_names(sheet, bands, "`bands`"))
            else:
                named.append(numbered(sheet))
        if len(problems.messages) > Problems.SHOWN:
            break
    problems.refuse()
    return named


def _open_labels(spec: LabelSpec, images: Mosaic, base: Path) -> LabelFiles:
    if all(is_vector(path) for path in spec.path):
        return _open_vectors(spec, images, base)
    if given := [key for key in ("field", "layer", "where", "crs", "width") if getattr(spec, key)]:
        raise InputError(f"{listing(spec.path, 3)} is no vector file, so `{given[0]}` means nothing. Remove it.")
    return RasterLabels(pair(_located(spec.path, base), images))


def _open_vectors(spec: LabelSpec, images: Mosaic, base: Path) -> VectorLabels:
    paths = [
        match
        for path in _located(spec.path, base)
        for match in ([] if Path(path).exists() else sorted(glob.glob(path))) or [path]  # noqa: PTH207
    ]
    plain = [sheet.path for sheet in images.sheets if not sheet.grid.placed]
    if plain and len(images.sheets) > 1:
        raise InputError(
            f"{plain[0]} has no georeferencing, so {paths[0]} cannot be laid on it. "
            "Restore its world file, or give labels as rasters with the images' names."
        )
    selections = [Selection(path, spec.field, spec.layer, spec.where, spec.crs, spec.width) for path in paths]
    labels = VectorLabels.open(selections, needs_crs=any(sheet.grid.crs for sheet in images.sheets))
    if not any(labels.touches(sheet, sheet.grid) for sheet in images.sheets):
        raise InputError(
            f"{paths[0]} overlaps no image, such as {images.sheets[0].path}. "
            "Check that it is the right file, and its CRS, which the `crs` key can set."
        )
    return labels
