"""Anchors: a few labelled pixels of each class in a chunk, around which crops are drawn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.cache import Decoded
from terratutor.data.legend import UNKNOWN
from terratutor.geo.resampling import gaps_in

ANCHOR = np.dtype([("row", "u2"), ("col", "u2"), ("index", "u1"), ("complete", "?"), ("pixels", "f4")])
"""A pixel, its class, whether it has every band, and how many such pixels it stands for."""

Anchors = NDArray[Any]
_PER_CLASS = 256


def find_anchors(decoded: Decoded) -> Anchors:
    """However rare a class is in the chunk, it has anchors."""
    kinds = (decoded.labels.astype(np.uint16) * 2 + ~gaps_in(decoded.values)).ravel()
    counts = np.bincount(kinds)[: 2 * UNKNOWN]
    random = np.random.default_rng(0)
    groups = [np.empty(0, ANCHOR)]
    for kind in np.flatnonzero(counts).tolist():
        places = np.flatnonzero(kinds == kind)
        places = places if len(places) <= _PER_CLASS else random.choice(places, _PER_CLASS)
        group = np.empty(len(places), ANCHOR)
        group["row"], group["col"] = np.divmod(places, decoded.labels.shape[1])
        group["index"], group["complete"] = divmod(kind, 2)
        group["pixels"] = counts[kind] / len(places)
        groups.append(group)
    return np.concatenate(groups)
