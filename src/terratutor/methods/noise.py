"""Drowning the privileged bands in noise as training goes on (thesis 3.8). Validation and mapping get noise alone."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from terratutor.data.context import NOISE
from terratutor.methods.method import Method, Roles
from terratutor.networks.network import Named, Network
from terratutor.networks.stand_ins import PRIVILEGED, as_noise
from terratutor.training.batch import Batch
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage

_STAND_INS = {"salt-and-pepper": "salt-and-pepper", "image-fade": "normal", "pixel-fade": "normal", "zero-out": "zero"}


def noise_level(schedule: str, progress: float, epoch: float) -> float:
    """Section 3.8.6."""
    if schedule == "sine":
        return 0.5 + 0.5 * math.cos(2 * math.pi * epoch / 20)
    return float(np.interp(progress, (0, 0.1, 0.2, 0.9, 1), (0, 0.1, 0.5, 1, 1)))


def mixed(bands: Tensor, noise: Tensor, level: float, kind: str, by: str) -> Tensor:
    """Sections 3.8.1-3.8.3 and 3.8.5. Where a band has no data there is noise at any level."""
    if by == "batch":  # a share of the crops, rounded at random so that small batches get the level on average
        count = int(level * len(bands) + torch.rand(()))
        weights = (torch.randperm(len(bands), device=bands.device) < count).to(bands)[:, None, None, None]
    elif kind == "image-fade":
        weights = bands.new_tensor(level)
    else:
        weights = (torch.rand_like(bands) < level).to(bands)
    return torch.where(bands.isnan(), noise, (1 - weights) * bands + weights * noise)


class Noise(Method):
    _readers: list[nn.Conv2d] | None = None

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        withheld = settings.architecture.with_(absent=roles.absent(), stand_in=_STAND_INS[settings.noise.kind])
        return [Stage("model", roles.inputs, withheld, cls)]

    def inputs(self, network: Network, batch: Batch) -> Named:
        own, inputs = self.settings.noise, batch.inputs_for(network)
        level, bands = noise_level(own.schedule, batch.progress, batch.epoch), batch.scaled(network.architecture.absent)
        if own.kind == "zero-out":
            self._zero_out(network, level)
            return inputs | {PRIVILEGED: bands.nan_to_num()}
        return inputs | {PRIVILEGED: mixed(bands, as_noise(inputs[NOISE], own.kind), level, own.kind, own.by)}

    @torch.no_grad()
    def _zero_out(self, network: Network, level: float) -> None:
        """Section 3.8.4: a new random share of the first layer's weights for the privileged bands, in each step."""
        self._readers = self._readers or _first_layers(network)
        _, bands = next(network.body.cores(network.band_names))
        columns = [at for at, band in enumerate(bands) if band in network.architecture.absent]
        for layer in self._readers:
            layer.weight[:, columns] *= torch.rand_like(layer.weight[:, columns]) >= level


@torch.enable_grad()
def _first_layers(network: Network) -> list[nn.Conv2d]:
    """The convolutions whose input depends on no weight, and so is the image."""
    (core, _), count = (
        next(network.body.cores(network.band_names)),
        len(network.bands) + len(network.architecture.absent),
    )
    image, found = torch.zeros(1, count, core.multiple, core.multiple, device=network.mean.device), []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if isinstance(layer, nn.Conv2d) and not inputs[0].requires_grad:
            found.append(layer)

    hooks = [layer.register_forward_pre_hook(note) for layer in core.modules() if isinstance(layer, nn.Conv2d)]
    core.eval().encode(image)
    core.train()
    for hook in hooks:
        hook.remove()
    return found
