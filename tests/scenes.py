"""Small generated scenes, and short ways to write, learn and read them."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
import yaml
from affine import Affine
from typer.testing import CliRunner

import terratutor
from terratutor.cli.main import app
from terratutor.data.statistics import Band

CRS = "EPSG:32631"
ORIGIN = Affine(0.5, 0, 500_000, 0, -0.5, 4_800_000)
RGB = ("red", "green", "blue")
COLOURS = np.array([[0, 0, 0], [200, 60, 50], [60, 180, 70], [40, 70, 190]])
QUICK = {"network": "pixel", "steps": 40, "crop": 8, "batch": 16, "learning_rate": 0.02, "int8": False}
REAL = Path(__file__).parents[2] / "shared" / "data"


def patches(height=48, width=64, seed=0):
    """(3, height, width) colours that tell the class, and the classes: codes 1-3 in squares of 8 px."""
    random = np.random.default_rng(seed)
    squares = random.integers(1, 4, (height // 8 + 1, width // 8 + 1))
    labels = np.kron(squares, np.ones((8, 8), int))[:height, :width].astype(np.uint8)
    return (COLOURS[labels].transpose(2, 0, 1) + random.integers(-9, 10, (3, height, width))).astype(np.uint8), labels


def moved(columns, rows=0, transform=ORIGIN):
    return transform @ Affine.translation(columns, rows)


def write(path, values, transform=ORIGIN, crs=CRS, names=None, driver="GTiff", after=None, **profile):
    values = values[None] if values.ndim == 2 else values
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    place = {"transform": transform, "crs": crs} if transform else {}
    with rasterio.open(path, "w", driver, width, height, count, dtype=values.dtype, **place, **profile) as file:
        file.write(values)
        if names:
            file.descriptions = names
        if after:
            after(file)
    return path


def read(path, band=1):
    with rasterio.open(path) as file:
        return file.read(band)


def square(row, col, side=8, transform=ORIGIN):
    return shapely.box(*(transform @ (col, row + side)), *(transform @ (col + side, row)))


def squares_of(labels):
    """The polygons and the codes of `patches`."""
    corners = [(row, col) for row in range(0, labels.shape[0], 8) for col in range(0, labels.shape[1], 8)]
    return [square(*corner) for corner in corners], [int(labels[corner]) for corner in corners]


def write_features(path, geometries, values, crs=CRS, field="class", **options):
    column = np.array(values, object if any(isinstance(value, str) for value in values) else None)
    wkb = shapely.to_wkb(np.array(geometries, object))
    kind = "Polygon" if path.suffix == ".shp" else "Unknown"
    pyogrio.raw.write(path, wkb, [column], [field], crs=crs, geometry_type=kind, **options)
    return path


def describe(folder, images="image.tif", labels="labels.tif", split=None, **keys):
    """Write a data set file. `split` holds more keys of `train`."""
    path = folder / "dataset.yaml"
    keys = {"train": {"images": images, "labels": labels, **(split or {})}, **keys}
    path.write_text(yaml.safe_dump(keys, allow_unicode=True, sort_keys=False), encoding="utf-8")
    return path


def plain(folder, **keys):
    """The usual scene and its data set file."""
    image, labels = patches()
    write(folder / "image.tif", image)
    write(folder / "labels.tif", labels)
    return describe(folder, **keys)


def learn(data, method=None, **settings):
    output = Path(data).parent / "run"
    return terratutor.train(data, output, method=method, settings=QUICK | settings, overwrite=True, device="cpu")


def mapped(model, image, **options):
    output = Path(image).parent / "map.tif"
    return read(terratutor.predict(model, image, output, overwrite=True, **options).maps[0])


def round_trip(data, image, expected, **options):
    """Training, evaluation and mapping all get a scene right."""
    result = learn(data)
    assert result.scores.miou == terratutor.evaluate(result.model, data).miou == 1
    np.testing.assert_array_equal(mapped(result.model, image, **options), expected)
    return result


def cli(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def command(*arguments):
    return [sys.executable, "-m", "terratutor", *map(str, arguments)]


def stop_when(arguments, ready, how):
    """Run the real command, and send it the signal `how` once `ready()`."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on ignoring it
    process = subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
    signal.signal(signal.SIGINT, before)
    deadline = time.monotonic() + 120
    try:
        while not ready():
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.01)
        process.send_signal(how)
        return process.communicate(timeout=60)[1], process.returncode
    finally:
        process.kill()


