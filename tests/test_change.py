"""Two dates: the data, the networks and the maps."""

import json
import pickle

import numpy as np
import onnxruntime
import pytest
import rasterio
from affine import Affine
from scenes import (
    RGB,
    cli,
    dates,
    learn,
    mapped,
    moved,
    read,
    squares_of,
    two_dates,
    write,
    write_features,
)

import terratutor
from terratutor import InputError
from terratutor.data.assembly import open_dataset
from terratutor.data.legend import LandClass, Legend
from terratutor.data.transitions import Transitions
from terratutor.scoring.threshold import Odds

BEFORE, AFTER, CHANGED, COVER = dates()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return learn(two_dates(tmp_path_factory.mktemp("change")), steps=100)


def test_check_train_evaluate_and_predict(tmp_path, run):
    folder = run.model.parents[1]
    assert [band.name for band in terratutor.check(folder / "dataset.yaml").inputs] == [
        *RGB,
        *(f"{b} after" for b in RGB),
    ]
    scores = json.loads(cli("evaluate", run.model, folder / "dataset.yaml", "--json").stdout)
    assert scores["f1"] == scores["precision"] == scores["recall"] == scores["classes"][1]["f1"] == 1
    card = terratutor.info(run.model)
    assert (card.task, card.legend.codes) == ("change", [0, 1])
    assert 0 < card.threshold < 1

    arguments = ("predict", run.model, folder / "before.tif", "--after", folder / "after.tif", "-o", tmp_path / "m.tif")
    assert cli(*arguments, "--confidence", "--areas").exit_code == 0
    np.testing.assert_array_equal(read(tmp_path / "m.tif"), CHANGED)
    assert cli(*arguments, "--overwrite", "--threshold", 1e-30).exit_code == 0
    assert read(tmp_path / "m.tif").all()

    graph, _ = terratutor.export(run.model, tmp_path / "m.onnx")
    image = np.concatenate([BEFORE, AFTER])[None].astype(np.float32)
    np.testing.assert_array_equal(
        onnxruntime.InferenceSession(graph).run(None, {"image": image})[0][0].argmax(0), CHANGED
    )


def test_brightness_units_and_band_order_are_no_change(tmp_path, run):
    later = write(tmp_path / "after.tif", (40 * AFTER[::-1].astype(np.uint16) + 900), names=RGB[::-1])
    np.testing.assert_array_equal(mapped(run.model, write(tmp_path / "before.tif", BEFORE), after=later), CHANGED)


def test_dates_on_other_grids_are_mapped_where_both_are(tmp_path, run, small_tiles):
    finer = AFTER.repeat(2, axis=1).repeat(2, axis=2)[:, :, 32:]
    for name, part, left in (("a", finer[:, :, :40], 16), ("b", finer[:, :, 40:], 36)):
        write(tmp_path / "after" / f"{name}.tif", part, moved(left) @ Affine.scale(0.5))
    classes = mapped(run.model, write(tmp_path / "before.tif", BEFORE), after=tmp_path / "after")
    np.testing.assert_array_equal(classes, CHANGED[:, 16:])
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.transform == moved(16)


def test_clouds_are_left_out_of_the_map_and_of_the_standardising(tmp_path, run):
    cloud = np.zeros_like(CHANGED)
    cloud[:, :24] = 1
    later = write(tmp_path / "after.tif", np.where(cloud, 9000, AFTER.astype(np.uint16)), names=RGB)
    classes = mapped(
        run.model, write(tmp_path / "before.tif", BEFORE), after=later, mask=write(tmp_path / "c.tif", cloud)
    )
    np.testing.assert_array_equal(classes, np.where(cloud, 255, CHANGED))


def labels_of(data):
    dataset = open_dataset(data)
    return np.minimum(*(dataset.decode(dataset.splits[name].chunks[0])[1] for name in ("train", "val")))


@pytest.mark.parametrize(
    "mask", [255 * CHANGED, CHANGED * COVER[1], np.stack([255 * CHANGED] * 3), CHANGED.astype("f4")]
)
def test_any_mask_is_the_same_change(tmp_path, mask):
    data = two_dates(tmp_path)
    write(tmp_path / "labels.tif", mask)
    np.testing.assert_array_equal(labels_of(data), CHANGED)


def test_polygons_of_change_need_a_background(tmp_path):
    squares, changed = squares_of(CHANGED)
    write_features(tmp_path / "new.gpkg", [s for s, c in zip(squares, changed, strict=True) if c], [7] * sum(changed))
    with pytest.raises(InputError, match=r"background: \{class: 0"):
        open_dataset(two_dates(tmp_path, labels="new.gpkg"))
    np.testing.assert_array_equal(labels_of(two_dates(tmp_path, labels="new.gpkg", background=0)), CHANGED)


def test_plain_images_pair_by_name_whatever_their_year(tmp_path):
    for seed, city in enumerate(("paris", "rennes")):
        before, later, changed, _ = dates(seed)
        for name, values in ((f"A/{city}_2015", before), (f"B/{city}_2018", later), (f"label/{city}", 255 * changed)):
            write(tmp_path / f"{name}.png", values, None, driver="PNG")
    (tmp_path / "data.yaml").write_text("train: {before: A, after: B, labels: label}")
    model = learn(tmp_path / "data.yaml", steps=100).model
    assert (
        terratutor.predict(model, tmp_path / "A", tmp_path / "maps", after=tmp_path / "B").maps[1].name
        == "rennes_2015.tif"
    )
    np.testing.assert_array_equal(read(tmp_path / "maps/rennes_2015.tif"), changed)
    (tmp_path / "B/paris_2018.png").rename(tmp_path / "B/lyon_2018.png")
    with pytest.raises(InputError, match=r"paris_2015\.png has no later image"):
        open_dataset(tmp_path / "data.yaml")


