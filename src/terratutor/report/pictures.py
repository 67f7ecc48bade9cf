"""Imagery and classes as pictures."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave
from numpy.typing import NDArray

from terratutor.geo.bands import RGB
from terratutor.geo.dates import after, is_after, undated
from terratutor.geo.resampling import Pixels

_TRUE_COLOUR = (RGB, ("r", "g", "b"), ("b4", "b3", "b2"), ("b04", "b03", "b02"))


def display_bands(names: Sequence[str]) -> list[str]:
    """True colour where the names tell it, else the first bands."""
    by_folded = {name.casefold(): name for name in names}
    for trio in _TRUE_COLOUR:
        if all(name in by_folded for name in trio):
            return [by_folded[name] for name in trio]
    return list(names[:3]) if len(names) >= 3 else [names[0]]


def display_dates(names: Sequence[str]) -> list[list[str]]:
    """The bands to show for each date."""
    dates = [[name for name in names if not is_after(name)], undated([name for name in names if is_after(name)])]
    return [display_bands(dates[0]), *([[after(name) for name in display_bands(dates[1])]] if dates[1] else [])]


def photograph(values: Pixels, limits: tuple[float, float] | None = None) -> NDArray[np.uint8]:
    """One or three bands as (height, width, 3), stretched; nodata is white."""
    known = values[np.isfinite(values)]
    low, high = limits or (np.percentile(known, (0.5, 99.5)) if len(known) else (0, 1))
    scaled = np.nan_to_num((values - low) / max(high - low, 1e-9), nan=1).clip(0, 1)
    return np.broadcast_to(255 * scaled, (3, *values.shape[1:])).transpose(1, 2, 0).astype(np.uint8)


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def embed_figure(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Creator": None, "Date": None})
    return data_url(buffer.getvalue(), "svg+xml")


def embed(picture: NDArray[np.uint8]) -> str:
    """A photograph as JPEG, or classes with their clear parts as PNG."""
    buffer, kind = io.BytesIO(), "jpeg" if picture.shape[-1] == 3 else "png"
    imsave(buffer, np.ascontiguousarray(picture), format=kind)
    return data_url(buffer.getvalue(), kind)
