"""A method's stages, one after another, each going on from its checkpoint."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk
from terratutor.data.sampling import Sampler, Taught
from terratutor.data.survey import Survey
from terratutor.errors import InputError, listing
from terratutor.networks.network import Network
from terratutor.scoring.confusion import Scores
from terratutor.training.budget import Allowance, Budget, Clock
from terratutor.training.checkpoint import Checkpoint
from terratutor.training.inference import Classifier
from terratutor.training.loop import Course, fit
from terratutor.training.pupils import first_network
from terratutor.training.relabelling import Relabelled, Rule, relabel
from terratutor.training.settings import Settings
from terratutor.training.stage import Lesson, Stage
from terratutor.training.teaching import label_ground
from terratutor.training.trainer import half_precision

log = logging.getLogger(__name__)

_LABELLING_SHARE = 0.15
"""The most of a student's time that its teacher may spend on labelling."""

_LEAST_CAP = 600
"""A limit in epochs never cuts a stage below so many steps, which even a handful of labels need."""


@dataclass(frozen=True)
class Trained:
    """A stage's best network, on the CPU."""

    name: str
    network: Network
    steps: int
    history: list[dict[str, Any]]
    scores: Scores


@dataclass(frozen=True, kw_only=True)
class Run:
    cache: Cache
    survey: Survey
    settings: Settings
    seed: int
    device: str
    threads: int
    folder: Path
    clock: Clock
    shared: Mapping[str, Path] = field(default_factory=dict)
    """For stages that other runs have too: where the first to finish one leaves it."""
    logs: Path | None = None
    """Beside `folder` when left out."""

    def resume_clock(self) -> None:
        """Count the time of earlier attempts, up to their last checkpoint."""
        spent = max((Checkpoint.load(path).seconds for path in self.folder.glob("[!.]*.pt")), default=0.0)
        if spent:
            log.info("Going on from the checkpoint at %.0f s.", spent)
        self.clock.resume_from(spent)

    def untrained(self, stage: Stage) -> Network:
        settings = self.settings.model_copy(update=stage.changes)
        return first_network(stage, self.cache.dataset, self.survey, settings, pretrained=False)

    def classifier(self, cache: Cache) -> Classifier:
        return Classifier(cache, half_precision(self.device, self.settings))

    def labels_of(self, stage: Stage) -> Path:
        """The folder of the labels that earlier stages made for one."""
        return self.folder / f"{stage.name}-labels"

    def train(self, stages: Sequence[Stage], budget: Budget, validation: Sequence[Chunk]) -> list[Trained]:
        done: dict[str, Trained] = {}
        for number, stage in enumerate(stages):
            share = stage.share and stage.share / sum(s.share for s in stages[number:])
            most = max(stage.most_epochs * self._epoch_steps, _LEAST_CAP)
            used = sum(trained.steps * each.step_cost for trained, each in zip(done.values(), stages, strict=False))
            allowance = budget.allow(share, used, self.clock(), most)
            allowance = replace(allowance, steps=allowance.steps / stage.step_cost)
            earlier = {name: trained.network for name, trained in done.items()}
            with torch.random.fork_rng(devices=[]):
                done[stage.name] = self._stage(stage, self.seed * 100 + number, allowance, earlier, validation)
        for trained in done.values():
            trained.network.cpu()
        return list(done.values())

    @property
    def _epoch_steps(self) -> float:
        return self.settings.steps_for(self.survey.splits["train"].labelled_in_all)

    def _stage(
        self,
        stage: Stage,
        seed: int,
        allowance: Allowance,
        earlier: Mapping[str, Network],
        validation: Sequence[Chunk],
    ) -> Trained:
        path, settings = self.folder / f"{stage.name}.pt", self.settings.model_copy(update=stage.changes)
        state = self._checkpoint(stage, path) or Checkpoint(allowance)
        torch.manual_seed(seed)
        parent = earlier.get(stage.inherits or "")
        network = first_network(stage, self.cache.dataset, self.survey, settings, not state.step, parent)
        classifier = self.classifier(self.cache)
        if not stage.share:
            network.eval().requires_grad_(False)
            verdict = classifier.judge(network.to(self.device), validation, settings.select)
            network.threshold = verdict.threshold
            return Trained(stage.name, network, 0, [], verdict.scores)
        if not state.finished:
            lesson = stage.lesson(settings, earlier)
            teachers = [earlier[name].to(self.device) for name in stage.labelled_by]
            sampler = self._sampler(network, lesson, settings)
            if stage.rule:
                sampler = self._cleaned(sampler, stage.rule, teachers, self.labels_of(stage))
                classifier = self.classifier(sampler.cache)
            elif teachers:
                sampler = replace(sampler, taught=self._taught(stage, teachers, classifier, allowance))
            if not state.step:  # the schedule starts now that all is ready
                state.seconds = self.clock()
                state.allowance = replace(allowance, start=state.seconds)
            course = Course(
                name=stage.name,
                settings=settings,
                sampler=sampler,
                statistics=[self.survey.bands[name] for name in self.cache.dataset.bands],
                seed=seed,
                clock=self.clock,
                epoch_steps=self._epoch_steps,
                validate=lambda network: classifier.judge(network, validation, settings.select),
                path=path,
                logs=self.logs or self.folder.parent / "logs",
            )
            fit(network, lesson, course, state, self.device, self.threads)
            if stage.name in self.shared:
                state.save(self.shared[stage.name])
        assert state.best_weights is not None
        network.load_state_dict(state.best_weights)
        network.threshold = state.best_threshold
        scores = Scores.model_validate(state.best_scores)
        return Trained(stage.name, network.eval().requires_grad_(False), state.step, state.history, scores)

    def _checkpoint(self, stage: Stage, path: Path) -> Checkpoint | None:
        """This run's own, or else another's finished one, whose time then counts as this run's too."""
        spare = self.shared.get(stage.name)
        if not path.exists() and spare and spare.exists():
            state = Checkpoint.load(spare)
            self.clock.resume_from(state.seconds - state.allowance.start)
            replace(state, seconds=self.clock()).save(path)
        return Checkpoint.load(path) if path.exists() else None

    def _sampler(self, network: Network, lesson: Lesson, settings: Settings) -> Sampler:
        dataset, train = self.cache.dataset, self.survey.splits["train"]
        needs_all = dataset.needs_privileged(network.band_names)
        if needs_all and not train.labelled_complete:
            raise InputError(
                f"{dataset.source}: no labelled training pixel has all of {listing(dataset.privileged)}. "
                "Check that their files cover the labels, or use --method supervised."
            )
        networks = [network, *(module for module in lesson.modules() if isinstance(module, Network))]
        context = {name: bands for each in networks for name, bands in each.context.items()}
        return Sampler(
            self.cache,
            train,
            settings.crop,
            balance=settings.balance,
            needs_all=needs_all,
            context=context,
            in_turn=settings.draw == "in-turn",
            cover=lesson.needs_cover,
        )

    def _cleaned(self, sampler: Sampler, rule: Rule, networks: Sequence[Network], folder: Path) -> Sampler:
        relabel(rule, networks, self.classifier(self.cache), sampler.survey, folder)
        cache = Relabelled(self.cache.dataset, folder)
        survey = cache.resurvey(sampler.survey)
        if np.count_nonzero(survey.class_pixels) < 2:
            raise InputError(
                f"{self.cache.dataset.source}: cleaning left fewer than two classes, as the network had not learnt "
                "them. Give it more --minutes or fewer --rounds, with --overwrite."
            )
        return replace(sampler, cache=cache, survey=survey)

    def _taught(
        self, stage: Stage, teachers: Sequence[Network], classifier: Classifier, allowance: Allowance
    ) -> dict[Chunk, Taught]:
        def enough(pixels: int) -> bool:
            more_than_it_will_see = self.settings.steps_for(pixels) > allowance.steps
            return more_than_it_will_see or allowance.progress(0, self.clock()) > _LABELLING_SHARE

        return label_ground(
            teachers, classifier, self.labels_of(stage), enough, self.settings.distill.label_temperature
        )