def test_a_pair_survives_the_trip_to_a_worker(tmp_path):
    dataset = open_dataset(two_dates(tmp_path))
    chunk = dataset.splits["train"].chunks[0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset)).decode(chunk)[0], dataset.decode(chunk)[0])


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"after": None}, "has `before` and no `after`"),
        ({"after": "before.tif"}, "is given for both dates"),
        ({"after": "far.tif"}, "overlaps no earlier image"),
        ({"after": "grey.tif"}, "share no band"),
    ],
)
def test_bad_pairs_are_refused(tmp_path, split, message):
    write(tmp_path / "far.tif", AFTER, moved(1000))
    write(tmp_path / "grey.tif", AFTER[0])
    with pytest.raises(InputError, match=message):
        open_dataset(two_dates(tmp_path, **split))


def test_a_model_refuses_the_other_task(tmp_path, run, model):
    image = write(tmp_path / "image.tif", BEFORE)
    with pytest.raises(InputError, match=r"maps change\. Give the later images with --after"):
        mapped(run.model, image)
    with pytest.raises(InputError, match="Leave out --after"):
        mapped(model, image, after=image)
    with pytest.raises(InputError, match="change"):
        terratutor.evaluate(model, run.model.parents[1] / "dataset.yaml")


@pytest.mark.parametrize("method", ["distill", "noise", "multi-decoder", "generate-two-step"])
def test_privileged_bands_at_both_dates(tmp_path, method):
    data = two_dates(tmp_path, keys={"privileged": ["blue"]})
    result = learn(data, method, steps=150)
    assert terratutor.info(result.model).band_names == ["red", "green", "red after", "green after"]
    before, later = (write(tmp_path / f"{n}.tif", v[:2], names=RGB[:2]) for n, v in (("a", BEFORE), ("b", AFTER)))
    assert (mapped(result.model, before, after=later) == CHANGED).mean() > 0.98


@pytest.mark.parametrize("network", ["sharp", "fpn"])
def test_any_network_serves_as_a_siamese_one(tmp_path, network):
    small = {"network": network, "encoder": "test_resnet", "pretrained": False, "crop": 32, "batch": 4, "steps": 100}
    assert learn(two_dates(tmp_path), **small, int8=True).scores.f1 > 0.7


def test_strategy_42_maps_from_to_classes_from_hrscds_layout(tmp_path):
    for tile in range(2):
        before, later, changed, cover = dates(tile)
        cover[:, :4] = 0
        name, place = f"D14/14-{{}}-041{tile}-6890-LA93", moved(64 * tile)
        write(tmp_path / "h/images_2006/2006" / f"{name.format(2005)}.tif", before, place)
        for folder, values in (
            ("images_2012/2012", later),
            ("labels_change/change", changed),
            ("labels_land_cover_2006/2006", cover[0]),
            ("labels_land_cover_2012/2012", cover[1]),
        ):
            write(tmp_path / "h" / folder / f"{name.format(2012)}-0M50-E080.tif", values, place)
    settings = {"network": "strategy-4.2", "crop": 32, "batch": 4, "steps": 80, "learning_rate": 0.01}
    result = learn(tmp_path / "h", **settings)
    card = terratutor.info(result.model)
    assert [stage["name"] for stage in card.provenance["stages"]] == ["land cover", "model"]
    assert [item.name for item in card.cover.classes][:3] == ["artificial", "agricultural", "forest"]

    terratutor.predict(
        result.model, tmp_path / "h/images_2006", tmp_path / "m.tif", after=tmp_path / "h/images_2012", flips=True
    )
    truth = np.concatenate([dates(tile)[3] for tile in range(2)], axis=2)
    change, old, new, from_to = (read(tmp_path / f"m{end}.tif") for end in ("", "_before", "_after", "_from_to"))
    assert min((old == truth[0]).mean(), (new == truth[1]).mean(), (change == (truth[0] != truth[1])).mean()) > 0.9
    np.testing.assert_array_equal(from_to, change * (10 * old + new))
    with pytest.raises(InputError, match="`labels_before` and `labels_after`"):
        learn(two_dates(tmp_path), **settings)


def test_the_threshold_is_the_middle_of_the_best():
    odds = Odds()
    odds.add(np.array([-3, 1, 1, 3, 5.0]), np.array([False, False, False, True, True]))
    threshold, matrix = odds.best()
    assert np.log(threshold / (1 - threshold)) == pytest.approx(2, abs=0.06)
    assert matrix.tolist() == [[3, 0], [0, 2]]


@pytest.mark.parametrize(("codes", "expected"), [((3, 12), 312), ((111, 523), 111523), ((0, 7), 12)])
def test_from_to_codes(codes, expected):
    legend = Legend(classes=[LandClass(code=code, name=str(code), color="#000000") for code in codes], scored=[])
    assert Transitions(legend).codes[0, 1] == expected
