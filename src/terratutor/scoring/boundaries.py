"""The boundaries between classes, where a reference is least sure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices
from terratutor.scoring.confusion import Measures, ratio

MAX_WIDTH = 64

Mask = NDArray[np.bool_]


def edges(indices: Indices, known: Mask | None = None) -> Mask:
    """The pixels with a side on another class. The rim of unknown ground is no boundary."""
    known = indices != UNKNOWN if known is None else known
    found, whole = np.zeros(indices.shape, bool), known.all()
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differs = indices[one] != indices[other]
        if not whole:
            differs &= known[one] & known[other]
        found[one] |= differs
        found[other] |= differs
    return found


def near(edge: Mask, width: int) -> Mask:
    """The pixels within `width` of a boundary on either side, diagonals counting as one."""
    reached = 0
    while step := min(reached + 1, width - 1 - reached):
        for one, other in ((np.s_[step:], np.s_[:-step]), (np.s_[:, step:], np.s_[:, :-step])):
            before, edge = edge, edge.copy()
            edge[one] |= before[other]
            edge[other] |= before[one]
        reached += step
    return edge


def widths(edge: Mask) -> NDArray[np.uint8]:
    """For each pixel, the least width at which it is `near`; `MAX_WIDTH` + 1 for any more."""
    from scipy.ndimage import distance_transform_cdt

    distance = distance_transform_cdt(~edge) if edge.any() else np.full(edge.shape, MAX_WIDTH)
    return np.asarray(np.minimum(distance, MAX_WIDTH) + 1, np.uint8)


def measure_outlines(counts: NDArray[Any]) -> Measures:
    """From (..., 4) counts: the map's boundary pixels that are matched, and all; then the reference's."""
    sound, drawn, found, true = np.moveaxis(counts, -1, 0)
    precision, recall = ratio(sound, drawn), ratio(found, true)
    f1 = np.nan_to_num(ratio(2 * precision * recall, precision + recall))
    return {"precision": precision, "recall": recall, "f1": np.where(drawn + true > 0, f1, np.nan)}
