"""What stands in for the privileged bands: noise or zeros (thesis 3.7-3.8), or bands made from the inputs (3.10)."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from terratutor.data.context import IMAGE, NOISE
from terratutor.model.card import LOGITS
from terratutor.networks.network import Body, Named, Wrapper

PRIVILEGED = "privileged"
"""The input, in training only, that holds the scaled privileged bands."""

GENERATED, GENERATOR_LOGITS = "generated", "generator_logits"
"""The outputs that hold the scaled bands that a network made, and the classes that their generator gave."""

SALT = 5.0


def as_noise(normal: Tensor, kind: str) -> Tensor:
    """Standard normal noise as it is, or as salt and pepper."""
    return torch.where(normal > 0, SALT, -SALT) if kind == "salt-and-pepper" else normal


class Withheld(Wrapper):
    """A network for all bands, which maps with noise or zeros in the place of some.

    Zeros in the scaled bands come to the same as zeros in the first layer's weights for them.
    """

    def __init__(self, inner: Body, absent: Sequence[str], kind: str, rescale: bool) -> None:
        super().__init__(inner)
        self.absent, self.kind, self.rescale = tuple(absent), kind, rescale

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        image, count = inputs[IMAGE], len(self.absent)
        if PRIVILEGED in inputs:
            rest = inputs[PRIVILEGED]
        else:
            rest = as_noise(inputs[NOISE], self.kind) if NOISE in inputs else 0 * image[:, :1].repeat(1, count, 1, 1)
            image = image * (1 + count / int(image.shape[1])) if self.rescale else image
        outputs: Named = self.inner({**inputs, IMAGE: torch.cat([image, rest], dim=1)})
        return outputs

    def cores(self, bands: Sequence[str]) -> Iterator[tuple[Body, Sequence[str]]]:
        return self.inner.cores([*bands, *self.absent])


def decoder_of(body: Body) -> Body:
    """A body less its encoder, to decode another's features."""
    for name in body.trunk:
        body.set_submodule(name, nn.Identity())
    return body


class MultiDecoder(Wrapper):
    """One encoder under a decoder for the classes, and one for each privileged band or for them all."""

    def __init__(self, inner: Body, build: Callable[[int], Body], counts: Sequence[int], classes: bool = True) -> None:
        """`build` makes a body like `inner` with so many outputs, and `counts` has those of each further decoder.

        Without `classes`, the decoder of `inner` makes bands too.
        """
        super().__init__(inner)
        self.classes = classes
        self.decoders = nn.ModuleList(decoder_of(build(count)) for count in counts)

    def encode(self, image: Tensor) -> list[Tensor]:
        return self.inner.encode(image)

    def decode(self, features: list[Tensor]) -> Named:
        """Only training has a use for the bands."""
        return self.inner.decode(features) | ({GENERATED: self.generate(features)} if self.training else {})

    def generate(self, features: list[Tensor]) -> Tensor:
        """At the input's resolution."""
        decoders: list[Body] = [*self.decoders] if self.classes else [self.inner, *self.decoders]
        bands = torch.cat([decoder.decode(features)[LOGITS] for decoder in decoders], dim=1)
        if self.stride > 1:
            bands = functional.interpolate(bands, scale_factor=float(self.stride), mode="bilinear")
        return bands


class Generating(Wrapper):
    """A generator makes the privileged bands, and a predictor reads them beside the true inputs.

    In two steps the generator has its own classes to learn and the predictor's loss does not reach it. As Adam
    treats each weight apart, one optimiser for the sum of the two losses is then the same as one for each.
    """

    def __init__(self, predictor: Body, generator: MultiDecoder, absent: Sequence[str], two_steps: bool) -> None:
        super().__init__(predictor)
        self.generator, self.absent, self.two_steps = generator, tuple(absent), two_steps

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        features = self.generator.encode(inputs[IMAGE])
        outputs = {GENERATED: self.generator.generate(features)}
        if self.two_steps and self.training:
            outputs[GENERATOR_LOGITS] = self.generator.inner.decode(features)[LOGITS]
        bands = outputs[GENERATED].detach() if self.two_steps else outputs[GENERATED]
        predicted: Named = self.inner({**inputs, IMAGE: torch.cat([inputs[IMAGE], bands], dim=1)})
        return predicted | outputs

    def cores(self, bands: Sequence[str]) -> Iterator[tuple[Body, Sequence[str]]]:
        yield from self.inner.cores([*bands, *self.absent])
        yield from self.generator.cores(bands)
