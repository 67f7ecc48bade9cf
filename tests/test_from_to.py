"""`change`: two land-cover maps compared."""

import csv

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from scenes import cli, dates, mapped, moved, read, write
from scipy import ndimage

import terratutor
from terratutor import InputError
from terratutor.geo.grid import Window
from terratutor.geo.patches import Patches

BEFORE, _, CHANGED, (OLD, NEW) = dates()


def test_from_to_classes_and_hectares(tmp_path, model):
    mapped(model, write(tmp_path / "image.tif", BEFORE))
    second = write(tmp_path / "b.tif", NEW.repeat(2, 0).repeat(2, 1)[:, 16:], moved(8) @ Affine.scale(0.5))
    result = cli("change", tmp_path / "map.tif", second, "-o", tmp_path / "out.tif")
    assert "class 1 to class 2" in result.stdout
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), (CHANGED * (10 * OLD + NEW))[:, 8:])
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.transform, file.tags(1)["CLASS_12"]) == (moved(8), "class 1 to class 2")
    rows = {(r["from_code"], r["to_code"]): r for r in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())}
    pixels = ((OLD == 1) & (NEW == 2))[:, 8:].sum()
    assert float(rows["1", "2"]["hectares"]) == pytest.approx(pixels * 0.25e-4, abs=1e-4)
    assert sum(int(row["pixels"]) for row in rows.values()) == 48 * 56
    assert cli("change", tmp_path / "map.tif", second, "-o", tmp_path / "out.tif").exit_code == 2


def test_small_patches_and_nodata_are_no_change(tmp_path, monkeypatch):
    monkeypatch.setattr("terratutor.workflows.change._SIDE", 10)
    old = np.ones((30, 30), np.uint8)
    new = old.copy()
    new[8:12, 8:12], new[20:23, 18:23], new[0] = 2, 2, 0
    maps = write(tmp_path / "a.tif", old), write(tmp_path / "b.tif", new, nodata=0)
    result = terratutor.change(*maps, tmp_path / "out.tif", min_area=3.9)
    assert [(item.code, item.pixels) for item in result.transitions] == [(0, 870 - 16), (12, 16)]
    assert (read(result.map)[0] == 65535).all()


@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 30))
def test_patches_do_not_depend_on_the_windows(seed, side, least):
    mask = np.random.default_rng(seed).random((17, 23)) < seed / 100
    windows, kept = Window(0, 0, *mask.shape).split(side), np.zeros_like(mask)
    patches = Patches((window, mask[window.slices], 1) for window in windows)
    for window in windows:
        kept[window.slices] = patches.at_least(least, window, mask[window.slices], 1)
    labels = ndimage.label(mask)[0]
    np.testing.assert_array_equal(kept, mask & (np.bincount(labels.ravel())[labels] >= least))


def test_maps_of_other_ground_or_other_legends_are_refused(tmp_path):
    first = write(tmp_path / "a.tif", OLD)
    with pytest.raises(InputError, match="does not overlap"):
        terratutor.change(first, write(tmp_path / "far.tif", NEW, moved(99)), tmp_path / "out.tif")
    other = write(tmp_path / "b.tif", 10 * NEW)
    with pytest.raises(InputError, match="Give --legend"):
        terratutor.change(first, other, tmp_path / "out.tif")
    (tmp_path / "legend.csv").write_text("map,reference,name\n1,10,=a\n2,20,b\n3,30,c\n")
    result = terratutor.change(first, other, tmp_path / "out.tif", legend=tmp_path / "legend.csv")
    np.testing.assert_array_equal(read(result.map) > 0, CHANGED)
    assert "'=a" in result.table.read_text()
