"""The model file, and handing models over and bringing them in."""

import contextlib
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import segmentation_models_pytorch as smp
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import ORIGIN, cli, dates, mapped, patches, plain, read, write

import terratutor
from terratutor import InputError
from terratutor.mapping.runtime import import_onnxruntime
from terratutor.model.file import open_model
from terratutor.networks.catalogue import load_network

IMAGE, LABELS = patches()


def altered(model, path, **changes):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        parts = {name: source.read(name) for name in source.namelist()}
        card = json.loads(parts["card.json"]) | changes.pop("card", {})
        for name, content in (parts | {"card.json": json.dumps(card)} | changes).items():
            target.writestr(name, content)
    return path


def test_a_file_of_format_1_still_maps(tmp_path):
    stored = Path(__file__).with_name("stored") / "format-1.ttm"
    np.testing.assert_array_equal(mapped(stored, write(tmp_path / "image.tif", IMAGE)), LABELS)


def test_a_change_model_of_format_2_still_maps(tmp_path):
    before, later, changed, _ = dates()
    stored, after = Path(__file__).with_name("stored") / "format-2.ttm", write(tmp_path / "after.tif", later)
    np.testing.assert_array_equal(mapped(stored, write(tmp_path / "before.tif", before), after=after), changed)


def test_the_weights_of_stored_files_still_load():
    for path in Path(__file__).with_name("stored").iterdir():
        assert load_network(open_model(path)).band_names[:3] == ["red", "green", "blue"]


