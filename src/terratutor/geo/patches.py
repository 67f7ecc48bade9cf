"""Connected patches of a mask that is too large for memory, window by window."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.geo.grid import Window


class Patches:
    """Pixels that share a side are one patch. Only the patches on a window's edge are remembered."""

    def __init__(self, masks: Iterable[tuple[Window, NDArray[np.bool_], float]]) -> None:
        """Each window of a regular lattice, row by row, with its mask and the area of its pixels."""
        from scipy.sparse import coo_array, csgraph

        self._rims: dict[Window, tuple[NDArray[Any], int]] = {}
        waiting: dict[tuple[int, int, int], NDArray[Any]] = {}
        areas, links, count = [np.zeros(0)], [np.zeros((2, 0), np.int64)], 0
        for window, mask, pixel_area in masks:
            labels, sizes = _labelled(mask)
            sides = labels[0], labels[:, 0], labels[-1], labels[:, -1]
            rim = np.setdiff1d(np.concatenate(sides), [0])
            top, left, bottom, right = (np.where(side, count + np.searchsorted(rim, side), -1) for side in sides)
            for axis, side in enumerate((top, left)):
                if (other := waiting.pop((axis, window.row, window.col), None)) is not None:
                    links.append(np.unique(np.stack([side, other])[:, (side >= 0) & (other >= 0)], axis=1))
            waiting[0, window.row + window.height, window.col] = bottom
            waiting[1, window.row, window.col + window.width] = right
            self._rims[window] = rim, count
            areas.append(sizes[rim] * pixel_area)
            count += len(rim)
        pairs = np.concatenate(links, axis=1)
        _, patch = csgraph.connected_components(coo_array((np.ones(pairs.shape[1]), pairs), (count, count)), False)
        self._areas = np.bincount(patch, np.concatenate(areas))[patch]

    def at_least(self, area: float, window: Window, mask: NDArray[np.bool_], pixel_area: float) -> NDArray[np.bool_]:
        """The same window's mask again, less the patches that are smaller as a whole."""
        (labels, sizes), (rim, first) = _labelled(mask), self._rims[window]
        areas = sizes * pixel_area
        areas[rim] = self._areas[first : first + len(rim)]
        return np.asarray(mask & (areas >= area * (1 - 1e-9))[labels])


def _labelled(mask: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[np.float64]]:
    from scipy import ndimage

    labels, count = ndimage.label(mask)
    return labels, np.bincount(labels[mask], minlength=count + 1).astype(np.float64)
