"""`assess` on a gigapixel pair, against torchmetrics' confusion matrix on the same files.

python benchmarks/assess.py LABELS MAPS WORK PEER_PYTHON [SIDE]

LABELS and MAPS are folders with a real reference and a real map under the same names, which are repeated to fill
SIDE × SIDE pixels. PEER_PYTHON has torchmetrics and rasterio.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import rasterio
from measuring import measure, processor, row, run_step, step, terratutor

TILE = 512


def enlarge(folder, path, side):
    tiles = []
    for name in sorted(Path(folder).glob("*.tif")):
        with rasterio.open(name) as file:
            values, place = file.read(1), {"crs": file.crs, "transform": file.transform}
        corners = np.ndindex(values.shape[0] // TILE, values.shape[1] // TILE)
        tiles += [values[TILE * r : TILE * (r + 1), TILE * c : TILE * (c + 1)] for r, c in corners]
    layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "deflate", "nodata": 0}
    with rasterio.open(path, "w", "GTiff", int(side), int(side), 1, dtype="uint8", **place, **layout) as file:
        for number, (_, window) in enumerate(file.block_windows(1)):
            file.write(tiles[number % len(tiles)][: window.height, : window.width], 1, window=window)


def peer(mapped, reference, validate):
    """Prints the accuracy, and the seconds inside torchmetrics."""
    import torch
    from torchmetrics.classification import MulticlassConfusionMatrix

    metric, inside = MulticlassConfusionMatrix(20, validate_args=validate == "True"), 0
    with rasterio.Env(GDAL_CACHEMAX=64), rasterio.open(mapped) as one, rasterio.open(reference) as other:
        for _, window in one.block_windows(1):
            pair = [torch.from_numpy(file.read(1, window=window)) for file in (one, other)]
            start = time.perf_counter()
            metric.update(*pair)
            inside += time.perf_counter() - start
    matrix = metric.compute()
    print(int(matrix.trace()) / int(matrix.sum()), inside)


if __name__ == "__main__":
    run_step({"enlarge": enlarge, "peer": peer})
    labels, maps, work, python, side = *sys.argv[1:5], int([*sys.argv, 32768][5])
    Path(work).mkdir(parents=True, exist_ok=True)
    pair = [Path(work, f"{name}-{side}.tif") for name in ("map", "reference")]
    for folder, path in zip((maps, labels), pair, strict=True):
        if not path.exists():
            measure(step(__file__, "enlarge", folder, path, side))
    print(processor())
    row("Tool", "Whole command, s", "Mpx/s", "Peak MB", "Accuracy", "Inside torchmetrics, s")

    def show(name, cost, accuracy, inside=""):
        row(name, f"{cost.seconds:.1f}", f"{side**2 / cost.seconds / 1e6:.0f}", round(cost.megabytes), accuracy, inside)

    for options in ((), ("--boundary", "0")):
        cost = measure(terratutor("assess", *pair, "--json", *options))
        scores = json.JSONDecoder().raw_decode(cost.output[cost.output.index("{") :])[0]
        show(" ".join(("assess", *options)), cost, f"{scores['accuracy']:.6f}")
    # Left to its defaults, glibc gives torch fresh pages for every tile, which can make it several times slower.
    os.environ |= {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
    for validate in (True, False):
        cost = measure(step(__file__, "peer", *pair, validate, python=python))
        accuracy, inside = map(float, cost.output.split()[-2:])
        show(f"torchmetrics, validate_args={validate}", cost, f"{accuracy:.6f}", f"{inside:.1f}")
