"""Guided anisotropic diffusion (Daudt et al. 2019): probabilities spread, but not across the edges of any image."""

from collections.abc import Sequence

import torch
from torch import Tensor

EDGE = 5.0
"""K: the difference, in 8-bit values, across which half as much flows."""

_RATE = 0.24


@torch.no_grad()
def diffuse(probabilities: Tensor, guides: Sequence[Tensor], steps: int) -> Tensor:
    """All are (channels, height, width). The guides are smoothed too, so their weak edges give way with time."""
    probabilities, guides = probabilities.clone(), [guide.clone() for guide in guides]
    for _ in range(steps):
        least: list[Tensor] = []
        for guide in guides:
            differences = _differences(guide)
            flows = [_RATE / (across.abs().mean(dim=0).div_(EDGE).square_().add_(1)) for across in differences]
            _move(guide, differences, flows)
            least = [torch.minimum(a, b) for a, b in zip(least, flows, strict=True)] if least else flows
        _move(probabilities, _differences(probabilities), least)
    return probabilities


def _differences(values: Tensor) -> list[Tensor]:
    return [values.diff(dim=1), values.diff(dim=2)]


def _move(values: Tensor, differences: Sequence[Tensor], flows: Sequence[Tensor]) -> None:
    for axis, (difference, flow) in enumerate(zip(differences, flows, strict=True), 1):
        moved = difference.mul_(flow)
        values.narrow(axis, 0, moved.shape[axis]).add_(moved)
        values.narrow(axis, 1, moved.shape[axis]).sub_(moved)
