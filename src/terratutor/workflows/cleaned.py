"""What `clean` leaves beside the model: the cleaned labels as rasters, and each round for the report."""

import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from terratutor.cleaning.suspects import whole_labels
from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import UNKNOWN
from terratutor.geo.cog import write_cog, write_part
from terratutor.geo.files import stem
from terratutor.mapping.products import map_style
from terratutor.outputs import DRAFT
from terratutor.report.pictures import display_dates
from terratutor.report.training import Rounds
from terratutor.training.relabelling import SUMMARY, Relabelled, labelled_places

_SHOWN, _SIDE = 4, 512

Places = Sequence[Sequence[Chunk]]


def training_places(dataset: Dataset) -> Places:
    """Those of `train`, with what was held out of it."""
    own = dataset.splits["train"].imagery
    return [chunks for chunks in labelled_places(dataset) if dataset.splits[chunks[0].split].imagery is own]


def label_paths(dataset: Dataset, folder: Path) -> dict[int, Path]:
    """For each sheet that has labels, by its number: a file of its name, and its number too if that is not its own."""
    sheets = dataset.splits["train"].sheets
    names = {chunks[0].sheet: stem(sheets[chunks[0].sheet].path) for chunks in training_places(dataset)}
    counts = Counter(name.casefold() for name in names.values())
    return {
        n: folder / (f"{name}.tif" if counts[name.casefold()] == 1 else f"{name}-{n}.tif") for n, name in names.items()
    }


def write_labels(cache: Cache, paths: Mapping[int, Path], scratch: Path) -> None:
    """On each sheet's grid at the data set's pixel size, with the user's codes. Doubtful ground is nodata."""
    dataset, by_sheet = cache.dataset, defaultdict(list)
    split, style = dataset.splits["train"], map_style(dataset.legend, "cleaned labels")
    for chunks in training_places(dataset):
        by_sheet[chunks[0].sheet].append(chunks)
    for number, path in paths.items():
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=scratch) as folder:
            parts = [(Path(folder, f"{at}.tif"), chunks[0].window) for at, chunks in enumerate(by_sheet[number])]
            for (part, _), chunks in zip(parts, by_sheet[number], strict=True):
                write_part(part, dataset.legend.code_table()[whole_labels(cache, chunks)][None])
            write_cog(path, split.grid(split.sheets[number]), style, parts, Path(folder), 1)


def rounds_of(cache: Cache, folders: Mapping[str, Path], wrong: int) -> Rounds:
    """Places evenly spaced through the training ground, not picked for their looks."""
    dataset, places = cache.dataset, training_places(cache.dataset)
    caches = [cache, *(Relabelled(dataset, folder) for folder in folders.values())]
    rows = []
    for number in sorted({int((at + 0.5) * len(places) / _SHOWN) for at in range(_SHOWN)}):
        chunks = places[number]
        labels = [whole_labels(each, chunks)[:_SIDE, :_SIDE] for each in caches]
        if (labels[0] != UNKNOWN).any():
            values = cache.get(chunks[0]).values[:, :_SIDE, :_SIDE].astype("float32")
            images = [dataset.pick(values, bands) for bands in display_dates(dataset.inputs)]
            rows.append((Path(dataset.place(chunks[0]).sheet.path).name, images, labels))
    return Rounds({name: json.loads((folder / SUMMARY).read_bytes()) for name, folder in folders.items()}, rows, wrong)
