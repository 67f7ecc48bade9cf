"""From coarse logits to classes and probabilities at full resolution, by bilinear interpolation.

Logits come with a ring of one cell around those that are wanted. A *quad* is the square between the centres
of four neighbouring cells.
"""

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import Indices
from terratutor.mapping.runtime import Logits

_PRODUCT = 1 << 18
"""Multiplications in one matrix product: it stays in the cache, and BLAS starts no threads for it."""


def _positions(factor: int) -> NDArray[np.float32]:
    """Where the fine pixels in a quad lie between its two cells, from 0 to 1."""
    return ((np.arange(factor) + (0.5 if factor % 2 == 0 else 0)) / factor).astype(np.float32)


def _wanted(cells: int, factor: int) -> slice:
    start = factor - factor // 2
    return slice(start, start + (cells - 2) * factor)


def upsample_classes(logits: Logits, down: int, across: int) -> Indices:
    """`upsample(...).argmax(-1)`, without interpolating most pixels.

    A class that wins at all four corners of a quad wins everywhere inside it, so only the quads on a
    boundary are interpolated.
    """
    best = logits.argmax(axis=-1).astype(np.uint8)
    if down == across == 1:
        return np.asarray(best[1:-1, 1:-1])
    height, width, classes = logits.shape
    first = best[:-1, :-1]
    rows, cols = np.nonzero((first != best[:-1, 1:]) | (first != best[1:, :-1]) | (first != best[1:, 1:]))
    y, x = _positions(down)[:, None], _positions(across)[None]
    weights = np.stack([(1 - y) * (1 - x), (1 - y) * x, y * (1 - x), y * x], axis=-1).reshape(-1, 4)
    corners = logits[rows + np.array([[0], [0], [1], [1]]), cols + np.array([[0], [1], [0], [1]])]
    inside = np.empty((down * across, len(rows)), np.uint8)
    step = max(_PRODUCT // (weights.size * classes), 1)
    for start in range(0, len(rows), step):
        mixed = weights @ corners[:, start : start + step].reshape(4, -1)
        inside[:, start : start + step] = mixed.reshape(len(weights), -1, classes).argmax(axis=-1)
    fine = first.repeat(across, axis=1).repeat(down, axis=0)
    fine.reshape(height - 1, down, width - 1, across)[rows, :, cols, :] = inside.T.reshape(-1, down, across)
    return np.asarray(fine[_wanted(height, down), _wanted(width, across)])


def upsample(logits: Logits, down: int, across: int) -> Logits:
    """(rows × down, columns × across, classes) for the cells inside the ring."""
    height, width, classes = logits.shape
    wide = logits[:, :-1, None] + np.diff(logits, axis=1)[:, :, None] * _positions(across)[:, None]
    wide = wide.reshape(height, -1, classes)[:, _wanted(width, across)]
    tall = wide[:-1, None] + np.diff(wide, axis=0)[:, None] * _positions(down)[:, None, None]
    return np.asarray(tall.reshape(-1, *wide.shape[1:])[_wanted(height, down)])


def ringed(logits: Logits) -> Logits:
    return np.pad(logits, ((1, 1), (1, 1), (0, 0)), mode="edge")


def softmax(logits: Logits) -> Logits:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
