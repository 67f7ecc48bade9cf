"""UNetFormer (Wang et al. 2022; thesis 6.2): a decoder of attention inside windows, beside convolutions."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from terratutor.model.card import LOGITS
from terratutor.networks.encoders import is_swin, timm_encoder
from terratutor.networks.network import Body, Named, conv_block

AUXILIARY = "auxiliary"
"""The output that holds the logits of a second head, which only training uses."""

_WINDOW = 8
_SAME = (_WINDOW // 2 - 1, _WINDOW // 2)
"""The padding that keeps a length under a filter as long as a window."""


def _enlarged(values: Tensor, factor: float = 2.0) -> Tensor:
    enlarged: Tensor = functional.interpolate(values, scale_factor=factor, mode="bilinear")
    return enlarged


def _normed(width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(width, width, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(width))


def _separable(width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ZeroPad2d(((kernel - 1) // 2, kernel // 2, (kernel - 1) // 2, kernel // 2)),
        nn.Conv2d(width, width, kernel, groups=width, bias=False),
        nn.BatchNorm2d(width),
        nn.Conv2d(width, width, 1, bias=False),
    )


class _Attention(nn.Module):
    offsets: Tensor

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.width, self.heads = width, heads
        self.local = nn.ModuleList([_normed(width, 3), _normed(width, 1)])
        self.qkv = nn.Conv2d(width, 3 * width, 1, bias=False)
        self.bias = nn.Parameter(0.02 * torch.randn(heads, (2 * _WINDOW - 1) ** 2))
        self.project = _separable(width, _WINDOW)
        places = torch.cartesian_prod(torch.arange(_WINDOW), torch.arange(_WINDOW))
        apart = places[:, None] - places[None] + _WINDOW - 1
        self.register_buffer("offsets", apart[..., 0] * (2 * _WINDOW - 1) + apart[..., 1], persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        attended = self._inside_windows(values)
        down = functional.avg_pool2d(functional.pad(attended, (0, 0, *_SAME)), (_WINDOW, 1), 1)
        across = functional.avg_pool2d(functional.pad(attended, _SAME), (1, _WINDOW), 1)
        mixed: Tensor = self.project(down + across + self.local[0](values) + self.local[1](values))
        return mixed

    def _inside_windows(self, values: Tensor) -> Tensor:
        (count, _, height, width), side, depth = values.shape, _WINDOW, self.width // self.heads
        rows, cols = (height + side - 1) // side, (width + side - 1) // side
        padded = functional.pad(self.qkv(values), (0, cols * side - width, 0, rows * side - height))
        windows = padded.reshape(count, 3 * self.width, rows, side, cols, side).permute(0, 2, 4, 1, 3, 5)
        query, key, value = windows.reshape(-1, 3, self.heads, depth, side**2).unbind(1)
        weights = (query.transpose(2, 3) @ key / depth**0.5 + self.bias[:, self.offsets]).softmax(dim=-1)
        joined = (value @ weights.transpose(2, 3)).reshape(count, rows, cols, self.width, side, side)
        whole: Tensor = joined.permute(0, 3, 1, 4, 2, 5).reshape(count, self.width, rows * side, cols * side)
        return whole[:, :, :height, :width]


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.BatchNorm2d(width), _Attention(width, heads))
        self.perceptron = nn.Sequential(
            nn.BatchNorm2d(width), nn.Conv2d(width, 4 * width, 1), nn.ReLU6(), nn.Conv2d(4 * width, width, 1)
        )

    def forward(self, values: Tensor) -> Tensor:
        values = values + self.attention(values)
        return values.add(self.perceptron(values))


class _Fusion(nn.Module):
    def __init__(self, skip: int, width: int) -> None:
        super().__init__()
        self.project, self.weights = nn.Conv2d(skip, width, 1, bias=False), nn.Parameter(torch.ones(2))
        self.mix = conv_block(width, width, 3, nn.ReLU6)

    def forward(self, deeper: Tensor, skip: Tensor) -> Tensor:
        shares = self.weights.relu() / (self.weights.relu().sum() + 1e-8)
        mixed: Tensor = self.mix(shares[0] * self.project(skip) + shares[1] * _enlarged(deeper))
        return mixed


class _Refinement(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.by_place = nn.Sequential(nn.Conv2d(width, width, 3, padding=1, groups=width), nn.Sigmoid())
        self.by_channel = nn.Sequential(
            *(nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, width // 16, 1), nn.ReLU6()),
            *(nn.Conv2d(width // 16, width, 1), nn.Sigmoid()),
        )
        self.project, self.shortcut = _separable(width, 3), _normed(width, 1)

    def forward(self, values: Tensor) -> Tensor:
        gated = values * (self.by_place(values) + self.by_channel(values))
        return functional.relu6(self.project(gated) + self.shortcut(values))


class UNetFormer(Body):
    multiple = 32

    def __init__(self, bands: int, classes: int, encoder: str, **weights: Any) -> None:
        super().__init__()
        width, heads = (256, 16) if is_swin(encoder) else (64, 8)
        self.encoder, (*skips, deepest) = timm_encoder(encoder, bands, (4, 8, 16, 32), **weights)
        self.entry = nn.Sequential(nn.Conv2d(deepest, width, 1, bias=False), nn.BatchNorm2d(width))
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in skips)
        self.fusions = nn.ModuleList(_Fusion(skip, width) for skip in reversed(skips))
        self.refinement = _Refinement(width)
        self.auxiliary, self.head = (
            nn.Sequential(conv_block(width, width, 3, nn.ReLU6), nn.Dropout2d(0.1), nn.Conv2d(width, classes, 1))
            for _ in range(2)
        )

    def encode(self, image: Tensor) -> list[Tensor]:
        return list(self.encoder(image))

    def decode(self, features: list[Tensor]) -> Named:
        values, attended = self.entry(features[-1]), []
        for block, fusion, skip in zip(self.blocks, self.fusions, reversed(features[:-1]), strict=True):
            attended.append(block(values))
            values = fusion(attended[-1], skip)
        outputs = {LOGITS: _enlarged(self.head(self.refinement(values)), 4.0)}
        if self.training:
            outputs[AUXILIARY] = self.auxiliary(_enlarged(attended[0], 4.0) + _enlarged(attended[1]) + attended[2])
        return outputs
