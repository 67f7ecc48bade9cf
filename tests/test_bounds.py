import itertools
import json
import tracemalloc

import numpy as np
import pytest
from scenes import cli, describe, learn, moved, patches, plain, two_dates, write
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from terratutor import InputError, bounds
from terratutor.data.legend import LandClass, Legend
from terratutor.scoring.linear import LOSSES, Solver
from terratutor.scoring.poisoning import Poisoning, Problem
from terratutor.scoring.rows import Rows
from terratutor.workflows import extractors

LEGEND = Legend(classes=[LandClass(code=c, name=str(c), color="#000000") for c in range(3)], scored=range(3))


def clouds(random, count, width=4):
    labels = random.integers(3, size=count).astype(np.uint8)
    return (random.normal(size=(count, width)) + 1.5 * np.eye(3, width)[labels]).astype(np.float32), labels


def rows_of(values, labels):
    rows = Rows()
    rows.append(values, labels)
    return rows


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("count", [300, 20_000])
def test_the_solver_reaches_the_optimum_of_liblinear(loss, count):
    values, labels = clouds(np.random.default_rng(0), count)
    rows, penalty = rows_of(values, labels), 1e-3
    solver = Solver(np.uint8([0, 1, 2, 3]), LOSSES[loss], penalty, 1e-9)  # the last class has no pixel
    fit = solver.fit(rows.blocks, count, rows.width)
    assert solver.gaps(fit).max() <= 1e-9
    options = {"C": 1 / (penalty * count), "tol": 1e-10, "dual": False}
    for index in range(3):
        peer = LinearSVC(**options) if loss == "svm" else LogisticRegression(solver="liblinear", **options)
        peer.fit(values.astype(float), labels == index)
        np.testing.assert_allclose(fit.weights[index], np.r_[peer.coef_[0], peer.intercept_], atol=2e-4)


@pytest.mark.parametrize(("loss", "seed"), [("logistic", 0), ("logistic", 1), ("svm", 2)])
def test_the_range_lies_within_that_of_every_labelling(loss, seed):
    random = np.random.default_rng(seed)
    problem = Problem(LEGEND, *(rows_of(*clouds(random, count, 2)) for count in (14, 4, 300)))
    searching, trying = (Poisoning(problem, Solver(problem.classes(), LOSSES[loss], 0.01, 1e-9)) for _ in range(2))
    for labels in itertools.product(range(3), repeat=4):
        trying.attempt(np.uint8(labels), None)
    searching.one_shot()
    first = searching.ranges()
    searching.search(8, lambda done: None)
    for metric in ("accuracy", "miou"):
        paper, found, true = (getattr(ranges, metric) for ranges in (first, searching.ranges(), trying.ranges()))
        assert true.low <= found.low <= paper.low <= found.plain <= paper.high <= found.high <= true.high
        assert found.low < found.high


@pytest.mark.parametrize("loss", LOSSES)
def test_the_search_finds_a_wider_range_than_one_shot(loss):
    random = np.random.default_rng(0)
    problem = Problem(LEGEND, *(rows_of(*clouds(random, count, 12)) for count in (2400, 100, 2000)))
    poisoning = Poisoning(problem, Solver(problem.classes(), LOSSES[loss], 1e-4, 1e-6))
    poisoning.one_shot()
    paper = poisoning.ranges().accuracy
    poisoning.search(8, lambda done: None)
    found = poisoning.ranges().accuracy
    assert found.high - found.low > 1.5 * (paper.high - paper.low)


def test_the_solver_needs_no_more_memory_for_ten_times_the_pixels():
    peaks = []
    for count in (20_000, 200_000):
        rows = rows_of(*clouds(np.random.default_rng(0), count, 16))
        tracemalloc.start()
        Solver(np.uint8([0, 1, 2]), LOSSES["logistic"], 1e-3, 1e-6).fit(rows.blocks, count, rows.width)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.fixture
def data(tmp_path):
    """Noisy colours, so that a linear classifier makes mistakes."""
    for seed, name in enumerate(("train", "val", "test")):
        image, labels = patches(seed=seed)
        noise = np.random.default_rng(seed).normal(0, 60, image.shape)
        write(tmp_path / f"{name}.tif", (image + noise).clip(0, 255).astype(np.uint8), moved(100 * seed))
        write(tmp_path / f"{name}-labels.tif", labels, moved(100 * seed))
    others = {name: {"images": f"{name}.tif", "labels": f"{name}-labels.tif"} for name in ("val", "test")}
    return describe(tmp_path, "train.tif", "train-labels.tif", **others)


