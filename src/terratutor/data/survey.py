"""Reading a data set's pixels: band statistics, class shares, and the problems that headers cannot show."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor import progress
from terratutor.data.anchors import Anchors, find_anchors
from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk, Split
from terratutor.data.leaks import find_leaks
from terratutor.data.statistics import Band
from terratutor.data.value_range import check_range, storage
from terratutor.errors import Problems, listing
from terratutor.geo.resampling import gaps_in

FIRST_LOOK = 100_000_000
"""The pixels of the training split that `train` reads before it starts; a quarter of that for the others."""

_SAMPLED_VALUES = 4_000_000


def spread(chunks: Sequence[Chunk], pixels: float) -> list[Chunk]:
    """All the chunks or, if they hold more than so many pixels, an even sample of them."""
    total = sum(max(chunk.window.size, 512**2) for chunk in chunks)
    if total <= pixels:
        return list(chunks)
    count = max(math.floor(len(chunks) * pixels / total), 1)
    return [chunks[int((number + 0.5) * len(chunks) / count)] for number in range(count)]


@dataclass
class SplitSurvey:
    """Sums over the chunks that were read."""

    class_pixels: NDArray[np.int64]
    class_hectares: NDArray[np.float64]
    unread: list[Chunk] = field(default_factory=list)
    """The chunks that may hold labels, and were not read."""
    unread_share: float = 0.0
    pixels: int = 0
    """Those that have the inputs."""
    complete: int = 0
    """Those that have the privileged bands too."""
    labelled_complete: int = 0
    hectares: float = 0.0
    variety: dict[Chunk, int] = field(default_factory=dict)
    """The number of classes in each chunk that has labels."""
    anchors: dict[Chunk, Anchors] = field(default_factory=dict)
    samples: dict[tuple[str | None, ...], list[tuple[str, NDArray[Any]]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """Some pixels of each chunk, with its file's name, by the types in which the bands are stored."""

    @property
    def labelled(self) -> int:
        return int(self.class_pixels.sum())

    def sample(self, pixels: float) -> list[Chunk]:
        """Chunks that are known to have labels, up to so many pixels."""
        return spread(list(self.variety), pixels)

    def whole_or_sample(self, pixels: float) -> list[Chunk] | None:
        """None where the sample is the whole split."""
        chunks = self.sample(pixels)
        return chunks if self.unread or len(chunks) < len(self.variety) else None

    @property
    def labelled_in_all(self) -> float:
        """An estimate of the labelled pixels in the whole split."""
        return self.labelled / (1 - self.unread_share)


@dataclass(frozen=True)
class Survey:
    bands: Mapping[str, Band]
    """From the training split alone."""
    splits: Mapping[str, SplitSurvey]


def survey(cache: Cache, problems: Problems, *, everything: bool = False) -> Survey:
    """Read all of a data set, or enough of it to start training, and add what is wrong to `problems`."""
    dataset = cache.dataset
    with problems.gathering():
        find_leaks(dataset, problems)
    plan = {name: split.chunks if everything else _first_look(split) for name, split in dataset.splits.items()}
    total, done, found = sum(map(len, plan.values())), 0, {}
    for name, chunks in plan.items():
        classes, candidates, read = len(dataset.legend), dataset.splits[name].labelled_chunks, set(chunks)
        unread = [chunk for chunk in candidates if chunk not in read]
        share = len(unread) / max(len(candidates), 1)
        found[name] = SplitSurvey(np.zeros(classes, np.int64), np.zeros(classes), unread, share)
        before = len(problems.messages)
        for chunk in chunks:
            with problems.gathering():
                _add(found[name], cache, chunk, len(chunks), anchored=name == "train" and not everything)
            done += 1
            progress.report("Reading the data", done / total)
            if len(problems.messages) > 10 * Problems.SHOWN:
                problems.refuse()
        labels = dataset.splits[name].labels
        if labels and not found[name].labelled and len(problems.messages) == before:
            problems.add(
                f"{dataset.source}: `{name}` has no label where its images have data. "
                f"Check {labels.files.paths()[0]}, its CRS, and `ignore`."
            )
    bands = _bands(dataset.bands, next(iter(found.values())), dataset.source, problems)
    _compare_ranges(dataset.bands, found, problems)
    if "train" in found and np.count_nonzero(found["train"].class_pixels) == 1:
        problems.add(
            f"{dataset.source}: the training labels are all of one class, "
            f"'{dataset.legend.classes[int(found['train'].class_pixels.argmax())].name}'. If the ground with no "
            "label is known to be something else, add to the split: background: {class: 0}."
        )
    return Survey(bands, found)


