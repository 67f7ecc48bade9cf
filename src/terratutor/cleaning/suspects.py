"""The parcels whose labels are most in doubt, as a GeoPackage to review."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import shapes

from terratutor import progress
from terratutor.cleaning.suspicion import Evidence, fit_suspicion, suspicion
from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk
from terratutor.data.legend import Indices
from terratutor.data.vector_labels import VectorLabels
from terratutor.geo.crs import move_shapes
from terratutor.geo.polygons import write_layer
from terratutor.networks.network import Network
from terratutor.outputs import atomic
from terratutor.training.inference import Classifier
from terratutor.training.relabelling import View

MOST = 100_000
_LISTED_SHARE = 0.2
_LEAST_PIXELS = 32
"""A raster's smaller patches are not worth a look."""


def whole_labels(cache: Cache, chunks: Sequence[Chunk]) -> Indices:
    """Those of one place, held out or not."""
    return np.asarray(np.minimum.reduce([cache.get(chunk).labels for chunk in chunks]))


def write_suspects(
    path: Path, networks: Sequence[Network], classifier: Classifier, places: Sequence[Sequence[Chunk]]
) -> int:
    """The most doubtful fifth, and any other that is likelier wrong than right. Returns how many of those there are."""
    cache, dataset, parts = classifier.cache, classifier.cache.dataset, []
    labels = dataset.splits["train"].labels
    assert labels is not None
    polygons = labels.files.shapes if isinstance(labels.files, VectorLabels) else None
    views = [View(cache, chunks[0], np.empty(0, np.uint8), ()) for chunks in places]

    def filled(number: int) -> View:
        return replace(views[number], labels=whole_labels(cache, places[number]))

    for number, view in enumerate(views):
        progress.report("Ranking the parcels", number / len(views))
        view = replace(filled(number), predictions=[classifier.predict([network], view.chunk) for network in networks])
        part = _of_change(view) if dataset.task == "change" else Evidence.of(view)
        if polygons is None:
            part = part.take(part.pixels >= _LEAST_PIXELS)
            part = part._replace(numbers=part.numbers + (number << 32))
        parts.append(part)
    evidence = Evidence.joined(parts).summed()
    if dataset.task == "change":
        chances, likely = np.exp(-evidence.sums[:, 0, 1] / _LEAST_PIXELS), np.zeros(len(evidence.labels), int)
    else:
        chances, likely = suspicion(evidence, fit_suspicion(evidence))
    wrong = int((chances >= 0.5).sum())
    order = np.argsort(-chances, kind="stable")[: min(max(math.ceil(_LISTED_SHARE * len(chances)), wrong), MOST)]

    numbers, classes = evidence.numbers[order], dataset.legend.classes
    columns: dict[str, NDArray[Any]] = {
        "rank": np.arange(1, len(order) + 1),
        "confidence": chances[order].astype(float),
    }
    for prefix, indices in (("", evidence.labels[order]), ("likely_", likely[order])):
        columns[f"{prefix}code"] = np.array([classes[index].code for index in indices], np.int64)
        columns[f"{prefix}name"] = np.array([classes[index].name for index in indices], object)
    if polygons is None:
        crs, geometries = dataset.first_sheet.grid.crs, np.empty(len(order), object)
        columns["image"] = np.empty(len(order), object)
        for number in np.unique(numbers >> 32).tolist():
            here = numbers >> 32 == number
            geometries[here] = _traced(filled(number), numbers[here] - (number << 32), crs)
            columns["image"][here] = Path(dataset.place(views[number].chunk).sheet.path).name
    else:
        crs, geometries = polygons.crs, polygons.geometries[numbers]
    with atomic(path) as draft:
        write_layer(draft, "suspects", geometries, columns, crs, "Unknown")
    return wrong


def _of_change(view: View) -> Evidence:
    """A parcel of change is right if any of it changed, so its evidence is how much did, beyond doubt."""
    numbers, own = np.unique(view.parcels[view.labels == 1], return_inverse=True)
    shares, sums = view.predictions[-1].probabilities()[view.labels == 1, 1], np.zeros((len(numbers), 1, 2), np.float32)
    sums[:, 0, 1] = np.bincount(own, shares**2)
    return Evidence(numbers.astype(np.int64), np.ones(len(numbers), np.uint8), np.bincount(own).astype(float), sums)


def _traced(view: View, numbers: NDArray[Any], crs: str | None) -> NDArray[Any]:
    """A GIS draws an image with no coordinates downwards from the origin."""
    sheet, grid = view.dataset.place(view.chunk)[1:]
    transform = grid.transform if sheet.grid.placed else Affine.scale(1, -1) @ grid.transform
    traced = shapes(view.parcels, mask=np.isin(view.parcels, numbers), transform=transform)
    outlines = {int(number): shapely.geometry.shape(outline) for outline, number in traced}
    return np.asarray(move_shapes(np.array([outlines[n] for n in numbers.tolist()], object), grid.crs, crs))
