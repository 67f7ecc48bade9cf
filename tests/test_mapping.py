"""Tiles, sheets, precision, ensembles and what is written."""

import csv
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import CRS, ORIGIN, RGB, cli, learn, mapped, moved, patches, plain, read, square, write, write_features

import terratutor
from terratutor import InputError
from terratutor.data.context import IMAGE as INPUT
from terratutor.geo import cog
from terratutor.geo.crs import move_shapes
from terratutor.geo.grid import Grid, Window
from terratutor.mapping import precision
from terratutor.mapping.blending import Blender
from terratutor.mapping.runtime import CPU_ENGINES, OnnxRuntime
from terratutor.mapping.tiling import Tiling
from terratutor.mapping.upsampling import ringed, upsample, upsample_classes
from terratutor.model.file import Model, open_model

IMAGE, LABELS = patches()


@given(
    st.integers(1, 3000), st.integers(1, 4), st.sampled_from([(1, 1, 8), (16, 4, 64), (32, 1, 96)]), st.integers(5, 9)
)
def test_tiles_give_each_pixel_once_with_context_around_it(length, per_block, geometry, overlaps):
    multiple, stride, overlap = geometry
    tiling = Tiling(overlaps * overlap, overlap, multiple, stride, (per_block, per_block))
    spans = [span for block in tiling.blocks(Window(0, 0, 1, length)) for span in block.cols]
    assert [span.first for span in spans] == [0] + [span.last for span in spans[:-1]]
    assert 0 <= spans[-1].last - length < multiple
    for span in spans:
        assert span.start <= span.first < span.last <= span.stop <= span.start + tiling.tile
        assert span.start % multiple == span.stop % multiple == 0
    assert all(span.stop - span.last >= overlap - stride for span in spans[:-1])


@given(st.integers(0, 99), st.integers(1, 8), st.integers(1, 8))
def test_fast_upsampling_is_bilinear_interpolation(seed, down, across):
    logits = np.random.default_rng(seed).normal(size=(4, 3, 5)).repeat(2, 0).repeat(3, 1).astype(np.float32)
    planes = torch.from_numpy(logits).permute(2, 0, 1)[None]
    expected = torch.nn.functional.interpolate(planes, scale_factor=(down, across), mode="bilinear")[0].permute(1, 2, 0)
    np.testing.assert_allclose(upsample(ringed(logits), down, across), expected, atol=1e-5)
    np.testing.assert_array_equal(upsample_classes(ringed(logits), down, across), expected.argmax(-1))


def test_blending_fades_from_each_tile_into_the_next():
    blender, tiles = Blender(8), [np.full((16, 16, 1), value, np.float32) for value in (0, 1, 2, 3)]
    for number, tile in enumerate(tiles):
        blender.blend(tile, *divmod(number, 2))
    ramp = np.array([0, 0, 0.125, 0.375, 0.625, 0.875, 1, 1])
    np.testing.assert_allclose(tiles[3][:8, :8, 0], 2 * ramp[:, None] + ramp)


@pytest.fixture(scope="module")
def one_pass(town_run, large_town):
    """The whole image through the network at once, with nothing of the pipeline."""
    model, image = open_model(town_run.model), read(large_town[0], None)
    padded = np.array([band.mean for band in model.card.bands], np.float32)[:, None, None] * np.ones((704, 656), "f4")
    padded[:, :700, :650] = image
    logits = torch.from_numpy(OnnxRuntime().open(model, 1, 1)({INPUT: padded[None]})).permute(2, 0, 1)[None]
    return torch.nn.functional.interpolate(logits, scale_factor=4, mode="bilinear")[0].argmax(0).numpy()[:700, :650] + 1


def test_a_tiled_map_has_no_seam(town_run, large_town, one_pass, small_tiles):
    same = mapped(town_run.model, large_town[0], precision="fp32") == one_pass
    assert same.mean() > 0.998
    assert min(same.mean(axis=0).min(), same.mean(axis=1).min()) > 0.98


