"""Networks for two dates: any network as a Siamese one, and Strategy 4.2 of Daudt et al."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from terratutor.data.context import IMAGE
from terratutor.geo.dates import date_indices, undated
from terratutor.model.card import LOGITS
from terratutor.networks.network import COVER, Body, Named, Wrapper, channels_of, conv_block

COVER_ALONE = "cover_alone"
"""An input whose presence says that the land-cover branch is the one in training."""

_WIDTHS = (8, 16, 32, 64, 128, 256)


class _TwoDates(Wrapper):
    """`inner` reads one date."""

    def __init__(self, inner: Body, bands: Sequence[str]) -> None:
        super().__init__(inner)
        self.dates = date_indices(bands)

    def apart(self, image: Tensor) -> list[Tensor]:
        return [image[:, indices] for indices in self.dates]

    def each_date(self, image: Tensor) -> list[list[Tensor]]:
        """For each level, the two dates' features. They are encoded as one batch."""
        both = torch.cat(self.apart(image)).contiguous(memory_format=torch.channels_last)
        return [[level[: image.shape[0]], level[image.shape[0] :]] for level in self.inner.encode(both)]

    def cores(self, bands: Sequence[str]) -> Iterator[tuple[Body, Sequence[str]]]:
        yield self, undated(bands)


class Siamese(_TwoDates):
    """One encoder for both dates. At each level the decoder gets a mix of the two and of their absolute difference."""

    def __init__(self, inner: Body, bands: Sequence[str]) -> None:
        super().__init__(inner, bands)
        self.trunk = (*(f"inner.{name}" for name in inner.trunk), "mixes")
        channels = channels_of(inner, len(self.dates[0]))
        self.mixes = nn.ModuleList(conv_block(3 * count, count, 1) if count else nn.Identity() for count in channels)

    def encode(self, image: Tensor) -> list[Tensor]:
        return [
            one if isinstance(mix, nn.Identity) else mix(torch.cat([(one - other).abs(), one, other], dim=1))
            for mix, (one, other) in zip(self.mixes, self.each_date(image), strict=True)
        ]

    def decode(self, features: list[Tensor]) -> Named:
        return self.inner.decode(features)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)),
            *(nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)),
        )
        self.shortcut = nn.Identity() if (inputs, stride) == (outputs, 1) else nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, values: Tensor) -> Tensor:
        return torch.relu(self.layers(values) + self.shortcut(values))


class ResidualUnet(Body):
    """Five levels of two residual blocks and a halving one. `skips` is how many maps each level of the decoder gets."""

    multiple = 32

    def __init__(self, bands: int, classes: int, skips: int = 1) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            nn.Sequential(_Residual(fewer, width, 2 if level else 1), _Residual(width, width), _Residual(width, width))
            for level, (fewer, width) in enumerate(itertools.pairwise((bands, *_WIDTHS)))
        )
        self.bottom = _Residual(skips * _WIDTHS[-1], _WIDTHS[-1])
        steps = list(itertools.pairwise(reversed(_WIDTHS)))
        self.doubling = nn.ModuleList(nn.ConvTranspose2d(more, width, 2, 2) for more, width in steps)
        self.decoder = nn.ModuleList(
            nn.Sequential(_Residual((1 + skips) * width, width), _Residual(width, width)) for _, width in steps
        )
        self.head = nn.Conv2d(_WIDTHS[0], classes, 1)

    def encode(self, image: Tensor) -> list[Tensor]:
        return list(itertools.accumulate(self.encoder, lambda values, level: level(values), initial=image))[1:]

    def decode(self, features: list[Tensor]) -> Named:
        values = self.bottom(features[-1])
        for double, level, skip in zip(self.doubling, self.decoder, reversed(features[:-1]), strict=True):
            values = level(torch.cat([double(values), skip], dim=1))
        return {LOGITS: self.head(values)}


class Strategy42(_TwoDates):
    """A land-cover network for each date, and a change network that also reads the difference of their features.

    The land cover is trained first, and is frozen while the change branch is.
    """

    def __init__(self, bands: Sequence[str], classes: int, cover_classes: int) -> None:
        count = len(undated(bands))
        super().__init__(ResidualUnet(count, cover_classes), bands)
        self.change = ResidualUnet(2 * count, classes, skips=2)

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        image, alone = inputs[IMAGE], COVER_ALONE in inputs
        self.inner.train(self.training and alone)
        with torch.set_grad_enabled(torch.is_grad_enabled() and (alone or not self.training)):
            levels = self.each_date(image)
            wanted = alone or not self.training
            dates = [self.inner.decode(list(own))[LOGITS] for own in zip(*levels, strict=True) if wanted]
        outputs = {COVER: torch.cat(dates, dim=1)} if dates else {}
        if not alone:
            stacked = self.change.encode(torch.cat(self.apart(image), dim=1))
            joined = [torch.cat([own, (a - b).abs()], dim=1) for own, (a, b) in zip(stacked, levels, strict=True)]
            outputs |= self.change.decode(joined)
        return outputs
