"""The one contract that every network and every method keeps."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from scenes import QUICK, mapped, patches, write, write_flair

import terratutor
from terratutor.data.context import IMAGE, read_context
from terratutor.data.sampling import Sampler
from terratutor.mapping.runtime import OnnxRuntime
from terratutor.methods.catalogue import METHODS
from terratutor.model.card import LOGITS
from terratutor.model.file import save_model
from terratutor.networks.catalogue import NETWORKS, load_network
from terratutor.training.batch import Batch
from terratutor.training.pupils import first_network
from terratutor.workflows.packaging import describe, parts_of
from terratutor.workflows.recipe import Recipe, read_for_training

BANDS = ["red", "green", "blue", "nir", "height"]
ENCODERS = {"dpt": "test_vit", "pixel": "resnet18"}
SOFT = {"distill.weight": 0.4, "distill.representation": "kl"}
VARIANTS = [
    *((name, {}) for name in METHODS),
    ("naive", {"naive.fill": "salt-and-pepper"}),
    ("noise", {"noise.kind": "pixel-fade"}),
    ("multi-decoder", {"generation.heads": "one", "generation.loss": "kl"}),
    ("metadata", {"metadata.fusion": "scaled"}),
    ("metadata", {"metadata.fusion": "mid"}),
    ("distill", SOFT | {"distill.student": "multi-decoder"}),
    ("distill", SOFT | {"distill.student": "metadata", "distill.teacher": "all,privileged"}),
    ("distill", {"distill.weight": 0.4, "distill.teacher_network": "light", "distill.teacher_encoder": "test_resnet"}),
]
CASES = [
    *(("supervised", {"network": name, "inputs": BANDS[: 1 + at % 5]}) for at, name in enumerate(NETWORKS)),
    ("all-bands", {"network": "unet", "encoder": "test_efficientnet"}),
    ("supervised", {"network": "unetformer", "encoder": "swin_tiny_patch4_window7_224"}),
    *((method, {"network": "light", **settings}) for method, settings in VARIANTS),
    ("generate-two-step", {"network": "fine", "inputs": "nir"}),
    ("metadata", {"network": "unet", "metadata.fusion": "mid"}),
]


def name_of(value):
    return value if isinstance(value, str) else ",".join(map(str, value.values()))


@pytest.fixture(scope="module")
def flair(tmp_path_factory):
    return write_flair(tmp_path_factory.mktemp("flair"))


@pytest.fixture(scope="module")
def data(flair):
    return read_for_training(flair)


@pytest.mark.parametrize(("method", "settings"), CASES, ids=name_of)
def test_gradients_and_files(tmp_path, data, method, settings):
    (cache, found), name = data, settings["network"]
    crop = 128 if name in ("pan", "dpt") else 64
    recipe = Recipe.of(*data, method, "fast", {"encoder": ENCODERS.get(name, "test_resnet"), "crop": crop} | settings)
    torch.manual_seed(0)
    earlier, statistics = {}, [found.bands[band] for band in cache.dataset.bands]
    for stage in recipe.stages:
        network = first_network(stage, cache.dataset, found, recipe.settings, False, earlier.get(stage.inherits))
        if stage.share:
            context = {key: network.inputs[key] for key in network.architecture.context}
            crops = Sampler(cache, found.splits["train"], crop, context=context).batch(0, 0, 2)
            tensors = {key: torch.from_numpy(values) for key, values in crops.context.items()}
            batch = Batch(statistics, torch.from_numpy(crops.values), torch.from_numpy(crops.labels), tensors, 0.15)
            loss = stage.lesson(recipe.settings, earlier)(network.train(), batch)
            loss.backward()
            assert loss.isfinite()
            idle = [key for key, weights in network.named_parameters() if weights.grad is None]
            assert not idle or name in ("pspnet", "dpt"), idle  # these leave out the end of their encoders
            assert not any(weights.grad is not None for each in earlier.values() for weights in each.parameters())
        network.zero_grad()
        earlier[stage.name] = network.eval().requires_grad_(False)

    card = describe(network, {}, pixel_size=1, tile_size=crop, legend=cache.dataset.legend)
    model = save_model(tmp_path / "model.ttm", card, parts_of(network, None))
    place = cache.dataset.place(cache.dataset.splits["test"].chunks[0])
    grid = place.grid.crop(place.grid.window._replace(height=crop, width=3 * crop))
    image = np.random.default_rng(0).uniform(0, 255, (len(card.bands), *grid.shape)).astype(np.float32)
    inputs = {k: v[None] for k, v in {IMAGE: image, **read_context(card.inputs, place._replace(grid=grid))}.items()}
    tensors = {key: torch.from_numpy(values) for key, values in inputs.items()}
    expected, stride = network(tensors)[LOGITS], card.geometry.stride
    assert expected.shape == (1, len(card.legend), crop // stride, 3 * crop // stride)
    torch.testing.assert_close(load_network(model)(tensors)[LOGITS], expected)
    exported = OnnxRuntime().open(model, 1, 1)(inputs)
    np.testing.assert_allclose(exported, expected[0].permute(1, 2, 0), atol=2e-4 * float(expected.abs().max()))
    assert (card.geometry.reach == 0) == (name == "pixel")


@pytest.mark.parametrize(("method", "settings"), VARIANTS, ids=name_of)
def test_a_map_needs_only_the_declared_inputs(tmp_path, flair, method, settings):
    steps = {"steps": 2, "batch": 2} if method == "satellite" else {"steps": 60}
    settings = QUICK | steps | {"crop": 16, "pretrained": False, "int8": "noise.kind" in settings} | settings
    result = terratutor.train(flair, tmp_path / "run", method=method, settings=settings, device="cpu")
    card = terratutor.info(result.model)
    assert card.band_names == (BANDS if method == "all-bands" else BANDS[:3])
    assert terratutor.evaluate(result.model, flair).miou == result.scores.miou

    source = next(flair.glob("*_aerial_test/**/IMG_*.tif"))
    image, labels = patches(32, 32, seed=int(source.stem[4:]))
    own = np.concatenate([image, 60 * labels[None], 20 * labels[None]])[: len(card.bands)]
    alone = write(tmp_path / Path(*source.parts[-4:]), own, names=card.band_names)
    given = {"metadata": flair / "flair_aerial_metadata.json", "series": flair}
    classes = mapped(result.model, alone, **{name: given[name] for name in card.architecture.context})
    if method not in ("satellite", "naive"):
        assert (classes == labels).mean() > 0.9
    if card.architecture.context:
        with pytest.raises(terratutor.InputError, match=f"Give it with --{card.architecture.context[0]}"):
            mapped(result.model, alone)
    graph, _ = terratutor.export(result.model, tmp_path / "model.onnx")
    assert [i.name for i in onnxruntime.InferenceSession(graph).get_inputs()] == [IMAGE, *card.architecture.context]
    assert ("Generated band" in result.report.read_text()) == (
        "decoder" in name_of(settings) + method or "gen" in method
    )