@pytest.fixture
def sheets(tmp_path, large_town):
    image = read(large_town[0], None)
    for row, col in np.ndindex(2, 2):
        part = image[:, 352 * row :][:, :352, 304 * col :][:, :, : 304 if col == 0 else None]
        write(tmp_path / "sheets" / f"{row}{col}.tif", part, moved(304 * col, 352 * row))
    return tmp_path / "sheets"


def test_sheets_map_as_one_surface_into_one_map_or_one_each(town_run, sheets, one_pass, tmp_path):
    assert (mapped(town_run.model, sheets) == one_pass).mean() > 0.9999
    maps = terratutor.predict(town_run.model, sheets, sheets / "maps").maps
    same = np.block([[read(path) for path in maps[row : row + 2]] for row in (0, 2)]) == one_pass
    assert min(same.mean(axis=0).min(), same.mean(axis=1).min()) > 0.99
    assert terratutor.predict(town_run.model, sheets, sheets / "maps", overwrite=True).maps == maps


def test_ground_between_sheets_is_nodata_and_never_reaches_the_network(model, tmp_path, small_tiles, monkeypatch):
    write(tmp_path / "sheets" / "a.tif", IMAGE)
    write(tmp_path / "sheets" / "b.tif", IMAGE, moved(1000, 700))
    seen, original = [], OnnxRuntime.open

    def counting(*arguments):
        run = original(*arguments)
        return lambda inputs: seen.append(inputs[INPUT][0, 0].size) or run(inputs)

    monkeypatch.setattr(OnnxRuntime, "open", counting)
    expected = np.zeros((748, 1064), np.uint8)
    expected[:48, :64] = expected[700:, 1000:] = LABELS
    np.testing.assert_array_equal(mapped(model, tmp_path / "sheets"), expected)
    assert sum(seen) < 6 * LABELS.size


def test_an_area_of_interest_limits_the_map(model, tmp_path, small_tiles):
    image = write(tmp_path / "image.tif", IMAGE)
    np.testing.assert_array_equal(mapped(model, image, aoi=square(8, 16, 20).bounds), LABELS[8:28, 16:36])
    shapes = move_shapes(np.array([square(0.2, 0.2, 7.6), square(32.2, 40.2, 7.6)]), CRS, "EPSG:4326")
    expected = np.zeros((40, 48), np.uint8)
    expected[:8, :8], expected[32:, 40:] = LABELS[0, 0], LABELS[32, 40]
    area = write_features(tmp_path / "aoi.geojson", shapes, [1, 1], "EPSG:4326")
    np.testing.assert_array_equal(mapped(model, image, aoi=area), expected)
    assert "overlaps no image" in cli("predict", model, image, "-o", tmp_path / "x.tif", "--aoi", "0,0,1,1").stderr


class Ranges(SimpleHTTPRequestHandler):
    def do_GET(self):
        content = (self.server.folder / self.path[1:]).read_bytes()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = content[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part)


def test_images_are_read_over_http(model, tmp_path):
    write(tmp_path / "image.tif", IMAGE)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranges, directory=tmp_path)) as server:
        server.folder = tmp_path
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        arguments = [sys.executable, "-m", "terratutor", "predict", model, "--overwrite", "-o", tmp_path / "map.tif"]
        results = [
            subprocess.run([*arguments, f"{url}/{name}"], capture_output=True, timeout=60, check=False)
            for name in ("image.tif", "lost.tif")
        ]
        server.shutdown()
    assert [result.returncode for result in results] == [0, 2]
    np.testing.assert_array_equal(read(tmp_path / "map.tif"), LABELS)


