import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from landscapes import landscape
from scenes import cli, describe, learn, moved, patches, read, write
from scipy import ndimage, special
from sklearn import metrics

import terratutor
from terratutor.data.legend import UNKNOWN, LandClass, Legend
from terratutor.geo.grid import Window
from terratutor.scoring.boundaries import edges, near, widths
from terratutor.scoring.calibration import Confidence
from terratutor.scoring.confusion import OVERALL, Confusion, count_pairs
from terratutor.scoring.questions import Questions
from terratutor.scoring.tally import Tally


def legend(count, scored=None):
    classes = [LandClass(code=code, name=str(code), color="#000000") for code in range(count)]
    return Legend(classes=classes, scored=scored or range(count))


@given(st.integers(0, 1000), st.integers(3, 30))
def test_scores_agree_with_scikit_learn(seed, count):
    random = np.random.default_rng(seed)
    true = np.r_[np.arange(count), random.integers(count, size=500), [UNKNOWN] * 20].astype(np.uint8)
    predicted = np.where(random.random(len(true)) < 0.5, true % count, random.integers(count, size=len(true)))
    predicted = np.maximum(predicted, 1).astype(np.uint8)  # one class is never predicted
    scored, confusion = list(range(count - 1)), Confusion(legend(count, range(count - 1)))
    for part in (slice(100), slice(100, None)):
        confusion.add(true[part], predicted[part])
    scores, pair = confusion.scores(), (true[:-20], predicted[:-20])
    macro = {"labels": scored, "average": "macro", "zero_division": 0}
    assert scores.miou == pytest.approx(metrics.jaccard_score(*pair, **macro))
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx(
        metrics.precision_recall_fscore_support(*pair, **macro)[:3]
    )
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(*pair))
    assert [item.f1 for item in scores.classes] == pytest.approx(metrics.f1_score(*pair, average=None))
    np.testing.assert_array_equal(scores.confusion, metrics.confusion_matrix(*pair))


def test_an_absent_class_is_left_out_and_a_perfect_map_scores_one():
    confusion, labels = Confusion(legend(3)), np.array([0, 2, 2], np.uint8)
    confusion.add(labels, labels)
    scores = confusion.scores()
    assert (scores.miou, scores.precision, scores.recall, scores.classes[1].iou) == (1, 1, 1, None)


def test_evaluate_scores_the_map_that_predict_writes(town, town_run, tmp_path):
    mapped = read(terratutor.predict(town_run.model, town.with_name("test.tif"), tmp_path / "map.tif").maps[0])
    expected = metrics.confusion_matrix(read(town.with_name("test-labels.tif")).ravel(), mapped.ravel())
    scores = terratutor.evaluate(town_run.model, town)
    np.testing.assert_array_equal(scores.confusion, expected)
    assert scores == town_run.scores


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(0, 300))
def test_runs_and_single_pixels_count_alike(seed, run, length):
    random = np.random.default_rng(seed)
    true, predicted = random.choice(np.uint8([0, 1, 249, UNKNOWN]), (2, length)).repeat(run, axis=1)
    expected = np.zeros((256, 256), int)
    np.add.at(expected, (true, predicted), 1)
    np.testing.assert_array_equal(count_pairs(true, predicted, 250)[0], expected[:250, :250])


def tallied(planes, count=4, boundary=0, side=1000):
    tally = Tally(legend(count), Questions(boundary=boundary), "other" if len(planes) > 2 else None)
    padded = np.pad(planes, ((0, 0), (boundary,) * 2, (boundary,) * 2), constant_values=UNKNOWN)
    whole = Window(0, 0, *planes[0].shape)
    for window in whole.split(side):
        tally.add(window, *padded[:, *window.grown(boundary).within(whole.grown(boundary)).slices])
    return tally


def test_intervals_cover_the_truth_where_errors_come_in_patches():
    random = np.random.default_rng(0)
    tallies = [tallied(landscape(random, 64, 1.5)) for _ in range(250)]
    world = Confusion(legend(4))
    world.matrix = sum(tally.confusion.matrix for tally in tallies)
    truth, draws = world.scores(), [tally.scores() for tally in tallies]
    for name in OVERALL:
        covered = [low <= getattr(truth, name) <= high for low, high in (draw.intervals[name] for draw in draws)]
        assert 0.92 <= np.mean(covered) <= 0.98, name
    naive = [abs(d.accuracy - truth.accuracy) < 1.96 * (d.accuracy * (1 - d.accuracy) / d.pixels) ** 0.5 for d in draws]
    assert np.mean(naive) < 0.7


def test_a_paired_interval_tells_apart_maps_whose_own_intervals_overlap():
    true, first = landscape(np.random.default_rng(0))
    second = np.where(np.random.default_rng(1).random(true.shape) < 0.02, (true + 1) % 4, first).astype(np.uint8)
    scores = tallied([true, first, second]).scores()
    other, difference = scores.comparison.other, scores.comparison.difference
    assert difference.miou == pytest.approx(scores.miou - tallied([true, second]).scores().miou)
    assert other.intervals["miou"][1] > scores.intervals["miou"][0]
    assert 0 < difference.intervals["miou"][0] < difference.miou < difference.intervals["miou"][1]
    assert tallied([true, first, first]).scores().comparison.difference.intervals["miou"] == (0, 0)


