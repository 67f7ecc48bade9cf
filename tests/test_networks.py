"""First weights, and the parts of networks that stand in for a library's."""

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from scenes import unit

from terratutor import InputError
from terratutor.data.context import IMAGE
from terratutor.mapping.runtime import OnnxRuntime
from terratutor.model.card import Architecture
from terratutor.networks.catalogue import new_network
from terratutor.networks.encoders import timm_encoder
from terratutor.networks.engine import Torch
from terratutor.networks.fcn import Fcn8s
from terratutor.networks.smp import GridPool

LIGHT = Architecture(network="light", encoder="resnet18.a1_in1k")


def bands(*names):
    return {IMAGE: unit(names)}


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


def test_the_exportable_pooling_is_torchs():
    values = torch.rand(2, 3, 7, 16)
    for cells in (2, 3, 6):
        torch.testing.assert_close(GridPool(cells)(values), torch.nn.AdaptiveAvgPool2d(cells)(values))


def test_the_exportable_swin_is_timms():
    name, image = "swin_tiny_patch4_window7_224", torch.rand(1, 3, 64, 96)
    ours, theirs = (
        timm_encoder(name, 3, (4, 8))[0],
        timm.create_model(name, features_only=True, out_indices=(0, 1), strict_img_size=False),
    )
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours.eval()(image)[1], theirs.eval()(image)[1].permute(0, 3, 1, 2))


def test_fcn_starts_by_enlarging_bilinearly():
    scores = torch.rand(1, 2, 4, 4)
    expected = torch.nn.functional.interpolate(scores, scale_factor=8, mode="bilinear")
    torch.testing.assert_close(
        Fcn8s(3, 2, "test_resnet").enlarge[2](scores)[..., 4:-4, 4:-4], expected[..., 4:-4, 4:-4]
    )