def test_the_model_file_maps_alone_in_an_empty_folder_without_torch_or_telemetry(
    town_run, large_town, one_pass, tmp_path
):
    shutil.copy(town_run.model, tmp_path)
    program = f"""
import os, sys, terratutor
from terratutor.mapping.runtime import import_openvino
for precision in ("fp32", "int8"):
    terratutor.predict("model.ttm", {str(large_town[0])!r}, f"{{precision}}.tif", precision=precision, device="cpu")
import_openvino()
assert not {{"torch", "openvino_telemetry"}} & set(sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (read(tmp_path / "fp32.tif") == one_pass).mean() > 0.9999
    assert (read(tmp_path / "int8.tif") == one_pass).mean() > 0.97


@pytest.mark.parametrize("engine", ["openvino-int8", "onnxruntime-int8"])
def test_each_int8_runtime_is_right(town_run, large_town, one_pass, engine, monkeypatch):
    monkeypatch.setattr(precision, "_timings", lambda _: {name: name != engine for name in CPU_ENGINES})
    result = terratutor.predict(
        town_run.model, large_town[0], large_town[0].with_name(f"{engine}.tif"), precision="int8"
    )
    assert result.engines == (engine,)
    assert (read(result.maps[0]) == one_pass).mean() > 0.97


def test_int8_is_right_without_vnni(town_run, large_town, one_pass, tmp_path, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    program = f"""
import terratutor, terratutor.workflows.hardware as hardware
hardware.Hardware.engine_names = lambda *_: ["openvino-int8"]
terratutor.predict({str(town_run.model)!r}, {str(large_town[0])!r}, "map.tif")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (read(tmp_path / "map.tif") == one_pass).mean() > 0.97


@pytest.mark.parametrize(
    ("cost", "seconds", "pixels", "expected"),
    [
        (0.005, 0.5, 1e8, "int8"),
        (0.006, 0.5, 1e8, "fp32"),
        (0, 2, 1e8, "fp32"),
        (0, 0.5, 512**2, "fp32"),
        (None, 0.5, 1e8, "fp32"),
    ],
)
def test_auto_takes_int8_only_where_it_is_harmless_and_faster(town_run, monkeypatch, cost, seconds, pixels, expected):
    monkeypatch.setattr(precision, "_timings", lambda _: {n: seconds if "int8" in n else 1 for n in CPU_ENGINES})
    stored = open_model(town_run.model)
    model = Model(stored.path, stored.card.model_copy(update={"int8_cost": cost}), stored.checksums)
    assert precision.choose_cpu_engine(model, "auto", pixels).precision == expected


def probabilities(model, image, **options):
    result = terratutor.predict(model, image, image.with_name("p.tif"), probabilities=True, overwrite=True, **options)
    return read(result.extras[0], None) / 100


def test_an_ensemble_averages_softened_probabilities_of_members_with_other_bands(model, tmp_path):
    other = learn(plain(tmp_path, inputs=["blue", "red"]), steps=10).model
    image = tmp_path / "image.tif"
    softened = probabilities(other, image, temperatures=[2])
    squared = softened**2
    np.testing.assert_allclose(squared / squared.sum(axis=0), probabilities(other, image), atol=0.03)
    together = probabilities(model, image, with_models=[other], temperatures=[1, 2])
    np.testing.assert_allclose(together, (probabilities(model, image) + softened) / 2, atol=0.011)
    assert terratutor.evaluate(other, tmp_path / "dataset.yaml", with_models=[model], temperatures=[99, 1]).miou == 1


def test_an_ensemble_joins_networks_of_other_strides_but_not_other_legends(town, town_run, model, tmp_path):
    pixel = terratutor.train(
        town, tmp_path, method="supervised", settings={"network": "pixel", "steps": 20, "crop": 8}
    ).model
    image = write(tmp_path / "image.tif", read(town.with_name("town.tif"), None)[:, :64, :80])
    mean = (probabilities(town_run.model, image) + probabilities(pixel, image)) / 2
    np.testing.assert_allclose(probabilities(town_run.model, image, with_models=[pixel]), mean, atol=0.011)
    with pytest.raises(InputError, match="other classes"):
        mapped(town_run.model, image, with_models=[model])


def test_flips_make_the_map_of_a_mirror_image_the_mirrored_map(town, town_run, tmp_path):
    values = read(town.with_name("town.tif"), None)[:, :96, :128]
    straight = mapped(town_run.model, write(tmp_path / "a.tif", values), flips=True)
    mirrored = mapped(town_run.model, write(tmp_path / "b.tif", values[:, :, ::-1]), flips=True)
    assert (straight == mirrored[:, ::-1]).mean() > 0.9995


