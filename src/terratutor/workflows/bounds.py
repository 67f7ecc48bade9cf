"""`terratutor bounds`."""

import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from terratutor import progress
from terratutor.data.cache import Cache
from terratutor.data.spec import Data, split_words
from terratutor.data.survey import FIRST_LOOK, Survey, spread
from terratutor.errors import InputError, listing, nearest
from terratutor.geo.companions import pair
from terratutor.geo.imagery import Mask
from terratutor.machine import choose_device, cores, torch_threads
from terratutor.model.file import Model
from terratutor.outputs import PathLike
from terratutor.scoring.boundaries import MAX_WIDTH
from terratutor.scoring.doubtful import PixelSample
from terratutor.scoring.linear import LOSSES, Solver
from terratutor.scoring.poisoning import Poisoning, Problem
from terratutor.scoring.ranges import Bounds, FeatureBounds, rank
from terratutor.scoring.rows import Rows, standardise
from terratutor.workflows.extractors import BANDS, Extractor, Extractors, identify
from terratutor.workflows.recipe import read_for_training
from terratutor.workspace import claim

SHARE = 0.04
MAX_ROUNDS = 1000
_GROUND_PER_PIXEL = 100
"""A sample is drawn from chunks that hold at most this many times its pixels, since networks must map them all."""


