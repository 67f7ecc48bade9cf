"""What a method asks of the loop: stages, each with a network and a lesson."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

from terratutor.model.card import LOGITS, Architecture
from terratutor.networks.network import Named, Network
from terratutor.networks.unetformer import AUXILIARY
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.relabelling import Rule
from terratutor.training.settings import Settings

_AUXILIARY_WEIGHT = 0.4


class Lesson(nn.Module):
    """What a network sees in one step, and its loss. This one learns from the labels alone.

    Parameters of a lesson's own are trained with the network's.
    """

    needs_cover: ClassVar[bool] = False
    """Whether its batches hold each date's land-cover labels."""

    def __init__(self, settings: Settings, earlier: Mapping[str, Network]) -> None:
        """`earlier` has the frozen networks of the earlier stages, by name."""
        super().__init__()
        self.settings = settings

    def inputs(self, network: Network, batch: Batch) -> Named:
        return batch.inputs_for(network)

    def loss(self, network: Network, outputs: Named, batch: Batch) -> Tensor:
        labels = batch.labels_for(network)
        loss = label_loss(outputs[LOGITS], labels, self.settings, batch.class_shares)
        if AUXILIARY in outputs:
            return loss + _AUXILIARY_WEIGHT * label_loss(outputs[AUXILIARY], labels, self.settings, batch.class_shares)
        return loss

    def forward(self, network: Network, batch: Batch) -> Tensor:
        return self.loss(network, network(self.inputs(network, batch)), batch)


@dataclass(frozen=True)
class Stage:
    """The training of one network. The last stage's becomes the model."""

    name: str
    bands: tuple[str, ...]
    architecture: Architecture
    lesson: Callable[[Settings, Mapping[str, Network]], Lesson] = Lesson
    share: float = 1.0
    """Of the run's time or steps. With none, the network is taken as it is."""
    most_epochs: float = math.inf
    """Passes over the labelled pixels, after which it ends early."""
    inherits: str | None = None
    """An earlier stage whose weights it starts from, if its network is of the same kind."""
    labelled_by: tuple[str, ...] = ()
    """Earlier stages that label the training ground that has no label."""
    rule: Rule | None = None
    """With one, those stages mend the labels that there are instead."""
    step_cost: float = 1.0
    """What one of its steps counts for, in a budget of steps."""
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Settings that differ from the run's."""
    model: Path | None = None
    """A model file that holds the network, already trained."""

    @property
    def stands_alone(self) -> bool:
        """Whether it is the same whichever method asks for it."""
        return self.lesson is Lesson and not (self.inherits or self.labelled_by or self.model)
