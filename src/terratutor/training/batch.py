"""What one training step sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from terratutor.data.context import IMAGE, NOISE
from terratutor.data.legend import UNKNOWN
from terratutor.data.statistics import Band
from terratutor.networks.network import Named, Network


@dataclass(frozen=True)
class Batch:
    """One augmented view of some crops, in every band: a teacher and a student see the same."""

    statistics: Sequence[Band]
    """Of each band in `values`."""
    values: Tensor
    """(crops, bands, side, side), raw, with NaN for nodata."""
    labels: Tensor
    """(crops, side, side) class indices."""
    context: Mapping[str, Tensor] = field(default_factory=dict)
    """What is known of each crop's whole sheet, where a network takes it."""
    progress: float = 0.0
    """The share of the stage that is done."""
    epoch: float = 0.0
    """The passes over the labelled pixels so far."""
    class_shares: Tensor | None = None
    """Of all the training labels."""

    @property
    def names(self) -> list[str]:
        return [band.name for band in self.statistics]

    def bands(self, names: Sequence[str]) -> Tensor:
        return self.values[:, [self.names.index(name) for name in names]]

    def scaled(self, names: Sequence[str]) -> Tensor:
        """Some bands with a mean of 0 and a deviation of 1 over the training data, and NaN for nodata."""
        bands = [self.statistics[self.names.index(name)] for name in names]
        statistics = self.values.new_tensor([(band.mean, band.std) for band in bands])[:, :, None, None]
        return (self.bands(names) - statistics[:, 0]) / statistics[:, 1]

    def has(self, names: Sequence[str]) -> Tensor:
        """(crops, side, side): where all these bands have data."""
        return ~self.bands(names).sum(dim=1).isnan()

    def inputs_for(self, network: Network) -> Named:
        """Only the network's own inputs, so that it cannot come to depend on another."""
        image = network.filled(self.bands(network.band_names))
        inputs = {IMAGE: image.contiguous(memory_format=torch.channels_last)}
        if NOISE in network.inputs:
            inputs[NOISE] = torch.randn(len(image), len(network.inputs[NOISE]), *image.shape[2:], device=image.device)
        return inputs | {name: self.context[name] for name in network.context}

    def labels_for(self, network: Network) -> Tensor:
        return torch.where(self.has(network.band_names), self.labels, UNKNOWN)
