"""A small U-Net that learns to restore imagery: features from no labels at all (Daudt et al. 2019, section 4)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from terratutor import progress
from terratutor.data.context import IMAGE
from terratutor.data.statistics import Band
from terratutor.model.card import LOGITS, Architecture
from terratutor.networks.network import Body, Named, Network, conv_block

_WIDTHS = (16, 32, 64)
_HIDDEN_SIDE, _HIDDEN_SHARE = 4, 0.3


class AutoEncoder(Body):
    """Its logits are the scaled bands."""

    multiple = 2 ** (len(_WIDTHS) - 1)

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(conv_block(a, b, 3) for a, b in zip((bands, *_WIDTHS), _WIDTHS, strict=False))
        self.decoder = nn.ModuleList(
            conv_block(a + b, b, 3) for a, b in zip(_WIDTHS[:0:-1], _WIDTHS[-2::-1], strict=True)
        )
        self.head = nn.Conv2d(_WIDTHS[0], bands, 1)

    def encode(self, image: Tensor) -> list[Tensor]:
        levels: list[Tensor] = []
        for block in self.encoder:
            levels.append(block(functional.max_pool2d(levels[-1], 2) if levels else image))
        return levels

    def decode(self, features: list[Tensor]) -> Named:
        levels = list(features)
        merged = levels.pop()
        for block in self.decoder:
            merged = block(torch.cat([functional.interpolate(merged, scale_factor=2.0), levels.pop()], dim=1))
        return {LOGITS: self.head(merged)}


def train_autoencoder(
    bands: Sequence[Band], crops: Callable[[int], Tensor], steps: int, seed: int, device: str
) -> Network:
    """`crops` gives the batch of each step. Squares of it are hidden, or the skips would merely copy the image."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(AutoEncoder(len(bands)), {IMAGE: tuple(bands)}, Architecture(network="autoencoder")).to(
            device
        )
        optimiser = torch.optim.AdamW(network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
        for step in range(steps):
            image = network.filled(crops(step).to(device)).contiguous(memory_format=torch.channels_last)
            squares = torch.rand(len(image), 1, *(side // _HIDDEN_SIDE for side in image.shape[2:])) < _HIDDEN_SHARE
            hidden = functional.interpolate(squares.float(), image.shape[2:]).bool().to(device)
            restored = network({IMAGE: torch.where(hidden, network.mean, image)})[LOGITS]
            optimiser.zero_grad()
            functional.mse_loss(restored, (image - network.mean) / network.std).backward()
            optimiser.step()
            schedule.step()
            progress.report("Training an auto-encoder", (step + 1) / steps)
    return network.eval()
