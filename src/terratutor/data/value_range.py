"""Telling imagery in another unit, such as 16-bit for 8-bit, from imagery that is merely brighter."""

from collections.abc import Sequence

from terratutor.data.statistics import Band
from terratutor.errors import InputError
from terratutor.geo.imagery import Imagery
from terratutor.geo.mosaic import Sheet

_TOPS = {"0-1": 1, "8-bit": 255, "16-bit": 10_000}


def storage(imagery: Imagery, sheet: Sheet, band: str) -> str | None:
    """The type of a band's values, for `Band.dtype`."""
    if sheet.standardised or imagery.layer(band) or band.casefold() not in map(str.casefold, sheet.names):
        return None
    raster = sheet.locate(band)[0]
    return "float32" if raster.scaling else raster.dtype


def _kind(bands: Sequence[Band]) -> str:
    high = max(band.high for band in bands)
    if all(band.dtype == "uint8" for band in bands):
        return "8-bit"
    return "0-1" if high <= 2 else "8-bit" if high <= 300 else "16-bit"


def check_range(found: Sequence[Band | None], expected: Sequence[Band], path: str, expected_by: str) -> None:
    """Refuse bands whose values are of another order than expected. Layers have units of their own."""
    pairs = [(a, b) for a, b in zip(found, expected, strict=True) if a and a.dtype and b.dtype]
    if not pairs:
        return
    ours, theirs = [a for a, _ in pairs], [b for _, b in pairs]
    high, wanted = max(band.high for band in ours), max(band.high for band in theirs)
    just_dark = high < wanted and all(a.dtype == b.dtype and "int" in str(a.dtype) for a, b in pairs)
    near = wanted / 3 <= high <= wanted * (1.5 if _kind(theirs) == "8-bit" else 3)
    blank = all(band.low == band.high == 0 for band in ours)
    if _kind(ours) == _kind(theirs) or just_dark or near or blank:
        return
    raise InputError(
        f"{path} holds {_kind(ours)} values (up to about {high:.4g}), but {expected_by} "
        f"{_kind(theirs)} ones (up to about {wanted:.4g}). Rescale it, for example: gdal_translate -ot Float32 "
        f"-scale 0 {65535 if high > 20_000 else _TOPS[_kind(ours)]} 0 {_TOPS[_kind(theirs)]} IN OUT.vrt"
    )
