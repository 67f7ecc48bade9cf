"""U-TAE (Garnot and Landrieu 2021): a U-Net over a time series, which attention over the dates collapses."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

_ENCODER, _DECODER = (64, 64, 64, 128), (32, 32, 64, 128)
_HEADS, _QUERY, _MODEL = 16, 4, 256


def _normed(layer: nn.Module, width: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.GroupNorm(4, width), nn.ReLU())


class _Pair(nn.Module):
    """Two 3 × 3 convolutions, the second residual."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = _normed(nn.Conv2d(inputs, outputs, 3, padding=1), outputs)
        self.second = _normed(nn.Conv2d(outputs, outputs, 3, padding=1), outputs)

    def forward(self, values: Tensor) -> Tensor:
        values = self.first(values)
        return values.add(self.second(values))


def _over_time(values: Tensor, attention: Tensor) -> Tensor:
    """Each head averages its own group of (batch, dates, channels, side, side) values over the dates."""
    _, dates, channels, side, _ = map(int, values.shape)
    weights = functional.interpolate(attention.flatten(0, 1), (side, side), mode="bilinear")
    groups = values.reshape(-1, dates, _HEADS, channels // _HEADS, side * side)
    return (groups * weights.reshape(-1, dates, _HEADS, 1, side * side)).sum(dim=1).reshape(-1, channels, side, side)


class Utae(nn.Module):
    """For one image of each month."""

    width = _DECODER[0]
    dates: Tensor

    def __init__(self, bands: int) -> None:
        super().__init__()
        halving = [(_normed(nn.Conv2d(a, a, 4, 2, 1), a), _Pair(a, b)) for a, b in itertools.pairwise(_ENCODER)]
        self.levels = nn.ModuleList([_Pair(bands, _ENCODER[0]), *(nn.Sequential(*pair) for pair in halving)])
        self.project = nn.Sequential(nn.GroupNorm(_HEADS, _ENCODER[-1]), nn.Conv2d(_ENCODER[-1], _MODEL, 1))
        self.keys = nn.Conv2d(_MODEL, _HEADS * _QUERY, 1)
        self.queries = nn.Parameter(torch.randn(_HEADS, _QUERY, 1, 1) * (2 / _QUERY) ** 0.5)
        self.merge = _normed(nn.Conv2d(_MODEL, _DECODER[-1], 1), _DECODER[-1])
        self.doubling = nn.ModuleList(
            _normed(nn.ConvTranspose2d(a, b, 4, 2, 1), b) for a, b in itertools.pairwise(_DECODER[::-1])
        )
        self.joins = nn.ModuleList(_Pair(a + b, b) for a, b in zip(_ENCODER[-2::-1], _DECODER[-2::-1], strict=True))
        days = (torch.arange(12) + 0.5) * 365 / 12
        angles = days[:, None] / 1000 ** torch.linspace(0, 1, _MODEL // _HEADS // 2 + 1)[:-1]
        code = torch.cat([angles.sin(), angles.cos()], dim=1).repeat(1, _HEADS)
        self.register_buffer("dates", code[:, :, None, None], persistent=False)

    def forward(self, series: Tensor) -> Tensor:
        """From (batch, 12, bands, side, side), with zeros for a missing month, to (batch, width, side, side)."""
        present = series.flatten(2).abs().amax(dim=2) > 0
        values, levels = series.flatten(0, 1), []
        # Skipping the missing months saves time, but would give the exported graph a shape that depends on data.
        wanted = present.flatten() | (not present.any()) if self.training else None
        values = values if wanted is None else values[wanted]
        for level in self.levels:
            values = every = level(values)
            if wanted is not None:
                every = values.new_zeros(len(wanted), *values.shape[1:]).index_put((wanted,), values)
            levels.append(every.unflatten(0, (-1, 12)))

        dated = self.project(levels.pop().flatten(0, 1)).unflatten(0, (-1, 12)) + self.dates
        keys = self.keys(dated.flatten(0, 1)).unflatten(1, (_HEADS, _QUERY))
        match = (keys * self.queries).sum(dim=2).unflatten(0, (-1, 12)) / _QUERY**0.5
        masks = present[:, :, None, None, None]
        attention = match.masked_fill(~masks, -1e4).softmax(dim=1) * masks
        values = self.merge(_over_time(dated, attention))
        for double, join, skip in zip(self.doubling, self.joins, reversed(levels), strict=True):
            values = join(torch.cat([double(values), _over_time(skip, attention)], dim=1))
        return values
