"""The rasters that mapping can write, each a way of encoding the same pieces."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Legend
from terratutor.geo.cog import Style
from terratutor.mapping.pipeline import NO_PERCENT, Piece


@dataclass(frozen=True)
class Product:
    style: Callable[[Legend], Style]
    encode: Callable[[Piece, Legend], NDArray[Any]]
    """To (bands, height, width)."""
    needs_percents: bool = False


def _map_style(legend: Legend) -> Style:
    return Style(legend.dtype, legend.nodata, ("land cover",), {c.code: (c.name, c.rgb) for c in legend.classes})


def _looked_up(table: NDArray[Any], piece: Piece) -> NDArray[Any]:
    if table.dtype == np.uint8:  # indexing would first widen every pixel to 64 bits
        translated = piece.classes.tobytes().translate(table.tobytes())
        return np.frombuffer(translated, np.uint8).reshape(1, *piece.classes.shape)
    return np.asarray(table[piece.classes][None])


def _percents(piece: Piece, legend: Legend) -> NDArray[Any]:
    assert piece.percents is not None
    return piece.percents


def _submission(piece: Piece, legend: Legend) -> NDArray[Any]:
    """FLAIR's contest counts its classes from 0, and joins the last seven as 12."""
    table = np.clip(legend.code_table().astype(np.int64) - 1, 0, 12).astype(np.uint8)
    table[UNKNOWN] = 12
    return _looked_up(table, piece)


PRODUCTS = {
    "map": Product(_map_style, lambda piece, legend: _looked_up(legend.code_table(), piece)),
    "confidence": Product(
        lambda legend: Style("uint8", NO_PERCENT, ("confidence, %",)),
        lambda piece, legend: _percents(piece, legend).max(axis=0, keepdims=True),
        needs_percents=True,
    ),
    "probabilities": Product(
        lambda legend: Style("uint8", NO_PERCENT, tuple(f"{c.code} {c.name}, %" for c in legend.classes)),
        _percents,
        needs_percents=True,
    ),
    "submission": Product(lambda legend: Style("uint8", 255, ("class",), compression="lzw"), _submission),
}
