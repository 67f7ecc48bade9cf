"""A method's stages, one after another, each going on from its checkpoint."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk
from terratutor.data.sampling import Sampler, Taught
from terratutor.data.survey import Survey
from terratutor.errors import InputError, listing
from terratutor.networks.catalogue import inherit, new_network
from terratutor.networks.network import Network
from terratutor.scoring.confusion import Scores
from terratutor.training.budget import Allowance, Budget, Clock
from terratutor.training.checkpoint import Checkpoint
from terratutor.training.inference import Classifier
from terratutor.training.loop import Course, fit, half_precision
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage
from terratutor.training.teaching import label_ground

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


@dataclass(frozen=True)
class Run:
    cache: Cache
    survey: Survey
    settings: Settings
    seed: int
    device: str
    threads: int
    folder: Path
    clock: Clock

    def resume_clock(self) -> None:
        """Count the time of earlier attempts, up to their last checkpoint."""
        spent = max((Checkpoint.load(path).seconds for path in self.folder.glob("[!.]*.pt")), default=0.0)
        if spent:
            log.info("Going on from the checkpoint at %.0f s.", spent)
        self.clock.resume_from(spent)

    def new_network(self, bands: Sequence[str], *, pretrained: bool) -> Network:
        statistics = [self.survey.bands[name] for name in bands]
        classes, settings = len(self.cache.dataset.legend), self.settings
        network = new_network(settings.architecture, statistics, classes, pretrained and settings.pretrained)
        if settings.crop % network.body.multiple:
            raise InputError(
                f"--set crop is {settings.crop}. '{settings.network}' needs a multiple of {network.body.multiple}."
            )
        return network

    def train(self, stages: Sequence[Stage], budget: Budget, validation: Sequence[Chunk]) -> list[Trained]:
        done: dict[str, Trained] = {}
        for number, stage in enumerate(stages):
            share, used = stage.share / sum(s.share for s in stages[number:]), sum(t.steps for t in done.values())
            most = self.settings.steps_for(stage.most_epochs * self.survey.splits["train"].labelled_in_all)
            allowance = budget.allow(share, used, self.clock(), max(most, _LEAST_CAP))
            earlier = {name: trained.network for name, trained in done.items()}
            with torch.random.fork_rng(devices=[]):
                done[stage.name] = self._stage(stage, self.seed * 100 + number, allowance, earlier, validation)
        return list(done.values())

    def _stage(
        self,
        stage: Stage,
        seed: int,
        allowance: Allowance,
        earlier: Mapping[str, Network],
        validation: Sequence[Chunk],
    ) -> Trained:
        path = self.folder / f"{stage.name}.pt"
        state = Checkpoint.load(path) if path.exists() else Checkpoint(allowance)
        torch.manual_seed(seed)
        network = self.new_network(stage.bands, pretrained=not state.step and not stage.inherits)
        if not state.finished:
            if stage.inherits:
                inherit(network, earlier[stage.inherits].body, earlier[stage.inherits].band_names)
            classifier = Classifier(self.cache, half_precision(self.device, self.settings))
            teacher = earlier[stage.labelled_by].to(self.device) if stage.labelled_by else None
            sampler = self._sampler(stage, self._taught(teacher, classifier, allowance) if teacher else None)
            if not state.step:  # the schedule starts now that all is ready
                state.seconds = self.clock()
                state.allowance = replace(allowance, start=state.seconds)
            course = Course(
                name=stage.name,
                settings=self.settings,
                sampler=sampler,
                seed=seed,
                clock=self.clock,
                validate=lambda network: classifier.score(network, validation),
                path=path,
                slow_encoder=bool(self.settings.pretrained),
            )
            fit(network, stage.lesson(self.settings, earlier), course, state, self.device, self.threads)
        assert state.best_weights is not None
        network.load_state_dict(state.best_weights)
        scores = Scores.model_validate(state.best_scores)
        return Trained(stage.name, network.cpu().eval(), state.step, state.history, scores)

    def _sampler(self, stage: Stage, taught: Mapping[Chunk, Taught] | None) -> Sampler:
        dataset, train = self.cache.dataset, self.survey.splits["train"]
        needs_all = dataset.needs_privileged(stage.bands)
        if needs_all and not train.labelled_complete:
            raise InputError(
                f"{dataset.source}: no labelled training pixel has all of {listing(dataset.privileged)}. "
                "Check that their files cover the labels, or use --method supervised."
            )
        return Sampler(self.cache, train, self.settings.crop, self.settings.balance, needs_all, taught)

    def _taught(self, teacher: Network, classifier: Classifier, allowance: Allowance) -> dict[Chunk, Taught]:
        def enough(pixels: int) -> bool:
            more_than_it_will_see = self.settings.steps_for(pixels) > allowance.steps
            return more_than_it_will_see or allowance.progress(0, self.clock()) > _LABELLING_SHARE

        return label_ground(teacher, classifier, self.folder / "taught", enough)
