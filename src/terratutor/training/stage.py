"""What a method asks of the loop: stages, each with a network's bands and a lesson."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor, nn

from terratutor.model.card import LOGITS
from terratutor.networks.network import Network
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.settings import Settings


class Lesson(nn.Module):
    """The loss of one step. This one learns from the labels alone."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, network: Network, batch: Batch, progress: float) -> Tensor:
        """`progress` is the share of the stage that is done."""
        logits = network(batch.inputs_for(network))[LOGITS]
        return label_loss(logits, batch.labels_for(network), self.settings)


@dataclass(frozen=True)
class Stage:
    """The training of one network. The last stage's becomes the model."""

    name: str
    bands: tuple[str, ...]
    share: float = 1.0
    """Of the run's time or steps."""
    most_epochs: float = math.inf
    """Passes over the labelled pixels, after which it ends early."""
    lesson: Callable[[Settings, Mapping[str, Network]], Lesson] = field(default=lambda settings, _: Lesson(settings))
    """Makes the lesson, given the networks of the earlier stages by name."""
    inherits: str | None = None
    """An earlier stage whose weights it starts from."""
    labelled_by: str | None = None
    """An earlier stage that labels the training ground that has no label."""
