"""The ground that a training report shows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import UNKNOWN
from terratutor.data.survey import Survey
from terratutor.geo.grid import Window
from terratutor.mapping.ensemble import Ensemble
from terratutor.model.file import Model
from terratutor.networks.network import Network
from terratutor.networks.stand_ins import MultiDecoder
from terratutor.report.pictures import display_bands, display_dates
from terratutor.report.training import Example, Generated
from terratutor.workflows.hardware import Hardware
from terratutor.workflows.scoring import native_place, pieces

_EXAMPLES = 4
_GENERATED_SIDE, _GENERATED_BANDS = 512, 6


def examples(model: Model, dataset: Dataset, chunks: Sequence[Chunk], hardware: Hardware) -> list[Example]:
    """Evenly spaced through the split, not picked for their looks."""
    split = dataset.splits[chunks[0].split]
    places = np.unique(((np.arange(_EXAMPLES) + 0.5) * len(chunks) / _EXAMPLES).astype(int))
    parts = [native_place(split, chunks[place]) for place in places]
    parts = [(sheet, grid.crop(grid.window & Window(0, 0, 1024, 1024))) for sheet, grid in parts]
    maps = [np.full(grid.shape, UNKNOWN, np.uint8) for _, grid in parts]
    for number, piece in pieces(Ensemble((model,), (1.0,)), split, parts, hardware, "Drawing the report"):
        maps[number][piece.window.slices] = piece.classes
    shown = display_dates(model.card.band_names)
    return [
        Example(
            f"{split.name}: {Path(sheet.path).name}",
            [split.imagery.only([sheet]).read(bands, grid) for bands in shown],
            split.reference(sheet, grid),
            classes,
        )
        for (sheet, grid), classes in zip(parts, maps, strict=True)
    ]


@torch.no_grad()
def generated_bands(network: Network, cache: Cache, survey: Survey) -> list[Generated]:
    """The bands that a network makes beside the true ones, on validation ground if that has them."""
    generator = next((module for module in network.modules() if isinstance(module, MultiDecoder)), None)
    if generator is None:
        return []
    variety = survey.splits["val" if survey.splits["val"].labelled_complete else "train"].variety
    chunk = max(variety, key=variety.__getitem__)
    values = cache.get(chunk).values[:, :_GENERATED_SIDE, :_GENERATED_SIDE].astype(np.float32)
    (height, width), pick = values.shape[1:], cache.dataset.pick
    padding = ((0, 0), (0, -height % generator.multiple), (0, -width % generator.multiple))
    image = network.filled(torch.from_numpy(np.pad(pick(values, network.band_names), padding, "edge"))[None])
    made = generator.generate(generator.encode((image - network.mean) / network.std))[0, :, :height, :width]
    photo, bands = (
        pick(values, display_bands(network.band_names)),
        [survey.bands[n] for n in network.architecture.absent],
    )
    return [
        Generated(band, chunk.split, photo, pick(values, [band.name])[0], band.mean + band.std * scaled)
        for band, scaled in zip(bands[:_GENERATED_BANDS], made.numpy(), strict=False)
    ]
