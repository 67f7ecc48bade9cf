"""PNG previews with a legend: of a map, and of labels over their imagery."""

import math
import os
import tempfile
import warnings
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import UNKNOWN, Indices, Legend
from terratutor.geo.gdal import opened
from terratutor.geo.raster import Raster, open_raster
from terratutor.outputs import PathLike, atomic
from terratutor.report.pictures import display_dates, photograph

_LONGEST = 1600
_PANEL = 720


def preview_map(raster: Raster, legend: Legend, path: Path) -> None:
    shrink = max(max(raster.grid.shape) / _LONGEST, 1)
    with opened(raster.path) as dataset:
        indices = legend.to_indices(dataset.read(1, out_shape=raster.grid.coarsened(shrink, shrink).shape))
    _save([("", legend.paint(indices))], [indices], legend, path)


def map_as_html(path: PathLike, legend: Legend) -> str:
    with tempfile.TemporaryDirectory() as folder:
        preview_map(open_raster(os.fspath(path)), legend, picture := Path(folder, "map.png"))
        return f'<img alt="The map" width="720" src="data:image/png;base64,{b64encode(picture.read_bytes()).decode()}">'


def preview_labels(dataset: Dataset, chunks: Sequence[Chunk], path: Path) -> None:
    """Outlines over a light wash, so that a shift against the imagery shows."""
    panels, shown = [], []
    for chunk in chunks:
        values, labels = dataset.decode(chunk)
        picture = photograph(dataset.pick(values, display_dates(dataset.bands)[-1]))
        scale = max(labels.shape) / _PANEL
        shown_at = np.ix_(*(np.arange(0, side, scale).astype(int).clip(max=side - 1) for side in labels.shape))
        picture, labels = picture[shown_at], labels[shown_at]
        edge = np.zeros(labels.shape, bool)
        for edges, indices in ((edge, labels), (edge.T, labels.T)):
            differs = indices[1:] != indices[:-1]
            edges[1:] |= differs
            edges[:-1] |= differs
        opacity = (np.where(edge, 1, 0.25) * (labels != UNKNOWN))[..., None]
        blend = picture * (1 - opacity) + dataset.legend.paint(labels)[..., :3] * opacity
        name = Path(dataset.splits[chunk.split].sheets[chunk.sheet].path).name
        panels.append((f"{chunk.split}: {name}", blend.astype(np.uint8)))
        shown.append(labels)
    _save(panels, shown, dataset.legend, path)


def _save(
    panels: Sequence[tuple[str, NDArray[np.uint8]]], shown: Sequence[Indices], legend: Legend, path: Path
) -> None:
    present = sorted({int(index) for indices in shown for index in np.unique(indices)} - {UNKNOWN})
    columns = min(len(panels), 3 if len(panels) > 4 else 2)
    rows, aspect = math.ceil(len(panels) / columns), panels[0][1].shape[0] / panels[0][1].shape[1]
    side = 10 if len(panels) == 1 else 5.5
    width, height = max(side / max(aspect, 1), 2) * columns, max(side * min(aspect, 1), 2) * rows
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(width, height), dpi=130)
        figure.subplots_adjust(0, 0, 1, 1, 0.02, 0.08)
        for number, (title, picture) in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.imshow(picture, interpolation="nearest")
            axes.set_title(title, fontsize=10)
            axes.set_axis_off()
        entries = [legend.classes[index] for index in present]
        patches = [Patch(facecolor=item.color, edgecolor="#555555", linewidth=0.5) for item in entries]
        names = [f"{item.code}  {item.name[:40]}" for item in entries]
        figure.legend(
            patches,
            names,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            ncols=len(names) // 40 + 1,
        )
        with atomic(path) as draft:
            figure.savefig(draft, format="png", bbox_inches="tight")
