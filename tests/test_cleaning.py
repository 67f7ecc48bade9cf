"""`clean`: its rules, and what it gives the user."""

import json
import signal

import numpy as np
import pyogrio
import pytest
import shapely
import torch
from scenes import COLOURS, QUICK, cli, dates, describe, moved, patches, read, square, stop_when, write, write_features
from scipy import ndimage

import terratutor
from terratutor import InputError
from terratutor.cleaning.agreement import merge
from terratutor.cleaning.differences import changed_share
from terratutor.cleaning.diffusion import diffuse
from terratutor.training.losses import label_loss
from terratutor.training.settings import Settings

SETTINGS = QUICK | {"steps": 100, "crop": 16}
SIDE, PARCEL = 192, 16


def land(seed):
    """Rounded patches of three classes."""
    random = np.random.default_rng(seed)
    labels = (1 + ndimage.gaussian_filter(random.normal(size=(3, SIDE, SIDE)), (0, 12, 12)).argmax(0)).astype(np.uint8)
    return (COLOURS[labels].transpose(2, 0, 1) + random.integers(-9, 10, (3, SIDE, SIDE))).astype(np.uint8), labels


@pytest.fixture(scope="module")
def parcels(tmp_path_factory):
    """Squares with their majority class, of which every twelfth is made wrong."""
    folder, (image, truth) = tmp_path_factory.mktemp("parcels"), land(0)
    corners = [(row, col) for row in range(0, SIDE, PARCEL) for col in range(0, SIDE, PARCEL)]
    counts = np.array([np.bincount(truth[r : r + PARCEL, c : c + PARCEL].ravel(), minlength=4)[1:] for r, c in corners])
    wrong = np.arange(len(corners)) % 13 == 5
    codes = 1 + np.where(wrong, counts.argmin(1), counts.argmax(1))
    squares = [square(*corner, PARCEL) for corner in corners]
    write(folder / "image.tif", image)
    write_features(folder / "parcels.gpkg", squares, codes.tolist())
    weak = np.kron(codes.reshape(SIDE // PARCEL, -1), np.ones((PARCEL, PARCEL), int)).astype(np.uint8)
    write(folder / "weak.tif", weak)
    write(folder / "truth.tif", truth)
    return folder, truth, weak, shapely.union_all(np.array(squares)[wrong]), int(wrong.sum())


def clean(data, folder, **options):
    return terratutor.clean(data, folder, **{"settings": SETTINGS, "device": "cpu"} | options)


def suspects_of(result):
    meta, _, wkb, columns = pyogrio.raw.read(result.suspects)
    return shapely.from_wkb(wkb), dict(zip(meta["fields"], columns, strict=True))


def test_parcels_become_sharp_and_the_wrong_ones_are_found(tmp_path, parcels):
    folder, truth, weak, wrong, count = parcels
    own = (folder / "parcels.gpkg").read_bytes()
    names = {1: "<b>a", 2: "b", 3: "c"}
    data = describe(folder, labels={"path": "parcels.gpkg", "field": "class"}, privileged=["blue"], classes=names)
    result = clean(data, tmp_path, rounds=2)
    assert (weak == truth).mean() < 0.8 < 0.93 < (read(result.labels[0]) == truth).mean()
    assert terratutor.info(result.model).band_names == ["red", "green"]
    assert "weak ones" in " ".join(result.scores.notes)

    polygons, columns = suspects_of(result)
    assert shapely.contains(wrong, polygons[:count]).all()
    assert result.wrong == count
    assert columns["rank"].tolist() == list(range(1, len(polygons) + 1))
    row, col = ((shapely.centroid(polygons[0]).y - 4_800_000) * -2, (shapely.centroid(polygons[0]).x - 500_000) * 2)
    assert columns["likely_code"][0] == truth[int(row), int(col)] != columns["code"][0]
    page = result.report.read_text()
    assert "those for round 1, round 2" in page
    assert "<b>a" not in page
    assert (folder / "parcels.gpkg").read_bytes() == own


def test_a_noisy_raster_is_cleaned_and_an_accurate_one_kept(tmp_path, parcels):
    folder, truth, _, wrong, _ = parcels
    result = clean(describe(folder, labels="weak.tif"), tmp_path / "weak")
    assert (read(result.labels[0]) == truth).mean() > 0.9
    assert shapely.contains(wrong, suspects_of(result)[0][0])
    result = clean(describe(folder, labels="truth.tif"), tmp_path / "accurate")
    assert (read(result.labels[0]) == truth).mean() > 0.995
    assert "outlines are kept" in result.report.read_text()


def test_boxes_shrink_to_their_objects(tmp_path):
    rows, cols = np.indices((384, 384)) % 96
    truth = (1 + (np.hypot(rows - 48, cols - 48) < 16)).astype(np.uint8)
    write(tmp_path / "image.tif", COLOURS[truth].transpose(2, 0, 1).astype(np.uint8))
    random = np.random.default_rng(0)
    corners = 96 * np.argwhere(np.ones((4, 4))) + random.integers(17, 32, (16, 2))
    write_features(tmp_path / "boxes.gpkg", [square(*corner, 48) for corner in corners], [2] * len(corners))
    data = describe(tmp_path, labels="boxes.gpkg", split={"background": 1}, classes={1: "ground", 2: "tank"})
    tanks = read(clean(data, tmp_path / "run").labels[0]) == 2
    assert tanks[truth == 2].all()
    assert tanks.sum() < 0.7 * 48**2 * len(corners)


@pytest.fixture(scope="module")
def lots(tmp_path_factory):
    """Each changed square of 8 px lies in a labelled one of 24."""
    folder, (before, later, changed, _) = tmp_path_factory.mktemp("lots"), dates(3, 192, 192)
    changed[(np.indices(changed.shape) % 24 >= 8).any(axis=0)] = 0
    later = np.where(changed, later, 0.8 * before + 30 + np.random.default_rng(0).integers(-9, 10, before.shape))
    weak = ndimage.maximum_filter(changed, 17)
    for name, values in (("before", before), ("after", later.astype(np.uint8)), ("weak", weak), ("truth", changed)):
        write(folder / f"{name}.tif", values)
    for name in ("weak", "truth"):
        (folder / f"{name}.yaml").write_text(f"train: {{before: before.tif, after: after.tif, labels: {name}.tif}}")
    return folder, changed, weak


def f1(labels, truth):
    return 2 * ((labels == 1) & (truth == 1)).sum() / ((labels == 1).sum() + truth.sum())


@pytest.mark.parametrize(("rule", "more"), [("sharpen", {}), ("1", {}), ("2", {}), ("3", {"clean.diffusion": 5})])
def test_lots_of_change_shrink(tmp_path, lots, rule, more):
    folder, truth, weak = lots
    result = clean(folder / "weak.yaml", tmp_path, rule=rule, rounds=2, settings=SETTINGS | more)
    cleaned = read(result.labels[0])
    assert f1(cleaned, truth) > f1(weak, truth) + 0.1
    assert not (cleaned[weak == 0] == 1).any()
    assert sum(stage["steps"] for stage in terratutor.info(result.model).provenance["stages"]) == 100


def test_the_control_and_accurate_change_keep_their_labels(tmp_path, lots):
    folder, truth, weak = lots
    np.testing.assert_array_equal(read(clean(folder / "weak.yaml", tmp_path / "a", rule="none").labels[0]), weak)
    np.testing.assert_array_equal(read(clean(folder / "truth.yaml", tmp_path / "b").labels[0]), truth)


def test_a_killed_run_goes_on_to_the_same_result(tmp_path, lots):
    def arguments(name):
        settings = [f"--set={key}={value}" for key, value in (SETTINGS | {"checkpoint_seconds": 0}).items()]
        return ["clean", lots[0] / "weak.yaml", "-o", tmp_path / name, "--rule=3", "--rounds=2", *settings]

    stop_when(arguments("killed"), (tmp_path / "killed/.unfinished/round 1.pt").exists, signal.SIGKILL)
    assert [cli(*arguments(name)).exit_code for name in ("killed", "whole", "whole")] == [0, 0, 2]
    one, other = (tmp_path / name for name in ("killed", "whole"))
    np.testing.assert_array_equal(read(one / "labels/before.tif"), read(other / "labels/before.tif"))
    assert json.loads((one / "scores.json").read_text()) == json.loads((other / "scores.json").read_text())


def test_the_users_labels_are_never_an_output(tmp_path):
    image, labels = patches()
    write(tmp_path / "images/a.tif", image, moved(0))
    write(tmp_path / "labels/a.tif", labels)
    with pytest.raises(InputError, match="inputs are never overwritten"):
        clean(describe(tmp_path, "images", "labels"), tmp_path, overwrite=True)
    (tmp_path / "labels/a.tif").rename(tmp_path / "labels/mask.tif")
    with pytest.raises(InputError, match="would lie among your own"):
        clean(describe(tmp_path, "images", "labels"), tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "sharp"}, "Did you mean 'sharpen'"),
        ({"rule": 3}, "--rule 3 is for change"),
        ({"rounds": 0}, "--rounds is 0"),
        ({"minutes": 1e-9, "settings": {"network": "pixel"}}, "mapping the training set 2 times"),
    ],
)
def test_refusals(tmp_path, parcels, options, message):
    with pytest.raises(InputError, match=message):
        clean(describe(parcels[0], labels="weak.tif"), tmp_path, **options)


