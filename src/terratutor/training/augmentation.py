"""Random views of a batch, made on its device. Every band and the labels get the same geometry."""

import numpy as np
import torch
from torch import Tensor

from terratutor.geo.bands import RGB
from terratutor.geo.dates import date_indices, is_after
from terratutor.training.batch import Batch
from terratutor.training.settings import Settings


def augment(batch: Batch, settings: Settings, random: np.random.Generator) -> Batch:
    """Changes the batch's tensors in place."""
    count = len(batch.labels)

    def chosen(chance: float) -> Tensor:
        return torch.from_numpy(np.flatnonzero(random.random(count) < chance)).to(batch.labels.device)

    turns = [lambda x: x.flip(-1), lambda x: x.flip(-2), lambda x: x.transpose(-1, -2)]
    for turn in turns[: 3 if settings.transpose else 2]:
        crops = chosen(0.5)
        for tensor in (batch.values, batch.labels, *(values for values in batch.context.values() if values.ndim > 2)):
            tensor[crops] = turn(tensor[crops])

    colours = [at for at, name in enumerate(batch.names) if name.casefold() in RGB]
    if any(map(is_after, batch.names)):
        _relight(batch, chosen(settings.jitter_chance), settings.jitter, random)
    elif colours and settings.jitter:
        crops = chosen(settings.jitter_chance)
        factors = random.uniform(1 - settings.jitter, 1 + settings.jitter, (3, len(crops), 1, 1, 1))
        where = crops[:, None], torch.tensor(colours, device=crops.device)
        batch.values[where] = _jitter(batch.values[where], *torch.from_numpy(factors).to(batch.values))

    # What is known of a crop's sheet would not hold for a patch of another.
    for crop in chosen(0 if batch.context else settings.cutmix).tolist():
        side = batch.labels.shape[-1]
        height, width = random.integers(side // 3, side * 3 // 4 + 1, 2).tolist()
        row, col = random.integers((side - height + 1, side - width + 1)).tolist()
        patch = (..., slice(row, row + height), slice(col, col + width))
        for tensor in (batch.values, batch.labels):
            tensor[crop][patch] = tensor[crop - 1][patch]
    return batch


def _relight(batch: Batch, crops: Tensor, amount: float, random: np.random.Generator) -> None:
    """A gain and an offset for each date's standardised bands, which differ a little from band to band."""
    first, second = date_indices(batch.names)
    for date in zip(*((one, other) for one, other in zip(first, second, strict=True) if one != other), strict=True):
        shared, own = (random.uniform(-amount, amount, (2, len(crops), count, 1, 1)) for count in (1, len(date)))
        gain, offset = torch.from_numpy(shared + 0.3 * own).to(batch.values)
        where = crops[:, None], torch.tensor(date, device=crops.device)
        batch.values[where] = batch.values[where] * (1 + gain) + offset


def _jitter(colours: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor) -> Tensor:
    grey = colours.mean(dim=1, keepdim=True)
    level = grey.nanmean(dim=(2, 3), keepdim=True)
    return ((grey - level + (colours - grey) * saturation) * contrast + level) * brightness