def test_info(model):
    card = json.loads(cli("info", model, "--json").stdout)
    assert (card["format"], card["pixel_size"], len(card["inputs"]["image"])) == (2, 0.5, 3)
    assert "Bands: red, green, blue" in cli("info", model).stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"card": {"format": 3}}, "format version 3.*Upgrade"),
        ({"card": {"architecture": {"network": "unet", "encoder": "local-dir:/etc"}}}, "encoder"),
        ({"card": {"geometry": {"stride": 1, "multiple": 10**9, "reach": 0, "activations": 1}}}, "multiple"),
        ({"card": {"geometry": {"stride": 2, "multiple": 2, "reach": 0, "activations": 1}}}, "does not match"),
        ({"card.json": b"[" * 100_000}, "card cannot be read"),
        ({"fp32.onnx": b"not a graph"}, "not a whole"),
        ({"fp32.onnx": bytes(50 << 20)}, "past the limit"),
    ],
    ids=range(7),
)
def test_a_bad_model_file_is_refused(model, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        mapped(altered(model, tmp_path / "bad.ttm", **changes), write(tmp_path / "image.tif", IMAGE))


def test_a_model_file_reads_and_writes_nothing_outside_itself(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = write(tmp_path / "inner" / "image.tif", IMAGE)
    np.testing.assert_array_equal(
        mapped(altered(model, image.with_name("m.ttm"), **{"../escaped": b""}), image), LABELS
    )
    assert not list(tmp_path.rglob("escaped"))
    with zipfile.ZipFile(model) as archive:
        graph = onnx.load_from_string(archive.read("fp32.onnx"))
    onnx.save(graph, "outer.onnx", save_as_external_data=True, location="secret.bin", size_threshold=0)
    outer = altered(model, tmp_path / "outer.ttm", **{"fp32.onnx": Path("outer.onnx").read_bytes()})
    for attempt in (lambda: mapped(outer, image), lambda: terratutor.export(outer, "x.onnx")):
        with pytest.raises(InputError, match="outside the model"):
            attempt()


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_model_file_is_refused_or_maps_right(model, tmp_path_factory, place, cut):
    folder, content = tmp_path_factory.mktemp("damaged"), bytearray(model.read_bytes())
    at = int(place * len(content))
    content[at] ^= 0x55
    (folder / "model.ttm").write_bytes(content[:at] if cut else content)
    with contextlib.suppress(InputError):
        np.testing.assert_array_equal(mapped(folder / "model.ttm", write(folder / "image.tif", IMAGE)), LABELS)


def test_the_exported_graph_takes_raw_pixels_and_suits_deepness(town, town_run, tmp_path):
    assert cli("export", town_run.model, "-o", tmp_path / "m.onnx").exit_code == 0
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    session = import_onnxruntime().InferenceSession(tmp_path / "m.onnx")
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    assert (metadata["model_type"], metadata["resolution"], metadata["class_names"]["0"]) == (
        "Segmentor",
        50,
        "building",
    )

    pixels = read(town.with_name("town.tif"), None)[:, :96, :128]
    as_deepness_scales = (pixels / 255 - metadata["standardization_mean"][0]) / metadata["standardization_std"][0]
    (probabilities,) = session.run(None, {"image": as_deepness_scales[None].repeat(2, 0).astype(np.float32)})
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert (probabilities[1].argmax(0) + 1 == mapped(town_run.model, write(tmp_path / "i.tif", pixels))).mean() > 0.999
    item = json.loads((tmp_path / "m.stac.json").read_text())
    assert item["properties"]["mlm:input"][0]["bands"] == ["red", "green", "blue"]
    assert (item["assets"]["model"]["href"], round(item["bbox"][0])) == ("./m.onnx", 3)


def expected_classes(network, pixels, mean, std):
    scaled = (torch.from_numpy(pixels) - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]
    return network.eval()(scaled[None])[0].argmax(0).numpy()


def test_a_checkpoint_with_igns_keys_is_recognised(tmp_path):
    torch.manual_seed(0)
    network = smp.Unet("resnet34", encoder_weights=None, in_channels=5, classes=19)
    state = {f"model.seg_model.{key}": value for key, value in network.state_dict().items()}
    torch.save(state | {"criterion.weight": torch.ones(19)}, tmp_path / "weights.pth")
    assert cli("import", tmp_path / "weights.pth", "-o", tmp_path / "m.ttm").exit_code == 0
    card = terratutor.info(tmp_path / "m.ttm")
    assert (card.band_names[3:], card.pixel_size, card.legend.classes[0].name) == (["nir", "height"], 0.2, "building")

    pixels = np.random.default_rng(0).integers(255, size=(5, 64, 64), dtype=np.uint8)
    expected = expected_classes(
        network, pixels, [105.08, 110.87, 101.82, 106.38, 53.26], [52.17, 45.38, 44, 39.69, 79.3]
    )
    assert len(np.unique(expected)) > 2
    assert (
        mapped(tmp_path / "m.ttm", write(tmp_path / "i.tif", pixels, ORIGIN @ ORIGIN.scale(0.4))) == expected + 1
    ).mean() > 0.999


@pytest.mark.parametrize(
    ("kind", "encoder", "named"),
    [("fpn", "resnet18", None), ("unet", "tu-mobilenetv3_small_050", "mobilenetv3_small_050")],
)
def test_other_checkpoints_take_their_legend_from_data_and_need_their_scaling(tmp_path, kind, encoder, named):
    torch.manual_seed(0)
    network, path = smp.create_model(kind, encoder, None, classes=3), tmp_path / "last.ckpt"
    torch.save({"epoch": 3, "state_dict": {f"net.{key}": value for key, value in network.state_dict().items()}}, path)
    with pytest.raises(InputError, match="--mean and --std"):
        terratutor.import_model(path, tmp_path / "m.ttm", encoder=named)
    data, scaling = (
        plain(tmp_path, classes={7: {"from": 1}, 8: {"from": 2}, 9: {"from": 3}}),
        {"mean": [120.0] * 3, "std": [60.0] * 3},
    )
    card = terratutor.import_model(path, tmp_path / "m.ttm", data=data, encoder=named, **scaling)
    assert (card.architecture.network, card.int8_cost is not None) == (kind, True)
    pixels = patches(64, 64)[0]
    result = mapped(tmp_path / "m.ttm", write(tmp_path / "i.tif", pixels))
    assert (result == expected_classes(network, pixels, **scaling) + 7).mean() > 0.999


def test_no_code_in_a_checkpoint_is_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Payload()}, tmp_path / "bad.pth")
    result = cli("import", tmp_path / "bad.pth", "-o", tmp_path / "m.ttm")
    assert (result.exit_code, (tmp_path / "ran").exists()) == (2, False)