def write_flair(root, hidden=False):
    """FLAIR #2's layout, with patches of 32 px. With `hidden`, only a patch's date or series tells classes 1 and 2."""
    metadata, centroids = {}, {}
    zones = [("train", "D006_2020", 8), ("train", "D004_2021", 4), ("test", "D064_2021", 4)]
    for zone, (part, domain, count) in enumerate(zones):
        aerial, masks, sen = (
            root / (f"flair_{kind}_train" if part == "train" else f"flair_2_{kind}_test") / domain / "Z1_AU"
            for kind in ("aerial", "labels", "sen")
        )
        series = np.full((3, 10, 40, 40 * count), 1000, np.uint16)
        for at in range(count):
            number, summer = 100 * zone + at, at % 2
            image, labels = patches(32, 32, seed=number)
            if hidden:
                image, labels = (
                    COLOURS[np.where(labels < 3, 1, 3)].transpose(2, 0, 1),
                    np.where(labels < 3, 1 + summer, 3),
                )
            bands = np.concatenate([image, 60 * labels[None], 20 * labels[None]]).astype(np.uint8)
            write(aerial / "img" / f"IMG_{number:06}.tif", bands, moved(32 * at, 100 * zone))
            write(masks / "msk" / f"MSK_{number:06}.tif", labels.astype(np.uint8), moved(32 * at, 100 * zone))
            place = {"patch_centroid_x": 5e5, "patch_centroid_y": 48e5, "patch_centroid_z": 90.5}
            metadata[f"IMG_{number:06}"] = place | {
                "date": f"2021-0{3 + 4 * summer}-15",
                "time": "08h06",
                "camera": "UCE",
            }
            centroids[f"IMG_{number:06}.tif"] = [20, 40 * at + 20]
            series[1, 6, :, 40 * at :][:, :40] += 3000 * summer
        risks = np.zeros((3, 2, *series.shape[2:]), np.uint8)
        series[2], risks[2, 1] = 9000, 100
        (sen / "sen").mkdir(parents=True)
        np.save(sen / "sen" / "SEN2_data.npy", series)
        np.save(sen / "sen" / "SEN2_masks.npy", risks)
        (sen / "sen" / "SEN2_products.txt").write_text("".join(f"S2A_MSIL2A_20210{m}15T1040\n" for m in (3, 7, 9)))
    (root / "flair_aerial_metadata.json").write_text(json.dumps(metadata))
    (root / "flair-2_centroids_sp_to_patch.json").write_text(json.dumps(centroids))
    return root


def unit(names):
    """Bands that scaling leaves as they are."""
    return [Band(name=name, mean=0, std=1, low=0, high=1) for name in names]


def dates(seed=0, height=48, width=64):
    """Two images, where they differ, and the classes of each: a fifth of the squares of `patches` change."""
    (before, old), other = patches(height, width, seed), patches(height, width, seed + 50)[1]
    chosen = np.kron(np.random.default_rng(seed).random((height // 8, width // 8)) < 0.3, np.ones((8, 8), bool))
    new = np.where(chosen, other, old)
    noise = np.random.default_rng(seed + 1).integers(-9, 10, before.shape)
    later = (0.8 * COLOURS[new].transpose(2, 0, 1) + 30 + noise).astype(np.uint8)
    return before, later, (old != new).astype(np.uint8), np.stack([old, new])


def two_dates(folder, keys=None, **split):
    """The usual pair and its data set file. `split` holds other keys of `train`."""
    for name, values in zip(("before", "after", "labels"), dates(), strict=False):
        write(folder / f"{name}.tif", values)
    train = {"before": "before.tif", "after": "after.tif", "labels": "labels.tif"} | split
    (folder / "dataset.yaml").write_text(yaml.safe_dump({"train": train, **(keys or {})}))
    return folder / "dataset.yaml"
