"""Known layouts and split lists, on generated files; and the real data where it is at hand."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from scenes import CRS, ORIGIN, QUICK, REAL, moved, patches, read, write

import terratutor
from terratutor import InputError
from terratutor.data.assembly import open_dataset

LOCAL = 'LOCAL_CS["unnamed",UNIT["metre",1]]'
PATCHES = [
    ("flair_aerial_train", "flair_labels_train", "D006_2020"),
    ("flair_aerial_train", "flair_labels_train", "D007_2020"),
    ("flair_aerial_train", "flair_labels_train", "D004_2021"),
    ("flair_1_aerial_test", "flair_1_labels_test", "D015_2020"),
    ("toy/flair_2_toy_aerial_test", "toy/flair_2_toy_labels_test", "D015_2020"),
]


def flair_labels(number):
    return np.array([0, 1, 5, 18], np.uint8)[patches(32, 32, number)[1]]


@pytest.fixture(scope="module")
def flair(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("flair"), []
    for number, (images, labels, domain) in enumerate(PATCHES):
        rgb, place = patches(32, 32, number)[0], moved(100 * number)
        rows.append(
            (f"{images}/{domain}/Z1_UU/img/IMG_{number:06}.tif", f"{labels}/{domain}/Z1_UU/msk/MSK_{number:06}.tif")
        )
        write(root / rows[-1][0], np.vstack([rgb, rgb[:2]]), place)
        write(root / rows[-1][1], flair_labels(number), place, LOCAL)
    return root, rows


def ids(dataset):
    return {name: [int(sheet.path[-10:-4]) for sheet in split.sheets] for name, split in dataset.splits.items()}


def test_flair_has_its_official_split_legend_score_and_submission(flair, tmp_path):
    root, _ = flair
    dataset = open_dataset(root)
    assert ids(dataset) == {"train": [0, 1], "val": [2], "test": [4], "test-flair1": [3]}
    assert (dataset.privileged, dataset.legend.scored) == (("nir", "height"), tuple(range(1, 13)))
    result = terratutor.train(root, tmp_path / "run", settings=QUICK | {"steps": 100})
    assert result.scores.miou == terratutor.evaluate(result.model, root, split="test-flair1").miou == 1
    maps = terratutor.predict(
        result.model, root / "toy/flair_2_toy_aerial_test", tmp_path / "out", submission=True
    ).maps
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["PRED_000004.tif"]
    np.testing.assert_array_equal(read(maps[0]), np.minimum(flair_labels(4) - 1, 12))
    with rasterio.open(maps[0]) as file:
        assert (file.dtypes[0], file.compression.name) == ("uint8", "lzw")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").replace("/", "\\").encode("utf-8-sig"),
        lambda text: ("Image;Mask\n" + text.replace(",", ";").replace("\n", ";\n;;\n\n")).encode(),
        lambda text: text.replace("flair_", "/home/someone/data/flair_").replace(",", ", ").encode(),
        lambda text: text.upper().replace(",", "\t").encode(),
    ],
)
def test_split_lists_as_people_save_them(flair, save):
    root, rows = flair
    for name, chosen in (("train", rows[:2]), ("val", rows[3:4])):
        (root / f"paths-{name}.csv").write_bytes(save("".join(f"{image},{mask}\n" for image, mask in chosen)))
    (root / "lists.yaml").write_text("train: paths-train.csv\nval: paths-val.csv\n")
    for data in ("paths-train.csv", "lists.yaml"):
        dataset = open_dataset(root / data)
        assert ids(dataset) == {"train": [0, 1], "val": [3]}
        np.testing.assert_array_equal(dataset.decode(dataset.splits["val"].chunks[0])[1] + 1, flair_labels(3))


def test_a_list_names_the_line_of_a_missing_file(flair):
    root, rows = flair
    (root / "bad.csv").write_text(f"{','.join(rows[0])}\n{rows[1][0]},lost/MSK_9.tif\n")
    with pytest.raises(InputError, match=r"bad\.csv, line 2: lost/MSK_9\.tif does not exist"):
        open_dataset(root / "bad.csv")


def test_a_data_set_file_can_change_a_layouts_keys(flair):
    (flair[0] / "own.yaml").write_text("layout: .\npixel_size: 1\ninputs: [nir]\n")
    dataset = open_dataset(flair[0] / "own.yaml")
    assert (dataset.pixel_size, dataset.inputs, dataset.privileged) == (1, ("nir",), ("height",))


def test_flair_hub(tmp_path):
    lines = []
    for number in range(3):
        (rgb, labels), place = patches(32, 32, number), moved(100 * number)
        rasters = {
            "AERIAL_RGBI": np.vstack([rgb, rgb[:1]]),
            "DEM_ELEV": np.stack([100.0 + labels, np.full(labels.shape, 100)]).astype(np.float32),
            "AERIAL_LABEL-COSIA": labels - 1,
        }
        names = [f"D006-2020_{kind}/FF-S1-14/D006-2020_{kind}_FF-S1-14_5-{number}.tif" for kind in rasters]
        for name, values in zip(names, rasters.values(), strict=True):
            write(tmp_path / name, values, place)
        lines.append(";".join([f"D006-2020_FF-S1-14_5-{number}", *(f"../{name}" for name in names)]))
    assert len(open_dataset(tmp_path).splits["train"].sheets) == 3
    for name, line in zip(("TRAIN", "VALID", "TEST"), lines, strict=True):
        (tmp_path / f"{name}_FLAIR-INC.csv").write_text(f"patch_id;{';'.join(rasters)}\n{line}\n")
    dataset = open_dataset(tmp_path)
    values, indices = dataset.decode(dataset.splits["test"].chunks[0])
    np.testing.assert_array_equal([values[4], indices + 1], [labels, labels])
    assert [item.name for item in dataset.legend.classes[:3]] == ["building", "greenhouse", "swimming pool"]


def test_data_fusion_contest_2015(tmp_path):
    colours = np.array([[0, 0, 0], [0, 0, 255], [0, 255, 0], [0, 0, 128]], np.uint8)
    for number, tile in enumerate(("315135_56865", "315140_56865")):
        (rgb, labels), place = patches(32, 32, number), moved(100 * number, transform=ORIGIN)
        write(tmp_path / f"BE_ORTHO_27032011_{tile}.tif", rgb, place)
        write(tmp_path / f"label_{tile}.tif", colours[labels].transpose(2, 0, 1), None)
        write(tmp_path / f"dsm_{tile}.tif", labels[::2, ::2].astype(np.float32), place @ Affine.scale(2), CRS)
    dataset = open_dataset(tmp_path)
    assert dataset.privileged == ("height",)
    np.testing.assert_array_equal(dataset.decode(dataset.splits["test"].chunks[0])[1], np.array([0, 1, 3, 7])[labels])


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no known layout"):
        open_dataset(tmp_path)


@pytest.mark.skipif(not REAL.exists(), reason="the real imagery is not beside the checkout")
@pytest.mark.parametrize(
    ("data", "size"), [("amazon/dataset.yaml", 9.9), ("flair-sample", 0.2), ("herault/parcels.yaml", 0.4)]
)
def test_real_data_passes_check(data, size):
    summary = terratutor.check(REAL / data)
    assert summary.pixel_size == size
    assert summary.splits["val"].labelled > 0
