"""What Python users have beside the commands: arrays, notebook displays and the example."""

import gc
import os
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from scenes import CRS, ORIGIN, QUICK, RGB, dates, learn, mapped, patches, plain, two_dates, write

import terratutor
from terratutor import Array, InputError, OneScene

IMAGE, LABELS = patches()


def test_an_array_maps_as_its_file_does(town_run, large_town):
    image = Array.read(large_town[0])
    result = terratutor.predict_array(town_run.model, image, probabilities=True)
    np.testing.assert_array_equal(result.map.values, mapped(town_run.model, large_town[0]))
    assert (result.map.transform, result.map.crs) == (image.transform, image.crs)
    assert result.probabilities.values.shape == (len(result.legend), *image.values.shape[1:])
    np.testing.assert_allclose(result.probabilities.values.sum(axis=0), 1, atol=0.035)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float64"])
def test_a_bare_array_of_any_type_keeps_its_gaps(model, dtype):
    image = np.ma.masked_array(IMAGE.astype(dtype), False)
    image[:, :5] = np.ma.masked
    classes = terratutor.predict_array(model, image).map.values
    assert classes.mask[:5].all()
    np.testing.assert_array_equal(classes[5:].filled(0), LABELS[5:])


def test_bands_are_found_by_name_and_a_fourth_is_no_alpha(model):
    image = Array(np.concatenate([IMAGE[::-1], np.zeros_like(IMAGE[:1])]), (*RGB[::-1], "nir"))
    np.testing.assert_array_equal(terratutor.predict_array(model, image).map.values.filled(0), LABELS)


def test_arrays_train_and_are_scored(tmp_path):
    scene = OneScene(Array(IMAGE, RGB, ORIGIN, CRS), Array(LABELS, (), ORIGIN, CRS))
    run = terratutor.train(scene, tmp_path, settings=QUICK)
    assert (run.scores.miou, terratutor.info(run.model).pixel_size) == (1, 0.5)
    wrong = np.where(np.arange(64) < 16, LABELS % 3 + 1, LABELS)
    assert terratutor.assess(wrong, LABELS).accuracy == 0.75


def test_two_arrays_map_change(tmp_path):
    model, (before, after, *_) = learn(two_dates(tmp_path)).model, dates()
    expected = mapped(model, tmp_path / "before.tif", after=tmp_path / "after.tif")
    np.testing.assert_array_equal(terratutor.predict_array(model, before, after=after).map.values, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IMAGE.transpose(1, 2, 0),), "bands first"),
        ((IMAGE[None],), "bands, height, width"),
        ((IMAGE.astype(complex),), "numbers"),
        ((IMAGE, ("red",)), "Name each band"),
        ((IMAGE, RGB, None, CRS), "no transform"),
    ],
)
def test_a_wrong_array_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Array(*arguments)


def test_an_array_leaves_no_file_and_a_copy_has_its_own():
    array = Array(IMAGE)
    path, copy = Path(os.fspath(array)), pickle.loads(pickle.dumps(array))
    del array
    gc.collect()
    assert not path.parent.exists()
    np.testing.assert_array_equal(Array.read(copy).values, IMAGE)


def test_results_show_in_a_notebook_and_names_stay_text(tmp_path):
    data = plain(tmp_path, classes={1: "<script>", 2: "b", 3: "c"})
    run = learn(data)
    first = terratutor.predict(run.model, tmp_path / "image.tif", tmp_path / "first.tif")
    second = terratutor.predict(run.model, write(tmp_path / "2.tif", patches(seed=1)[0]), tmp_path / "second.tif")
    for result in (
        run,
        run.scores,
        terratutor.check(data),
        terratutor.info(run.model),
        terratutor.change(first.maps[0], second.maps[0], tmp_path / "change.tif"),
        terratutor.sample(first.maps[0], tmp_path / "points.csv"),
    ):
        page = result._repr_html_()
        assert ("<table>" in page, "&lt;script&gt;" in page, "<script>" in page) == (True, True, False)
    for result in (first, terratutor.predict_array(run.model, IMAGE)):
        assert 'src="data:image/png;base64,iVBOR' in result._repr_html_()


def test_the_example_runs(tmp_path):
    main = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "arrays.py"))["main"]
    assert main(tmp_path).accuracy > 0.95
