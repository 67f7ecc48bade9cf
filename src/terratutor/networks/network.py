"""A network: a body, and the one place where raw values are scaled for it."""

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from terratutor.data.context import IMAGE, SERIES, Inputs, blank_inputs
from terratutor.data.statistics import Band
from terratutor.model.card import LOGITS, Architecture

DEEPEST = "deepest"
"""The output that holds the encoder's last feature map."""

COVER = "cover"
"""The output, of some change networks, that holds the land-cover logits of one date and then the other."""

Named = dict[str, Tensor]


class Body(nn.Module):
    """Takes scaled named inputs, and gives `logits` and any other named outputs.

    A new network defines `encode` and `decode`. That is all that the methods need to give it more decoders,
    or to gate its features.
    """

    stride = 1
    """Input pixels to one of the logits', each way."""
    multiple = 1
    """The sides of an input are multiples of this."""
    trunk: tuple[str, ...] = ("encoder",)
    """The modules that `encode` uses."""

    def encode(self, image: Tensor) -> list[Tensor]:
        """(batch, channels, height, width) feature maps, the deepest last."""
        raise NotImplementedError

    def decode(self, features: list[Tensor]) -> Named:
        raise NotImplementedError

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        features = self.encode(inputs[IMAGE])
        return self.decode(features) | {DEEPEST: features[-1]}

    def cores(self, bands: Sequence[str]) -> Iterator[tuple["Body", Sequence[str]]]:
        """The plain networks inside, each with the bands that it reads. The first gives the logits."""
        yield self, bands


class Wrapper(Body):
    """A body that adds something to another."""

    def __init__(self, inner: Body) -> None:
        super().__init__()
        self.inner, self.stride, self.multiple = inner, inner.stride, inner.multiple

    def cores(self, bands: Sequence[str]) -> Iterator[tuple[Body, Sequence[str]]]:
        return self.inner.cores(bands)


class _Scale(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, bands: Sequence[Band], trailing: int) -> None:
        super().__init__()
        for name in ("mean", "std"):
            values = torch.tensor([getattr(band, name) for band in bands]).view(1, -1, *[1] * trailing)
            self.register_buffer(name, values, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std


class Network(nn.Module):
    """Takes raw values, so that training, mapping and the exported graph cannot scale them differently."""

    def __init__(self, body: Body, inputs: Inputs, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.threshold: float | None = None
        self.body, self.inputs = body, {name: tuple(bands) for name, bands in inputs.items()}
        axes = {name: blank.ndim - 2 - (name == SERIES) for name, blank in blank_inputs(inputs, 1).items()}
        self.scales = nn.ModuleDict({name: _Scale(bands, axes[name]) for name, bands in inputs.items()})

    @property
    def bands(self) -> tuple[Band, ...]:
        return self.inputs[IMAGE]

    @property
    def band_names(self) -> list[str]:
        return [band.name for band in self.bands]

    @property
    def context(self) -> Inputs:
        """Those of its inputs that hold for a whole sheet."""
        return {name: self.inputs[name] for name in self.architecture.context}

    @property
    def mean(self) -> Tensor:
        """(1, bands, 1, 1)."""
        return self.get_buffer(f"scales.{IMAGE}.mean")

    @property
    def std(self) -> Tensor:
        return self.get_buffer(f"scales.{IMAGE}.std")

    def blanks(self, side: int) -> Named:
        """A batch of one of each input."""
        return {name: torch.from_numpy(blank) for name, blank in blank_inputs(self.inputs, side).items()}

    def filled(self, image: Tensor) -> Tensor:
        """A pixel that lacks any band becomes the mean of all, as it does when mapping."""
        return torch.where(image.isnan().any(dim=1, keepdim=True), self.mean, image)

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        """`image` is (batch, bands, height, width) with no NaN. In the other inputs, NaN becomes the mean."""
        scaled = {name: scale(inputs[name]) for name, scale in self.scales.items()}
        known = {name: torch.where(values.isnan(), 0, values) for name, values in scaled.items() if name != IMAGE}
        outputs: Named = self.body({**inputs, **scaled, **known})
        return outputs


def all_logits(outputs: Named) -> Tensor:
    """What mapping gets of a network's outputs, with the classes last, where choosing among them is fastest."""
    logits = torch.cat([outputs[LOGITS], outputs[COVER]], dim=1) if COVER in outputs else outputs[LOGITS]
    return logits.permute(0, 2, 3, 1)


@torch.no_grad()
def channels_of(body: Body, bands: int) -> list[int]:
    """Of each of a body's feature maps; 0 for the image itself, which some encoders pass on."""
    image = torch.zeros(1, bands, 2 * body.multiple, 2 * body.multiple)
    channels = [0 if level is image else level.shape[1] for level in body.eval().encode(image)]
    body.train()
    return channels


def conv_block(inputs: int, outputs: int, kernel: int, activation: type[nn.ReLU | nn.ReLU6] = nn.ReLU) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation(inplace=True))
