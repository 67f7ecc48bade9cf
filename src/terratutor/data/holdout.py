"""Setting validation ground aside, where the user gave none: whole polygons if few, else spatial blocks."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from terratutor.data.dataset import Dataset, Split
from terratutor.data.labels import Ground, Labels, world_of
from terratutor.data.legend import UNKNOWN
from terratutor.data.survey import spread
from terratutor.data.vector_labels import VectorLabels
from terratutor.errors import InputError
from terratutor.geo.crs import move_points
from terratutor.geo.grid import Grid, Window, apply
from terratutor.geo.shapes import Shapes

SHARE = 0.2
FEW_FEATURES = 1000
_BLOCKS = 40
_LOOKED_AT = 100_000_000

Block = tuple[str, int, int]


def hold_out(dataset: Dataset) -> Dataset:
    """Part the training labels in two. The choice depends on the data alone, never on a run's seed."""
    train = dataset.splits["train"]
    assert train.labels is not None
    features = _whole_features(train, train.labels)
    shapes, note = features or _blocks(train, train.labels, dataset.source)
    grounds = {name: Ground(shapes, name == "val", features is not None) for name in ("train", "val")}
    splits = {
        name: replace(
            train,
            name=name,
            labels=replace(train.labels, ground=ground),
            cover=tuple(own and replace(own, ground=ground) for own in train.cover),
        )
        for name, ground in grounds.items()
    }
    others = {name: split for name, split in dataset.splits.items() if name != "train"}
    return replace(dataset, splits=splits | others, notes=(*dataset.notes, note))


def choose(counts: NDArray[Any]) -> NDArray[np.bool_]:
    """Which units to hold out, given (units, classes) amounts: a fair share of every class where possible."""
    counts = counts[:, counts.sum(axis=0) > 0].astype(np.float64)
    totals = counts.sum(axis=0)
    divisible = (counts > 0).sum(axis=0) > 1

    def cost(held: NDArray[np.float64]) -> NDArray[np.float64]:
        share = held / totals
        unlearnt, unscored = share > 1 - 1e-9, (share < 1e-9) & divisible
        overall = np.abs(held.sum(axis=-1) / totals.sum() - SHARE) + 100 * (held.sum(axis=-1) < 1e-9)
        return np.asarray((np.abs(share - SHARE) * divisible + 10 * unlearnt + unscored).sum(axis=-1) + overall)

    random = np.random.default_rng(0)
    best, best_cost = np.zeros(len(counts), bool), math.inf
    for _ in range(8):  # from random starts, move whichever one unit helps most
        chosen = random.random(len(counts)) < SHARE
        while True:
            held = counts[chosen].sum(axis=0)
            after = cost(held + np.where(chosen, -1, 1)[:, None] * counts)
            if after.min() >= cost(held) - 0.01:
                break
            chosen[after.argmin()] ^= True
        if cost(held) < best_cost:
            best, best_cost = chosen, float(cost(held))
    return best


def _whole_features(train: Split, labels: Labels) -> tuple[dict[str, Shapes], str] | None:
    from scipy.sparse import coo_array, csgraph

    files = labels.files
    if not isinstance(files, VectorLabels) or labels.background is not None:
        return None
    classes = files.indices(labels.vocabulary)
    seen = np.unique(np.concatenate([files.shapes.touching(sheet.grid) for sheet in train.sheets]))
    seen = seen[classes[seen] < len(labels.vocabulary.legend)]
    if not 2 <= len(seen) <= FEW_FEATURES:
        return None
    # Features that touch are one piece of ground, and stay together.
    links = coo_array((np.ones(files.neighbours.shape[1]), files.neighbours), shape=(len(classes),) * 2)
    group = np.unique(csgraph.connected_components(links, directed=False)[1][seen], return_inverse=True)[1]
    if group.max() + 1 < max(len(seen) / 2, 2):
        return None
    counts = np.zeros((group.max() + 1, classes[seen].max() + 1))
    np.add.at(counts, (group, classes[seen]), 1)
    held = seen[choose(counts)[group]]
    if not 0 < len(held) < len(seen):
        return None
    note = f"No `val` was given, so {len(held)} of the {len(seen)} features are held out whole."
    return {world_of(train.sheets[0]): files.shapes.take(held)}, note


def _blocks(train: Split, labels: Labels, source: str) -> tuple[dict[str, Shapes], str]:
    chunks = spread(train.labelled_chunks, _LOOKED_AT)
    worlds: dict[str, Grid] = {}
    points: list[tuple[str, NDArray[np.float64], NDArray[np.uint8], float]] = []
    random = np.random.default_rng(0)
    for chunk in chunks:
        sheet, grid = train.place(chunk)
        indices = labels.read(sheet, grid).ravel()
        known = np.flatnonzero(indices != UNKNOWN)
        if len(known):
            lattice = worlds.setdefault(world_of(sheet), train.grid(sheet))
            sample = known if len(known) <= 4096 else random.choice(known, 4096)
            centres = np.column_stack([sample % grid.width, sample // grid.width]) + 0.5
            at = apply(~lattice.transform, move_points(apply(grid.transform, centres), grid.crs, lattice.crs))
            points.append((world_of(sheet), at, indices[sample], len(known) / len(sample)))

    side = max(round(math.sqrt(sum(chunk.window.size for chunk in train.labelled_chunks) / _BLOCKS)), 1)
    counts = _count(points, side)
    while len(counts) < _BLOCKS / 4 and side > 1:  # sparse labels fill few blocks
        side //= 2
        counts = _count(points, side)
    if len(counts) < 2:
        raise InputError(
            f"{source}: the training split has {'one labelled pixel' if counts else 'no label on its images'}. "
            f"Check {labels.files.paths()[0]}, its CRS, and `ignore`."
        )
    held = [block for block, out in zip(counts, choose(np.array(list(counts.values()))), strict=True) if out]
    outlines = defaultdict(list)
    for world, row, col in held:
        outlines[world].append(worlds[world].crop(Window(row * side, col * side, side, side)).outline())
    shapes = {w: Shapes(shapely.polygons(np.array(rings)), worlds[w].crs) for w, rings in outlines.items()}
    return shapes, f"No `val` was given, so {len(held)} of {len(counts)} blocks of {side} px are held out."


def _count(points: list[Any], side: int) -> dict[Block, NDArray[np.float64]]:
    """Labelled pixels by class, in each block of a square lattice."""
    counts: dict[Block, NDArray[np.float64]] = defaultdict(lambda: np.zeros(UNKNOWN))
    for world, at, classes, weight in points:
        cells = np.floor(at / side)
        keys = cells[:, 1] + 1j * cells[:, 0]
        for key in np.unique(keys):
            amounts = np.bincount(classes[keys == key], minlength=UNKNOWN)
            counts[world, int(key.real), int(key.imag)] += weight * amounts
    return counts
