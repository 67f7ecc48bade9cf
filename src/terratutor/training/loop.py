"""The one training loop, on Lightning: a stage's steps, its validation and its checkpoints."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from terratutor import progress
from terratutor.data.sampling import Sampler
from terratutor.data.statistics import Band
from terratutor.errors import InputError
from terratutor.machine import keeping_memory, torch_threads
from terratutor.networks.network import Named, Network
from terratutor.team import Team
from terratutor.training.augmentation import augment
from terratutor.training.batch import Batch
from terratutor.training.budget import Clock
from terratutor.training.checkpoint import Checkpoint
from terratutor.training.inference import Verdict
from terratutor.training.logs import open_logs
from terratutor.training.settings import Settings
from terratutor.training.stage import Lesson
from terratutor.training.trainer import open_trainer

_LOGGED_STEPS = 10
_VALIDATIONS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.93, 1.0)
"""The shares of a stage after which it is scored."""

_LUCK = 0.03
"""While the learning rate is near its peak, scores swing by as much. Weights from then must win by more."""


@dataclass(frozen=True)
class Course:
    """What one stage trains on, and how it is scored and saved."""

    name: str
    settings: Settings
    sampler: Sampler
    statistics: Sequence[Band]
    seed: int
    clock: Clock
    epoch_steps: float
    validate: Callable[[Network], Verdict]
    path: Path
    """Of the checkpoint."""
    logs: Path


def rate_at(progress: float, schedule: str) -> float:
    """The share of the peak learning rate: a short ramp, a plateau, and a straight fall to zero."""
    return 1.0 if schedule == "constant" else min(0.02 + progress / 0.08, 1.0) * min((1 - progress) / 0.7, 1.0)


_Crops = tuple[Tensor, Tensor, Named]


class _Steps(Dataset[_Crops]):
    """One process's part of each step's batch."""

    def __init__(self, course: Course, team: Team) -> None:
        self._sampler, self._seed, self._size, self._team = course.sampler, course.seed, course.settings.batch, team

    def __getitem__(self, step: int) -> _Crops:
        crops = self._sampler.batch(self._seed, step * self._team.size + self._team.rank, self._size // self._team.size)
        context = {name: torch.from_numpy(values) for name, values in crops.context.items()}
        return torch.from_numpy(crops.values), torch.from_numpy(crops.labels), context


class _Learner(lightning.LightningModule):
    def __init__(self, network: Network, lesson: Lesson, course: Course, state: Checkpoint) -> None:
        super().__init__()
        self.network, self.lesson, self._course, self._state = network, lesson, course, state
        self._team = Team.launched()
        self._logs = [] if self._team.rank else open_logs(course.settings.logs, course.logs, course.name)
        self._done = state.allowance.progress(state.step, state.seconds)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self._course.settings
        groups: dict[float, list[Tensor]] = {}
        for name, parameter in (*_learnt(self.network).items(), *_learnt(self.lesson).items()):
            slow = settings.pretrained and self.network.architecture.encoder and ".encoder." in name
            groups.setdefault(settings.encoder_rate if slow else 1.0, []).append(parameter)
        optimizer = torch.optim.AdamW(
            [{"params": group, "peak": share * settings.learning_rate} for share, group in groups.items()],
            weight_decay=settings.weight_decay,
            fused=True,
        )
        if self._state.optimizer:
            optimizer.load_state_dict(self._state.optimizer)
        return optimizer

    def training_step(self, crops: _Crops, _: int) -> Tensor:
        course, done = self._course, self._done
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak"] * rate_at(done, course.settings.schedule)
        # Seeding every step makes a resumed run the same as one that was never stopped.
        random = np.random.default_rng([course.seed, self._state.step, 1])
        torch.manual_seed(int(random.integers(1 << 62)))  # alike in every process, as a lesson may change weights
        random = random.spawn(self._team.rank)[-1] if self._team.rank else random
        shares = crops[0].new_tensor(course.sampler.survey.class_pixels / course.sampler.survey.labelled)
        batch = Batch(course.statistics, *crops, done, self._state.step / course.epoch_steps, shares)
        loss: Tensor = self.lesson(self.network, augment(batch, course.settings, random))
        return loss

    def on_train_batch_end(self, outputs: Any, *_: Any) -> None:
        course, state = self._course, self._state
        state.step += 1
        loss, now = self._team.total(float(outputs["loss"]) / self._team.size, 0 if self._team.rank else course.clock())
        state.losses.append(loss)
        if not np.isfinite(state.losses[-1]):
            raise InputError(
                f"The {course.name}'s loss is not finite at step {state.step}, with a learning rate of "
                f"{course.settings.learning_rate:g}. Lower it with --set learning_rate=."
            )
        done = self._done = state.allowance.progress(state.step, now)
        state.finished = self.trainer.should_stop = done >= 1
        if not self._team.rank:
            self._keep_record(done)

    def on_train_end(self) -> None:
        for log in self._logs:
            log.finalize("success")

    def _log(self, figures: dict[str, float]) -> None:
        for log in self._logs:
            log.log_metrics(figures, self._state.step)

    def _keep_record(self, done: float) -> None:
        course, state = self._course, self._state
        if state.step % _LOGGED_STEPS == 0:
            rate = course.settings.learning_rate * rate_at(done, course.settings.schedule)
            self._log({"loss": float(np.mean(state.losses[-_LOGGED_STEPS:])), "learning_rate": rate})
        last = state.history[-1]["progress"] if state.history else 0
        new_epoch = state.step // course.epoch_steps > (state.step - 1) // course.epoch_steps
        marks = _VALIDATIONS[1::3] if course.settings.select == "last" else _VALIDATIONS
        if any(last < mark <= done for mark in marks) or (new_epoch and course.settings.validate_epochs):
            self._validate(done)
        if state.finished or course.clock() - state.seconds >= course.settings.checkpoint_seconds:
            state.weights = None if state.finished else self.network.state_dict()
            state.lesson = None if state.finished else {k: v.detach() for k, v in _learnt(self.lesson).items()}
            state.optimizer = None if state.finished else self.trainer.optimizers[0].state_dict()
            state.seconds = course.clock()
            state.save(course.path)
        best = state.best_miou
        progress.report(f"Training the {course.name}", done, "" if best is None else f"val mIoU {best:.3f}")

    def _validate(self, done: float) -> None:
        state, (scores, merit, threshold) = self._state, self._course.validate(self.network)
        self.network.train()
        point = {"step": state.step, "progress": done, "seconds": self._course.clock()}
        state.history.append(point | {"loss": float(np.mean(state.losses)), "miou": scores.miou})
        state.losses = []
        self._log({f"val_{name}": getattr(scores, name) or 0 for name in ("miou", "f1", "accuracy")})
        if done < 0.5 and self._course.settings.schedule == "one-cycle":
            merit -= _LUCK
        if merit >= state.best_merit or self._course.settings.select == "last":  # of equals, the later
            state.best_scores, state.best_merit, state.best_threshold = scores.model_dump(), merit, threshold
            state.best_weights = {k: v.detach().to("cpu", copy=True) for k, v in self.network.state_dict().items()}


def _learnt(module: torch.nn.Module) -> Named:
    """Without the frozen weights, such as those of the teachers that a lesson holds."""
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def fit(network: Network, lesson: Lesson, course: Course, state: Checkpoint, device: str, threads: int) -> None:
    """Train from `state` to the end of the allowance. The best weights are left in `state`."""
    team = Team.launched()
    if course.settings.batch % team.size or course.settings.batch < 2 * team.size:
        raise InputError(
            f"--set batch is {course.settings.batch}, and {team.size} processes share it. "
            f"Give a multiple of {team.size}, from {2 * team.size} up."
        )
    if not team.rank:
        team.call(fit, network, lesson, replace(course, validate=_never), state, device, threads)
    threads = max(threads // team.local_size, 1)
    if state.weights:
        network.load_state_dict(state.weights)
        lesson.load_state_dict(state.lesson or {}, strict=False)
    network.to(memory_format=torch.channels_last).train()
    # On a CPU the cores are better spent on the network: cutting a batch takes a hundredth of a step.
    workers = 0 if device == "cpu" else min(threads - 1, 8)
    loader = DataLoader(
        _Steps(course, team),
        batch_size=None,
        sampler=itertools.count(state.step),
        num_workers=workers,
        pin_memory=device.startswith("cuda"),
    )
    with open_trainer(device, course.settings, team) as trainer, torch_threads(threads), keeping_memory():
        trainer.fit(_Learner(network, lesson, course, state), loader)


def _never(network: Network) -> Verdict:
    raise AssertionError("only the first process validates")