def test_the_papers_rules():
    labels, predicted = np.array([[0, 1, 1, 0], [0, 1, 0, 1]], np.uint8)
    assert [merge(rule, labels, predicted).tolist() for rule in "123"] == [
        [0, 1, 0, 0],
        [0, 1, 255, 255],
        [0, 1, 255, 0],
    ]


def test_one_step_of_diffusion_takes_the_weaker_flow_of_the_two_dates():
    shares, guides = torch.tensor([[[1.0, 0.0, 1.0]]]), torch.tensor([[[[0.0, 5, 5]]], [[[0.0, 0, 15]]]])
    left, right = 0.24 / (1 + 1), 0.24 / (1 + 9)
    assert diffuse(shares, list(guides), 1).ravel().tolist() == pytest.approx([1 - left, left + right, 1 - right])


def test_the_share_that_really_changed():
    random = np.random.default_rng(0)
    inside = np.concatenate([random.normal(size=7000), random.normal(5, size=3000)])
    assert changed_share(inside, random.normal(size=10_000)) == pytest.approx(0.3, abs=0.02)


def test_inverse_frequency_weights():
    p, labels = torch.tensor([[0.7, 0.3], [0.4, 0.6]]).T.reshape(1, 2, 1, 2), torch.tensor([[[0, 1]]])
    loss = label_loss(p.log(), labels, Settings(loss="cross-entropy", class_weights=1), torch.tensor([0.8, 0.2]))
    assert float(loss) == pytest.approx(-(np.log(0.7) + 4 * np.log(0.6)) / 5)


def test_labels_too_small_to_be_parcels_still_train(tmp_path):
    image, labels = patches()
    write(tmp_path / "image.tif", image)
    write(tmp_path / "labels.tif", labels * (np.indices(labels.shape) % 8 == 3).all(axis=0).astype(np.uint8), nodata=0)
    result = clean(describe(tmp_path), tmp_path / "run")
    assert (result.wrong, len(suspects_of(result)[0])) == (0, 0)
    assert result.scores.accuracy > 0.9