def test_the_map_is_a_cog_with_colours_names_and_nodata(town_run, large_town, tmp_path):
    path = terratutor.predict(town_run.model, large_town[0], tmp_path / "new" / "map.tif").maps[0]
    assert sorted(file.name for file in path.parent.iterdir()) == ["map.tif", "map.tif.aux.xml"]
    with rasterio.open(path) as file:
        assert (file.crs, file.transform, file.shape, file.nodata) == (CRS, ORIGIN, (700, 650), 0)
        assert (file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], file.overviews(1)) == ("COG", [2])
        assert (file.colormap(1)[1], file.tags(1)["CLASS_5"]) == ((0xD8, 0x41, 0x2F, 255), "water")
    rasterio.shutil.copy(path, tmp_path / "as-gdal-sees-it.vrt", driver="VRT")
    seen = ElementTree.parse(tmp_path / "as-gdal-sees-it.vrt")
    assert [name.text for name in seen.iter("Category")][:3] == [None, "building", "paving"]


def test_a_map_that_could_pass_4_gb_is_a_bigtiff(tmp_path):
    cog.write_part(tmp_path / "part.tif", np.ones((1, 4, 4), np.int32))
    parts, grid = [(tmp_path / "part.tif", Window(20_000, 9, 4, 4))], Grid(33_000, 33_000, ORIGIN, CRS)
    cog.write_cog(tmp_path / "map.tif", grid, cog.Style("int32", 0, ("",)), parts, tmp_path, 1)
    assert (tmp_path / "map.tif").read_bytes()[:4] == b"II+\0"
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.read(1, window=((19_990, 20_010), (0, 20))).sum() == 16


def test_confidence_and_probabilities_agree_with_the_map(town_run, large_town, tmp_path, small_tiles):
    values = read(large_town[0], None)[:, :400, :150].repeat(2, 1).repeat(2, 2).clip(0, 254)
    values[:, 101:140, 33:77] = 255
    image = write(tmp_path / "fine.tif", values, ORIGIN @ ORIGIN.scale(0.5), names=RGB, nodata=255)
    result = terratutor.predict(town_run.model, image, tmp_path / "m.tif", confidence=True, probabilities=True)
    classes, confidence, each = read(result.maps[0]), read(result.extras[0]), read(result.extras[1], None)
    np.testing.assert_array_equal(classes, mapped(town_run.model, image))
    np.testing.assert_array_equal(confidence == 255, values[0] == 255)
    np.testing.assert_array_equal(np.take_along_axis(each, np.maximum(classes, 1)[None] - 1, 0)[0], confidence)
    assert np.abs(each.sum(axis=0, dtype=int)[classes > 0] - 100).max() <= 3


def test_polygons_areas_and_preview_keep_names_as_text(tmp_path):
    names = {1: "=1+1", 2: "<script>&\x07", 3: "$x_$ é"}
    model, values = learn(plain(tmp_path, classes=names)).model, IMAGE.copy()
    values[:, 3, 3] = IMAGE[:, LABELS[3, 3] != LABELS][:, 0]  # a speck
    image = write(tmp_path / "speck.tif", values)
    result = cli(
        "predict", model, image, "-o", tmp_path / "m.tif", "--polygons", "--min-area", 1, "--areas", "--preview"
    )
    assert result.exit_code == 0

    _, _, wkb, (codes, texts, areas) = pyogrio.raw.read(tmp_path / "m.gpkg")
    assert dict(zip(codes, texts, strict=True)) == names
    assert [shapely.area(shapely.from_wkb(wkb[codes == code])).sum() for code in names] == [
        (code == LABELS).sum() / 4 for code in names
    ]
    assert areas.min() >= 1
    rows = list(csv.DictReader((tmp_path / "m_areas.csv").read_text("utf-8").splitlines()))
    assert rows[0]["name"] == "'=1+1"
    assert float(rows[1]["hectares"]) == pytest.approx((LABELS == 2).sum() / 40_000, abs=1e-4)
    assert "<script>& " in [name.text for name in ElementTree.parse(tmp_path / "m.tif.aux.xml").iter("Category")]
    assert (tmp_path / "m_preview.png").read_bytes().startswith(b"\x89PNG")
