"""Train, map and score on NumPy arrays, in a few seconds and with no download.

python examples/arrays.py
"""

import tempfile
from pathlib import Path

import numpy as np
from affine import Affine

import terratutor
from terratutor import Array, OneScene

COLOURS = np.array([[40, 70, 150], [40, 120, 50], [190, 170, 120]])  # of water, forest and sand


def landscape(seed):
    """(3, height, width) colours, and the class of each pixel: 1, 2 or 3."""
    random = np.random.default_rng(seed)
    classes = random.integers(3, size=(12, 12)).repeat(16, axis=0).repeat(16, axis=1)
    image = COLOURS[classes].transpose(2, 0, 1) + random.normal(0, 12, (3, *classes.shape))
    return image.clip(0, 255).astype(np.uint8), classes + 1


def main(folder):
    place = {"transform": Affine(10, 0, 500_000, 0, -10, 4_800_000), "crs": "EPSG:32631"}
    image, labels = landscape(seed=0)
    scene = OneScene(Array(image, ("red", "green", "blue"), **place), Array(labels, **place))
    run = terratutor.train(scene, folder, settings={"network": "pixel", "crop": 16, "steps": 100})

    image, truth = landscape(seed=1)
    result = terratutor.predict_array(run.model, image, probabilities=True)
    print(f"Mean confidence: {result.probabilities.values.max(axis=0).mean():.2f}")
    return terratutor.assess(result.map, truth)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"mIoU: {main(Path(scratch)).miou:.3f}")
