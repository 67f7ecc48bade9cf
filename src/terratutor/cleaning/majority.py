"""Sharpening parcels of land cover, whose label speaks of their majority and not of each pixel.

A network that sees only a few pixels, in every band, cannot learn the parcels' outlines. It tells what each pixel
looks like, and the trusted labels around tell which classes are to be expected there.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from terratutor.cleaning.suspicion import Evidence, fit_suspicion, suspicion
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.mapping.upsampling import ringed, upsample_classes
from terratutor.training.relabelling import View

_NEARBY = 20
"""How many times likelier a class is in the midst of its own labels than far from any."""

_SURE, _REFUTED = 0.5, 0.9
_TRUE_EDGES = 0.5
"""The edge fit from which outlines are trusted. Chance gives a third."""


class Majority:
    def study(self, views: Iterable[View]) -> dict[str, Any]:
        parts, edges = [], np.zeros(2)
        for view in views:
            parts.append(Evidence.of(view))
            edges += edge_fit(view)
        evidence, fit = Evidence.joined(parts), edges[0] / edges[1] if edges[1] else 0.0
        side = float(np.sqrt(np.median(evidence.pixels))) if len(evidence.pixels) else 0
        note = f"The labels' edges fit the imagery's in {fit:.0%} of places, "
        note += "so their outlines are kept." if fit >= _TRUE_EDGES else "where chance gives 33%, so they are redrawn."
        reach = min(max(0.6 * side, 8), 48)
        return {
            "suspicion": fit_suspicion(evidence),
            "outlines": bool(fit >= _TRUE_EDGES),
            "reach": reach,
            "note": note,
        }

    def merge(self, view: View, found: dict[str, Any]) -> Indices:
        evidence = Evidence.of(view)
        wrong = np.zeros(view.parcels.max() + 2, np.float32)  # the last stands for ground in no parcel
        wrong[evidence.numbers] = suspicion(evidence, found["suspicion"])[0]
        if found["outlines"]:
            return np.where(wrong[view.parcels] > _REFUTED, np.uint8(UNKNOWN), view.labels)
        (height, width), (first, *later) = view.labels.shape, view.predictions
        step, shares = first.stride, first.every(first.stride)
        for prediction in later:
            shares *= np.sqrt(prediction.every(step))
        trust = 1 - wrong[view.parcels[::step, ::step]]
        shares *= 1 + _NEARBY * _nearby(view.labels[::step, ::step], trust, shares.shape[-1], found["reach"] / step)
        shares /= shares.sum(axis=-1, keepdims=True)
        sure = (shares.max(axis=-1) > _SURE).repeat(step, axis=0).repeat(step, axis=1)
        return np.where(sure, upsample_classes(ringed(shares), step, step), np.uint8(UNKNOWN))[:height, :width]


def _nearby(labels: Indices, trust: NDArray[np.float32], classes: int, reach: float) -> NDArray[np.float32]:
    """(height, width, classes): each class's share of the trusted labels, under a Gaussian of that deviation."""
    from scipy import ndimage

    cell, planes = max(int(reach / 3), 1), torch.zeros(1, classes + 1, *labels.shape)
    planes.scatter_(
        1, torch.from_numpy(np.minimum(labels, classes)).long()[None, None], torch.from_numpy(trust)[None, None]
    )
    coarse = functional.avg_pool2d(planes[:, :classes], cell, ceil_mode=True).numpy()
    smooth = torch.from_numpy(ndimage.gaussian_filter(coarse, reach / cell, axes=(2, 3)))
    return np.asarray(functional.interpolate(smooth, labels.shape, mode="bilinear")[0].permute(1, 2, 0))


def edge_fit(view: View) -> tuple[int, int]:
    """Of the places on the labels' edges: those where the imagery changes class more than just beside, and all."""
    prediction, fitting, places = view.predictions[0], 0, 0
    labels = np.where(prediction.known, view.labels, UNKNOWN)[:: prediction.stride, :: prediction.stride]
    logits = prediction.logits[: labels.shape[0], : labels.shape[1]]
    for classes, scores in ((labels, logits), (labels.T, logits.transpose(1, 0, 2))):
        one, other = classes[4:-5], classes[5:-4]
        plain = (one == classes[3:-6]) & (other == classes[6:-3]) & (one != UNKNOWN) & (other != UNKNOWN)
        rows, cols = np.nonzero(plain & (one != other))
        a, b = one[rows, cols], other[rows, cols]
        before, across, beyond = -np.diff(
            [scores[rows + at, cols, a] - scores[rows + at, cols, b] for at in (0, 3, 6, 9)], axis=0
        )
        fitting, places = fitting + int((across > np.maximum(before, beyond)).sum()), places + len(rows)
    return fitting, places
