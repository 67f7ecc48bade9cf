"""A small invented town, in which colour alone leaves doubts that near infrared and height settle.

Flat roofs are the grey of car parks, and only height and a shadow tell them apart. Trees are the green of
lawns, but tall; ponds are as dark as shadows, but black in the near infrared.
"""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from affine import Affine
from numpy.typing import NDArray
from scipy import ndimage

from terratutor.geo.cog import write_part
from terratutor.outputs import write_text

BANDS = ("red", "green", "blue", "nir", "height")
BUILDING, PAVING, GRASS, TREE, WATER, FIELD = range(1, 7)
_CLASSES = {
    BUILDING: ("building", "#d8412f"),
    PAVING: ("paving", "#8d8d8d"),
    GRASS: ("grass", "#a5d96a"),
    TREE: ("tree", "#1d7a34"),
    WATER: ("water", "#1f66c1"),
    FIELD: ("field", "#e9cf4a"),
}
_BLOCK = 64
_SPLITS = ("train", "val", "test")
TOWN_FILES = ("dataset.yaml", "town.tif", *(f"{split}{part}.tif" for split in _SPLITS for part in ("", "-labels")))


def draw_town(side: int, seed: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """(5, side, side) bands and (side, side) class codes."""
    random = np.random.default_rng(seed)
    bands, labels = np.zeros((len(BANDS), side, side)), np.zeros((side, side), np.uint8)
    rows, cols = np.ogrid[:side, :side]

    def paint(where: Any, code: int, colour: Any, nir: float, height: float = 0, spread: float = 9) -> None:
        labels[where] = code
        shade = random.normal(0, spread) + random.normal(0, spread / 2, 4)
        for band, value in zip(bands, (*np.add((*colour, nir), shade), height), strict=True):
            band[where] = value

    def box(row: int, col: int, least: int, most: int) -> Any:
        height, width = random.integers(least, most, 2)
        top, left = row + random.integers(_BLOCK - 8 - height), col + random.integers(_BLOCK - 8 - width)
        return np.s_[top : top + height, left : left + width]

    def disc(row: int, col: int, radius: float) -> Any:
        y, x = np.add((row, col), random.uniform(radius, _BLOCK - 8 - radius, 2))
        return (rows - y) ** 2 + ((cols - x) * random.uniform(1, 1.3)) ** 2 < radius**2

    paint(np.s_[:], PAVING, (125, 125, 128), 90, spread=3)
    for row, col in np.ndindex(side // _BLOCK + 1, side // _BLOCK + 1):
        row, col, use = row * _BLOCK + 4, col * _BLOCK + 4, random.random()
        plot = np.s_[row : row + _BLOCK - 8, col : col + _BLOCK - 8]
        if use < 0.18:
            paint(plot, FIELD, ((150, 132, 92), (108, 128, 76))[random.integers(2)], 135)
            bands[:3, *plot] += 7 * np.sin(np.arange(side)[plot[1]] * 1.3)
            continue
        paint(plot, GRASS, (92, 122, 70), 170)
        if use < 0.36:
            paint(disc(row, col, random.uniform(12, 24)), WATER, (52, 74, 66), 18)
        elif use > 0.5:
            paint(box(row, col, 14, 30), PAVING, (135, 135, 135), 95, spread=18)
            for _ in range(random.integers(1, 4)):
                roof = (165, 105, 85) if random.random() < 0.3 else (135, 135, 135)
                paint(box(row, col, 12, 26), BUILDING, roof, 100, random.uniform(18, 60), spread=18)
        for _ in range(random.integers(1, 9 if use < 0.5 else 4)):
            paint(disc(row, col, random.uniform(5, 11)), TREE, (78, 110, 62), 195, random.uniform(25, 70))

    leaves = ndimage.gaussian_filter(random.normal(0, 22, labels.shape), 1) * (labels == TREE)
    shaded = np.max([np.roll(bands[4], (step, step), (0, 1)) - 14 * step for step in (1, 2, 3)], 0) > bands[4]
    bands[:4] = ndimage.gaussian_filter((bands[:4] + leaves) * np.where(shaded, 0.7, 1), (0, 0.7, 0.7))
    bands += random.normal(0, 1, bands.shape) * np.array([9, 9, 9, 4, 1])[:, None, None]
    return bands.clip(0, 255).astype(np.uint8), labels


def write_town(folder: Path, side: int = 768) -> Path:
    """A data set with labels on a small corner of its training sheet, and `town.tif`: RGB alone, to map."""

    def write(name: str, values: NDArray[np.uint8], place: int, names: tuple[str, ...] = ()) -> None:
        transform = Affine(0.5, 0, 500_000 + 1000 * place, 0, -0.5, 4_800_000)
        write_part(folder / name, values, names, crs="EPSG:32631", transform=transform, compress="deflate")

    keys: dict[str, Any] = {"privileged": list(BANDS[3:]), "ignore": [0]}
    keys["classes"] = {code: {"name": name, "color": colour} for code, (name, colour) in _CLASSES.items()}
    for place, split in enumerate(_SPLITS):
        bands, labels = draw_town(side if split == "train" else side * 2 // 3, place)
        if split == "train":
            corner = max(side // 4, 192)
            labels[corner:], labels[:, corner:] = 0, 0
        write(f"{split}.tif", bands, place, BANDS)
        write(f"{split}-labels.tif", labels[None], place)
        keys[split] = {"images": f"{split}.tif", "labels": f"{split}-labels.tif"}
    write("town.tif", draw_town(side, 3)[0][:3], 3, BANDS[:3])
    path = folder / "dataset.yaml"
    write_text(path, yaml.safe_dump(keys, sort_keys=False, default_flow_style=None))
    return path
