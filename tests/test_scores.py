import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import read
from sklearn import metrics

import terratutor
from terratutor.data.legend import UNKNOWN, LandClass, Legend
from terratutor.scoring.confusion import Confusion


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