def test_too_few_places_give_no_interval():
    scores = tallied(np.zeros((2, 1, 3), np.uint8)).scores()
    assert (scores.accuracy, scores.intervals) == (1, {})
    assert "too few places" in scores.notes[0]


@given(st.integers(0, 1000), st.integers(1, 9))
def test_the_band_along_boundaries_is_a_dilation(seed, width):
    edge = edges(landscape(np.random.default_rng(seed), 40, 6)[0])
    expected = ndimage.maximum_filter(edge, 2 * width - 1, mode="constant")
    np.testing.assert_array_equal(near(edge, width), expected)
    np.testing.assert_array_equal(widths(edge) <= width, expected)


def test_a_shifted_boundary_costs_nothing_in_the_interior():
    true, predicted = (np.tile(np.arange(40) >= edge, (30, 1)).astype(np.uint8) for edge in (20, 22))
    true[:, :5] = UNKNOWN  # its rim is no boundary
    found = tallied([true, predicted], 2, boundary=2).scores().boundaries
    assert (found.share, found.interior.miou, found.near.accuracy) == (4 / 35, 1, 0.5)
    assert (found.outlines.precision, found.outlines.recall) == (0.5, 0.5)
    assert tallied([true, predicted], 2, boundary=3).scores().boundaries.outlines.f1 == 1


def test_windows_do_not_change_the_counts():
    planes = landscape(np.random.default_rng(0))
    whole, cut = (tallied(planes, boundary=3, side=side).scores() for side in (96, 25))
    assert whole.confusion == cut.confusion
    for part in ("interior", "near", "outlines"):
        assert getattr(whole.boundaries, part).f1 == pytest.approx(getattr(cut.boundaries, part).f1)


def test_the_fitted_temperature_undoes_overconfidence():
    random, confidence = np.random.default_rng(0), Confidence()
    for part in range(3):  # more pixels than the sample keeps
        logits = random.normal(0, 2, (250, 250, 4)).astype(np.float32)
        true = (logits + random.gumbel(size=logits.shape)).argmax(-1).astype(np.uint8)
        predicted = logits.argmax(-1).astype(np.uint8)
        confidence.add(Window(0, 250 * part, 250, 250), true, predicted, lambda r, c, own=logits: 3 * own[r, c])
    assert confidence.temperature() == pytest.approx(3, rel=0.03)
    before, after = confidence.calibration(), confidence.calibration(confidence.temperature())
    assert after.error < 0.01 < 0.15 < before.error
    sure = special.softmax(logits, -1).max(-1)
    assert after.confidence_wrong == pytest.approx(sure[true != predicted].mean(), abs=0.01)


def test_training_calibrates_the_confidence_raster(tmp_path):
    image, labels = patches(96, 128)
    noisy = np.where(np.random.default_rng(0).random(labels.shape) < 0.3, labels % 3 + 1, labels)
    for name, values, columns in (("image", image, 0), ("labels", labels, 0), ("v", image, 200), ("l", noisy, 200)):
        write(tmp_path / f"{name}.tif", values, moved(columns))
    result = learn(describe(tmp_path, val={"images": "v.tif", "labels": "l.tif"}))
    card = terratutor.info(result.model)
    terratutor.predict(result.model, tmp_path / "v.tif", tmp_path / "map.tif", confidence=True)
    assert card.temperature > 1
    assert read(tmp_path / "map_confidence.tif").mean() == pytest.approx(70, abs=2)
    again = terratutor.evaluate(result.model, tmp_path / "dataset.yaml").calibration
    assert again.error == pytest.approx(card.scores["val"].calibration.error, abs=1e-3)


def test_evaluate_and_assess_agree_across_tiles(town, town_run, tmp_path, small_tiles):
    labels = town.with_name("test-labels.tif")
    path = terratutor.predict(town_run.model, town.with_name("test.tif"), tmp_path / "m.tif", confidence=True).maps[0]
    scores, outside = terratutor.evaluate(town_run.model, town), terratutor.assess(tmp_path, labels)
    assert scores.confusion == outside.confusion
    assert scores.boundaries.outlines.f1 == pytest.approx(outside.boundaries.outlines.f1)
    right, percents = read(path) == read(labels), read(tmp_path / "m_confidence.tif")
    assert scores.calibration.confidence_right == pytest.approx(percents[right].mean() / 100, abs=0.004)
    assert scores.calibration.confidence_wrong == pytest.approx(percents[~right].mean() / 100, abs=0.004)


def test_evaluate_takes_a_group_of_classes_a_rival_and_an_error_rate(town, town_run):
    first, second = town_run.scores.classes[:2]
    options = ("--classes", f"{first.name.upper()},{second.code}", "--against", town_run.model, "--error-rate", 0.01)
    found = json.loads(cli("evaluate", town_run.model, town, *options, "--json").stdout)
    assert found["miou"] == pytest.approx((first.iou + second.iou) / 2)
    assert found["accuracy"] == town_run.scores.accuracy
    assert found["doubt"]["accuracy"] == pytest.approx([found["accuracy"] - 0.01, found["accuracy"] + 0.01])
    assert found["comparison"]["difference"]["miou"] == 0
    for option, value in (("--classes", "lava"), ("--boundary", 65), ("--error-rate", 4)):
        refused = cli("evaluate", town_run.model, town, option, value)
        assert refused.exit_code == 2
        assert option in refused.stderr
