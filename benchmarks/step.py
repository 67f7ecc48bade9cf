"""One distillation step, beside the plain one: the teacher run in every step, library losses, float32 and Adam.

python benchmarks/step.py
"""

import time

import torch
from segmentation_models_pytorch.losses import DiceLoss
from torch.nn import functional

from terratutor.data.statistics import Band
from terratutor.machine import keeping_memory
from terratutor.methods.distill import Distil
from terratutor.networks.catalogue import build_network
from terratutor.training.batch import Batch
from terratutor.training.presets import resolve
from terratutor.training.pupils import freeze
from terratutor.training.stage import Lesson
from terratutor.training.trainer import half_precision

BANDS = [Band(name=name, mean=0, std=1, low=-2, high=2) for name in ("red", "green", "blue", "nir", "height")]
CLASSES = 19


def seconds(student, optimizer, loss):
    times = []
    for _ in range(6):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss(student).backward()
        optimizer.step()
        times.append(time.perf_counter() - start)
    return sorted(times[1:])[2]


def compare(overrides):
    settings, soft = resolve("fast", overrides), resolve("fast", overrides | {"distill.weight": 0.4})
    teacher, student = (build_network(settings.architecture, {"image": BANDS[:n]}, CLASSES) for n in (5, 3))
    teacher.eval().requires_grad_(False)
    values = torch.randn(settings.batch, 5, settings.crop, settings.crop)
    labels, dice = torch.randint(CLASSES, (settings.batch, settings.crop, settings.crop)), DiceLoss("multiclass")

    def plain(network):
        taught, learnt = (
            functional.interpolate(
                each({"image": values[:, : len(each.bands)]})["logits"], settings.crop, mode="bilinear"
            )
            for each in (teacher, network)
        )
        kl = functional.kl_div((learnt / 2).log_softmax(1), (taught / 7).softmax(1), reduction="sum") / labels.numel()
        return 0.6 * dice(learnt, labels) + 0.4 * 4.03 * kl

    def ours(lesson):
        half = half_precision("cpu", settings)
        return torch.autocast("cpu", half, enabled=half is not None)(
            lambda network: lesson(network, Batch(BANDS, values, labels.byte()))
        )

    found = {"plain": seconds(student, torch.optim.Adam(student.parameters()), plain)}
    for network in (teacher, student):
        network.to(memory_format=torch.channels_last)
    if settings.freeze:
        freeze(student, from_imagenet=True)
    for name, lesson in (("default", Lesson(settings, {})), ("soft", Distil(soft, {"teacher": teacher}))):
        with keeping_memory():
            found[name] = seconds(student, torch.optim.AdamW(student.parameters(), fused=True), ours(lesson))
    print(settings.network, *(f"{name} {value:.3f} s ({found['plain'] / value:.1f}x)" for name, value in found.items()))


if __name__ == "__main__":
    compare({})
    compare({"network": "unet"})
