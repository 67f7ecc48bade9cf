"""The loader beside TorchGeo's, and the time to a first training step on large data sets.

    python benchmarks/loading.py HERAULT --peer PEER_PYTHON

PEER_PYTHON is the interpreter of an environment with TorchGeo.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from measuring import last_number, measure, processor, row, run_step, step, terratutor

CROP, BATCH = 128, 16
FLAIR_PATCHES = {"flair_{}_train": 61_712, "flair_2_{}_test": 16_050}


def rate(batches):
    """Crops a second, once the first batches have warmed the caches."""
    for number, _ in enumerate(batches):
        if number == 9:
            start = time.perf_counter()
    print((number - 9) * BATCH / (time.perf_counter() - start))


def ours(herault):
    from terratutor.data.sampling import Sampler
    from terratutor.workflows.recipe import read_for_training

    cache, found = read_for_training(Path(herault, "dataset.yaml"))
    sampler = Sampler(cache, found.splits["train"], CROP)
    rate(sampler.batch(0, number, BATCH) for number in range(1000))


def torchgeo(herault):
    from torch.utils.data import DataLoader
    from torchgeo.datasets import RasterDataset, stack_samples
    from torchgeo.samplers import RandomGeoSampler

    class Masks(RasterDataset):
        is_image = False

    both = RasterDataset(f"{herault}/train/images") & Masks(f"{herault}/train/labels")
    rate(DataLoader(both, BATCH, sampler=RandomGeoSampler(both, CROP, 60 * BATCH), collate_fn=stack_samples))


def encoded(values, **profile):
    import rasterio

    with rasterio.MemoryFile() as memory:
        count, height, width = values.shape
        with memory.open(driver="GTiff", width=width, height=height, count=count, dtype="uint8", **profile) as file:
            file.write(values)
        return memory.read()


def make_flair(folder):
    """Stand-ins of 32 px, each at its own place, in the official layout."""
    import struct

    import numpy as np
    from affine import Affine

    random, west = np.random.default_rng(0), 123_456.0
    place = {"crs": "EPSG:2154", "transform": Affine(0.2, 0, west, 0, -0.2, 6_500_000)}
    image = encoded(random.integers(255, size=(5, 32, 32), dtype=np.uint8), **place)
    mask = encoded(random.integers(1, 20, (1, 32, 32), dtype=np.uint8), **place)
    patches = (root for root, count in FLAIR_PATCHES.items() for _ in range(count))
    for number, root in enumerate(patches):
        for kind, part, content in (("aerial", "img/IMG", image), ("labels", "msk/MSK", mask)):
            path = Path(
                folder,
                root.format(kind),
                f"D{number // 1600:03}_2020",
                f"Z{number // 80}_UU",
                f"{part}_{number:06}.tif",
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.replace(struct.pack("<d", west), struct.pack("<d", west + 6.4 * number)))


def make_parcels(folder, sheets, polygons):
    """Sheets of 1,024 px in a row, under so many square parcels."""
    import numpy as np
    import pyogrio
    import shapely
    from affine import Affine

    random, sheets, polygons = np.random.default_rng(0), int(sheets), int(polygons)
    Path(folder, "images").mkdir(parents=True)
    for number in range(sheets):
        place = {"crs": "EPSG:2154", "transform": Affine(1, 0, 600_000 + 1024 * number, 0, -1, 6_501_024)}
        pixels = random.integers(255, size=(3, 1024, 1024), dtype=np.uint8)
        Path(folder, "images", f"{number}.tif").write_bytes(encoded(pixels, **place))
    x, y = 600_000 + random.uniform(0, 1024 * sheets, polygons), 6_500_000 + random.uniform(0, 1024, polygons)
    wkb, codes = shapely.to_wkb(shapely.box(x, y, x + 8, y + 8)), random.integers(1, 6, polygons)
    pyogrio.raw.write(Path(folder, "parcels.gpkg"), wkb, [codes], ["code"], crs="EPSG:2154", geometry_type="Polygon")
    Path(folder, "dataset.yaml").write_text("train: {images: images, labels: {path: parcels.gpkg, field: code}}")


def first_step(data, output):
    import terratutor
    from terratutor import progress

    def leave(stage, *_):
        if stage.startswith("Training"):
            os._exit(0)

    with progress.watching(leave):
        terratutor.train(data, output, minutes=10)


if __name__ == "__main__":
    run_step(globals())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("herault")
    parser.add_argument("--peer")
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TERRATUTOR_CACHE"] = f"{scratch}/cache"
        row("terratutor, crops/s", round(last_number(measure(step(__file__, "ours", arguments.herault)))))
        if arguments.peer:
            peer = measure(step(__file__, "torchgeo", arguments.herault, python=arguments.peer))
            row("TorchGeo, crops/s", round(last_number(peer)))
        for sheets, polygons in ((10, 10_000), (10, 100_000), (100, 100_000)):
            folder = f"{scratch}/{sheets}-{polygons}"
            measure(step(__file__, "make_parcels", folder, sheets, polygons))
            cost = measure(terratutor("check", f"{folder}/dataset.yaml"))
            row(f"check, {sheets} sheets, {polygons:,} polygons", f"{cost.seconds:.1f} s", f"{cost.megabytes:.0f} MB")
        measure(step(__file__, "make_flair", f"{scratch}/flair"))
        cost = measure(step(__file__, "first_step", f"{scratch}/flair", f"{scratch}/run"))
        row("First step, 77,762 patches", f"{cost.seconds:.1f} s", f"{cost.megabytes:.0f} MB")