def _first_look(split: Split) -> list[Chunk]:
    """Labelled chunks first, however few they are among the rest."""
    pixels = FIRST_LOOK if split.name == "train" else FIRST_LOOK / 4
    labelled = set(split.labelled_chunks)
    others = [chunk for chunk in split.chunks if chunk not in labelled] if split.name != "val" else []
    return spread(split.labelled_chunks, pixels) + spread(others, pixels / 4)


def _add(total: SplitSurvey, cache: Cache, chunk: Chunk, among: int, *, anchored: bool) -> None:
    dataset, decoded = cache.dataset, cache.get(chunk)
    split = dataset.splits[chunk.split]
    sheet, grid = split.place(chunk)
    classes, hectares = len(dataset.legend), grid.pixel_hectares() or 0.0
    whole = ~gaps_in(decoded.values)
    counts = np.bincount(decoded.labels.ravel(), minlength=classes)[:classes]
    valid = np.flatnonzero(~gaps_in(decoded.values[: len(dataset.inputs)]))
    total.class_pixels += counts
    total.class_hectares += counts * hectares
    total.pixels += len(valid)
    total.complete += int(whole.sum())
    total.labelled_complete += int((whole & (decoded.labels < classes)).sum())
    total.hectares += len(valid) * hectares
    if counts.any():
        total.variety[chunk] = int(np.count_nonzero(counts))
    if anchored and counts.any():
        total.anchors[chunk] = find_anchors(decoded)
    step = max(among * min(chunk.window.size, 512**2) * len(dataset.bands) // _SAMPLED_VALUES, 1) | 1
    sample = decoded.values.reshape(len(dataset.bands), -1)[:, valid[::step]].astype(np.float32)
    types = tuple(storage(split.imagery, sheet, band) for band in dataset.bands)
    total.samples[types].append((sheet.path, sample))


def _describe(names: Sequence[str], types: Sequence[str | None], samples: Sequence[Any]) -> list[Band | None]:
    values = np.concatenate([sample for _, sample in samples], axis=1)
    return [Band.of(*band) for band in zip(names, values, types, strict=True)]


def _bands(names: Sequence[str], train: SplitSurvey, source: str, problems: Problems) -> dict[str, Band]:
    if not train.pixels:
        return {}
    types = [next(filter(None, stored), None) for stored in zip(*train.samples, strict=True)]
    bands = _describe(names, types, [sample for group in train.samples.values() for sample in group])
    if empty := [name for name, band in zip(names, bands, strict=True) if band is None]:
        problems.add(f"{source}: {listing(empty)} has no data on the training images. Check its files and CRS.")
    return {band.name: band for band in bands if band}


def _compare_ranges(names: Sequence[str], found: Mapping[str, SplitSurvey], problems: Problems) -> None:
    """Files of several types are welcome, if their values are in one unit."""
    groups = [
        (samples[0][0], _describe(names, types, samples))
        for split in found.values()
        for types, samples in split.samples.items()
    ]
    for path, bands in groups[1:]:
        with problems.gathering():
            pairs = [(band, first) for band, first in zip(bands, groups[0][1], strict=True) if first]
            check_range([a for a, _ in pairs], [b for _, b in pairs], path, f"{groups[0][0]} holds")
