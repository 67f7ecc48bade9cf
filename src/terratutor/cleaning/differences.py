"""Sharpening parcels of change: only the part of each that really differs between the dates stays change.

A network trained on parcels knows which ground changes, but draws blobs. The images' own difference is sharp, but
takes any season for change. Their product has neither fault, and the difference alone tells how much to keep.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.dates import date_indices
from terratutor.training.relabelling import View

_SMOOTHING = 1.5
_QUIET = 0.5
"""Pixels whose difference is under this quantile of the unchanged ground's are taken to be all unchanged."""

_LEAST_SHARE, _ACCURATE = 0.1, 0.75


class Differences:
    def study(self, views: Iterable[View]) -> dict[str, Any]:
        inside, outside, scores = [], [], []
        for view in views:
            strength = difference(view)
            inside.append(strength[view.labels == 1])
            outside.append(strength[view.labels == 0][::7])
            scores.append(_score(view, strength)[view.labels == 1])
        share = changed_share(np.concatenate(inside), np.concatenate(outside))
        if share > _ACCURATE:
            return {"note": "Nearly all the ground labelled as change does differ, so the labels are left as they are."}
        lowest, strong = np.quantile(np.concatenate(scores), (1 - share, 1 - share / 2)).tolist()
        return {
            "lowest": lowest,
            "strong": strong,
            "note": f"About {share:.0%} of the ground labelled as change differs.",
        }

    def merge(self, view: View, found: dict[str, Any]) -> Indices:
        """Strong change with no label may have been missed, so it is not taught as none."""
        if "lowest" not in found:
            return view.labels
        score = _score(view, difference(view))
        unlabelled = np.where(score >= found["strong"], UNKNOWN, 0)
        return np.asarray(np.where(view.labels == 1, score >= found["lowest"], unlabelled), np.uint8)


def changed_share(inside: NDArray[Any], outside: NDArray[Any]) -> float:
    """Storey's estimate of the share of `inside` that is not drawn from the same distribution as `outside`."""
    if not len(inside) or not len(outside):
        return 1.0
    return max(1 - float(np.mean(inside <= np.quantile(outside, _QUIET))) / _QUIET, _LEAST_SHARE)


def difference(view: View) -> NDArray[np.float32]:
    """From 0 to 1: the Mahalanobis length of the dates' difference, in every band that the chunk has at both."""
    from scipy import ndimage

    bands = view.bands(view.dataset.bands)
    apart = np.stack([bands[a] - bands[b] for a, b in zip(*date_indices(view.dataset.bands), strict=True) if a != b])
    pixels = np.nan_to_num(apart.reshape(len(apart), -1))
    seen = np.isfinite(apart).any(axis=0)
    moments = pixels @ pixels.T / max(seen.sum(), 1)
    whitened = np.linalg.inv(np.linalg.cholesky(moments + 1e-4 * np.eye(len(apart)))).astype(np.float32) @ pixels
    length = ndimage.gaussian_filter(np.linalg.norm(whitened, axis=0).reshape(seen.shape), _SMOOTHING)
    return np.asarray(length / (length + 2 * length.sum() / max(seen.sum(), 1) + 1e-6))


def _score(view: View, strength: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(strength * np.sqrt(view.predictions[-1].probabilities()[..., 1]))
