"""The defaults beside a per-pixel random forest on the same bands, on held-out Amazon polygons.

    python benchmarks/few_polygons.py AMAZON

Each quarter of the polygons is the test split once. The forest trains on all the others; terratutor takes
its own validation polygons out of them.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml
from measuring import row
from sklearn.ensemble import RandomForestClassifier

import terratutor
from terratutor.data.assembly import open_dataset
from terratutor.data.legend import UNKNOWN
from terratutor.scoring.confusion import Confusion

FOLDS = 4


def pixels(dataset, *splits):
    decoded = [dataset.decode(chunk) for name in splits for chunk in dataset.splits[name].chunks]
    bands = len(dataset.inputs)
    return (
        np.concatenate([values[:bands, labels != UNKNOWN].T for values, labels in decoded]),
        np.concatenate([labels[labels != UNKNOWN] for _, labels in decoded]),
    )


def fold_file(amazon, fold, folder):
    def split(test):
        labels = {"path": str(amazon / "labels.geojson"), "field": "class", "where": f"FID % {FOLDS} {test} {fold}"}
        return {"images": str(amazon / "image.tif"), "layers": {"elevation": str(amazon / "dem.tif")}, "labels": labels}

    keys = yaml.safe_load((amazon / "dataset.yaml").read_text()) | {"train": split("<>"), "test": split("=")}
    (path := folder / f"{fold}.yaml").write_text(yaml.safe_dump(keys))
    return path


if __name__ == "__main__":
    totals = {}
    with tempfile.TemporaryDirectory() as scratch:
        for fold in range(FOLDS):
            data = fold_file(Path(sys.argv[1]).absolute(), fold, Path(scratch))
            dataset = open_dataset(data)
            forest = RandomForestClassifier(500, random_state=0).fit(*pixels(dataset, "train", "val"))
            values, labels = pixels(dataset, "test")
            totals.setdefault("random forest", Confusion(dataset.legend)).add(labels, forest.predict(values))
            scores = terratutor.train(data, Path(scratch, str(fold))).scores
            totals.setdefault("terratutor", Confusion(dataset.legend)).matrix += scores.confusion
    for name, confusion in totals.items():
        row(name, f"mIoU {confusion.scores().miou:.3f}", f"accuracy {confusion.scores().accuracy:.3f}")
