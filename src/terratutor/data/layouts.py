"""Public data sets as they lie on disk: FLAIR #1 and #2, FLAIR-HUB, HRSCD and the Data Fusion Contest 2015."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from terratutor.data.known_legends import FLAIR_BANDS, FLAIR_HUB_SCORED, FLAIR_SCORED
from terratutor.data.series import CENTROIDS
from terratutor.data.split_list import read_split_list
from terratutor.errors import InputError
from terratutor.geo.companions import ByName
from terratutor.geo.files import walk
from terratutor.geo.imagery import Layer

_FLAIR = re.compile(r"(IMG|MSK)_(\d+)\.tiff?$", re.IGNORECASE)
_HUB = re.compile(r"(D\w+-\d{4})_(AERIAL_RGBI|DEM_ELEV|AERIAL_LABEL-COSIA)_([^/\\]+)\.tiff?$", re.IGNORECASE)
_DFC = re.compile(r"(BE_ORTHO_\d+|label|[^/\\]*dsm[^/\\]*?)_(\d{6}_\d{5})[^/\\]*$", re.IGNORECASE)
_HRSCD = re.compile(
    r"(images_20(?:06|12)|labels_change|labels_land_cover_20(?:06|12))[/\\].*?(\d\d)-\d{4}-(\d{4}-\d{4})[^/\\]*$",
    re.IGNORECASE,
)
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val(?:id|idation)?|test)(?![a-z])", re.IGNORECASE)

_FLAIR_2_VALIDATION = {"004", "014", "029", "031", "058", "066", "067", "077"}
_FLAIR_1_VALIDATION = _FLAIR_2_VALIDATION - {"077"} | {"070"}
_DFC_TEST_TILE = "315140_56865"

_FLAIR_KEYS = {
    "bands": FLAIR_BANDS,
    "privileged": ("nir", "height"),
    "classes": "flair",
    "scored": FLAIR_SCORED,
}
_HUB_KEYS = {"bands": FLAIR_BANDS[:4], "classes": "flair-hub", "scored": FLAIR_HUB_SCORED}


@dataclass
class Listed:
    """The files of one split, already paired. Only the images' headers need be opened to start."""

    images: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    heights: dict[str, str] = field(default_factory=dict)
    after: dict[str, str] = field(default_factory=dict)
    cover: tuple[dict[str, str], dict[str, str]] = field(default_factory=lambda: ({}, {}))
    """For change: each image's later one, and the land cover of the two dates."""
    terrain_band: int | None = None
    """Where the height files hold a terrain model too, to take from their first band."""

    def add(self, image: str, labels: str | None, height: str | None = None) -> None:
        self.images.append(image)
        if labels:
            self.labels[image] = labels
        if height:
            self.heights[image] = height

    def layers(self) -> dict[str, Layer]:
        terrain = None if self.terrain_band is None else ByName(self.heights, self.terrain_band)
        return {"height": Layer(ByName(self.heights), terrain)} if self.heights else {}


@dataclass(frozen=True)
class Layout:
    keys: dict[str, Any]
    """Keys of the data set file that the layout implies."""
    splits: dict[str, Listed]


def read_root(root: Path) -> Layout:
    files = walk(str(root))
    if any(_HUB.search(file) for file in files):
        lists = sorted(path for path in root.glob("**/*.csv") if _split_of(path.stem) == "train")
        return read_lists(lists[0]) if len(lists) == 1 else _hub({"train": files})
    if any(_FLAIR.search(file) for file in files):
        return _flair(root, files)
    if any(_HRSCD.search(file.removeprefix(str(root))) for file in files):
        return _hrscd(root, files)
    if any(Path(file).name.upper().startswith("BE_ORTHO_") for file in files):
        return _dfc(files)
    raise InputError(
        f"{root} is no known layout (FLAIR, FLAIR-HUB, HRSCD, Data Fusion Contest 2015). "
        "Give a data set file, or --images and --labels."
    )


def read_lists(path: Path) -> Layout:
    """A split list, and those beside it whose names differ only in the word train, val or test."""
    pattern = _SPLIT_WORD.sub("", path.name).casefold()
    lists = {_split_of(path.stem) or "train": path}
    for other in sorted(path.parent.iterdir()) if _split_of(path.stem) and path.exists() else ():
        if _SPLIT_WORD.sub("", other.name).casefold() == pattern:
            lists.setdefault(_split_of(other.stem) or "train", other)
    return from_lists(lists)


def from_lists(lists: dict[str, Path]) -> Layout:
    rows = {name: read_split_list(path) for name, path in lists.items()}
    first = next(iter(rows.values()))[0]
    if any(_HUB.search(file) for file in first):
        return _hub({name: [file for row in table for file in row] for name, table in rows.items()})
    splits: dict[str, Listed] = defaultdict(Listed)
    for name, table in rows.items():
        for row in dict.fromkeys(map(tuple, table)):
            image, *rest = sorted(row, key=lambda file: Path(file).name.upper().startswith("MSK_"))
            splits[name].add(image, rest[0] if rest else None)
    return Layout(_FLAIR_KEYS if _FLAIR.search(first[0]) else {}, splits)


