"""Running networks in training on cached chunks: to validate them, and for teachers to label."""

import math
from collections.abc import Iterator, Sequence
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
from terratutor.geo.resampling import data_box, gaps_in
from terratutor.mapping.ensemble import FLIPS, at_threshold, run_flipped
from terratutor.mapping.runtime import Logits
from terratutor.mapping.upsampling import ringed, softmax, upsample, upsample_classes
from terratutor.networks.engine import runtime_of
from terratutor.networks.network import Network
from terratutor.scoring.confusion import Confusion, Scores
from terratutor.scoring.threshold import Odds

_CONTEXT = 32


class Verdict(NamedTuple):
    scores: Scores
    merit: float
    """The figure by which a stage's best weights are chosen."""
    threshold: float | None = None


class Prediction(NamedTuple):
    """Of one chunk."""

    logits: Logits
    stride: int
    known: NDArray[np.bool_]
    """Where the chunk has all the bands that were needed."""
    cover: Logits
    """The logits of each date's land cover; most networks give none."""

    def classes(self) -> Indices:
        height, width = self.known.shape
        classes = upsample_classes(ringed(self.logits), self.stride, self.stride)[:height, :width]
        return np.where(self.known, classes, np.uint8(UNKNOWN))

    def drawn(self, temperature: float, random: np.random.Generator) -> Indices:
        """Each pixel's class at random, by the probabilities of its cell."""
        (rows, cols, _), (height, width) = self.logits.shape, self.known.shape
        chance = random.random((rows, self.stride, cols, self.stride), np.float32)
        classes = np.zeros(chance.shape, np.uint8)
        for end in np.moveaxis(softmax(self.logits / np.float32(temperature)).cumsum(axis=-1), -1, 0)[:-1]:
            classes += chance >= end[:, None, :, None]
        return np.where(self.known, classes.reshape(rows * self.stride, -1)[:height, :width], np.uint8(UNKNOWN))

    def probabilities(self) -> Logits:
        """(height, width, classes)."""
        return softmax(self._at_pixels(self.logits))

    def every(self, step: int) -> Logits:
        """The probabilities of the cells in which every so-manyth pixel lies."""
        rows, cols = (np.arange(0, side, step) // self.stride for side in self.known.shape)
        return np.asarray(torch.from_numpy(self.logits[rows][:, cols]).softmax(dim=-1))

    def log_odds(self) -> Logits:
        """(height, width): of the second class, change."""
        return self._at_pixels(np.diff(self.logits))[..., 0]

    def _at_pixels(self, logits: Logits) -> Logits:
        return _enlarged(logits, self.stride)[: self.known.shape[0], : self.known.shape[1]]


def _enlarged(logits: Logits, factor: int) -> Logits:
    return logits if factor == 1 else upsample(ringed(logits), factor, factor)


@dataclass(frozen=True)
class Classifier:
    cache: Cache
    half: torch.dtype | None

    def predict(
        self, networks: Sequence[Network], chunk: Chunk, *, flips: bool = False, part: Window | None = None
    ) -> Prediction:
        """The mean of the networks' logits, over a chunk or a `part` of it."""
        dataset, part = self.cache.dataset, part or Window(0, 0, chunk.window.height, chunk.window.width)
        bands = self.cache.get(chunk).values[:, *part.slices]
        multiple, stride = math.lcm(*(n.body.multiple for n in networks)), math.gcd(*(n.body.stride for n in networks))
        (height, width), place = bands.shape[1:], dataset.place(chunk)
        padded = Window(part.row, part.col, height + -height % multiple, width + -width % multiple)
        known, views = np.ones((height, width), bool), []
        for network in networks:
            values = dataset.pick(bands, network.band_names)
            image, whole = np.empty((len(values), padded.height, padded.width), np.float32), ~gaps_in(values)
            image[:] = network.mean[0].cpu().numpy()
            np.copyto(image[:, :height, :width], values, where=whole)
            known &= whole
            run = runtime_of(network.eval(), self.half)
            context = read_context(network.inputs, place._replace(grid=place.grid.crop(padded)))
            logits = np.mean([run_flipped(run, image, context, axes) for axes in FLIPS[: 4 if flips else 1]], axis=0)
            views.append(_enlarged(at_threshold(logits, network.threshold), network.body.stride // stride))
        logits, cover = np.split(np.mean(views, axis=0), [len(dataset.legend)], axis=-1)
        return Prediction(logits, stride, known, cover)

    def _against_labels(self, network: Network, chunks: Sequence[Chunk]) -> Iterator[tuple[Indices, Prediction]]:
        """Only around the labels: held-out blocks fill a small part of their chunks."""
        for chunk in chunks:
            labels = self.cache.get(chunk).labels
            if (labels != UNKNOWN).any():
                part = data_box(labels == UNKNOWN, _CONTEXT).grown(_CONTEXT) & Window(0, 0, *labels.shape)
                yield labels[part.slices], self.predict([network], chunk, part=part)

    def judge(self, network: Network, chunks: Sequence[Chunk], select: str) -> Verdict:
        if select == "cover":
            return self._judge_cover(network, chunks)
        if self.cache.dataset.task == "change":
            return self._judge_change(network, chunks)
        confusion, classes = Confusion(self.cache.dataset.legend), len(self.cache.dataset.legend)
        common, claimed = np.zeros((2, classes))
        for labels, prediction in self._against_labels(network, chunks):
            confusion.add(labels, prediction.classes())
            if select == "dice":  # summed over all the chunks, so that no batch size enters it
                scored = (labels != UNKNOWN) & prediction.known
                shares, true = prediction.probabilities()[scored], labels[scored]
                common += np.bincount(true, shares[np.arange(len(true)), true], classes)
                claimed += shares.sum(axis=0, dtype=np.float64)
        scores, pixels = confusion.scores("val"), confusion.matrix.sum(axis=1)
        if select == "dice" and pixels.any():
            return Verdict(scores, float(np.mean(2 * common[pixels > 0] / (claimed + pixels)[pixels > 0])))
        return Verdict(scores, scores.miou or 0)

    def _judge_change(self, network: Network, chunks: Sequence[Chunk]) -> Verdict:
        """At the network's best threshold."""
        odds, confusion, network.threshold = Odds(), Confusion(self.cache.dataset.legend), None
        for labels, prediction in self._against_labels(network, chunks):
            scored = (labels != UNKNOWN) & prediction.known
            odds.add(prediction.log_odds()[scored], labels[scored] == 1)
        threshold, confusion.matrix = odds.best()
        scores = confusion.scores("val")
        return Verdict(scores, scores.f1 or 0, threshold)

    def _judge_cover(self, network: Network, chunks: Sequence[Chunk]) -> Verdict:
        legend = self.cache.dataset.cover
        assert legend is not None
        confusion = Confusion(legend)
        for chunk in chunks:
            prediction = self.predict([network], chunk)
            for labels, logits in zip(self.cache.cover(chunk), np.split(prediction.cover, 2, axis=-1), strict=True):
                confusion.add(labels, prediction._replace(logits=logits).classes())
        scores = confusion.scores("val")
        return Verdict(scores, scores.miou or 0)
