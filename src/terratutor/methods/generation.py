"""Predicting the privileged bands from the inputs (thesis 3.10): as a side task, or for a second network to read."""

from typing import ClassVar

import torch
from torch import Tensor

from terratutor.methods.method import Method, Roles
from terratutor.networks.network import Named, Network
from terratutor.networks.stand_ins import GENERATED, GENERATOR_LOGITS
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage

_PIXELS = (2, 3)


def band_loss(kind: str, made: Tensor, true: Tensor) -> Tensor:
    """(L_priv + L_mean + L_std) / 3 of section 3.10.1, for (crops, bands, height, width). NaN in `true` is left out.

    The thesis does not define KL for a band. Here it is between softmaxes over a crop's positions.
    """
    known = ~true.isnan()
    made, true, counts = made.float() * known, true.nan_to_num(), known.sum(_PIXELS, keepdim=True)

    def mean(values: Tensor, less: int = 0) -> Tensor:
        return (values * known).sum(_PIXELS, keepdim=True) / (counts - less).clamp(min=1)

    def deviation(values: Tensor) -> Tensor:
        return (mean((values - mean(values)).square(), less=1) + 1e-12).sqrt()

    def over_crops(values: Tensor) -> Tensor:
        return values.sum() / (counts > 0).sum().clamp(min=1)

    if kind == "kl":
        log_true, log_made = (v.masked_fill(~known, -1e4).flatten(2).log_softmax(dim=2) for v in (true, made))
        pixels = over_crops(log_true.exp() * (log_true - log_made))
    else:
        errors = (made - true).abs() if kind == "l1" else torch.square(made - true)
        pixels = errors.sum() / counts.sum().clamp(min=1)
    means, deviations = (over_crops((figure(made) - figure(true)).square()) for figure in (mean, deviation))
    return (pixels + means + deviations) / 3


class MultiDecoder(Method):
    """Section 3.10.2: (bands + labels) / 2."""

    stand_in: ClassVar[str] = "multi-decoder"

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        one_head = settings.generation.heads == "one"
        architecture = settings.architecture.with_(absent=roles.absent(), stand_in=cls.stand_in, one_head=one_head)
        return [Stage("model", roles.inputs, architecture, cls)]

    def bands(self, network: Network, outputs: Named, batch: Batch) -> Tensor:
        true = batch.scaled(network.architecture.absent)
        seen = batch.has(network.band_names)[:, None]
        return band_loss(self.settings.generation.loss, outputs[GENERATED], torch.where(seen, true, torch.nan))

    def loss(self, network: Network, outputs: Named, batch: Batch) -> Tensor:
        return (self.bands(network, outputs, batch) + super().loss(network, outputs, batch)) / 2


class OneStep(MultiDecoder):
    """Section 3.10.4: the same loss, through a generator and a predictor that are one network."""

    stand_in = "one-step"


class TwoSteps(MultiDecoder):
    """Section 3.10.3: a multi-decoder as the generator, and the labels alone for the predictor."""

    stand_in = "two-step"

    def loss(self, network: Network, outputs: Named, batch: Batch) -> Tensor:
        classes = label_loss(outputs[GENERATOR_LOGITS], batch.labels_for(network), self.settings)
        return (self.bands(network, outputs, batch) + classes) / 2 + Method.loss(self, network, outputs, batch)
