"""A teacher's labels for the training ground that has none."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from terratutor import progress
from terratutor.data.anchors import complete, find_anchors
from terratutor.data.cache import Decoded
from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import UNKNOWN
from terratutor.data.sampling import Taught
from terratutor.networks.network import Network
from terratutor.outputs import atomic
from terratutor.training.inference import Classifier

MOST_PIXELS = 2_000_000_000
"""Bounds the labels on disk, at a byte a pixel."""

_IN_VAIN = 500
"""After so many chunks with nothing to label, a large data set is taken to be fully labelled."""


def label_ground(
    teacher: Network, classifier: Classifier, folder: Path, enough: Callable[[int], bool]
) -> dict[Chunk, Taught]:
    """Label chunks in a fixed random order, until `enough(pixels looked at)` or the end.

    The user's labels are kept, and ground that will be scored gets none: a student would learn it by heart.
    """
    cache, dataset = classifier.cache, classifier.cache.dataset
    chunks, taught, pixels = _candidates(dataset), {}, 0
    finished = folder / "finished"
    for done, chunk in enumerate(chunks):
        path = folder / f"{chunk.name}.npy"
        if not path.exists():
            if finished.exists():
                continue
            if pixels > MOST_PIXELS or enough(pixels) or done - len(taught) > _IN_VAIN:
                break
            decoded = cache.get(chunk)
            bare = (decoded.labels == UNKNOWN) & complete(decoded.values[: len(dataset.inputs)])
            if bare.any() and (bare := bare & ~dataset.held_out(chunk)).any():
                with atomic(path) as draft:
                    np.save(draft, np.where(bare, classifier.classify(teacher, chunk, flips=True), decoded.labels))
        if path.exists():
            decoded = cache.get(chunk)
            added = np.where(decoded.labels == UNKNOWN, np.load(path), np.uint8(UNKNOWN))
            taught[chunk] = Taught(path, find_anchors(Decoded(decoded.values, added)))
        pixels += chunk.window.size
        progress.report("Labelling", (done + 1) / len(chunks))
    folder.mkdir(exist_ok=True)
    finished.touch()
    progress.report("Labelling", 1)
    return taught


def _candidates(dataset: Dataset) -> list[Chunk]:
    """Chunks with no label at all come first: in a large data set, the others may all be full."""
    train = dataset.splits["train"]
    chunks = train.chunks + (dataset.splits["unlabelled"].chunks if "unlabelled" in dataset.splits else [])
    labelled = set(train.labelled_chunks)
    shuffled = [chunks[number] for number in np.random.default_rng(0).permutation(len(chunks))]
    return sorted(shuffled, key=lambda chunk: chunk in labelled)
