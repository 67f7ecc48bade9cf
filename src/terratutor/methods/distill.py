"""Teachers with the privileged bands, then a student without them (thesis 3.9)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from terratutor.errors import InputError, nearest
from terratutor.methods.method import Method, Roles
from terratutor.model.card import LOGITS
from terratutor.model.file import open_model
from terratutor.networks.network import DEEPEST, Body, Named, Network
from terratutor.plugins import find_plugin, is_plugin
from terratutor.training.batch import Batch
from terratutor.training.settings import Settings
from terratutor.training.stage import Lesson, Stage

# The thesis sums KL over its 512 × 512 pixels, or 16 × 16 positions. These are its factors for the mean.
OUTPUT_SCALES = {"kl": 512**2 / 65_000, "mse": 5.0, "cross-entropy": 1.0}
REPRESENTATION_SCALES = {"kl": 0.003 * 16**2, "mse": 5000.0, "cross-entropy": 1.0}


def disagreement(kind: str, teacher: Tensor, student: Tensor, where: Tensor) -> Tensor:
    """Between the softmaxes of two (crops, channels, height, width) maps, as a mean over `where` is true."""
    log_t, log_s = teacher.float().log_softmax(dim=1), student.float().log_softmax(dim=1)
    if kind == "mse":
        each = (log_t.exp() - log_s.exp()).square().mean(dim=1)
    else:
        each = (log_t.exp() * (log_t - log_s if kind == "kl" else -log_s)).sum(dim=1)
    weights = functional.adaptive_avg_pool2d(where.float(), (each.shape[1], each.shape[2]))
    return (each * weights).sum() / weights.sum().clamp(min=1e-7)


def consensus(logits: Sequence[Tensor], like: Tensor) -> Tensor:
    """Logits of the teachers' mean probabilities, at the student's resolution."""
    size = like.shape[2:]
    sized = [each if each.shape[2:] == size else functional.interpolate(each, size, mode="bilinear") for each in logits]
    return sized[0] if len(sized) == 1 else torch.stack(sized).float().log_softmax(dim=2).logsumexp(dim=0)


class Distil(Method):
    """(1 − λ) the student's own loss + λ R outputs + R₂ representation, where the teachers have their bands."""

    def __init__(self, settings: Settings, earlier: Mapping[str, Network], own: Lesson | None = None) -> None:
        super().__init__(settings, earlier)
        self.own, self.teachers = own or Lesson(settings, earlier), nn.ModuleList(earlier.values())

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        from terratutor.methods.catalogue import find_method  # the student may be of any method

        own, method = settings.distill, find_method(settings.distill.student)
        student, *more = [None, None] if issubclass(method, Distil) else method.stages(roles, settings)
        if more or not student:
            raise InputError(f"--set distill.student is '{own.student}', which has stages. Choose a method of one.")
        teachers = _teachers(roles, settings)
        if own.representation and teachers[0].architecture.plain.with_(siamese=False) != student.architecture.plain:
            raise InputError("--set distill.representation compares like features. Give the teacher the same network.")
        if own.weight or own.representation:
            student = replace(student, lesson=partial(_under_teachers, student))
        return [
            *teachers,
            replace(
                student,
                name="student",
                share=1 - own.teacher_share,
                inherits=teachers[0].name if own.inherit else None,
                labelled_by=tuple(teacher.name for teacher in teachers) if own.label else (),
            ),
        ]

    def inputs(self, network: Network, batch: Batch) -> Named:
        return self.own.inputs(network, batch)

    def loss(self, network: Network, outputs: Named, batch: Batch) -> Tensor:
        own = self.settings.distill
        teachers: list[Network] = list(self.teachers.eval())  # type: ignore[arg-type]
        with torch.no_grad():
            taught = [teacher(batch.inputs_for(teacher)) for teacher in teachers]
        where = batch.has([band for each in (*teachers, network) for band in each.band_names])

        student = outputs[LOGITS] / own.student_temperature
        soft = consensus([each[LOGITS] / own.teacher_temperature for each in taught], student)
        loss = (1 - own.weight) * self.own.loss(network, outputs, batch)
        loss += own.weight * (own.scale or OUTPUT_SCALES[own.loss]) * disagreement(own.loss, soft, student, where)
        if own.representation:
            scale = own.representation_scale or REPRESENTATION_SCALES[own.representation]
            loss += scale * disagreement(own.representation, taught[0][DEEPEST], outputs[DEEPEST], where)
        return loss


class Control(Distil):
    """The same recipe and effort with no privileged band: what a gain must be measured against."""

    privileged = False

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        own = settings.distill
        blind = own.model_copy(update={"teacher": ("inputs",) * len(own.teacher)})
        return super().stages(roles._replace(privileged=()), settings.model_copy(update={"distill": blind}))


def _under_teachers(student: Stage, settings: Settings, earlier: Mapping[str, Network]) -> Lesson:
    return Distil(settings, earlier, student.lesson(settings, earlier))


def _teachers(roles: Roles, settings: Settings) -> list[Stage]:
    own, teachers = settings.distill, []
    seen = {"all": roles.inputs + roles.privileged, "privileged": roles.privileged, "inputs": roles.inputs}
    if own.teacher_network and is_plugin(own.teacher_network):
        find_plugin(own.teacher_network, Body)  # naming it is what lets a teacher's file use it
    for number, source in enumerate(own.teacher, 1):
        name = f"teacher {number}" if len(own.teacher) > 1 else "teacher"
        if source in seen:
            stage = Stage(
                name,
                seen[source] or roles.inputs,
                settings.teacher_architecture,
                share=own.teacher_share / sum(each in seen for each in own.teacher),
                most_epochs=own.teacher_epochs or math.inf,
                changes={"loss": own.teacher_loss} if own.teacher_loss else {},
            )
        elif source.lower().endswith(".ttm") or Path(source).exists():
            card = open_model(source).card
            stage = Stage(name, tuple(card.band_names), card.architecture, share=0, model=Path(source))
        else:
            raise InputError(f"--set distill.teacher is '{source}'. {nearest(source, seen)} Or give a model file.")
        teachers.append(stage)
    return teachers
