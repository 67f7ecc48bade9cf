"""Losses against labels (thesis 2.5).

They take the labels as `shares`: (crops, classes, height, width), the part of each cell of the logits that is
labelled with each class. That is one-hot for logits at full resolution, and zero where nothing is known. It
lets a network with coarser logits learn from every pixel without being upsampled.
"""

import torch
from torch import Tensor
from torch.nn import functional

from terratutor.training.settings import Settings

_TINY = 1e-7
_RARE = 1e-3


def label_shares(labels: Tensor, classes: int, stride: int) -> Tensor:
    """From (crops, height, width) class indices, where any index past the classes is unknown."""
    cells = functional.pixel_unshuffle(labels[:, None].long().clamp(max=classes), stride)
    counts = torch.zeros((len(cells), classes + 1, *cells.shape[2:]), device=cells.device)
    return counts.scatter_add_(1, cells, torch.full_like(cells, 1 / stride**2, dtype=counts.dtype))[:, :classes]


def cross_entropy(log_p: Tensor, shares: Tensor, smoothing: float = 0.0) -> Tensor:
    targets = shares.lerp(shares.mean(dim=1, keepdim=True), smoothing) if smoothing else shares
    return -(targets * log_p).sum() / shares.sum().clamp(min=_TINY)


def focal(log_p: Tensor, shares: Tensor, gamma: float = 2.0) -> Tensor:
    return cross_entropy((1 - log_p.exp()).clamp(min=_TINY) ** gamma * log_p, shares)


def dice(log_p: Tensor, shares: Tensor, *, over_all: bool = False) -> Tensor:
    """Summed over the whole batch. Absent classes add nothing, and count in the mean only with `over_all`."""
    p, pixels = log_p.exp() * shares.sum(dim=1, keepdim=True), (0, 2, 3)
    true = shares.sum(pixels)
    losses = (1 - 2 * (log_p.exp() * shares).sum(pixels) / (p.sum(pixels) + true + _TINY)) * (true > 0)
    return losses.mean() if over_all else losses.sum() / (true > 0).sum().clamp(min=1)


def label_loss(logits: Tensor, labels: Tensor, settings: Settings, class_shares: Tensor | None = None) -> Tensor:
    """The sum of the losses that the settings name. Dice needs no class weights, as it treats classes alike."""
    log_p = logits.float().contiguous().log_softmax(dim=1)
    shares = label_shares(labels, logits.shape[1], labels.shape[-1] // logits.shape[-1])
    weighted = shares
    if settings.class_weights and class_shares is not None:
        weighted = shares * class_shares.clamp(min=_RARE)[:, None, None] ** -settings.class_weights
    terms = {
        "cross-entropy": lambda: cross_entropy(log_p, weighted, settings.label_smoothing),
        "dice": lambda: dice(log_p, shares, over_all=settings.dice_over == "all"),
        "focal": lambda: focal(log_p, weighted, settings.focal_gamma),
    }
    return torch.stack([terms[name]() for name in settings.loss]).sum()
