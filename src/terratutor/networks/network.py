"""A network: a body, and the one place where raw band values are scaled for it."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from terratutor.data.statistics import Band
from terratutor.model.card import IMAGE

DEEPEST = "deepest"
"""The output that holds the encoder's last feature map."""

Named = dict[str, Tensor]


class Body(nn.Module):
    """Takes scaled named inputs, and gives `logits` and any other named outputs."""

    stride = 1
    """Input pixels to one of the logits', each way."""
    multiple = 1
    """The sides of an input are multiples of this."""


class Network(nn.Module):
    """Takes raw values, so that training, mapping and the exported graph cannot scale them differently."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: Body, bands: Sequence[Band]) -> None:
        super().__init__()
        self.body = body
        self.bands = tuple(bands)
        for name in ("mean", "std"):
            values = torch.tensor([getattr(band, name) for band in bands]).view(1, -1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    @property
    def band_names(self) -> list[str]:
        return [band.name for band in self.bands]

    def filled(self, image: Tensor) -> Tensor:
        """A pixel that lacks any band becomes the mean of all, as it does when mapping."""
        return torch.where(image.isnan().any(dim=1, keepdim=True), self.mean, image)

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        """`image` is (batch, bands, height, width) with no NaN."""
        outputs: Named = self.body({**inputs, IMAGE: (inputs[IMAGE] - self.mean) / self.std})
        return outputs


def conv_block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
