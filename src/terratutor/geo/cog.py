"""Writing maps: small GeoTIFF parts, and a cloud-optimised GeoTIFF joined from them in bounded memory."""

import errno
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import rasterio
import rasterio.shutil
from numpy.typing import ArrayLike, NDArray

from terratutor.geo.gdal import GDAL_ERRORS, cause
from terratutor.geo.grid import Grid, Window
from terratutor.geo.raster import SOFTWARE, Colour
from terratutor.outputs import atomic, write_text

_TILE = 512
_GDAL_TYPES = {"uint8": "Byte", "uint16": "UInt16", "int32": "Int32"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Style:
    """What a raster holds, apart from its pixels and their place."""

    dtype: str
    nodata: int
    descriptions: tuple[str, ...]
    classes: Mapping[int, tuple[str, Colour]] = field(default_factory=dict)
    compression: str = "deflate"


def write_part(
    path: Path, values: NDArray[Any], names: Sequence[str] = (), valid: ArrayLike | None = None, **profile: Any
) -> None:
    """A plain GeoTIFF, encoded in memory and written by Python, since GDAL can miss a full disk as it closes a file."""
    count, height, width = values.shape
    layout = {"tiled": True, "compress": "zstd", "zstd_level": 1, "interleave": "band"} | profile
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", width=width, height=height, count=count, dtype=values.dtype, **layout) as part:
            part.write(values)
            if names:
                part.descriptions = tuple(names)
            if valid is not None:
                part.write_mask(valid)
        with atomic(path) as draft:
            draft.write_bytes(memory.getbuffer())


def write_cog(
    path: Path, grid: Grid, style: Style, parts: Sequence[tuple[Path, Window]], scratch: Path, threads: int
) -> None:
    """Join parts into one file. `scratch` is a folder on the same disk, where it is drafted."""
    sparse = sum(window.size for _, window in parts) < grid.window.size / 2
    vrt, draft = scratch / "parts.vrt", scratch / "draft.tif"
    vrt.write_bytes(tostring(_virtual(grid, style, parts)))
    try:
        with rasterio.Env(GDAL_CACHEMAX=32 << 20, GDAL_DISABLE_READDIR_ON_OPEN="TRUE", GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(
                vrt,
                draft,
                driver="COG",
                blocksize=_TILE,
                compress=style.compression,
                level=1,
                bigtiff="IF_SAFER",
                sparse_ok=sparse,
                overview_resampling="nearest",
                num_threads=threads,
            )
            with rasterio.open(draft) as written:  # its last tile is the last thing written
                written.read(window=((grid.height - 1, grid.height), (grid.width - 1, grid.width)))
    except GDAL_ERRORS as error:
        draft.unlink(missing_ok=True)
        raise OSError(errno.EIO, f"It could not be written ({cause(error)})", str(path)) from None
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    if style.classes:
        write_text(sidecar(path), tostring(_names(style), encoding="unicode"))
    else:
        sidecar(path).unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)


def sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.aux.xml")


def _child(parent: Element, tag: str, text: object = None, **attributes: object) -> Element:
    child = SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    child.text = None if text is None else _NOT_XML.sub(" ", str(text))
    return child


def _virtual(grid: Grid, style: Style, parts: Sequence[tuple[Path, Window]]) -> Element:
    root = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    _child(_child(root, "Metadata"), "MDI", SOFTWARE, key="TIFFTAG_SOFTWARE")
    if grid.crs:
        _child(root, "SRS", grid.crs)
    if grid.placed:
        _child(root, "GeoTransform", ", ".join(map(repr, map(float, grid.transform.to_gdal()))))
    kind = _GDAL_TYPES[style.dtype]
    for number, description in enumerate(style.descriptions, 1):
        band = _child(root, "VRTRasterBand", dataType=kind, band=number, blockXSize=_TILE, blockYSize=_TILE)
        _child(band, "Description", description)
        _child(band, "NoDataValue", style.nodata)
        tags = _child(band, "Metadata")  # these stay with the file when its sidecar is lost
        for code, (name, _) in style.classes.items():
            _child(tags, "MDI", name, key=f"CLASS_{code}")
        if style.classes and style.dtype != "int32":
            _child(band, "ColorInterp", "Palette")
            table = _child(band, "ColorTable")
            for code in range(max(style.classes) + 1):
                red, green, blue = style.classes.get(code, ("", (0, 0, 0)))[1]
                _child(table, "Entry", c1=red, c2=green, c3=blue, c4=255 * (code in style.classes))
        for path, window in parts:
            source = _child(band, "SimpleSource")
            _child(source, "SourceFilename", path.absolute(), relativeToVRT=0)
            _child(source, "SourceBand", number)
            _child(source, "SrcRect", xOff=0, yOff=0, xSize=window.width, ySize=window.height)
            _child(source, "DstRect", xOff=window.col, yOff=window.row, xSize=window.width, ySize=window.height)
    # Overviews read straight from the parts spare GDAL a temporary file of them.
    levels = max(math.ceil(math.log2(max(grid.shape) / _TILE)), 0)
    if levels := min(levels, int(math.log2(min(grid.shape)))):
        _child(root, "OverviewList", " ".join(str(2 << level) for level in range(levels)), resampling="nearest")
    return root


def _names(style: Style) -> Element:
    """Category names and an attribute table, which QGIS and ArcGIS show in the legend."""
    root = Element("PAMDataset")
    band = _child(root, "PAMRasterBand", band=1)
    if style.dtype != "int32":
        categories = _child(band, "CategoryNames")
        for code in range(max(style.classes) + 1):
            _child(categories, "Category", style.classes[code][0] if code in style.classes else None)
    table = _child(band, "GDALRasterAttributeTable", tableType="thematic")
    columns = (("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8))
    for index, (title, kind, usage) in enumerate(columns):  # GDAL's numbers for field types and usages
        column = _child(table, "FieldDefn", index=index)
        for tag, value in (("Name", title), ("Type", kind), ("Usage", usage)):
            _child(column, tag, value)
    for index, (code, (name, colour)) in enumerate(sorted(style.classes.items())):
        row = _child(table, "Row", index=index)
        for cell in (code, name, *colour):
            _child(row, "F", cell)
    return root
