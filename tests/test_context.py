"""Inputs beside the image: metadata, series and noise."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import ORIGIN, QUICK, RGB, cli, learn, mapped, moved, patches, plain, read, write, write_flair

import terratutor
from terratutor import InputError
from terratutor.data.context import noise_at
from terratutor.data.metadata import Metadata
from terratutor.data.series import Series, monthly_means
from terratutor.geo.bands import open_sheets
from terratutor.geo.grid import Grid, Window

NAMES = ["x", "y", "altitude", "date", "time", "camera"]
TABLE = "image,x,y,altitude,date,time,camera\na.tif,1.5,2,30,2021-02-01,08:06,UCE-M3\n"


@pytest.fixture(scope="module")
def seasons(tmp_path_factory):
    return write_flair(tmp_path_factory.mktemp("seasons"), hidden=True)


@pytest.fixture
def sheet(tmp_path):
    return open_sheets([str(write(tmp_path / "A.tif", patches()[0]))])[0]


def train(data, folder, method, **settings):
    return terratutor.train(data, folder, method=method, settings=QUICK | {"steps": 80} | settings, device="cpu")


def test_the_image_alone_cannot_tell_the_seasons(tmp_path, seasons):
    assert train(seasons, tmp_path, "supervised").scores.miou < 0.6


@pytest.mark.parametrize("fusion", ["late", "scaled", "mid"])
def test_metadata_tells_them(tmp_path, seasons, fusion):
    result = train(seasons, tmp_path, "metadata", **{"metadata.fusion": fusion})
    assert result.scores.miou == 1

    folder, metadata = seasons / "flair_2_aerial_test", seasons / "flair_aerial_metadata.json"
    assert cli("predict", result.model, folder, "-o", tmp_path / "map.tif", "--metadata", metadata).exit_code == 0
    masks = sorted((seasons / "flair_2_labels_test").rglob("MSK*"))
    np.testing.assert_array_equal(read(tmp_path / "map.tif"), np.hstack([read(path) for path in masks]))


def test_a_series_tells_them(tmp_path, seasons):
    assert train(seasons, tmp_path, "satellite", steps=60, batch=4, crop=16, learning_rate=0.01).scores.miou == 1


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "sep=,\nFlights of 2021,,\n\n" + TABLE,
        "\ufeff" + TABLE.replace(",", ";").replace("1.5", "1,5").replace("\n", "\r\n") + ";;\r\n",
        TABLE.replace(",", "\t").replace("a.tif", r"C:\ortho\A").upper(),
        TABLE.replace("08:06", "8:06:00 AM").replace("2021-02-01", "2021/02/01") + TABLE.replace("a.tif", "b")[36:],
    ],
)
def test_metadata_as_spreadsheets_save_it(tmp_path, sheet, text):
    (tmp_path / "m.csv").write_text(text, encoding="utf-8", newline="")
    assert Metadata(tmp_path / "m.csv").read(sheet, NAMES).tolist() == [1.5, 2, 30, 32, 486, 1]


def test_flairs_nodata_altitudes_are_unknown(tmp_path, sheet):
    entry = {"patch_centroid_z": -99999.0, "date": "2021-05-28", "time": "08h06", "camera": "IGN"}
    (tmp_path / "m.json").write_text(json.dumps({"A": entry}))
    metadata = Metadata(tmp_path / "m.json")
    np.testing.assert_array_equal(metadata.read(sheet, metadata.names()), [np.nan, 148, 486, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("2021-02-01", "01/02/2021"), r"line 2: the date is '01/02/2021'. Write it as 2021"),
        (TABLE.replace(",30,", ',"1,662",'), "altitude is '1,662'"),
        (TABLE.replace("08:06", "25h00"), "the time is '25h00'"),
        (TABLE.replace("a.tif", "b.tif"), r"no entry for .*A\.tif"),
        (TABLE.replace("image", "picture"), "Add `image`"),
        (TABLE.replace(",camera", ",make"), "has no camera"),
        (TABLE + "A,9,2,30,2021-02-01,08:06,UCE-M3\n", "line 3 is a second, different entry"),
        (TABLE.replace("1.5", "1,5"), "line 2 has 8 cells under 7 titles"),
    ],
)
def test_bad_metadata_is_refused(tmp_path, sheet, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        Metadata(tmp_path / "m.csv").read(sheet, NAMES)


@given(st.data(), st.sampled_from(["m.csv", "m.json"]))
def test_damaged_metadata_is_read_or_refused(tmp_path_factory, data, name):
    folder = tmp_path_factory.mktemp("fuzz")
    text = TABLE if name == "m.csv" else json.dumps({"a": {"x": 1.5, "date": "2021-02-01", "time": "08h06"}})
    start = data.draw(st.integers(0, len(text)))
    (folder / name).write_bytes(text[:start].encode() + data.draw(st.binary(max_size=4)) + text[start + 2 :].encode())
    metadata, sheet = Metadata(folder / name), type("Sheet", (), {"path": "a.tif"})
    try:
        assert not np.isinf(metadata.read(sheet, metadata.names())).any()
    except InputError as error:
        assert name in str(error)


def test_the_cloud_filter_and_the_monthly_means():
    values = np.array([1000, 3000, 8000, 500, 700], np.uint16).reshape(5, 1, 1, 1).repeat(4, axis=3)
    risks = np.zeros((5, 2, 1, 4), np.uint8)
    risks[1, 1, 0] = 59, 59, 59, 100  # one pixel in four
    risks[2, :, 0] = (60, 0, 0, 0), (0, 60, 0, 0)  # half, between snow and cloud
    risks[4, 0] = 100
    means = monthly_means(values, risks, np.array([3, 3, 3, 12, 5]))[:, 0, 0, 0]
    np.testing.assert_array_equal(means, [np.nan, np.nan, 2000, *[np.nan] * 8, 500])


def test_a_series_is_cut_around_its_patch_and_refused_if_damaged(tmp_path):
    root = write_flair(tmp_path)
    path = next(root.glob("flair_sen_train/D006*/**/*_data.npy"))
    np.save(path, np.broadcast_to(np.arange(320, dtype=np.uint16), (3, 10, 40, 320)))
    (sheet,) = open_sheets([str(next(root.rglob("IMG_000002.tif")))])
    assert Series(root).read(sheet, ["B8"])[2, 0, 0].tolist() == list(range(80, 120))
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match=r"_data\.npy cannot be read"):
        train(root, tmp_path / "run", "satellite")


def test_noise_is_normal_and_belongs_to_the_ground():
    grid = Grid(300, 400, ORIGIN, None)
    noise = noise_at(grid, 2)
    assert (noise.mean(), noise.std(), (noise > 1.96).mean()) == pytest.approx((0, 1, 0.025), abs=0.005)
    for one, other in ((noise[0], noise[1]), (noise[:, 1:], noise[:, :-1]), (noise[..., 1:], noise[..., :-1])):
        assert abs((one * other).mean()) < 0.01
    np.testing.assert_array_equal(noise_at(grid.crop(Window(7, 9, 50, 60)), 2), noise[:, 7:57, 9:69])


@pytest.mark.parametrize("flips", [False, True])
def test_a_noisy_map_does_not_depend_on_the_tiling(tmp_path, request, flips):
    model = learn(plain(tmp_path, privileged=["blue"]), "naive", **{"naive.fill": "salt-and-pepper"}).model
    image = write(tmp_path / "large.tif", patches(150, 170)[0], moved(500), names=RGB)
    whole = mapped(model, image, flips=flips)
    assert len(np.unique(whole[:8, :8])) > 1
    request.getfixturevalue("small_tiles")
    np.testing.assert_array_equal(mapped(model, image, flips=flips), whole)
