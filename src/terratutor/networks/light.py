"""The networks of the `fast` preset."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from terratutor.model.card import LOGITS
from terratutor.networks.encoders import timm_encoder
from terratutor.networks.network import Body, Named, conv_block


class Light(Body):
    """An encoder cut at stride 16, under a narrow feature pyramid with logits at stride 4.

    The encoder's last stage would add to the cost and the reach, and gained no accuracy at equal time.
    """

    stride, multiple, width = 4, 16, 64

    def __init__(self, bands: int, classes: int, encoder: str, **weights: Any) -> None:
        super().__init__()
        width, strides = self.width, [self.stride, 2 * self.stride, 4 * self.stride]
        self.encoder, channels = timm_encoder(encoder, bands, strides, **weights)
        self.laterals = nn.ModuleList(conv_block(count, width, 1) for count in channels)
        self.head = nn.Sequential(conv_block(width, width, 3), nn.Conv2d(width, classes, 1))

    def encode(self, image: Tensor) -> list[Tensor]:
        return list(self.encoder(image))

    def decode(self, features: list[Tensor]) -> Named:
        merged, *finer = reversed([lateral(level) for lateral, level in zip(self.laterals, features, strict=True)])
        for level in finer:
            merged = functional.interpolate(merged, scale_factor=2.0, mode="nearest") + level
        return {LOGITS: self.head(merged)}


class Sharp(Light):
    """One level finer and shallower, for things a few pixels wide, such as change on satellite images."""

    stride, multiple, width = 2, 8, 32


class Pixel(Body):
    """Classes each pixel by its own spectrum. Polygons drawn inside patches cannot teach more than that."""

    trunk = ("layers",)

    def __init__(self, bands: int, classes: int, encoder: str = "", width: int = 64) -> None:
        super().__init__()
        self.layers = nn.Sequential(conv_block(bands, width, 1), conv_block(width, width, 1))
        self.head = nn.Conv2d(width, classes, 1)

    def encode(self, image: Tensor) -> list[Tensor]:
        return [self.layers(image)]

    def decode(self, features: list[Tensor]) -> Named:
        return {LOGITS: self.head(features[0])}


class Local(Body):
    """Sees a square of 12 pixels, which is enough for texture and too little for any outline."""

    stride = multiple = 2

    def __init__(self, bands: int, classes: int, encoder: str = "", width: int = 32) -> None:
        super().__init__()
        first = nn.Conv2d(bands, width, 4, 2, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)
        self.encoder = nn.Sequential(*first, conv_block(width, width, 3), conv_block(width, width, 3))
        self.head = nn.Sequential(conv_block(width, 2 * width, 1), nn.Conv2d(2 * width, classes, 1))

    def encode(self, image: Tensor) -> list[Tensor]:
        return [self.encoder(image)]

    def decode(self, features: list[Tensor]) -> Named:
        return {LOGITS: self.head(features[0])}


class Fine(Body):
    """`Light`'s context plus each pixel's spectrum, for satellite pixels, where a river is one pixel wide."""

    multiple, trunk = Light.multiple, ("context.encoder", "spectrum.layers")

    def __init__(self, bands: int, classes: int, encoder: str, **weights: Any) -> None:
        super().__init__()
        self.context = Light(bands, classes, encoder, **weights)
        self.spectrum = Pixel(bands, classes, width=24)

    def encode(self, image: Tensor) -> list[Tensor]:
        return self.spectrum.encode(image) + self.context.encode(image)

    def decode(self, features: list[Tensor]) -> Named:
        coarse = self.context.decode(features[1:])[LOGITS]
        context = functional.interpolate(coarse, scale_factor=float(Light.stride), mode="bilinear")
        return {LOGITS: context + self.spectrum.decode(features)[LOGITS]}
