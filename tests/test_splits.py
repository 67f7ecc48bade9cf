"""Splits that do not leak, the cache, and sampling."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scenes import describe, learn, moved, patches, plain, square, write, write_features

import terratutor
from terratutor import InputError
from terratutor.data import survey as surveying
from terratutor.data.assembly import open_dataset
from terratutor.data.cache import Cache
from terratutor.data.legend import UNKNOWN
from terratutor.data.sampling import Sampler
from terratutor.workflows.recipe import read_for_training

IMAGE, LABELS = patches()


def labels_of(dataset, name):
    return dataset.decode(dataset.splits[name].chunks[0])[1]


def sampler_of(data, side=16, **options):
    cache, found = read_for_training(data)
    return Sampler(cache, found.splits["train"], side, **options)


def test_blocks_part_the_labels_with_every_class_on_each_side(tmp_path):
    dataset = open_dataset(plain(tmp_path))
    train, val = (labels_of(dataset, name) for name in ("train", "val"))
    assert ((train == UNKNOWN) != (val == UNKNOWN)).all()
    assert set(np.unique(train)) == set(np.unique(val)) == {0, 1, 2, UNKNOWN}
    assert 0.12 < (val != UNKNOWN).mean() < 0.3


def test_no_crop_sees_a_held_out_label(tmp_path):
    rows, cols = np.mgrid[:48, :64].astype(np.uint8)
    data = plain(tmp_path)
    write(tmp_path / "image.tif", np.stack([rows, cols, rows]))
    crops = sampler_of(data).batch(0, 0, 200)
    held = labels_of(open_dataset(data), "val") != UNKNOWN
    seen = crops.labels != UNKNOWN
    row, col = (crops.values[:, band][seen].astype(int) for band in (0, 1))
    assert not held[row, col].any()
    np.testing.assert_array_equal(crops.labels[seen] + 1, LABELS[row, col])


def test_a_few_polygons_are_held_out_whole_and_the_score_says_so(tmp_path):
    write(tmp_path / "image.tif", IMAGE)
    corners = [(row, col) for row in range(0, 48, 8) for col in range(0, 64, 16)]
    write_features(
        tmp_path / "l.gpkg", [square(r + 1, c + 1, 6) for r, c in corners], [int(LABELS[c]) for c in corners]
    )
    data = describe(tmp_path, labels={"path": "l.gpkg", "field": "class"})
    val = labels_of(open_dataset(data), "val")
    assert {int((val[r : r + 8, c : c + 8] != UNKNOWN).sum()) for r, c in corners} == {0, 36}
    assert set(np.unique(val)) == {0, 1, 2, UNKNOWN}
    notes = " ".join(learn(data).scores.notes)
    assert f"rests on only {(val != UNKNOWN).sum() // 36} features" in notes
    assert "no test split" in notes


def test_the_same_ground_in_train_and_test_is_refused_unless_of_another_date(tmp_path, model):
    write(tmp_path / "other.tif", IMAGE[:, :, 30:], moved(30))
    test = {"images": "other.tif", "labels": "labels.tif"}
    for attempt in (learn, terratutor.check, lambda data: terratutor.evaluate(model, data)):
        with pytest.raises(InputError, match=r"image\.tif \(train\).*other\.tif \(test\).*`date`"):
            attempt(plain(tmp_path, test=test))
    assert not terratutor.check(plain(tmp_path, test=test | {"date": 2024})).problems


def test_sheets_that_only_touch_do_not_leak(tmp_path):
    data = plain(tmp_path, images="a.tif", test={"images": "b.tif", "labels": "labels.tif"})
    write(tmp_path / "a.tif", IMAGE[:, :, :32])
    write(tmp_path / "b.tif", IMAGE[:, :, 32:], moved(32))
    assert terratutor.check(data).splits["test"].labelled == 1


def test_files_without_coordinates_are_compared_by_content(tmp_path):
    write(tmp_path / "l.png", LABELS, None, driver="PNG")
    write(tmp_path / "a.png", IMAGE, None, driver="PNG")
    data = describe(tmp_path, "a.png", "l.png", test={"images": "b.tif", "labels": "l.png"})
    write(tmp_path / "b.tif", IMAGE, None)
    with pytest.raises(InputError, match="same ground"):
        terratutor.check(data)
    write(tmp_path / "b.tif", np.concatenate([IMAGE[:, :30], IMAGE[:, 30:] + 1], axis=1), None)
    assert not terratutor.check(data).problems


def test_sampling_finds_sparse_labels_and_favours_rare_classes(tmp_path):
    labels = np.zeros((1500, 1500), np.uint8)
    labels[100:300, 100:300], labels[1400:1420, 1400:1420] = 1, 2
    write(tmp_path / "image.tif", np.ones((1, 1500, 1500), np.uint8))
    write(tmp_path / "labels.tif", labels, nodata=0)
    write(tmp_path / "v.tif", IMAGE[0], moved(9000))
    write(tmp_path / "vl.tif", LABELS % 2 + 1, moved(9000))
    data = describe(tmp_path, val={"images": "v.tif", "labels": "vl.tif"})
    shares = []
    for balance in (0, 0.5, 1):
        crops = sampler_of(data, balance=balance).batch(0, 0, 1000).labels
        assert (crops != UNKNOWN).any(axis=(1, 2)).all()
        shares.append((crops == 1).any(axis=(1, 2)).mean())
    assert shares == pytest.approx([0.01, 0.09, 0.5], abs=0.04)


def test_a_data_set_too_large_to_survey_is_still_all_sampled(tmp_path, monkeypatch):
    for number in range(12):
        write(tmp_path / "images" / f"{number}.tif", np.full((1, 16, 16), number, np.uint8), moved(16 * number))
        write(tmp_path / "labels" / f"{number}.tif", LABELS[:16, 16:32], moved(16 * number))
    monkeypatch.setattr(surveying, "FIRST_LOOK", 2 * 512**2)
    sampler = sampler_of(describe(tmp_path, "images", "labels"))
    assert len(sampler.survey.unread) >= 9
    assert len(np.unique([sampler.batch(0, step, 16).values for step in range(40)])) >= 11


def test_labels_are_found_however_few_chunks_of_a_large_raster_hold_them(tmp_path, monkeypatch):
    image, labels = patches(320, 320)
    sparse = np.zeros_like(labels)
    sparse[32:64, 64:96] = labels[32:64, 64:96]
    write(tmp_path / "image.tif", image)
    write(tmp_path / "labels.tif", sparse, nodata=0)
    monkeypatch.setattr("terratutor.data.dataset.CHUNK_SIDE", 16)
    monkeypatch.setattr(surveying, "FIRST_LOOK", 64 * 512**2)
    result = learn(describe(tmp_path), "supervised")
    assert result.scores.miou == 1
    assert len(open_dataset(describe(tmp_path)).splits["train"].labelled_chunks) == 4


def test_a_split_too_large_for_train_to_score_says_so(tmp_path, monkeypatch):
    write(tmp_path / "v.tif", IMAGE, moved(100))
    write(tmp_path / "vl.tif", LABELS, moved(100))
    monkeypatch.setattr("terratutor.data.dataset.CHUNK_SIDE", 16)
    monkeypatch.setattr(surveying, "FIRST_LOOK", 12 * 512**2)
    data = plain(tmp_path, val={"images": "v.tif", "labels": "vl.tif"})
    result = learn(data)
    assert "Only 3 of 12 chunks were scored" in " ".join(result.scores.notes)
    assert (result.scores.pixels, terratutor.evaluate(result.model, data).pixels) == (3 * 16**2, LABELS.size)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", [way for way in ("fork", "spawn") if way in multiprocessing.get_all_start_methods()])
def test_worker_processes_draw_the_same_crops(tmp_path, monkeypatch, start):
    monkeypatch.setenv("TERRATUTOR_CACHE_GB", "0")  # so that the worker decodes the files itself
    sampler = sampler_of(plain(tmp_path))
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        crops = pool.submit(sampler.batch, 3, 7, 8).result()
    for theirs, ours in zip(crops, sampler.batch(3, 7, 8), strict=True):
        np.testing.assert_array_equal(theirs, ours)


def test_the_cache_is_used_and_follows_changed_files(tmp_path, monkeypatch):
    def first(data):
        dataset = open_dataset(data)
        return Cache(dataset).get(dataset.splits["train"].chunks[0])

    data = plain(tmp_path)
    before = first(data)
    with monkeypatch.context() as patch:
        patch.setattr(Cache, "_decode", None)
        np.testing.assert_array_equal(first(data).values, IMAGE)
    write(tmp_path / "image.tif", IMAGE + 1)
    np.testing.assert_array_equal(first(data).values, IMAGE + 1)
    write(tmp_path / "labels.tif", 4 - LABELS)
    assert (first(data).labels != before.labels).any()


def test_the_cache_keeps_within_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("TERRATUTOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TERRATUTOR_CACHE_GB", "2e-5")
    for name in "abc":
        assert terratutor.check(plain(tmp_path / name)).splits["val"].labelled > 0
        size = sum(path.stat().st_size for path in Path(os.environ["TERRATUTOR_CACHE"]).glob("chunks/*/*"))
        assert 0 < size <= 20_000
