"""One model or several as a single function from pixels to logits (thesis 4.11)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from terratutor.data.context import IMAGE, Arrays, Place, blank_inputs, read_context
from terratutor.data.statistics import Band
from terratutor.errors import InputError
from terratutor.geo.grid import same_scale
from terratutor.geo.resampling import Pixels
from terratutor.mapping.runtime import Engine, Logits, Runtime
from terratutor.mapping.upsampling import ringed, softmax, upsample
from terratutor.model.card import Card, Geometry
from terratutor.model.file import Model, damaged
from terratutor.scoring.threshold import log_odds

Predictor = Callable[[Pixels, Place], Logits]
"""Takes the ensemble's bands, with no NaN, on sides that its geometry allows."""

FLIPS: tuple[tuple[int, ...], ...] = ((), (0,), (1,), (0, 1))
"""The axes of the logits that each test-time view mirrors."""


@dataclass(frozen=True)
class Ensemble:
    """Members' probabilities are averaged, each softened by its temperature. They may take other bands."""

    models: tuple[Model, ...]
    temperatures: tuple[float, ...]
    flips: bool = False

    def __post_init__(self) -> None:
        if len(self.temperatures) != len(self.models) or not all(0 < t < 1e6 for t in self.temperatures):
            raise InputError(
                f"--temperature is {list(self.temperatures)}, for {len(self.models)} models. "
                "Give one number above 0 for each, in their order."
            )
        first = self.models[0]
        for model in self.models[1:]:
            if model.card.legend.meanings != first.card.legend.meanings or model.card.cover != first.card.cover:
                raise InputError(f"{model.path} has other classes than {first.path}. Join models of one legend.")
            sizes = model.card.pixel_size, first.card.pixel_size
            if not same_scale(*sizes):
                raise InputError(
                    f"{model.path} has pixels of {sizes[0]} m and {first.path} of {sizes[1]} m. "
                    "Join models of one pixel size."
                )

    @property
    def card(self) -> Card:
        return self.models[0].card

    @property
    def bands(self) -> list[Band]:
        bands: dict[str, Band] = {}
        for band in (band for model in self.models for band in model.card.bands):
            bands.setdefault(band.name.casefold(), band)
        return list(bands.values())

    @property
    def band_names(self) -> list[str]:
        return [band.name for band in self.bands]

    @property
    def by_sheet(self) -> bool:
        """Whether a member takes something that holds for one sheet only."""
        return any(model.card.architecture.context for model in self.models)

    @property
    def geometry(self) -> Geometry:
        parts = [model.card.geometry for model in self.models]
        return Geometry(
            stride=int(np.gcd.reduce([part.stride for part in parts])),
            multiple=int(np.lcm.reduce([part.multiple for part in parts])),
            reach=max(part.reach for part in parts),
            activations=sum(part.activations for part in parts),
        )

    def identity(self) -> object:
        return [model.identity() for model in self.models], self.temperatures, self.flips, self.card.threshold

    def open(self, engines: Sequence[Engine], threads: int, streams: int) -> Predictor:
        names, stride = [name.casefold() for name in self.band_names], self.geometry.stride
        members = [
            _Member(model, engine.open(model, threads, streams), temperature, names, stride)
            for model, engine, temperature in zip(self.models, engines, self.temperatures, strict=True)
        ]
        views = [(member, axes) for member in members for axes in (FLIPS if self.flips else FLIPS[:1])]

        def predict(pixels: Pixels, place: Place) -> Logits:
            if len(views) == 1:
                return members[0](pixels, place, ())
            total = sum(_softmaxes(member(pixels, place, axes), self.card.heads) for member, axes in views)
            return np.asarray(np.log(np.maximum(total / len(views), np.float32(1e-20))))

        return predict


def _softmaxes(logits: Logits, heads: Sequence[int]) -> Logits:
    parts = [softmax(part) for part in np.split(logits, np.cumsum(heads[:-1], dtype=int), axis=-1)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def at_threshold(logits: Logits, threshold: float | None) -> Logits:
    """The logits of a change network, shifted so that change wins just where its probability passes the threshold."""
    if threshold is None:
        return logits
    return np.asarray(logits - (np.arange(logits.shape[-1]) == 1) * np.float32(log_odds(threshold)))


def run_flipped(run: Runtime, pixels: Pixels, context: Arrays, axes: tuple[int, ...]) -> Logits:
    """The logits of a mirrored view, mirrored back."""
    views = {
        name: np.flip(values, tuple(axis - 2 for axis in axes if values.ndim > 1))
        for name, values in {IMAGE: pixels, **context}.items()
    }
    return np.flip(run({n: v.astype(np.float32, order="C", copy=bool(axes))[None] for n, v in views.items()}), axes)


class _Member:
    def __init__(self, model: Model, run: Runtime, temperature: float, names: list[str], stride: int) -> None:
        self._model, self._run, self._temperature = model, run, np.float32(temperature * model.card.temperature)
        self._bands = [names.index(name.casefold()) for name in model.card.band_names]
        self._factor = model.card.geometry.stride // stride
        self._try_out()

    def _try_out(self) -> None:
        """On a small tile whose side is an odd multiple, which a graph that needs a larger one cannot take."""
        card = self._model.card
        side = (32 // card.geometry.multiple | 1) * card.geometry.multiple
        try:
            shape = self._run(blank_inputs(card.inputs, side)).shape
        except Exception as error:  # the runtimes' errors have no common base
            raise damaged(self._model.path, f"its graph fails: {' '.join(str(error).split())[:150]}") from None
        if shape != (*[side // card.geometry.stride] * 2, sum(card.heads)):
            raise damaged(self._model.path, "its graph does not match its card")

    def __call__(self, pixels: Pixels, place: Place, flipped: tuple[int, ...]) -> Logits:
        card = self._model.card
        own = pixels if self._bands == list(range(len(pixels))) else pixels[self._bands]
        logits = run_flipped(self._run, own, read_context(card.inputs, place), flipped)
        logits = at_threshold(logits, card.threshold)
        logits = logits if self._temperature == 1 else logits / self._temperature
        return logits if self._factor == 1 else upsample(ringed(logits), self._factor, self._factor)
