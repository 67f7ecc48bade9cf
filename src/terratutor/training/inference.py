"""Running networks in training on cached chunks: to validate them, and for teachers to label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from terratutor.data.cache import Cache
from terratutor.data.context import read_context
from terratutor.data.dataset import Chunk
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.grid import Window
from terratutor.geo.resampling import gaps_in
from terratutor.mapping.ensemble import FLIPS, run_flipped
from terratutor.mapping.runtime import Logits
from terratutor.mapping.upsampling import ringed, softmax, upsample, upsample_classes
from terratutor.networks.engine import runtime_of
from terratutor.networks.network import Network
from terratutor.scoring.confusion import Confusion, Scores


class Verdict(NamedTuple):
    scores: Scores
    merit: float
    """The figure by which a stage's best weights are chosen."""


class Prediction(NamedTuple):
    """Of one chunk."""

    logits: Logits
    stride: int
    known: NDArray[np.bool_]
    """Where the chunk has all the bands that were needed."""

    def classes(self) -> Indices:
        height, width = self.known.shape
        classes = upsample_classes(ringed(self.logits), self.stride, self.stride)[:height, :width]
        return np.where(self.known, classes, np.uint8(UNKNOWN))

    def probabilities(self) -> Logits:
        """(height, width, classes)."""
        height, width = self.known.shape
        return softmax(_enlarged(self.logits, self.stride)[:height, :width])


def _enlarged(logits: Logits, factor: int) -> Logits:
    return logits if factor == 1 else upsample(ringed(logits), factor, factor)


@dataclass(frozen=True)
class Classifier:
    cache: Cache
    half: torch.dtype | None

    def predict(self, networks: Sequence[Network], chunk: Chunk, *, flips: bool = False) -> Prediction:
        """The mean of the networks' logits."""
        dataset, decoded = self.cache.dataset, self.cache.get(chunk)
        multiple, stride = math.lcm(*(n.body.multiple for n in networks)), math.gcd(*(n.body.stride for n in networks))
        (height, width), place = decoded.labels.shape, dataset.place(chunk)
        padded = Window(0, 0, height + -height % multiple, width + -width % multiple)
        known, views = np.ones((height, width), bool), []
        for network in networks:
            values = dataset.pick(decoded.values, network.band_names)
            image, whole = np.empty((len(values), padded.height, padded.width), np.float32), ~gaps_in(values)
            image[:] = network.mean[0].cpu().numpy()
            np.copyto(image[:, :height, :width], values, where=whole)
            known &= whole
            run = runtime_of(network.eval(), self.half)
            context = read_context(network.inputs, place._replace(grid=place.grid.crop(padded)))
            logits = np.mean([run_flipped(run, image, context, axes) for axes in FLIPS[: 4 if flips else 1]], axis=0)
            views.append(_enlarged(logits, network.body.stride // stride))
        return Prediction(np.mean(views, axis=0), stride, known)

    def score(self, network: Network, chunks: Sequence[Chunk]) -> Scores:
        return self.judge(network, chunks, "miou").scores

    def judge(self, network: Network, chunks: Sequence[Chunk], select: str) -> Verdict:
        """The soft Dice score is summed over all the chunks, so that no batch size enters it."""
        confusion, classes = Confusion(self.cache.dataset.legend), len(self.cache.dataset.legend)
        common, claimed = np.zeros((2, classes))
        for chunk in chunks:
            labels, prediction = self.cache.get(chunk).labels, self.predict([network], chunk)
            confusion.add(labels, prediction.classes())
            if select == "dice":
                scored = (labels != UNKNOWN) & prediction.known
                shares, true = prediction.probabilities()[scored], labels[scored]
                common += np.bincount(true, shares[np.arange(len(true)), true], classes)
                claimed += shares.sum(axis=0, dtype=np.float64)
        scores, pixels = confusion.scores("val"), confusion.matrix.sum(axis=1)
        if select == "dice" and pixels.any():
            return Verdict(scores, float(np.mean(2 * common[pixels > 0] / (claimed + pixels)[pixels > 0])))
        return Verdict(scores, scores.miou or 0)
