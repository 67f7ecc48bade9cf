"""From what the user asked for to what is trained: the data, the settings, the method and its stages."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terratutor.data.assembly import open_dataset
from terratutor.data.cache import Cache
from terratutor.data.dataset import Dataset
from terratutor.data.spec import Data
from terratutor.data.survey import Survey, survey
from terratutor.errors import InputError, Problems, Unsuited, listing
from terratutor.geo.dates import both_dates
from terratutor.geo.files import stamp
from terratutor.model.card import STRATEGY_42
from terratutor.model.file import open_model
from terratutor.outputs import fingerprint
from terratutor.plugins import find_plugin, is_plugin
from terratutor.training.budget import suitable_minutes
from terratutor.training.presets import Supply, resolve
from terratutor.training.settings import Settings

if TYPE_CHECKING:
    from terratutor.methods.method import Roles
    from terratutor.training.stage import Stage

log = logging.getLogger(__name__)

FILES = ("model.ttm", "report.html", "scores.json", "settings.json")
"""What a run leaves in its folder."""

_NO_TEACHER = (
    "Most of the ground is labelled, so %s will not be used: a teacher would cost more than it gives. To gain from "
    "privileged bands, add ground that has them under `unlabelled`. --method distill uses them regardless."
)


def read_for_training(data: Data, share: float = 1.0) -> tuple[Cache, Survey]:
    """Open a data set, or a share of it, and take a first look at it, refusing all its problems at once."""
    problems = Problems()
    dataset = open_dataset(data, problems=problems).thinned(share)
    cache = Cache(dataset)
    found = survey(cache, problems)
    problems.refuse()
    dataset.split("train")
    for note in dataset.notes:
        log.info(note)
    return cache, found


@dataclass(frozen=True)
class Recipe:
    cache: Cache
    survey: Survey
    supply: Supply
    preset: str
    settings: Settings
    roles: "Roles"
    method: str
    stages: tuple["Stage", ...]

    @classmethod
    def of(cls, cache: Cache, found: Survey, method: str | None, preset: str, overrides: Mapping[str, Any]) -> "Recipe":
        # Torch takes seconds to load, so bad data is refused before it does.
        from terratutor.methods.catalogue import best_method, find_method

        dataset = cache.dataset
        ground = sum(chunk.window.size for chunk in dataset.training_chunks())
        supply = Supply(dataset.pixel_size, found.splits["train"].labelled_in_all, ground, dataset.task == "change")
        settings = resolve(preset, overrides, supply)
        if settings.start:
            settings = resolve(preset, _as_started(settings.start, overrides, dataset), supply)
        roles = _roles(dataset, settings)
        from_to = settings.network == STRATEGY_42
        if not method:
            method = "supervised" if from_to else best_method(roles, supply, settings)
            if method == "supervised" and roles.privileged and not (supply.sparse or from_to):
                log.info(_NO_TEACHER, listing(roles.privileged))
        if from_to and not dataset.splits["train"].cover:
            raise Unsuited(
                f"{dataset.source}: '{STRATEGY_42}' learns each date's land cover first. Give `train` its "
                "`labels_before` and `labels_after`, or use the default network."
            )
        recipe = cls(cache, found, supply, preset, settings, roles, method, ())
        return recipe.with_stages(method, find_method(method).stages(roles, settings))

    def with_stages(self, method: str, stages: Sequence["Stage"]) -> "Recipe":
        from terratutor.methods.from_to import land_cover_first

        from_to = self.settings.network == STRATEGY_42
        return replace(self, method=method, stages=tuple(land_cover_first(stages) if from_to else stages))

    @property
    def steps(self) -> float:
        """Of all stages together; infinite under a budget of time."""
        own = self.settings
        return own.steps or (math.ceil(own.steps_for(own.epochs * self.supply.labelled)) if own.epochs else math.inf)

    def suitable_minutes(self, device: str) -> float:
        labelled, ground = self.supply.labelled, self.supply.ground
        return suitable_minutes(max(labelled, min(ground, 10 * labelled)), self.settings.network, device)

    def record(self, seed: int, minutes: float | None) -> dict[str, Any]:
        """What `settings.json` holds."""
        asked = {"data": Path(self.cache.dataset.source).name, "method": self.method, "preset": self.preset}
        return asked | {"seed": seed, "minutes": minutes, "settings": self.settings.model_dump(mode="json")}

    def paths(self) -> list[str]:
        """Every file that training reads."""
        return self.cache.dataset.paths() + self._other_paths()

    def identity(self) -> str:
        """Changes with the files."""
        dataset = self.cache.dataset
        return fingerprint(dataset.fingerprint, dataset.legend, [(path, stamp(path)) for path in self._other_paths()])

    def _other_paths(self) -> list[str]:
        context = self.cache.dataset.splits["train"].imagery.context
        names = sorted({name for stage in self.stages for name in stage.architecture.context if name in context})
        models = [str(path) for path in (self.settings.start, *(stage.model for stage in self.stages)) if path]
        return models + [path for name in names for path in context[name].paths()]


def _as_started(path: Path, overrides: Mapping[str, Any], dataset: Dataset) -> dict[str, Any]:
    """The settings, with the network of a model that is to be fine-tuned."""
    card = open_model(path).card
    if card.task != dataset.task or card.cover:
        kind = "from-to" if card.cover else card.task
        raise InputError(f"{path} is a {kind} model, which cannot be fine-tuned on {dataset.source}. Choose another.")
    own = card.architecture.model_dump(include={"network", "encoder", "library"}, exclude_none=True)
    for key, value in overrides.items():
        if own.get(key.strip().lower(), value) != value:
            raise InputError(f"--set {key} is '{value}', but {path} has '{own[key.strip().lower()]}'. Leave it out.")
    if is_plugin(own["network"]) and own["network"] in overrides.values():
        find_plugin(own["network"], object)  # naming it is what lets the file use it
    return {**overrides, **own}


def _roles(dataset: Dataset, settings: Settings) -> "Roles":
    from terratutor.methods.method import Roles

    names = {name.casefold(): name for name in dataset.bands}

    def spelt(key: str) -> tuple[str, ...]:
        if strays := [band for band in getattr(settings, key) if band.casefold() not in names]:
            raise InputError(f"--set {key} has {listing(strays)}. The data's bands are {listing(dataset.bands)}.")
        return both_dates([names[band.casefold()] for band in getattr(settings, key)], dataset.bands)

    privileged = spelt("privileged")
    inputs = spelt("inputs") or tuple(band for band in dataset.inputs if band not in privileged)
    if not inputs or set(inputs) & set(privileged):
        raise InputError(f"--set privileged has {listing(privileged)}, which leaves no inputs apart. Set `inputs` too.")
    others = privileged or tuple(band for band in dataset.bands if band not in inputs)
    return Roles(inputs, others, tuple(dataset.splits["train"].imagery.context))
