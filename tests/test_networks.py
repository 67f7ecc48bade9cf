"""The contract that every network keeps, and first weights."""

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from terratutor import InputError
from terratutor.data.legend import LandClass, Legend
from terratutor.data.statistics import Band
from terratutor.mapping.runtime import OnnxRuntime
from terratutor.model.card import IMAGE, LOGITS, Architecture
from terratutor.model.file import save_model
from terratutor.networks.catalogue import NETWORKS, load_network, new_network
from terratutor.networks.engine import Torch
from terratutor.workflows.packaging import describe, parts_of

LEGEND = Legend(classes=[LandClass(code=code, name="", color="#000000") for code in range(4)], scored=[0])
LIGHT = Architecture(network="light", encoder="resnet18.a1_in1k")


def bands(*names):
    return [Band(name=name, mean=100 + at, std=20 + at, low=0, high=255) for at, name in enumerate(names)]


@pytest.mark.parametrize(
    ("name", "encoder", "count"),
    [*((name, "resnet18", 1 + 2 * (at % 4)) for at, name in enumerate(NETWORKS)), ("unet", "efficientnet_b0", 5)],
)
def test_contract(tmp_path, name, encoder, count):
    torch.manual_seed(0)
    architecture = Architecture(network=name, encoder=encoder)
    network = new_network(architecture, bands(*"abcdefg"[:count]), len(LEGEND), pretrained=False)
    image = 255 * torch.rand(2, count, 64, 96)
    logits, stride = network({IMAGE: image})[LOGITS], network.body.stride
    assert logits.shape == (2, 4, 64 // stride, 96 // stride)
    logits.square().mean().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())

    card = describe(network, {}, architecture=architecture, pixel_size=1, tile_size=64, legend=LEGEND)
    model = save_model(tmp_path / "model.ttm", card, parts_of(network, None))
    expected = network.eval()({IMAGE: image[:1]})[LOGITS].detach()
    torch.testing.assert_close(load_network(model)({IMAGE: image[:1]})[LOGITS], expected)
    exported = OnnxRuntime().open(model, 1, 1)({IMAGE: image[:1].numpy()})
    np.testing.assert_allclose(exported, expected[0].permute(1, 2, 0), atol=1e-4 * float(expected.abs().max()))
    assert (card.geometry.reach == 0) == (name == "pixel")


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_the_gpu_runtime_agrees_in_half_precision(town_run, device):
    from terratutor.model.file import open_model

    model, image = (
        open_model(town_run.model),
        {IMAGE: np.random.default_rng(0).uniform(50, 150, (1, 3, 32, 32)).astype("f4")},
    )
    exact = OnnxRuntime().open(model, 1, 1)(image)
    np.testing.assert_allclose(Torch(device).open(model, 1, 1)(image), exact, atol=0.02 * np.abs(exact).max())


@pytest.fixture(scope="module")
def imagenet(tmp_path_factory):
    path, weights = tmp_path_factory.mktemp("weights") / "model.safetensors", timm.create_model("resnet18").state_dict()
    safetensors.torch.save_file(weights, path)
    return path, weights


def test_pretrained_filters_follow_their_bands_by_name(imagenet):
    path, weights = imagenet
    stem = weights["conv1.weight"]
    encoder = new_network(LIGHT, bands("nir", "Blue", "red"), 4, path).body.encoder
    torch.testing.assert_close(encoder.conv1.weight, torch.stack([stem.mean(1) / 2, stem[:, 2], stem[:, 0]], dim=1))
    torch.testing.assert_close(encoder.layer3[1].conv2.weight, weights["layer3.1.conv2.weight"])
    unnamed = new_network(Architecture(network="unet", encoder="resnet18"), bands(*"abcdefg"), 4, path)
    torch.testing.assert_close(unnamed.body.model.encoder.model.conv1.weight.sum(1), stem.sum(1))


def test_weights_that_cannot_be_fetched_are_never_a_silent_random_start(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(InputError, match=r"could not be downloaded.*pretrained=FILE.*pretrained=false"):
        new_network(LIGHT, bands("a"), 4, True)


def test_a_misspelt_encoder_is_refused():
    with pytest.raises(InputError, match="Did you mean 'resnet18'"):
        new_network(Architecture(network="light", encoder="resent18"), bands("a"), 4, False)