def test_the_command_ranks_every_kind_of_features(data, model, monkeypatch):
    monkeypatch.setattr(extractors, "AUTOENCODER_STEPS", 3)
    before = set(data.parent.iterdir())
    result = cli("bounds", data, "--features", "bands", model, "autoencoder", "--rounds", 2, "--json")
    found = json.loads(result.stdout)
    assert [(item["name"], item["dimensions"]) for item in found["features"]] == [
        ("bands", 3),
        (str(model), 64),
        ("autoencoder", 16),
    ]
    for item, metric in itertools.product(found["features"], ("accuracy", "miou")):
        assert 0.5 < item[metric]["low"] < item[metric]["plain"] < item[metric]["high"]
        assert item["gap"] <= 1e-6
    assert found["doubtful_share"] == pytest.approx(0.04, abs=0.01)
    pair = next(pair for pair in found["overlaps"] if "autoencoder" not in pair.values())
    assert pair["accuracy"] and found["trusted"] is False  # both see a pixel's colour alone
    assert set(data.parent.iterdir()) == before


def test_a_cut_model_gives_the_features_of_its_own_logits(town_run):
    import torch

    from terratutor.model.file import open_model
    from terratutor.networks.catalogue import load_network
    from terratutor.networks.features import features_at, last_layer

    network = load_network(open_model(town_run.model))
    image = patches(64, 96)[0].astype(np.float32)
    rows, cols = np.random.default_rng(0).integers(64, size=(2, 2000))
    features = features_at(network, last_layer, image, np.column_stack([cols, rows]) + 0.5)
    with torch.no_grad():
        logits = network({"image": torch.from_numpy(image)[None]})["logits"]
    fine = torch.nn.functional.interpolate(logits, (64, 96), mode="bilinear")[0, :, rows, cols].T.numpy()
    values = np.c_[features, np.ones(len(rows))]
    np.testing.assert_allclose(values @ np.linalg.lstsq(values, fine)[0], fine, atol=1e-3)


def test_doubt_by_width_by_share_and_by_mask(data, tmp_path):
    labels = patches()[1]
    padded = np.pad(labels, 1, mode="edge")
    sides = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    edge = (sides != labels).any(axis=0)
    by_width = bounds(data, "bands", width=1, one_shot=True, classifier="svm")
    by_mask = bounds(data, "bands", mask=write(tmp_path / "m.tif", np.uint8(edge)), one_shot=True, classifier="svm")
    assert by_width.doubtful_share == edge.mean()
    assert by_width.features == by_mask.features
    assert by_width.features[0].accuracy == by_width.features[0].one_shot.accuracy
    some = bounds(data, "bands", share=0.5, pixels=1500, rounds=0)
    assert (some.doubtful_share, some.train_pixels / 1500) == pytest.approx((0.5, 1), abs=0.06)
    assert bounds(data, "bands", share=1, rounds=1).features[0].accuracy.low < 0.1


def test_without_a_test_split_val_is_scored(tmp_path):
    assert "There is no test split" in cli("bounds", plain(tmp_path), "--features", "bands", "--one-shot").stdout


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ([], {}, "--features is empty"),
        (["band"], {}, "'band', which is no file"),
        (["imagenet:resnet19"], {}, "no encoder 'resnet19'"),
        (["imagenet:resnet10t"], {"pretrained": "absent.safetensors"}, "pass --pretrained FILE"),
        (["bands"], {"share": 4}, "--share is 4"),
        (["bands"], {"share": 0.1, "width": 2}, "Keep one"),
        (["bands"], {"classifier": "svn"}, "Did you mean 'svm'"),
        (["bands"], {"tolerance": 0}, "--tolerance is 0"),
        (["bands"], {"pixels": -1}, "--pixels is -1"),
    ],
)
def test_refusals(data, features, options, message):
    with pytest.raises(InputError, match=message):
        bounds(data, features, **options)


def test_a_mask_that_marks_nothing_is_refused(data, tmp_path):
    with pytest.raises(InputError, match="marks none of"):
        bounds(data, "bands", mask=write(tmp_path / "m.tif", np.zeros((48, 64), np.uint8)))


def test_two_dates_are_bounded_too(tmp_path, monkeypatch):
    monkeypatch.setattr(extractors, "AUTOENCODER_STEPS", 3)
    data = two_dates(tmp_path)
    found = bounds(data, ["bands,autoencoder", learn(data).model], share=0.2, rounds=1)
    assert [item.dimensions for item in found.features[:2]] == [6, 16]
    assert found.features[2].miou.low < found.features[2].miou.plain > found.features[0].miou.plain
