"""Pixels in memory, which stand for a raster file."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from terratutor.errors import InputError
from terratutor.geo.cog import write_part
from terratutor.geo.crs import parse_crs
from terratutor.geo.gdal import opened
from terratutor.geo.raster import MAX_BANDS
from terratutor.outputs import PathLike


@dataclass(frozen=True, eq=False)
class Array:
    """An image, labels or a map as an array. It can be given wherever the path of a raster can.

    It is written to a temporary GeoTIFF on first use, so it gives just what a file of the same pixels would.
    Later changes to `values` are not seen.
    """

    values: NDArray[Any]
    """(bands, height, width) or (height, width), in raw values. Masked pixels and NaN are nodata."""
    bands: Sequence[str] = ()
    transform: Affine | None = None
    crs: Any = None
    """As in rasterio. Without these two, pixels are taken to be of the model's size."""

    def __post_init__(self) -> None:
        shape, kind = self.values.shape, self.values.dtype.kind
        if len(shape) not in (2, 3) or not all(shape) or kind not in "buif":
            raise InputError(f"An array is {self.values.dtype} of shape {shape}. Give (bands, height, width) numbers.")
        count = shape[0] if len(shape) == 3 else 1
        if count > MAX_BANDS or (not self.bands and count > shape[-1]):
            raise InputError(f"An array has the shape {shape}. Put the bands first: numpy.moveaxis(values, -1, 0).")
        if self.bands and (isinstance(self.bands, str) or len(self.bands) != count):
            raise InputError(f"An array of shape {shape} is given the bands {self.bands!r}. Name each band, in a list.")
        if self.crs and not self.transform:
            raise InputError("An array has a crs and no transform. Give both, or neither.")

    @classmethod
    def read(cls, path: PathLike) -> "Array":
        """A whole raster as it is stored, with its nodata masked. A single band has two axes."""
        with opened(os.fspath(path)) as file:
            values, names = file.read(1 if file.count == 1 else None, masked=True), file.descriptions
            placed = not file.transform.is_identity
            return cls(
                values, names if all(names) else (), file.transform if placed else None, file.crs if placed else None
            )

    def __fspath__(self) -> str:
        return self._path

    def __str__(self) -> str:
        return f"an array of shape {self.values.shape}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.values, self.bands, self.transform, self.crs)  # the file ends with this object

    @cached_property
    def _path(self) -> str:
        path = Path(tempfile.mkdtemp(prefix="terratutor-"), "array.tif")
        weakref.finalize(self, shutil.rmtree, path.parent, ignore_errors=True)
        values = np.ma.getdata(self.values).reshape(-1, *self.values.shape[-2:])
        stored = {"bool": "uint8", "float16": "float32"}.get(values.dtype.name, values.dtype.name)
        gaps = np.ma.getmaskarray(self.values).reshape(values.shape) if np.ma.is_masked(self.values) else None
        # In 8-bit imagery a nodata value also masks single bands of ordinary pixels.
        valid = None if gaps is None else ~(gaps.all(axis=0) if stored == "uint8" else gaps.any(axis=0))
        place = {"transform": self.transform, "crs": parse_crs(str(self.crs), "An array") if self.crs else None}
        # Three bands of bytes are RGB, as in a file. GDAL would take a fourth for alpha.
        layout = {"compress": "none"} | ({} if len(values) == 3 else {"photometric": "minisblack"})
        write_part(path, values.astype(stored, copy=False), self.bands, valid, **place, **layout)
        return str(path)


def as_raster(source: NDArray[Any] | PathLike) -> PathLike:
    """The result must be kept for as long as its file is needed."""
    return Array(source) if isinstance(source, np.ndarray) else source
