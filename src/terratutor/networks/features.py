"""A frozen network as a feature extractor."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from terratutor.data.context import IMAGE
from terratutor.geo.resampling import Pixels
from terratutor.model.card import LOGITS
from terratutor.networks.network import DEEPEST, Network

Tap = Callable[[Network, Tensor], list[Tensor]]
"""Runs a network on an image, and gives some of its feature maps."""


def last_layer(network: Network, image: Tensor) -> list[Tensor]:
    """What goes into the convolution that gives the logits, or into each of several whose logits are added."""
    heads: list[Tensor] = []
    last: list[Tensor] = []

    def note(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        last[:] = inputs[:1]
        # A layer with no bias leads into a normalisation, and one on a single pixel is a gate: neither is a head.
        if layer.out_channels == outputs and layer.bias is not None and inputs[0][0, 0].numel() > 1:
            heads.append(inputs[0])

    side = 2 * network.body.multiple
    outputs = network({IMAGE: image.new_zeros(1, image.shape[1], side, side)})[LOGITS].shape[1]
    hooks = [layer.register_forward_pre_hook(note) for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    try:
        network({IMAGE: image})
    finally:
        for hook in hooks:
            hook.remove()
    return heads or last


def deepest(network: Network, image: Tensor) -> list[Tensor]:
    return [network({IMAGE: image})[DEEPEST]]


@torch.inference_mode()
def features_at(network: Network, tap: Tap, pixels: Pixels, places: NDArray[np.float64]) -> NDArray[np.float32]:
    """(n, features) at (n, 2) places, given as column and row from the image's corner.

    Coarse maps are interpolated as logits are, so a linear layer on these gives what the network's own does.
    """
    device, multiple = network.mean.device, 2 * network.body.multiple
    image = network.filled(torch.from_numpy(pixels)[None].to(device))
    image = functional.pad(image, (0, -image.shape[3] % multiple, 0, -image.shape[2] % multiple), mode="replicate")
    where = torch.from_numpy(2 * places / image.shape[:1:-1] - 1).float().to(device)[None, None]
    maps = tap(network, image.contiguous(memory_format=torch.channels_last))
    found = [functional.grid_sample(part, where, padding_mode="border", align_corners=False) for part in maps]
    return np.asarray(torch.cat(found, dim=1)[0, :, 0].T.cpu().numpy())
