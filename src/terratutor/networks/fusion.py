"""Joining what is known of a whole sheet to its pixels: metadata (thesis 3.5) and a Sentinel-2 series (3.6)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from terratutor.data.context import IMAGE, METADATA, SERIES
from terratutor.data.series import PATCH_SIDE, SIDE
from terratutor.model.card import LOGITS
from terratutor.networks.network import DEEPEST, Body, Named, Wrapper, channels_of
from terratutor.networks.utae import Utae

SERIES_LOGITS = "series_logits"
"""The output that holds the classes of the whole sheet, from its series alone."""

METADATA_WEIGHT = 0.3
_CODE = 64
_RARE = 0.005


class _Excitation(nn.Module):
    """From one vector to a gate for each channel of each feature map."""

    def __init__(self, width: int, channels: Sequence[int]) -> None:
        super().__init__()
        self.channels = list(channels)
        self.gates = nn.Sequential(nn.Linear(width, _CODE), nn.ReLU(), nn.Linear(_CODE, sum(channels)), nn.Sigmoid())

    def forward(self, features: list[Tensor], vector: Tensor) -> list[Tensor]:
        # Doubled, so that a pretrained encoder's features start at their own strength.
        gates = (2 * self.gates(vector))[:, :, None, None].split(self.channels, dim=1)
        return [
            level * gate if count else level for level, gate, count in zip(features, gates, self.channels, strict=True)
        ]


class Fused(Wrapper):
    shares: Tensor
    """Of each class among the training labels, for the scaled late fusion."""

    def __init__(self, inner: Body, bands: int, classes: int, widths: Mapping[str, int], fusion: str | None) -> None:
        """`widths` has the number of values in `metadata`, and of bands in `series`, for those that it takes."""
        super().__init__(inner)
        self.fusion = fusion
        self.register_buffer("shares", torch.ones(classes))
        channels = channels_of(inner, bands)
        if fusion:
            self.code = nn.Sequential(nn.Linear(widths[METADATA], 128), nn.ReLU(), nn.Linear(128, _CODE), nn.ReLU())
            self.by_metadata = _Excitation(_CODE, channels) if fusion == "mid" else nn.Linear(_CODE, classes)
        if SERIES in widths:
            self.series, self.series_head = Utae(widths[SERIES]), nn.Conv2d(Utae.width, classes, 1)
            self.by_series = _Excitation(Utae.width, channels)

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        features, outputs = self.inner.encode(inputs[IMAGE]), {}
        if self.fusion == "mid":
            features = self.by_metadata(features, self.code(inputs[METADATA]))
        if hasattr(self, "series"):
            patch = slice((SIDE - PATCH_SIDE) // 2, (SIDE + PATCH_SIDE) // 2)
            summary = self.series(inputs[SERIES])[:, :, patch, patch]
            features = self.by_series(features, summary.mean(dim=(2, 3)))
            outputs[SERIES_LOGITS] = self.series_head(summary)
        outputs |= self.inner.decode(features) | {DEEPEST: features[-1]}
        if self.fusion in ("late", "scaled"):
            prior = self.by_metadata(self.code(inputs[METADATA]))
            outputs[LOGITS] = late_fusion(outputs[LOGITS], prior, self.shares if self.fusion == "scaled" else None)
        return outputs


def late_fusion(image: Tensor, metadata: Tensor, shares: Tensor | None) -> Tensor:
    """log(0.7 p(image) + 0.3 p(metadata)), from logits. With `shares`, p(metadata) is divided by them first."""
    prior = (metadata if shares is None else metadata - shares.clamp(min=_RARE).log()).float().softmax(dim=1)
    mixed = (1 - METADATA_WEIGHT) * image.float().softmax(dim=1) + METADATA_WEIGHT * prior[:, :, None, None]
    return mixed.clamp(min=1e-20).log()
