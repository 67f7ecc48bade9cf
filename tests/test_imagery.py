"""Imagery as people have it, in training, evaluation and mapping alike."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.enums import ColorInterp
from rasterio.warp import Resampling, calculate_default_transform, reproject
from scenes import CRS, ORIGIN, RGB, cli, describe, learn, mapped, moved, patches, plain, read, round_trip, write

import terratutor
from terratutor import InputError
from terratutor.data.assembly import open_dataset

IMAGE, LABELS = patches()
HOLE = np.zeros(LABELS.shape, bool)
HOLE[5:20, 10:31] = True


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "labels.tif", LABELS)
    return tmp_path


def reprojected(path, values, crs, scale=1, resampling=Resampling.nearest):
    height, width = values.shape[-2:]
    bounds = rasterio.transform.array_bounds(height, width, ORIGIN)
    transform, width, height = calculate_default_transform(CRS, crs, width * scale, height * scale, *bounds)
    out = np.full((*values.shape[:-2], height, width), np.nan, np.float32)
    place = {"src_transform": ORIGIN, "src_crs": CRS, "dst_transform": transform, "dst_crs": crs}
    reproject(values.astype(np.float32), out, dst_nodata=np.nan, resampling=resampling, **place)
    return write(path, out, transform, crs, names=RGB if values.ndim == 3 else None)


NODATA = {
    "value": lambda path: write(path, np.where(HOLE, 255, IMAGE).astype(np.uint8), nodata=255),
    "int16": lambda path: write(path, np.where(HOLE, -9999, IMAGE.astype(np.int16)), nodata=-9999),
    "nan": lambda path: write(path, np.where(HOLE, np.nan, IMAGE).astype(np.float32)),
    "alpha": lambda path: write(path, np.vstack([IMAGE, 255 * ~HOLE[None]]).astype(np.uint8), alpha="yes"),
    "mask": lambda path: write(path, IMAGE, after=lambda file: file.write_mask(~HOLE)),
}


@pytest.mark.parametrize("kind", NODATA)
def test_nodata_is_left_out_of_everything(folder, kind):
    image = NODATA[kind](folder / "image.tif")
    data = describe(folder)
    result = round_trip(data, image, np.where(HOLE, 0, LABELS))
    assert result.scores.pixels + terratutor.evaluate(result.model, data, split="train").pixels == (~HOLE).sum()
    assert terratutor.info(result.model).bands[0].mean == pytest.approx(IMAGE[0][~HOLE].mean(), rel=1e-4)


@pytest.mark.parametrize(("nodata", "bands"), [(None, slice(None)), (0, slice(1, 3))])
def test_true_zeros_are_data(folder, nodata, bands):
    dark = IMAGE.copy()
    dark[bands, LABELS == 1] = 0
    round_trip(describe(folder), write(folder / "image.tif", dark, nodata=nodata), LABELS)


def test_a_band_tagged_alpha_is_data_when_named(folder):
    nir = np.where(LABELS == 1, 0, IMAGE[1])
    image = write(folder / "image.tif", np.vstack([IMAGE, nir[None]]), alpha="yes")
    result = round_trip(describe(folder, bands=[*RGB, "nir"]), image, LABELS, bands="red,green,blue,nir")
    np.testing.assert_array_equal(mapped(result.model, image), LABELS)
    opaque = write(folder / "rgba.tif", np.vstack([IMAGE, np.full_like(IMAGE[:1], 255)]), alpha="yes")
    with pytest.raises(InputError, match="lacks nir"):
        mapped(result.model, opaque)


@pytest.mark.parametrize(("dtype", "gain", "offset"), [("uint16", 200, 0), ("int16", 50, -3000), ("float32", 1e-3, 0)])
def test_every_type_is_learnt(folder, dtype, gain, offset):
    image = write(folder / "image.tif", (IMAGE.astype(float) * gain + offset).astype(dtype))
    round_trip(describe(folder), image, LABELS)


def test_scale_and_offset_are_applied(folder, model):
    def tag(file):
        file.scales, file.offsets = [0.01] * 3, [-10] * 3

    image = write(folder / "image.tif", IMAGE.astype(np.uint16) * 100 + 1000, after=tag)
    np.testing.assert_array_equal(mapped(model, image), LABELS)
    assert terratutor.check(describe(folder)).inputs[0].mean == pytest.approx(IMAGE[0].mean(), rel=1e-4)


FORMATS = {
    "a.TIF": {"driver": "GTiff", "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 100},
    "b [1] é.tiff": {"driver": "COG"},
    "c.vrt": {"driver": "VRT"},
    "d.jp2": {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100},
    "e.png": {"driver": "PNG", "worldfile": True},
    "f.jpg": {"driver": "JPEG", "worldfile": True, "quality": 100},
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats_and_their_sidecars(folder, model, name):
    images = folder / "my images [2021]"
    images.mkdir()
    rasterio.shutil.copy(write(folder / "source.tif", IMAGE), images / name, **FORMATS[name])
    write(images / "old.tif.ovr", IMAGE[:, ::2, ::2])
    (images / f"._{name}").write_bytes(b"left by a Mac")
    data = describe(folder, images=f"{images.name}/*")
    assert terratutor.check(data).splits["train"].sheets == 1
    assert terratutor.evaluate(model, data).accuracy > 0.97
    assert (mapped(model, images) == LABELS).mean() > 0.97


def test_plain_pngs_are_paired_by_name_and_taken_as_they_are(tmp_path):
    for number in range(3):
        image, labels = patches(seed=number)
        write(tmp_path / "img" / f"tile_{number}.png", image, None, driver="PNG")
        write(tmp_path / "gt" / f"Tile_{number}_mask.png", labels, None, driver="PNG")
    result = learn(describe(tmp_path, "img", "gt"))
    assert result.scores.miou == 1
    assert terratutor.info(result.model).pixel_size is None
    maps = terratutor.predict(result.model, tmp_path / "img", tmp_path / "maps").maps
    np.testing.assert_array_equal([read(path) for path in maps], [patches(seed=n)[1] for n in range(3)])
    with pytest.raises(InputError, match="no georeferencing"):
        terratutor.predict(result.model, tmp_path / "img", tmp_path / "one.tif")


def test_where_sheets_overlap_the_first_with_data_wins_and_counts_once(folder):
    write(folder / "sheets" / "a.tif", np.where(HOLE, 255, IMAGE).astype(np.uint8)[:, :, :40], nodata=255)
    other = IMAGE.copy()
    other[:, 24:, :40] = IMAGE[::-1, 24:, :40]  # wrong, but hidden under the first sheet
    write(folder / "sheets" / "b.tif", other[:, :, 8:], moved(8))
    data = describe(folder, "sheets")
    result = round_trip(data, folder / "sheets", LABELS)
    assert result.scores.pixels + terratutor.evaluate(result.model, data, split="train").pixels == LABELS.size
    assert "overlap" in " ".join(terratutor.check(data).notes)


def test_sheets_in_several_crss_are_one_surface(folder, model):
    write(folder / "sheets" / "a.tif", IMAGE[:, :, :32])
    reprojected(folder / "sheets" / "b.tif", IMAGE, "EPSG:2154")
    assert terratutor.evaluate(model, describe(folder, "sheets"), split="train").accuracy > 0.95
    result = terratutor.predict(model, folder / "sheets", folder / "map.tif")
    with rasterio.open(result.maps[0]) as file:
        window = file.window(*rasterio.transform.array_bounds(*LABELS.shape, ORIGIN))
        assert (file.read(1, window=window) == LABELS).mean() > 0.93


@pytest.mark.parametrize(("clear", "cloud", "keys"), [(4, 9, {"exclude": [3, 8, 9]}), (21824, 22280, {"bits": [3]})])
def test_a_quality_band_hides_clouds(folder, clear, cloud, keys):
    cloudy = np.kron(HOLE[::2, ::2], np.ones((2, 2), bool))
    image = write(folder / "image.tif", np.where(cloudy, 250, IMAGE).astype(np.uint8))
    quality = write(
        folder / "qa.tif", np.where(HOLE[::2, ::2], cloud, clear).astype(np.uint16), ORIGIN @ Affine.scale(2)
    )
    data = describe(folder, split={"mask": {"path": "qa.tif", **keys}})
    round_trip(data, image, np.where(cloudy, 0, LABELS), mask={"path": quality, **keys})


def test_a_file_for_each_band(folder):
    write(folder / "scene" / "T31_B02_10m.tif", IMAGE[0])
    write(folder / "scene" / "T31_B03_10m.tif", IMAGE[1])
    write(folder / "scene" / "T31_B11_20m.tif", np.full((24, 32), 7, np.uint8), ORIGIN @ Affine.scale(2))
    result = round_trip(describe(folder, "scene"), folder / "scene", LABELS)
    assert terratutor.info(result.model).band_names == ["B02", "B03", "B11"]


def test_height_is_surface_minus_terrain_from_other_grids(folder):
    image = write(folder / "image.tif", np.full_like(IMAGE, 99))
    slope = np.tile(np.linspace(100, 140, 64, dtype=np.float32), (48, 1))
    write(folder / "dsm.tif", np.kron(slope + 10 * LABELS, np.ones((2, 2), np.float32)), ORIGIN @ Affine.scale(0.5))
    write(folder / "dtm.tif", slope[::4, 2::4], ORIGIN @ Affine.scale(4))
    data = describe(folder, split={"layers": {"height": {"path": "dsm.tif", "minus": "dtm.tif"}}})
    layers = {"Height": {"path": folder / "dsm.tif", "minus": folder / "dtm.tif"}}
    result = round_trip(data, image, LABELS, layers=layers)
    flags = ["--layer", f"height={folder / 'dsm.tif'}", "--minus", f"height={folder / 'dtm.tif'}", "--bands", "a,b,c"]
    assert "needs red, green, blue" in cli("predict", result.model, image, "-o", folder / "m.tif", *flags).stderr
    assert cli("predict", result.model, image, "-o", folder / "m.tif", *flags[:-1], "red,green,blue").exit_code == 0
    np.testing.assert_array_equal(read(folder / "m.tif"), LABELS)
    other_crs = reprojected(folder / "height.tif", 10.0 * LABELS, "EPSG:4326", scale=8)
    assert (mapped(result.model, image, layers={"height": other_crs}) == LABELS).mean() > 0.97


def test_privileged_bands_may_cover_part_of_the_ground(folder):
    image = write(folder / "image.tif", IMAGE)
    write(folder / "height.tif", LABELS[:, :32].astype(np.float32))
    data = describe(folder, privileged=["height"], split={"layers": {"height": "height.tif"}})
    assert terratutor.check(data).splits["train"].privileged == 0.5
    result = learn(data, **{"steps": 80, "distill.weight": 0.3})
    assert [stage["val_miou"] for stage in terratutor.info(result.model).provenance["stages"]] == [1, 1]
    np.testing.assert_array_equal(mapped(result.model, image), LABELS)


@pytest.mark.parametrize("shape", [(1, 1), (1, 37), (33, 5), (67, 131)])
def test_any_size_is_mapped_at_its_size(tmp_path, town_run, shape):
    result = mapped(town_run.model, write(tmp_path / "image.tif", patches(*shape)[0]))
    assert result.shape == shape
    assert result.all()


def test_sheets_of_unequal_and_tiny_sizes_are_learnt(tmp_path):
    for number, shape in enumerate([(1, 1), (5, 43), (41, 27)]):
        for name, values in zip(("images", "labels"), patches(*shape, seed=number), strict=True):
            write(tmp_path / name / f"{number}.tif", values, moved(100 * number))
    result = learn(describe(tmp_path, "images", "labels"), network="light", pretrained=False, crop=32, batch=4, steps=3)
    assert result.scores.pixels > 0


@pytest.mark.parametrize(
    ("transform", "crs", "hectares"),
    [
        (Affine(0.5, 0, 500_000, 0, 0.5, 4_800_000), CRS, 0.0768),
        (ORIGIN @ Affine.rotation(25), CRS, 0.0768),
        (Affine(1e-5, 0, 3, 0, -1e-5, 0.5), "EPSG:4326", 0.378),
        (Affine(1, 0, 1e6, 0, -1, 2e5), "EPSG:2263", 0.02854),
    ],
)
def test_any_orientation_and_unit(tmp_path, transform, crs, hectares):
    image = write(tmp_path / "image.tif", IMAGE, transform, crs)
    write(tmp_path / "labels.tif", LABELS[::-1], transform @ Affine(1, 0, 1e-9, 0, -1, 48), crs)
    round_trip(describe(tmp_path), image, LABELS)
    assert terratutor.check(describe(tmp_path)).splits["train"].hectares == pytest.approx(hectares, rel=0.01)
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.transform.almost_equals(transform, 1e-12)
        assert file.crs == crs


def test_bands_are_matched_by_name_or_colour_tag(tmp_path, model):
    more = np.vstack([IMAGE[2:], IMAGE[:1] * 0, IMAGE[1:2], IMAGE[:1]])
    named = write(tmp_path / "named.tif", more, names=("BLUE", "nir", "Green", "red"), photometric="minisblack")
    np.testing.assert_array_equal(mapped(model, named), LABELS)

    def tag(file):
        file.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]

    tagged = write(tmp_path / "tagged.tif", IMAGE[::-1], photometric="minisblack", after=tag)
    np.testing.assert_array_equal(mapped(model, tagged), LABELS)


def test_unnamed_bands_go_by_position_only_where_their_number_fits(tmp_path, model, caplog):
    np.testing.assert_array_equal(mapped(model, write(tmp_path / "a.tif", IMAGE, photometric="minisblack")), LABELS)
    assert "by position, as red, green, blue" in caplog.text
    five = write(tmp_path / "b.tif", np.vstack([IMAGE[:2], IMAGE]))
    with pytest.raises(InputError, match=r"b\.tif lacks red.*--bands"):
        mapped(model, five)
    np.testing.assert_array_equal(mapped(model, five, bands="x,y,red,green,blue"), LABELS)


def test_colour_tags_that_were_wrong_in_training_are_not_trusted(folder):
    image = write(folder / "image.tif", IMAGE[::-1])
    result = round_trip(describe(folder, bands=RGB[::-1]), image, LABELS, bands=RGB[::-1])
    with pytest.raises(InputError, match="--bands"):
        mapped(result.model, image)


def test_a_missing_band_is_refused_by_name(folder, model):
    image = write(folder / "image.tif", IMAGE, names=("nir", "red", "green"))
    with pytest.raises(InputError, match="lacks blue"):
        mapped(model, image)
    with pytest.raises(InputError, match="lacks blue"):
        terratutor.evaluate(model, describe(folder))


@pytest.mark.parametrize("factor", [2, 5, 2.5, 0.5, 0.25])
def test_another_pixel_size_comes_back_on_its_own_grid(tmp_path, model, factor):
    rows, cols = (((np.arange(int(side * factor) - 1) + 0.5) / factor).astype(int) for side in LABELS.shape)
    values, hole = IMAGE[:, rows][:, :, cols], np.s_[1:4, 3:8]
    values[:, *hole] = 255
    result = mapped(model, write(tmp_path / "image.tif", values, ORIGIN @ Affine.scale(1 / factor), nodata=255))
    expected = LABELS[rows][:, cols]
    expected[hole] = 0
    np.testing.assert_array_equal(result == 0, expected == 0)
    assert (result == expected).mean() > 0.95


def test_far_coarser_pixels_are_refused(tmp_path, model):
    with pytest.raises(InputError, match=r"2\.5 m, more than 4 times the model's 0\.5 m"):
        mapped(model, write(tmp_path / "image.tif", IMAGE, ORIGIN @ Affine.scale(5)))


def test_pixel_size_sets_the_training_grid(tmp_path):
    data = plain(tmp_path, pixel_size=1)
    dataset = open_dataset(data)
    assert dataset.decode(dataset.splits["train"].chunks[0])[0].shape == (3, 24, 32)
    assert terratutor.info(learn(data).model).pixel_size == 1


@pytest.mark.parametrize(
    ("values", "kind"), [(IMAGE.astype(np.uint16) * 257, "16-bit"), (IMAGE / np.float32(255), "0-1")]
)
def test_another_value_range_is_refused(folder, model, values, kind):
    image = write(folder / "other.tif", values, names=RGB)
    for attempt in (lambda: mapped(model, image), lambda: terratutor.evaluate(model, describe(folder, "other.tif"))):
        with pytest.raises(InputError, match=rf"holds {kind} values.*8-bit.*gdal_translate"):
            attempt()
    write(folder / "image.tif", IMAGE, moved(64))
    with pytest.raises(InputError, match=kind):
        terratutor.check(describe(folder, ["other.tif", "image.tif"]))


def test_drift_is_reported_and_can_be_matched(tmp_path, model, caplog):
    mapped(model, write(tmp_path / "same.tif", IMAGE))
    assert "drifted" not in caplog.text
    hazy = write(tmp_path / "hazy.tif", (IMAGE * 0.3 + np.array([170, 0, 0])[:, None, None]).astype(np.uint8))
    assert (mapped(model, hazy) == LABELS).mean() < 0.9
    assert "drifted" in caplog.text
    assert "--match" in caplog.text
    np.testing.assert_array_equal(mapped(model, hazy, match=True), LABELS)
