"""The networks of the `fast` preset."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from terratutor.model.card import IMAGE, LOGITS
from terratutor.networks.network import DEEPEST, Body, Named, conv_block


class Light(Body):
    """An encoder cut at stride 16, under a narrow feature pyramid with logits at stride 4.

    The encoder's last stage would add to the cost and the reach, and gained no accuracy at equal time.
    """

    stride, multiple = 4, 16

    def __init__(self, bands: int, classes: int, encoder: str, width: int = 64, **weights: Any) -> None:
        super().__init__()
        import timm

        with torch.device("meta"):
            levels: Any = timm.create_model(encoder, features_only=True).feature_info
        chosen = [levels.reduction().index(stride) for stride in (4, 8, 16)]
        self.encoder = timm.create_model(encoder, features_only=True, out_indices=chosen, in_chans=bands, **weights)
        self.laterals = nn.ModuleList(conv_block(levels.channels()[level], width, 1) for level in chosen)
        self.head = nn.Sequential(conv_block(width, width, 3), nn.Conv2d(width, classes, 1))

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        features = self.encoder(inputs[IMAGE])
        merged, *finer = reversed([lateral(level) for lateral, level in zip(self.laterals, features, strict=True)])
        for level in finer:
            merged = functional.interpolate(merged, scale_factor=2.0, mode="nearest") + level
        return {LOGITS: self.head(merged), DEEPEST: features[-1]}


class Pixel(Body):
    """Classes each pixel by its own spectrum. Polygons drawn inside patches cannot teach more than that."""

    def __init__(self, bands: int, classes: int, width: int = 64) -> None:
        super().__init__()
        self.layers = nn.Sequential(conv_block(bands, width, 1), conv_block(width, width, 1))
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        features = self.layers(inputs[IMAGE])
        return {LOGITS: self.head(features), DEEPEST: features}


class Fine(Body):
    """`Light`'s context plus each pixel's spectrum, for satellite pixels, where a river is one pixel wide."""

    multiple = Light.multiple

    def __init__(self, bands: int, classes: int, encoder: str, **weights: Any) -> None:
        super().__init__()
        self.context = Light(bands, classes, encoder, **weights)
        self.spectrum = Pixel(bands, classes, width=24)

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        outputs: Named = self.context(inputs)
        context = functional.interpolate(outputs[LOGITS], scale_factor=float(Light.stride), mode="bilinear")
        return outputs | {LOGITS: context + self.spectrum(inputs)[LOGITS]}