def bounds(
    data: Data,
    features: PathLike | Sequence[PathLike],
    *,
    share: float | None = None,
    width: int | None = None,
    mask: PathLike | None = None,
    classifier: str = "logistic",
    one_shot: bool = False,
    rounds: int = 8,
    pixels: int = 1_000_000,
    penalty: float = 1e-4,
    tolerance: float = 1e-6,
    pretrained: PathLike | None = None,
    seed: int = 0,
    report: PathLike | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Bounds:
    """The lowest and highest test scores that doubtful training labels allow a linear classifier on frozen features.

    `features` are model files, `bands`, `autoencoder` or `imagenet[:ENCODER]`. The doubtful labels are the `share`
    nearest to class boundaries, those within `width` pixels of one, or those where the rasters of `mask` are not 0.
    `pixels` is the most that are drawn from each split; 0 takes all.
    """
    _check_doubt(share, width, mask)
    _check_search(classifier, rounds, pixels, penalty, tolerance, seed)
    given = [os.fspath(item) for item in ([features] if isinstance(features, str | os.PathLike) else features)]
    names = [name for text in given for name in ([text] if Path(text).exists() else split_words(text))]
    sources = {name: identify(name) for name in names}
    if not sources:
        raise InputError("--features is empty. Give a model file, bands, autoencoder or imagenet.")
    device, threads = choose_device(device), cores(threads)
    cache, found = read_for_training(data)
    dataset, split = cache.dataset, "test" if "test" in found.splits else "val"
    marked = Mask(pair([os.fspath(mask)], dataset.splits["train"].imagery.images)) if mask else None
    inputs = [*dataset.paths(), *names, *(marked.source.paths() if marked else ()), pretrained or dataset.source]
    networks = torch_threads(threads) if any(source != BANDS for source in sources.values()) else nullcontext()

    with claim(report, inputs, overwrite), networks, threadpool_limits(threads, "blas"):
        test, train = (draw(cache, found, name, pixels or math.inf, seed) for name in (split, "train"))
        train, results = _with_doubt(train, share or SHARE, width, marked), []
        extractors = Extractors(cache, found, ("train", split), Path(pretrained) if pretrained else None, seed, device)
        for name, make in {name: extractors.prepare(source) for name, source in sources.items()}.items():
            with closing(extract(make(), train, test, name)) as problem:
                poisoning = Poisoning(problem, Solver(problem.classes(), LOSSES[classifier], penalty, tolerance))
                results.append(_bound(poisoning, name, 0 if one_shot else rounds))
        sure, doubtful = len(problem.sure), len(problem.doubtful)
        result = Bounds(
            features=tuple(results),
            **rank(results),
            split=split,
            classifier=classifier,
            doubtful_share=doubtful / (sure + doubtful),
            train_pixels=sure + doubtful,
            test_pixels=len(problem.test),
            notes=tuple(_notes(results, sources, split, tolerance)),
        )
        if report:
            from terratutor.report.ranges import write_ranges  # matplotlib is slow to load

            write_ranges(Path(report), result, dataset.source)
    return result


def _notes(
    results: Sequence[FeatureBounds], sources: Mapping[str, object], split: str, tolerance: float
) -> Iterator[str]:
    if split != "test":
        yield "There is no test split, so the scores are of `val`."
    if loose := [item.name for item in results if item.gap > tolerance]:
        yield f"The solver stopped short of --tolerance for {listing(loose)}; see `gap`, or raise --penalty."
    if trained := [name for name, source in sources.items() if isinstance(source, Model)]:
        yield f"The features of {listing(trained)} are frozen: what doubtful labels taught them is not counted."


def _check_doubt(share: float | None, width: int | None, mask: PathLike | None) -> None:
    if sum(choice is not None for choice in (share, width, mask)) > 1:
        raise InputError("--share, --width and --mask each choose the doubtful labels. Keep one.")
    if share is not None and not 0 < share <= 1:
        raise InputError(f"--share is {share:g}. Give a share above 0 and up to 1, such as 0.04 for 4 %.")
    if width is not None and not 1 <= width <= MAX_WIDTH:
        raise InputError(f"--width is {width}. Give 1 to {MAX_WIDTH} pixels.")


def _check_search(classifier: str, rounds: int, pixels: int, penalty: float, tolerance: float, seed: int) -> None:
    if classifier not in LOSSES:
        raise InputError(f"--classifier is '{classifier}'. {nearest(classifier, LOSSES)}")
    if pixels and pixels < 1000:
        raise InputError(f"--pixels is {pixels}. Give 1,000 or more, or 0 for all.")
    limits = {
        "rounds": (rounds, 0, MAX_ROUNDS),
        "penalty": (penalty, 1e-7, 100),
        "tolerance": (tolerance, 1e-9, 1),
        "seed": (seed, 0, 2**32 - 1),
    }
    for name, (value, low, high) in limits.items():
        if not low <= value <= high:
            raise InputError(f"--{name} is {value}. Give a number from {low} to {high}.")


def _with_doubt(train: PixelSample, share: float, width: int | None, mask: Mask | None) -> PixelSample:
    """Where no two classes touch, as among polygons drawn apart, the labels' outlines are their boundaries."""
    for rims in (False, True):
        sample = replace(train, width=width or 0, mask=mask, rims=rims)
        sample = sample if width or mask else sample.doubting(share)
        if any(picks.doubtful.any() for picks in sample):
            return sample
    reason = f"{mask.source.paths()[0]} marks none of" if mask else "No boundary lies near"
    raise InputError(
        f"{reason} the training labels of {train.cache.dataset.source}. Give a --mask that marks the doubtful ones."
    )


def draw(cache: Cache, found: Survey, split: str, pixels: float, seed: int) -> PixelSample:
    seen, ground = found.splits[split], max(_GROUND_PER_PIXEL * pixels, FIRST_LOOK)
    chunks = seen.sample(ground)
    if seen.unread and (room := ground - sum(chunk.window.size for chunk in chunks)) > 0:
        chunks += spread(seen.unread, room)
    return PixelSample.of(cache, chunks, pixels, seed)


def extract(extractor: Extractor, train: PixelSample, test: PixelSample, name: str) -> Problem:
    """The rows lie beside the cache, since the temporary folder may be in memory."""
    folder = train.cache.folder if os.access(train.cache.folder, os.W_OK) else Path(tempfile.gettempdir())
    problem = Problem(train.cache.dataset.legend, Rows(folder), Rows(folder), Rows(folder))
    done, total = 0, len(train.chunks) + len(test.chunks)
    for sample, sure in ((train, problem.sure), (test, problem.test)):
        for picks in sample:
            for numbers, values in extractor(picks):
                labels, doubtful = picks.labels[numbers], picks.doubtful[numbers]
                sure.append(values[~doubtful], labels[~doubtful])
                problem.doubtful.append(values[doubtful], labels[doubtful])
            done += 1
            progress.report(f"Extracting {name}", done / total)
    standardise([problem.doubtful, problem.sure], [problem.test])
    return problem


def _bound(poisoning: Poisoning, name: str, rounds: int) -> FeatureBounds:
    poisoning.one_shot()
    first = poisoning.ranges()
    poisoning.search(rounds, partial(progress.report, f"Bounding {name}"))
    dimensions = poisoning.problem.test.width - 1
    return FeatureBounds(
        name=name, dimensions=dimensions, **dict(poisoning.ranges()), one_shot=first, gap=poisoning.gap
    )
