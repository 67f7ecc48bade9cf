"""What the presets come to, and the recipe that they give a pretrained ConvNeXt."""

import json
import zipfile

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from scenes import RGB, describe, patches, write

import terratutor
from terratutor.data.legend import UNKNOWN
from terratutor.methods.catalogue import best_method
from terratutor.methods.method import Roles
from terratutor.training.inference import Prediction
from terratutor.training.presets import Supply, resolve

DENSE, FEW = Supply(0.4, 2e7, 2e7), Supply(0.4, 2e6, 2e7)
ATTO, RESNET = "convnext_atto.d2_in1k", "resnet18.a1_in1k"


@pytest.mark.parametrize(
    ("preset", "own", "supply", "expected"),
    [
        ("fast", {}, DENSE, ("light", ATTO, True, 1)),
        ("fast", {}, FEW, ("light", ATTO, True, 3)),
        ("fast", {"distill.teacher": "all", "freeze": "false"}, FEW, ("light", ATTO, False, 1)),
        ("fast", {"pretrained": "false"}, FEW, ("light", RESNET, False, 1)),
        ("fast", {"pretrained": "resnet.safetensors"}, DENSE, ("light", RESNET, False, 1)),
        ("fast", {"pretrained": "atto.safetensors", "encoder": ATTO}, DENSE, ("light", ATTO, True, 1)),
        ("fast", {"network": "unet"}, FEW, ("unet", RESNET, False, 1)),
        ("fast", {}, Supply(10, 2e7, 2e7), ("fine", RESNET, False, 1)),
        ("fast", {}, Supply(0.4, 2e7, 2e7, change=True), ("light", RESNET, False, 1)),
        ("accurate", {}, DENSE, ("light", "convnext_tiny.in12k_ft_in1k", True, 1)),
        ("accurate", {"network": "fpn"}, DENSE, ("fpn", "efficientnet_b4.ra2_in1k", False, 1)),
        ("thesis", {}, FEW, ("unet", "efficientnet_b4.ra2_in1k", False, 1)),
    ],
)
def test_the_network_and_recipe_suit_the_data_unless_the_user_chose(preset, own, supply, expected):
    settings = resolve(preset, own, supply)
    assert (settings.network, settings.encoder, settings.freeze, len(settings.distill.teacher)) == expected


@pytest.mark.parametrize(
    ("own", "supply", "privileged", "expected"),
    [
        ({}, DENSE, ("nir",), "supervised"),
        ({"distill.weight": 0.4}, DENSE, ("nir",), "distill"),
        ({"pretrained": False}, DENSE, ("nir",), "distill"),
        ({}, FEW, ("nir",), "distill"),
        ({}, FEW, (), "distill"),
    ],
)
def test_a_teacher_is_the_default_where_it_has_something_to_give(own, supply, privileged, expected):
    assert best_method(Roles(RGB, privileged), supply, resolve("fast", own, supply)) == expected


def test_drawn_labels_follow_the_teachers_probabilities():
    logits, known = np.log(np.full((50, 60, 3), [0.1, 0.3, 0.6], np.float32)), np.ones((198, 239), bool)
    known[0] = False
    classes = Prediction(logits, 4, known, logits[..., :0]).drawn(0.5, np.random.default_rng(0))
    assert (classes[0] == UNKNOWN).all()
    np.testing.assert_allclose(np.bincount(classes[1:].ravel()) / known.sum(), np.array([1, 9, 36]) / 46, atol=0.005)


def test_on_few_labels_three_teachers_label_for_a_student_that_keeps_its_frozen_weights(tmp_path):
    torch.manual_seed(0)
    imagenet = timm.create_model(ATTO).state_dict()
    safetensors.torch.save_file(imagenet, tmp_path / "atto.safetensors")
    image, labels = patches(128, 192)
    write(tmp_path / "image.tif", np.concatenate([image, 50 * labels[None]]), names=(*RGB, "height"))
    write(tmp_path / "labels.tif", labels * (np.arange(192) < 80), nodata=0)
    settings = {"pretrained": tmp_path / "atto.safetensors", "encoder": ATTO, "steps": 120, "crop": 32, "batch": 4}
    result = terratutor.train(describe(tmp_path, privileged=["height"]), tmp_path / "run", settings=settings)
    assert result.scores.accuracy > 0.8

    with zipfile.ZipFile(result.model) as archive:
        stages = json.loads(archive.read("card.json"))["provenance"]["stages"]
        weights = safetensors.torch.load(archive.read("weights.safetensors"))
    assert [len(stage["bands"]) for stage in stages] == [4, 4, 3, 3]
    names = ("stem.0", "stages.0.blocks.1.mlp.fc1", "stages.2.blocks.0.conv_dw", "stages.2.blocks.0.mlp.fc1")
    kept = [torch.equal(weights[f"encoder.{n.replace('.', '_', 1)}.weight"], imagenet[f"{n}.weight"]) for n in names]
    assert kept == [True, True, True, False]
