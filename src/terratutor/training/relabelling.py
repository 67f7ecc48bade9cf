"""New labels between two stages: a rule merges the networks' predictions with the user's own, chunk by chunk."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from terratutor import progress
from terratutor.data.anchors import find_anchors
from terratutor.data.cache import Cache, Decoded
from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.data.parcels import Parcels, parcels_in
from terratutor.data.survey import SplitSurvey
from terratutor.networks.network import Network
from terratutor.outputs import atomic, write_json
from terratutor.training.inference import Classifier, Prediction

log = logging.getLogger(__name__)

SUMMARY = "summary.json"
_STUDIED_PIXELS = 8_000_000


@dataclass(frozen=True)
class View:
    """What a rule sees of one chunk."""

    cache: Cache
    chunk: Chunk
    labels: Indices
    """The user's own, never an earlier round's."""
    predictions: Sequence[Prediction]

    @property
    def dataset(self) -> Dataset:
        return self.cache.dataset

    def bands(self, names: Sequence[str]) -> np.ndarray:
        return self.dataset.pick(self.cache.get(self.chunk).values, names).astype(np.float32)

    @cached_property
    def parcels(self) -> Parcels:
        labels = self.dataset.splits[self.chunk.split].labels
        assert labels is not None
        return parcels_in(labels, self.dataset.place(self.chunk).grid, self.labels)


class Rule(Protocol):
    def study(self, views: Iterable[View]) -> dict[str, Any]:
        """What it must know of all the labels, as JSON values, from a sample. A `note` is shown to the user."""

    def merge(self, view: View, found: dict[str, Any]) -> Indices: ...


class Relabelled(Cache):
    """A cache whose chunks have the labels in a folder, where that has some."""

    def __init__(self, dataset: Dataset, labels: Path) -> None:
        super().__init__(dataset)
        self._labels = labels

    def __reduce__(self) -> tuple[Any, ...]:
        return Relabelled, (self.dataset, self._labels)

    def get(self, chunk: Chunk) -> Decoded:
        decoded, path = super().get(chunk), self._labels / f"{chunk.name}.npy"
        return decoded._replace(labels=np.asarray(np.load(path, mmap_mode="r"))) if path.exists() else decoded

    def resurvey(self, survey: SplitSurvey) -> SplitSurvey:
        """The same chunks' anchors and classes again."""
        anchors = {chunk: find_anchors(self.get(chunk)) for chunk in survey.anchors}
        every = np.concatenate(list(anchors.values()))
        pixels = np.bincount(every["index"], every["pixels"], len(survey.class_pixels)).round().astype(np.int64)
        return replace(survey, anchors=anchors, class_pixels=pixels)


def labelled_places(dataset: Dataset) -> list[list[Chunk]]:
    """The labelled chunks of `train` and `val`. Where `val` is held out of `train`, one place may be in both."""
    places: dict[object, list[Chunk]] = {}
    for split in (dataset.splits["train"], dataset.splits["val"]):
        for chunk in split.labelled_chunks:
            places.setdefault((id(split.imagery), chunk.sheet, chunk.window), []).append(chunk)
    return list(places.values())


def relabel(rule: Rule, networks: Sequence[Network], classifier: Classifier, survey: SplitSurvey, folder: Path) -> None:
    """Write new labels for `train` and `val` into a folder, going on from those that it has, and then a summary."""
    if (folder / SUMMARY).exists():
        return
    cache, places = classifier.cache, labelled_places(classifier.cache.dataset)

    def views(chunks: Sequence[Chunk]) -> Iterator[View]:
        predictions = [classifier.predict([network], chunks[0]) for network in networks]
        return (View(cache, chunk, cache.get(chunk).labels, predictions) for chunk in chunks)

    if not (studied := folder / "studied.json").exists():
        write_json(studied, rule.study(view for chunk in survey.sample(_STUDIED_PIXELS) for view in views([chunk])))
    found = json.loads(studied.read_bytes())
    counts = np.zeros(3, np.int64)
    for done, chunks in enumerate(places):
        progress.report(f"Cleaning for the {folder.name.removesuffix('-labels')}", done / len(places))
        paths = [folder / f"{chunk.name}.npy" for chunk in chunks]
        if not all(path.exists() for path in paths):
            for view, path in zip(views(chunks), paths, strict=True):
                with atomic(path, durable=False) as draft:
                    np.save(draft, _merged(rule, view, found))
        for chunk, path in zip(chunks, paths, strict=True):
            old, new = cache.get(chunk).labels, np.load(path)
            counts += [np.count_nonzero(where & (old != UNKNOWN)) for where in (new == old, new == UNKNOWN, True)]
    kept, dropped = (counts[:2] / max(counts[2], 1)).tolist()
    summary = {"kept": kept, "dropped": dropped, "changed": 1 - kept - dropped, "note": found.get("note", "")}
    log.info("Cleaning kept %.0f %% of the labels, and dropped %.0f %%. %s", 100 * kept, 100 * dropped, summary["note"])
    write_json(folder / SUMMARY, summary)


def _merged(rule: Rule, view: View, found: dict[str, Any]) -> Indices:
    """Ground with no label gets none, and where a network lacks its bands the user's label stays."""
    if (view.labels == UNKNOWN).all():
        return view.labels
    judged = np.logical_and.reduce([view.labels != UNKNOWN, *(prediction.known for prediction in view.predictions)])
    return np.where(judged, rule.merge(view, found), view.labels).astype(np.uint8)
