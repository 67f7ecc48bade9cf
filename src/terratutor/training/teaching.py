"""A teacher's labels for the training ground that has none."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from terratutor import progress
from terratutor.data.anchors import find_anchors
from terratutor.data.cache import Decoded
from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import UNKNOWN
from terratutor.data.sampling import Taught
from terratutor.geo.resampling import gaps_in
from terratutor.networks.network import Network
from terratutor.outputs import atomic
from terratutor.training.inference import Classifier

MOST_PIXELS = 2_000_000_000
"""Bounds the labels on disk, at a byte a pixel."""

_IN_VAIN = 500
"""After so many chunks with nothing to label, a large data set is taken to be fully labelled."""


def label_ground(
    teachers: Sequence[Network],
    classifier: Classifier,
    folder: Path,
    enough: Callable[[int], bool],
    temperature: float = 0,
) -> dict[Chunk, Taught]:
    """Label chunks in a fixed random order, until `enough(pixels labelled)` or the end.

    A resumed run finds in `folder` what was labelled before, and its student gets just that again.
    """
    chunks = _candidates(classifier.cache.dataset)
    paths, finished = {chunk: folder / f"{chunk.name}.npy" for chunk in chunks}, folder / "finished"
    if not finished.exists():
        pixels = in_vain = 0
        for done, (chunk, path) in enumerate(paths.items()):
            if pixels > MOST_PIXELS or in_vain > _IN_VAIN or (pixels and enough(pixels)):
                break
            progress.report("Labelling", done / len(chunks))
            if path.exists() or _label(teachers, classifier, chunk, path, temperature):
                pixels += chunk.window.size
            else:
                in_vain += 1
        folder.mkdir(exist_ok=True)
        finished.touch()
        progress.report("Labelling", 1)
    return {chunk: _taught(classifier.cache.get(chunk), path) for chunk, path in paths.items() if path.exists()}


def _candidates(dataset: Dataset) -> list[Chunk]:
    """Chunks with no label at all come first: in a large data set, the others may all be full."""
    labelled = set(dataset.splits["train"].labelled_chunks)
    chunks = dataset.training_chunks()
    shuffled = [chunks[number] for number in np.random.default_rng(0).permutation(len(chunks))]
    return sorted(shuffled, key=lambda chunk: chunk in labelled)


def _label(teachers: Sequence[Network], classifier: Classifier, chunk: Chunk, path: Path, temperature: float) -> bool:
    """The user's labels are kept, and ground that will be scored gets none: a student would learn it by heart."""
    dataset, decoded = classifier.cache.dataset, classifier.cache.get(chunk)
    bare = (decoded.labels == UNKNOWN) & ~gaps_in(decoded.values[: len(dataset.inputs)])
    if bare.any():
        needed = [band for teacher in teachers for band in teacher.band_names]
        bare &= ~gaps_in(dataset.pick(decoded.values, needed)) & ~dataset.held_out(chunk)
    if not bare.any():
        return False
    prediction = classifier.predict(teachers, chunk, flips=True)
    random = np.random.default_rng([chunk.sheet, *chunk.window])
    with atomic(path) as draft:
        classes = prediction.drawn(temperature, random) if temperature else prediction.classes()
        np.save(draft, np.where(bare, classes, decoded.labels))
    return True


def _taught(decoded: Decoded, path: Path) -> Taught:
    added = np.where(decoded.labels == UNKNOWN, np.load(path), np.uint8(UNKNOWN))
    return Taught(path, find_anchors(Decoded(decoded.values, added)))
