"""FCN-8s (Long et al. 2015; thesis 6.1), with padding that keeps sizes in place of the original's cropping."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from terratutor.model.card import LOGITS
from terratutor.networks.encoders import timm_encoder
from terratutor.networks.network import Body, Named


class Fcn8s(Body):
    multiple = 32

    def __init__(self, bands: int, classes: int, encoder: str, **weights: Any) -> None:
        super().__init__()
        self.encoder, (third, fourth, deepest) = timm_encoder(encoder, bands, (4, 8, 32), **weights)
        width = min(8 * deepest, 4096)
        self.scores = nn.Sequential(
            *(nn.Conv2d(deepest, width, 7, padding=3), nn.ReLU(inplace=True), nn.Dropout()),
            *(nn.Conv2d(width, width, 1), nn.ReLU(inplace=True), nn.Dropout()),
            nn.Conv2d(width, classes, 1),
        )
        self.skips = nn.ModuleList(nn.Conv2d(count, classes, 1) for count in (fourth, third))
        self.enlarge = nn.ModuleList(_bilinear(classes, factor) for factor in (2, 2, 8))

    def encode(self, image: Tensor) -> list[Tensor]:
        """VGG's third, fourth and fifth pools. timm gives the first two as they are before pooling."""
        third, fourth, fifth = self.encoder(image)
        return [functional.max_pool2d(third, 2), functional.max_pool2d(fourth, 2), fifth]

    def decode(self, features: list[Tensor]) -> Named:
        third, fourth, fifth = features
        scores = self.enlarge[0](self.scores(fifth)) + self.skips[0](fourth)
        return {LOGITS: self.enlarge[2](self.enlarge[1](scores) + self.skips[1](third))}


def _bilinear(channels: int, factor: int) -> nn.ConvTranspose2d:
    """Learnt upsampling that starts as bilinear interpolation."""
    layer = nn.ConvTranspose2d(channels, channels, 2 * factor, factor, factor // 2, bias=False)
    ramp = 1 - (torch.arange(2 * factor) + 0.5 - factor).abs() / factor
    layer.weight.data = torch.eye(channels)[:, :, None, None] * torch.outer(ramp, ramp)
    return layer
