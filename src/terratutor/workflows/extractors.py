"""The feature extractors that `bounds` compares."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.cache import Cache
from terratutor.data.context import IMAGE
from terratutor.data.dataset import Dataset
from terratutor.data.sampling import Sampler
from terratutor.data.survey import Survey
from terratutor.errors import InputError, listing
from terratutor.geo.grid import Window, apply
from terratutor.mapping.ensemble import Ensemble
from terratutor.model.card import Architecture
from terratutor.model.file import Model, open_model
from terratutor.schema import parse
from terratutor.scoring.doubtful import Picks
from terratutor.workflows.scoring import check_bands

if TYPE_CHECKING:
    from terratutor.networks.features import Tap
    from terratutor.networks.network import Network

BANDS, AUTOENCODER, IMAGENET = "bands", "autoencoder", "imagenet"
AUTOENCODER_STEPS = 300
_ENCODER = "resnet18.a1_in1k"
_CROP, _BATCH = 48, 8
_SIDE, _CONTEXT = 512, 64

Extractor = Callable[[Picks], Iterator[tuple[NDArray[np.intp], NDArray[Any]]]]
"""Gives the numbers of some of the picks and their (n, features) values, until all are done."""


def identify(name: str) -> str | Model:
    """A kind of extractor, or the model that a name stands for."""
    kind, colon, encoder = name.partition(":")
    kind = kind.lower().replace("-", "")
    if not Path(name).is_file() and (kind == IMAGENET or (kind in (BANDS, AUTOENCODER) and not colon)):
        return f"{IMAGENET}:{encoder or _ENCODER}" if kind == IMAGENET else kind
    if not Path(name).exists():
        raise InputError(
            f"--features has '{name}', which is no file. Give a model file, {BANDS}, {AUTOENCODER}, {IMAGENET} "
            f"or {IMAGENET}:ENCODER."
        )
    model = open_model(name)
    if list(model.card.inputs) != [IMAGE]:
        raise InputError(f"{name} takes {listing(model.card.inputs)}. Give `bounds` a model that takes one image.")
    return model


@dataclass(frozen=True)
class Extractors:
    cache: Cache
    survey: Survey
    splits: tuple[str, ...]
    pretrained: Path | None
    seed: int
    device: str

    def prepare(self, source: str | Model) -> Callable[[], Extractor]:
        """Refuse now whatever is wrong with an extractor. Any training waits until the result is called."""
        if source == BANDS:
            return lambda: self._bands
        if source == AUTOENCODER:
            return self._autoencoder
        from terratutor.networks import catalogue, features

        dataset = self.cache.dataset
        if isinstance(source, Model):
            for name in self.splits:
                check_bands(Ensemble((source,), (1.0,)), dataset.split(name))
            network, tap, size = catalogue.load_network(source), features.last_layer, source.card.pixel_size
        else:
            network, tap, size = self._imagenet(source.partition(":")[2]), features.deepest, dataset.pixel_size
        return lambda: partial(_extract, dataset, network.to(self.device), tap, size)

    def _bands(self, picks: Picks) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
        values = self.cache.get(picks.chunk).values[: len(self.cache.dataset.inputs), picks.rows, picks.cols]
        yield np.arange(len(picks.labels)), values.T

    def _imagenet(self, encoder: str) -> "Network":
        from terratutor.networks.catalogue import new_network

        architecture = parse(Architecture, {"network": "light", "encoder": encoder}, "--features")
        bands = {IMAGE: tuple(self.survey.bands[name] for name in self.cache.dataset.inputs)}
        new_network(architecture, bands, 1, pretrained=False)  # refuses a name that is no encoder
        try:
            return new_network(architecture, bands, 1, self.pretrained or True).eval()
        except InputError:
            raise InputError(
                f"The ImageNet weights of {encoder} could not be "
                f"{f'read from {self.pretrained}' if self.pretrained else 'downloaded'}. "
                f"Fetch model.safetensors from huggingface.co/timm/{encoder} and pass --pretrained FILE."
            ) from None

    def _autoencoder(self) -> Extractor:
        import torch

        from terratutor.networks.autoencoder import train_autoencoder
        from terratutor.networks.features import last_layer

        dataset, sampler = self.cache.dataset, Sampler(self.cache, self.survey.splits["train"], _CROP, balance=0)

        def crops(step: int) -> torch.Tensor:
            return torch.from_numpy(dataset.pick(sampler.batch(self.seed, step, _BATCH).values, dataset.inputs))

        bands = [self.survey.bands[name] for name in dataset.inputs]
        network = train_autoencoder(bands, crops, AUTOENCODER_STEPS, self.seed, self.device)
        return partial(_extract, dataset, network, last_layer, dataset.pixel_size)


def _extract(
    dataset: Dataset, network: "Network", tap: "Tap", pixel_size: float | None, picks: Picks
) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
    """The network sees windows of the sheet at its own pixel size, each with some context."""
    from terratutor.networks.features import features_at

    split = dataset.splits[picks.chunk.split]
    sheet, grid = split.place(picks.chunk)
    own = sheet.grid.coarsened(*sheet.grid.ratios_to(pixel_size))
    places = apply(~own.transform @ grid.transform, np.column_stack([picks.cols + 0.5, picks.rows + 0.5]))
    cols, rows = np.minimum(places, (own.width - 1, own.height - 1)).astype(np.intp).T
    for window in Window.around(np.array([[cols.min(), rows.min()], [cols.max() + 1.0, rows.max() + 1]])).split(_SIDE):
        down, across = rows - window.row, cols - window.col
        numbers = np.flatnonzero((down >= 0) & (down < window.height) & (across >= 0) & (across < window.width))
        if len(numbers):
            wide = window.grown(_CONTEXT) & own.window
            pixels = split.imagery.only([sheet]).read(network.band_names, own.crop(wide))
            yield numbers, features_at(network, tap, pixels, places[numbers] - (wide.col, wide.row))
