"""The rasters that mapping can write, each a way of encoding the same pieces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices, Legend
from terratutor.data.transitions import Transitions
from terratutor.geo.cog import Style
from terratutor.mapping.pipeline import NO_PERCENT, Piece
from terratutor.model.card import Card


@dataclass(frozen=True)
class Product:
    style: Callable[[Card], Style]
    encode: Callable[[Piece, Card], NDArray[Any]]
    """To (bands, height, width)."""
    needs_percents: bool = False


def map_style(legend: Legend, description: str) -> Style:
    return Style(legend.dtype, legend.nodata, (description,), {c.code: (c.name, c.rgb) for c in legend.classes})


def _looked_up(table: NDArray[Any], classes: Indices) -> NDArray[Any]:
    if table.dtype == np.uint8:  # indexing would first widen every pixel to 64 bits
        return np.frombuffer(classes.tobytes().translate(table.tobytes()), np.uint8).reshape(1, *classes.shape)
    return np.asarray(table[classes][None])


def _percents(piece: Piece, card: Card) -> NDArray[Any]:
    assert piece.percents is not None
    return piece.percents


def _submission(piece: Piece, card: Card) -> NDArray[Any]:
    """FLAIR's contest counts its classes from 0, and joins the last seven as 12."""
    table = np.clip(card.legend.code_table().astype(np.int64) - 1, 0, 12).astype(np.uint8)
    table[UNKNOWN] = 12
    return _looked_up(table, piece.classes)


def _cover(card: Card) -> Legend:
    assert card.cover is not None
    return card.cover


def _date(number: int, piece: Piece, card: Card) -> NDArray[Any]:
    return _looked_up(_cover(card).code_table(), piece.cover[number])


_transitions = lru_cache(maxsize=1)(Transitions)

PRODUCTS = {
    "map": Product(
        lambda card: map_style(card.legend, card.task.replace("-", " ")),
        lambda piece, card: _looked_up(card.legend.code_table(), piece.classes),
    ),
    "confidence": Product(
        lambda card: Style("uint8", NO_PERCENT, ("confidence, %",)),
        lambda piece, card: _percents(piece, card).max(axis=0, keepdims=True),
        needs_percents=True,
    ),
    "probabilities": Product(
        lambda card: Style("uint8", NO_PERCENT, tuple(f"{c.code} {c.name}, %" for c in card.legend.classes)),
        _percents,
        needs_percents=True,
    ),
    "submission": Product(lambda card: Style("uint8", 255, ("class",), compression="lzw"), _submission),
    "before": Product(lambda card: map_style(_cover(card), "land cover before"), partial(_date, 0)),
    "after": Product(lambda card: map_style(_cover(card), "land cover after"), partial(_date, 1)),
    "from_to": Product(
        lambda card: _transitions(_cover(card)).style(),
        lambda piece, card: _transitions(_cover(card)).encode(piece.cover[0], piece.cover[1], piece.classes == 1)[None],
    ),
}
