"""Our own readers on damaged and oversized files: a clear refusal or the right result, and quickly."""

import copy
import json
import sys
import zipfile

import numpy as np
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scenes import ORIGIN, RGB, patches, plain, write

import terratutor
from terratutor import InputError
from terratutor.data.assembly import open_dataset
from terratutor.data.metadata import Metadata
from terratutor.geo.bands import open_sheets

IMAGE, LABELS = patches()
AWKWARD = [
    "",
    " ",
    ".",
    "..",
    "*",
    "[",
    "\0",
    "a" * 300,
    "nan",
    "-1",
    "1e999",
    "0x10",
    "٣",
    "\ud800",
    "~nobody",
    "=1+1",
]
SCALARS = st.sampled_from([None, True, 0, -1, 1, 2, 3, 255, 2**31, 10**30, 0.5, 1e-300, 1e300, "red", *AWKWARD])
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.sampled_from(["path", "1", "x"]), SCALARS)
many = settings(max_examples=settings().max_examples * 4)


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    return [place for key, child in children for place in ((*path, key), *places(child, (*path, key)))]


def mutated(keys, data):
    """With one value anywhere replaced or removed."""
    keys = parent = copy.deepcopy(keys)
    *above, last = data.draw(st.sampled_from(places(keys)))
    for key in above:
        parent = parent[key]
    if data.draw(st.integers(0, 5)):
        parent[last] = data.draw(VALUES)
    else:
        del parent[last]
    return keys


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = plain(tmp_path_factory.mktemp("fuzz")).parent
    write(folder / "height.tif", LABELS.astype(np.float32))
    return folder


@many
@given(st.data())
def test_a_data_set_file_with_any_value_anywhere(folder, data):
    train = {
        "images": ["image.tif"],
        "layers": {"height": {"path": "height.tif", "minus": "height.tif"}},
        "labels": {"path": "labels.tif"},
        "mask": {"path": "labels.tif", "exclude": [9], "bits": [7]},
    }
    classes = {1: {"name": "a", "color": "#102030", "from": [1]}, 2: "b", 3: {"color": [1, 2, 3]}}
    keys = {"bands": list(RGB), "privileged": ["height"], "inputs": list(RGB), "pixel_size": 0.5, "classes": classes}
    keys |= {"ignore": [0], "scored": [1, 2], "train": train, "layout": None, "metadata": None, "series": None}
    (folder / "fuzzed.yaml").write_text(yaml.safe_dump(mutated(keys, data)))
    try:
        dataset = open_dataset(folder / "fuzzed.yaml")
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert dataset.splits["train"].sheets[0].grid.shape == LABELS.shape


@many
@given(st.data())
def test_a_model_card_with_any_value_anywhere(model, folder, data):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(folder / "fuzzed.ttm", "w") as target:
        card = json.loads(source.read("card.json")) | {"scores": {}, "provenance": {"method": "supervised"}}
        for name in source.namelist():
            target.writestr(name, json.dumps(mutated(card, data)) if name == "card.json" else source.read(name))
    try:
        "".join(map(str, terratutor.info(folder / "fuzzed.ttm").view())).encode()
        result = terratutor.predict_array(folder / "fuzzed.ttm", IMAGE)
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        np.testing.assert_array_equal(result.legend.to_indices(result.map.values), LABELS - 1)


@many
@given(st.data())
def test_metadata_with_any_value_anywhere(folder, data):
    entry = {"patch_centroid_x": 5e5, "patch_centroid_z": 90.5, "date": "2021-01-15", "time": "08h06", "camera": "UCE"}
    (folder / "fuzzed.json").write_text(json.dumps(keys := mutated({"image": entry, "other": entry.copy()}, data)))
    try:
        metadata = Metadata(folder / "fuzzed.json")
        values = metadata.read(open_sheets([str(folder / "image.tif")])[0], metadata.names())
    except InputError as error:
        assert "fuzzed.json" in str(error)
    else:
        intact = [keys["image"].get(key) == value for key, value in entry.items()]
        np.testing.assert_array_equal(values[intact], np.array([5e5, 90.5, 15, 486, 1])[intact])


CORNERS = [(row, col) for row in range(0, 48, 16) for col in range(0, 64, 16)]
POINTS = [["x", "y", "reference", "stratum", "strat_area"]] + [
    [*(ORIGIN @ (col + 0.5, row + 0.5)), LABELS[row, col], LABELS[row, col], 0.0256] for row, col in CORNERS
]


@many
@given(st.integers(0, len(CORNERS)), st.integers(0, 4), st.sampled_from([*AWKWARD, '"', ",", "\n", "1e300", "1e-320"]))
@example(1, 0, "1e300")
def test_a_table_of_points_with_anything_in_a_cell(folder, row, column, text):
    cells = [list(map(str, line)) for line in POINTS]
    cells[row][column] = text
    (folder / "points.csv").write_bytes("\n".join(map(",".join, cells)).encode(errors="surrogatepass"))
    try:
        scores = terratutor.assess(folder / "labels.tif", folder / "points.csv")
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert np.trace(scores.confusion) >= len(CORNERS) - 1


def oversized(folder, model):
    """Arguments that name a file past a stated limit, which would fill the memory if it were read."""
    for name in ("huge.yaml", "huge.csv", "huge.json"):
        with (folder / name).open("wb") as file:
            file.truncate(8 << 30)
    laughs = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 10)]
    (folder / "laughs.yaml").write_text("\n".join(["a0: &a0 x", *laughs]))
    (folder / "deep.yaml").write_text("train: " + "[" * 99 + "]" * 99)
    (folder / "meta.yaml").write_text("metadata: huge.json\ntrain: {images: image.tif, labels: labels.tif}")
    with zipfile.ZipFile(folder / "bomb.ttm", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("card.json", b" " * (64 << 20))
    for name, side, count in (
        ("vast.vrt", 2_000_000_000, 3),
        ("vast-map.vrt", 2_000_000_000, 1),
        ("bands.vrt", 9, 999),
    ):
        bands = "".join(f'<VRTRasterBand dataType="Byte" band="{band + 1}"/>' for band in range(count))
        (folder / name).write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{bands}</VRTDataset>')
    return [
        *(f"check {name}" for name in ("huge.yaml", "huge.csv", "laughs.yaml", "deep.yaml")),
        "check --images vast.vrt --labels vast-map.vrt",
        "train meta.yaml -o run --method metadata --set network=pixel",
        "info bomb.ttm",
        f"predict {model} vast.vrt -o map.tif",
        f"predict {model} bands.vrt -o map.tif",
        "assess labels.tif huge.csv",
        "assess vast-map.vrt vast-map.vrt",
        "sample vast-map.vrt -o sample.csv",
        "change vast-map.vrt vast-map.vrt -o change.tif",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
def test_inputs_past_the_limits_are_refused_quickly_in_little_memory(folder, model):
    from processes import Command

    for line in oversized(folder, model):
        status, message = Command(*line.split(), folder=folder, more_memory=500 << 20).wait(seconds=20)
        assert (status, message.count("Error:"), "Traceback" in message) == (2, 1, False), (line, message)
        assert "limit" in message or "1 to 512" in message, (line, message)
