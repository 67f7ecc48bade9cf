"""What one training step sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from terratutor.data.legend import UNKNOWN
from terratutor.model.card import IMAGE
from terratutor.networks.network import Named, Network


@dataclass(frozen=True)
class Batch:
    """One augmented view of some crops, in every band: a teacher and a student see the same."""

    names: tuple[str, ...]
    values: Tensor
    """(crops, bands, side, side), raw, with NaN for nodata."""
    labels: Tensor
    """(crops, side, side) class indices."""

    def bands(self, names: Sequence[str]) -> Tensor:
        return self.values[:, [self.names.index(name) for name in names]]

    def has(self, names: Sequence[str]) -> Tensor:
        """(crops, side, side): where all these bands have data."""
        return ~self.bands(names).sum(dim=1).isnan()

    def inputs_for(self, network: Network) -> Named:
        """Only the network's own bands, so that it cannot come to depend on another."""
        image = network.filled(self.bands(network.band_names))
        return {IMAGE: image.contiguous(memory_format=torch.channels_last)}

    def labels_for(self, network: Network) -> Tensor:
        return torch.where(self.has(network.band_names), self.labels, UNKNOWN)
