"""How likely each parcel's label is to be wrong.

A parcel's class follows a softmax of some clues: each network's mean probabilities over it, and its neighbours'
classes. Some share of the labels is random instead. The clues' weights and that share are fitted to the labels
themselves, so no accurate one is needed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN
from terratutor.geo.shapes import NOTHING
from terratutor.training.relabelling import View

_MOST_FITTED = 50_000
_USUAL_WRONG, _COMMON = 0.05, 0.01


class Evidence(NamedTuple):
    """Sums over each of some parcels."""

    numbers: NDArray[np.int64]
    labels: NDArray[np.uint8]
    pixels: NDArray[Any]
    sums: NDArray[np.float32]
    """(parcels, clues, classes): each network's probabilities, and last the length of border with each class."""

    @classmethod
    def of(cls, view: View) -> "Evidence":
        step, classes = min(prediction.stride for prediction in view.predictions), len(view.dataset.legend)
        parcels, labels = view.parcels[::step, ::step], view.labels[::step, ::step]
        numbers, first, own = np.unique(parcels, return_index=True, return_inverse=True)
        own, sums = own.reshape(parcels.shape), torch.zeros(len(numbers), len(view.predictions) + 1, classes)
        for clue, prediction in enumerate(view.predictions):
            shares = prediction.every(step) * prediction.known[::step, ::step, None]
            sums[:, clue].index_add_(0, torch.from_numpy(own.ravel()), torch.from_numpy(shares).flatten(0, 1))
        for ours, theirs in (
            (own, labels),
            (own.T, labels.T),
            (own[::-1], labels[::-1]),
            (own.T[::-1], labels.T[::-1]),
        ):
            border = (ours[1:] != ours[:-1]) & (theirs[1:] != UNKNOWN)
            np.add.at(sums.numpy()[:, -1], (ours[:-1][border], theirs[1:][border]), 1)
        pixels = np.bincount(own.ravel()) * float(step**2)
        return cls(numbers.astype(np.int64), labels.ravel()[first], pixels, sums.numpy() * step**2).take(
            numbers != NOTHING
        )

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def take(self, chosen: NDArray[np.bool_]) -> "Evidence":
        return Evidence(self.numbers[chosen], self.labels[chosen], self.pixels[chosen], self.sums[chosen])

    def summed(self) -> "Evidence":
        """With one row for each number."""
        numbers, first, own = np.unique(self.numbers, return_index=True, return_inverse=True)
        sums = np.zeros((len(numbers), *self.sums.shape[1:]), np.float32)
        np.add.at(sums, own, self.sums)
        return Evidence(numbers, self.labels[first], np.bincount(own, self.pixels), sums)

    def clues(self) -> torch.Tensor:
        """(parcels, classes, clues), as logarithms."""
        sums = torch.from_numpy(self.sums)
        floors = torch.tensor([*[1e-3] * (sums.shape[1] - 1), 0.1])[:, None]
        return (sums / sums.sum(dim=2, keepdim=True).clamp(min=1e-6) + floors).log().transpose(1, 2)


def fit_suspicion(evidence: Evidence) -> dict[str, Any]:
    """By the most likelihood. The penalties matter only where parcels are few."""
    chosen = slice(None, None, len(evidence.labels) // _MOST_FITTED + 1)
    clues, labels = evidence.clues()[chosen], torch.from_numpy(evidence.labels[chosen]).long()
    count, (_, classes, width) = max(len(labels), 1), clues.shape
    usual = {"weights": torch.ones(width), "bias": torch.zeros(classes), "wrong": torch.tensor(_USUAL_WRONG).logit()}
    fitted = {name: value.clone().requires_grad_() for name, value in usual.items()}
    optimizer = torch.optim.LBFGS(list(fitted.values()), max_iter=60, line_search_fn="strong_wolfe")
    # A random label is any class in common use. Those that no label has would argue that none is random.
    used = torch.bincount(labels, minlength=classes).clamp(max=_COMMON * count) + 1e-3
    fitted["random"] = used / used.sum()

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        _, right, random = _explained(clues, labels, fitted)
        penalty = sum((fitted[name] - usual[name]).square().sum() for name in usual)
        total = (penalty - (right + random).log().sum()) / count
        total.backward()
        return total

    with torch.enable_grad():
        optimizer.step(loss)
    return {name: value.tolist() for name, value in fitted.items()}


def suspicion(evidence: Evidence, fitted: dict[str, Any]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The chance that each label is wrong, and the likeliest class other than it."""
    labels, tensors = torch.from_numpy(evidence.labels).long(), {k: torch.tensor(v) for k, v in fitted.items()}
    shares, right, random = _explained(evidence.clues(), labels, tensors)
    others = shares.scatter(1, labels[:, None], 0)
    return (random * others.sum(dim=1) / (right + random)).numpy(), others.argmax(dim=1).numpy()


def _explained(clues: torch.Tensor, labels: torch.Tensor, fitted: dict[str, torch.Tensor]) -> list[torch.Tensor]:
    """Each class's chance, and the likelihood of the label as a true one and as a random one."""
    shares, wrong = (clues @ fitted["weights"] + fitted["bias"]).softmax(dim=1), fitted["wrong"].sigmoid()
    return [shares, (1 - wrong) * shares.gather(1, labels[:, None])[:, 0], wrong * fitted["random"][labels]]
