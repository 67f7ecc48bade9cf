"""A teacher with the privileged bands, then a student without them (thesis 3.9)."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from terratutor.methods.method import Roles
from terratutor.model.card import LOGITS
from terratutor.networks.network import DEEPEST, Network
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.settings import Settings
from terratutor.training.stage import Lesson, Stage

# The thesis sums KL over its 512 × 512 pixels, or 16 × 16 positions. These are its factors for the mean.
OUTPUT_SCALES = {"kl": 512**2 / 65_000, "mse": 5.0, "cross-entropy": 1.0}
REPRESENTATION_SCALES = {"kl": 0.003 * 16**2, "mse": 5000.0, "cross-entropy": 1.0}


def distill(roles: Roles, settings: Settings) -> list[Stage]:
    own = settings.distill
    seen = {"all": roles.inputs + roles.privileged, "privileged": roles.privileged, "inputs": roles.inputs}
    return [
        Stage("teacher", seen[own.teacher] or roles.inputs, own.teacher_share, own.teacher_epochs or math.inf),
        Stage(
            "student",
            roles.inputs,
            1 - own.teacher_share,
            lesson=_lesson,
            inherits="teacher" if own.inherit else None,
            labelled_by="teacher" if own.label else None,
        ),
    ]


def control(roles: Roles, settings: Settings) -> list[Stage]:
    """The same recipe and effort with no privileged band: what a gain must be measured against."""
    return distill(Roles(roles.inputs, ()), settings)


def _lesson(settings: Settings, earlier: Mapping[str, Network]) -> Lesson:
    soft = settings.distill.weight or settings.distill.representation
    return Distil(settings, earlier["teacher"]) if soft else Lesson(settings)


def disagreement(kind: str, teacher: Tensor, student: Tensor, where: Tensor) -> Tensor:
    """Between the softmaxes of two (crops, channels, height, width) maps, as a mean over `where` is true."""
    log_t, log_s = teacher.float().log_softmax(dim=1), student.float().log_softmax(dim=1)
    if kind == "mse":
        each = (log_t.exp() - log_s.exp()).square().mean(dim=1)
    else:
        each = (log_t.exp() * (log_t - log_s if kind == "kl" else -log_s)).sum(dim=1)
    weights = functional.adaptive_avg_pool2d(where.float(), (each.shape[1], each.shape[2]))
    return (each * weights).sum() / weights.sum().clamp(min=1e-7)


class Distil(Lesson):
    """(1 − λ) labels + λ R outputs + R₂ representation, where the teacher has its bands."""

    def __init__(self, settings: Settings, teacher: Network) -> None:
        super().__init__(settings)
        self.teacher = teacher

    def forward(self, network: Network, batch: Batch, progress: float) -> Tensor:
        own = self.settings.distill
        with torch.no_grad():
            taught = self.teacher.eval()(batch.inputs_for(self.teacher))
        learnt = network(batch.inputs_for(network))
        where = batch.has([*self.teacher.band_names, *network.band_names])

        softened = taught[LOGITS] / own.teacher_temperature, learnt[LOGITS] / own.student_temperature
        loss = (1 - own.weight) * label_loss(learnt[LOGITS], batch.labels_for(network), self.settings)
        loss += own.weight * (own.scale or OUTPUT_SCALES[own.loss]) * disagreement(own.loss, *softened, where)
        if own.representation:
            scale = own.representation_scale or REPRESENTATION_SCALES[own.representation]
            loss += scale * disagreement(own.representation, taught[DEEPEST], learnt[DEEPEST], where)
        return loss
