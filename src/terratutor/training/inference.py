"""Classing cached chunks with a network in training: to validate it, and for a teacher to label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.resampling import gaps_in
from terratutor.mapping.ensemble import FLIPS, run_flipped
from terratutor.mapping.upsampling import ringed, upsample_classes
from terratutor.networks.engine import runtime_of
from terratutor.networks.network import Network
from terratutor.scoring.confusion import Confusion, Scores


@dataclass(frozen=True)
class Classifier:
    cache: Cache
    half: torch.dtype | None

    def classify(self, network: Network, chunk: Chunk, *, flips: bool = False) -> Indices:
        """`UNKNOWN` where the chunk lacks one of the network's bands."""
        values = self.cache.dataset.pick(self.cache.get(chunk).values, network.band_names)
        (height, width), whole, body = values.shape[1:], ~gaps_in(values), network.body
        image = np.empty((len(values), *(side + -side % body.multiple for side in (height, width))), np.float32)
        image[:] = network.mean[0].cpu().numpy()
        np.copyto(image[:, :height, :width], values, where=whole)
        run = runtime_of(network.eval(), self.half)
        views = [run_flipped(run, image, axes) for axes in (FLIPS if flips else FLIPS[:1])]
        classes = upsample_classes(ringed(np.sum(views, axis=0)), body.stride, body.stride)[:height, :width]
        return np.where(whole, classes, np.uint8(UNKNOWN))

    def score(self, network: Network, chunks: Sequence[Chunk]) -> Scores:
        confusion = Confusion(self.cache.dataset.legend)
        for chunk in chunks:
            confusion.add(self.cache.get(chunk).labels, self.classify(network, chunk))
        return confusion.scores("val")
