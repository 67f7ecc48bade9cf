"""Strategy 4.2's training (Daudt et al.): the land cover of both dates first, and then the change."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from terratutor.data.legend import UNKNOWN
from terratutor.data.sampling import COVER_LABELS
from terratutor.errors import Unsuited
from terratutor.networks.change import COVER_ALONE
from terratutor.networks.network import COVER, Named, Network
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.stage import Lesson, Stage

_SHARE = 0.4


class LandCover(Lesson):
    needs_cover = True

    def inputs(self, network: Network, batch: Batch) -> Named:
        return batch.inputs_for(network) | {COVER_ALONE: torch.ones(())}

    def loss(self, network: Network, outputs: Named, batch: Batch) -> Tensor:
        labels = torch.where(batch.has(network.band_names)[:, None], batch.context[COVER_LABELS], UNKNOWN)
        return label_loss(torch.cat(outputs[COVER].chunk(2, dim=1)), torch.cat(labels.unbind(1)), self.settings)


def land_cover_first(stages: Sequence[Stage]) -> list[Stage]:
    """Some stages that each go on from the one before, after one that trains their land-cover branch."""
    first, *later = stages
    plain = all(stage.architecture == first.architecture.plain and stage.bands == first.bands for stage in stages)
    if not plain or not all(stage.inherits for stage in later):
        raise Unsuited("The network 'strategy-4.2' keeps one land-cover branch. Use --method supervised or all-bands.")
    share = sum(stage.share for stage in stages) * _SHARE / (1 - _SHARE)
    cover = Stage("land cover", first.bands, first.architecture, LandCover, share, changes={"select": "cover"})
    return [cover, replace(first, inherits=cover.name), *later]
