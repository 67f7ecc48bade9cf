"""The three rules of Daudt et al., section 3: where the network agrees with a label, that label stays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from terratutor.cleaning.diffusion import diffuse
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.dates import is_after
from terratutor.training.relabelling import View

DISPUTED = {"1": (0, 0), "2": (UNKNOWN, UNKNOWN), "3": (0, UNKNOWN)}
"""What a disputed pixel becomes under each rule: if it was labelled no change, and if it was labelled change."""

_EIGHT_BIT_DEVIATION = 50


def merge(rule: str, labels: Indices, predicted: Indices) -> Indices:
    return np.where(labels == predicted, labels, np.where(labels == 0, *map(np.uint8, DISPUTED[rule])))


@dataclass(frozen=True)
class Agreement:
    rule: str
    diffusion: int
    """Its steps."""
    device: str

    def study(self, views: Iterable[View]) -> dict[str, Any]:
        return {}

    def merge(self, view: View, found: dict[str, Any]) -> Indices:
        prediction = view.predictions[-1]
        if not self.diffusion:
            return merge(self.rule, view.labels, prediction.classes())
        shares = torch.from_numpy(prediction.probabilities()).permute(2, 0, 1).contiguous()
        smooth = diffuse(shares.to(self.device), [guide.to(self.device) for guide in _guides(view)], self.diffusion)
        return merge(self.rule, view.labels, smooth.max(dim=0).indices.byte().cpu().numpy())


def _guides(view: View) -> list[torch.Tensor]:
    """Each date in every band, the privileged ones too, with the contrast of a usual 8-bit image."""
    guides = []
    for later in (False, True):
        if names := [name for name in view.dataset.bands if is_after(name) == later]:
            bands = torch.from_numpy(view.bands(names))
            centred = bands - bands.nanmean(dim=(1, 2), keepdim=True)
            deviations = centred.square().nanmean(dim=(1, 2), keepdim=True).sqrt()
            guides.append((_EIGHT_BIT_DEVIATION * centred / deviations).nan_to_num(0, 0, 0))
    return guides