def _split_of(name: str) -> str | None:
    words = _SPLIT_WORD.findall(name)
    return {"tr": "train", "va": "val", "te": "test"}[words[-1][:2].lower()] if words else None


def _flair(root: Path, files: Sequence[str]) -> Layout:
    """The folder tells test from training data, since some domains are in both test sets."""
    found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for file in files:
        if match := _FLAIR.search(file):
            folder = os.path.dirname(file).removeprefix(str(root)).lower()  # noqa: PTH120
            contest = re.search(r"flair\W?_?([12])[^/\\]*test", folder)
            part = "train" if _split_of(folder) != "test" else f"test{contest[1] if contest else ''}"
            found[part, match[1].upper()][match[2]] = file
    tests = sorted(part for part, kind in found if part != "train" and kind == "IMG")
    validation = _FLAIR_1_VALIDATION if tests == ["test1"] else _FLAIR_2_VALIDATION
    any_mask = {key: file for (_, kind), group in found.items() if kind == "MSK" for key, file in group.items()}
    splits: dict[str, Listed] = defaultdict(Listed)
    for part in ("train", *tests):
        for key, image in found[part, "IMG"].items():
            domain = re.search(r"[/\\]D(\d{3})_\d{4}[/\\]", image)
            name = "val" if domain and domain[1] in validation else "train"
            name = name if part == "train" else "test" if part == tests[-1] else f"test-flair{part[4:]}"
            splits[name].add(image, found[part, "MSK"].get(key) or any_mask.get(key))
    if "train" not in splits and "val" in splits:
        splits["train"] = splits.pop("val")
    return Layout(_FLAIR_KEYS | _flair_context(root.absolute()), _with_labels(splits))


def _flair_context(root: Path) -> dict[str, str]:
    def near(*patterns: str) -> list[Path]:
        return [path for pattern in patterns for depth in ("", "*/") for path in sorted(root.glob(depth + pattern))]

    metadata = near("flair_aerial_metadata.json", "flair-1_metadata_aerial.json")
    return ({"metadata": str(metadata[0])} if metadata else {}) | ({"series": str(root)} if near(CENTROIDS) else {})


def _hub(files: dict[str, list[str]]) -> Layout:
    splits = {name: Listed(terrain_band=1) for name in files}
    for name, group in files.items():
        for kinds in _grouped((m[1] + m[3], m[2].upper(), f) for f in group if (m := _HUB.search(f))):
            if "AERIAL_RGBI" in kinds:
                splits[name].add(kinds["AERIAL_RGBI"], kinds.get("AERIAL_LABEL-COSIA"), kinds.get("DEM_ELEV"))
    heights = any(split.heights for split in splits.values())
    return Layout({**_HUB_KEYS, "privileged": ("nir", "height")[: 1 + heights]}, _with_labels(splits))


def _dfc(files: Sequence[str]) -> Layout:
    splits: dict[str, Listed] = defaultdict(Listed)
    matches = [(file, match) for file in files if (match := _DFC.search(file))]
    tiles = _grouped((m[2], "dsm" if "dsm" in m[1].lower() else m[1][:2].lower(), f) for f, m in matches)
    for kinds in (kinds for kinds in tiles if "be" in kinds):
        name = "unlabelled" if "la" not in kinds else "test" if _DFC_TEST_TILE in kinds["la"] else "train"
        splits[name].add(kinds["be"], kinds.get("la"), kinds.get("dsm"))
    privileged = ("height",) if any(split.heights for split in splits.values()) else ()
    return Layout({"bands": FLAIR_BANDS[:3], "privileged": privileged, "classes": "dfc2015"}, splits)


def _hrscd(root: Path, files: Sequence[str]) -> Layout:
    """It has no official split."""
    train, matches = Listed(), [(f, m) for f in files if (m := _HRSCD.search(f.removeprefix(str(root))))]
    for kinds in _grouped((m[2] + m[3], m[1].lower(), file) for file, m in matches):
        if {"images_2006", "images_2012"} <= set(kinds):
            image = kinds["images_2006"]
            train.add(image, kinds.get("labels_change"))
            train.after[image] = kinds["images_2012"]
            for cover, year in zip(train.cover, (2006, 2012), strict=True):
                if file := kinds.get(f"labels_land_cover_{year}"):
                    cover[image] = file
    if not train.images:
        raise InputError(f"{root} has no tile in both images_2006 and images_2012. Fetch both; they come apart.")
    return Layout({"bands": FLAIR_BANDS[:3], "classes": "hrscd", "ignore": (0,)}, {"train": train})


def _grouped(files: Iterable[tuple[str, str, str]]) -> list[dict[str, str]]:
    """From (patch, kind, file) to each patch's files by kind."""
    patches: dict[str, dict[str, str]] = defaultdict(dict)
    for patch, kind, file in files:
        patches[patch][kind] = file
    return list(patches.values())


def _with_labels(splits: dict[str, Listed]) -> dict[str, Listed]:
    """Test labels are a separate download, and the rest is of use without them."""
    return {name: split for name, split in splits.items() if split.labels or not name.startswith("test")}
