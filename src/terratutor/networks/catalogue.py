"""Building a network by name, and giving it its first weights."""

import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from terratutor.data.context import IMAGE, Inputs
from terratutor.data.legend import Legend
from terratutor.errors import InputError, nearest
from terratutor.geo.bands import RGB
from terratutor.geo.dates import undated
from terratutor.model.card import STRATEGY_42, Architecture
from terratutor.model.file import WEIGHTS, Model, damaged
from terratutor.networks import smp
from terratutor.networks.change import Siamese, Strategy42
from terratutor.networks.fcn import Fcn8s
from terratutor.networks.fusion import Fused
from terratutor.networks.light import Fine, Light, Local, Pixel, Sharp
from terratutor.networks.network import Body, Network
from terratutor.networks.stand_ins import Generating, MultiDecoder, Withheld
from terratutor.networks.unetformer import UNetFormer
from terratutor.plugins import find_plugin, is_loaded, is_plugin

_OURS = {
    "light": Light,
    "sharp": Sharp,
    "fine": Fine,
    "pixel": Pixel,
    "local": Local,
    "fcn8s": Fcn8s,
    "unetformer": UNetFormer,
}
NETWORKS = (*_OURS, *smp.NAMES, "dpt")


def build_core(architecture: Architecture, bands: int, classes: int, **weights: Any) -> Body:
    """The plain network, with nothing that a method adds."""
    name, encoder = architecture.network, architecture.encoder or ""
    if name not in NETWORKS and not is_plugin(name):
        raise InputError(f"The network '{name}' is unknown. {nearest(name, (*NETWORKS, STRATEGY_42))}")
    if encoder:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import timm

        if architecture.library == "timm" and not timm.is_model(encoder):
            raise InputError(f"timm has no encoder '{encoder}'. {nearest(encoder, timm.list_models())}")
    if name in (*smp.NAMES, "dpt"):
        return (smp.Dpt if name == "dpt" else smp.Smp)(bands, classes, architecture, **weights)
    return (_OURS.get(name) or find_plugin(name, Body))(bands, classes, encoder, **weights)


def _build_plain(architecture: Architecture, bands: Sequence[str], classes: int, **weights: Any) -> Body:
    if architecture.siamese:
        return Siamese(build_core(architecture, len(undated(bands)), classes, **weights), bands)
    return build_core(architecture, len(bands), classes, **weights)


def build_network(architecture: Architecture, inputs: Inputs, classes: int, cover_classes: int = 0) -> Network:
    bands, absent, kind = [band.name for band in inputs[IMAGE]], architecture.absent, architecture.stand_in
    if architecture.network == STRATEGY_42:
        return Network(Strategy42(bands, classes, cover_classes), inputs, architecture)
    counts = [len(absent)] if architecture.one_head else [1] * len(absent)
    build = partial(_build_plain, architecture, bands)
    read = bands if kind == "multi-decoder" else [*bands, *absent]
    body = _build_plain(architecture, read, classes)
    if kind == "multi-decoder":
        body = MultiDecoder(body, build, counts)
    if widths := {name: len(inputs[name]) for name in architecture.context}:
        body = Fused(body, len(read), classes, widths, architecture.fusion)
    if kind == "two-step":
        body = Generating(body, MultiDecoder(build(classes), build, counts), absent, two_steps=True)
    elif kind == "one-step":
        generator = MultiDecoder(build(counts[0]), build, counts[1:], classes=False)
        body = Generating(body, generator, absent, two_steps=False)
    elif kind in ("salt-and-pepper", "normal", "zero"):
        body = Withheld(body, absent, kind, architecture.rescale)
    return Network(body, inputs, architecture)


def new_network(
    architecture: Architecture, inputs: Inputs, classes: int, pretrained: bool | Path, cover_classes: int = 0
) -> Network:
    """`pretrained` is whether to fetch the encoder's ImageNet weights, or a file that holds them."""
    try:
        network = build_network(architecture, inputs, classes, cover_classes)
    except InputError:
        raise
    except (RuntimeError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"'{architecture.network}' cannot be built on the encoder '{architecture.encoder}' ({error}). "
            "Choose another with --set encoder=, or leave that out."
        ) from None
    if pretrained and architecture.encoder:
        source = _imagenet(architecture, classes, pretrained)
        for core, bands in network.body.cores(network.band_names):
            for name in core.trunk:
                _copy(core.get_submodule(name), bands, source.get_submodule(name), RGB)
    return network


def _imagenet(architecture: Architecture, classes: int, source: bool | Path) -> Body:
    local = {"pretrained_cfg_overlay": {"file": str(source)}} if isinstance(source, Path) else {}
    logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the classifier that it leaves out
    try:
        return _build_plain(architecture, RGB, classes, pretrained=True, **local)
    except Exception as error:  # the hub, HTTP and torch each have errors of their own
        place = f"read from {source}" if local else "downloaded"
        raise InputError(
            f"The ImageNet weights of {architecture.encoder} could not be {place} "
            f"({(str(error).splitlines() or [type(error).__name__])[0][:150]}). Fetch model.safetensors from "
            f"huggingface.co/timm/{architecture.encoder} and pass --set pretrained=FILE "
            f"--set encoder={architecture.encoder}, "
            "or train from scratch with --set pretrained=false."
        ) from None


def inherit(network: Network, source: Network) -> None:
    """Take the weights of a network of the same kind, which may read other bands or have other parts added."""
    given, old = next(source.body.cores(source.band_names))
    for core, bands in network.body.cores(network.band_names):
        _copy(core, bands, given, old)


@torch.no_grad()
def _copy(target: nn.Module, bands: Sequence[str], source: nn.Module, source_bands: Sequence[str]) -> None:
    """Copy every weight that fits.

    In the layers that read the bands, a band keeps the filters of its namesake. One with none gets the mean
    filter: faint beside known bands, and otherwise as strong in sum as the old ones were.
    """
    old = [name.casefold() for name in source_bands]
    new = [name.casefold() for name in bands]
    strength = 0.5 if set(old) & set(new) else len(old) / len(new)
    if len(old) == len(new) and not set(old) & set(new):
        old = new
    weights = source.state_dict()
    for key, own in target.state_dict().items():
        given = weights[key]
        if given.ndim == 4 and given.shape[1] == len(old) and own.shape[1] == len(new):
            filters = [given[:, old.index(name)] if name in old else given.mean(dim=1) * strength for name in new]
            given = torch.stack(filters, dim=1)
        if given.shape == own.shape:
            own.copy_(given)


@torch.no_grad()
def with_classes(network: Network, old: Legend, new: Legend) -> Network:
    """The plain network inside another, for other classes. Those of the same name keep their weights."""
    source, _ = next(network.body.cores(network.band_names))
    read = network.band_names if network.architecture.stand_in == "multi-decoder" else None
    names = read or [*network.band_names, *network.architecture.absent]
    inputs = {IMAGE: [network.bands[0].model_copy(update={"name": name}) for name in names]}
    result, other = (build_network(network.architecture.plain, inputs, len(new) + more) for more in (0, 1))
    places = {name: at for at, (_, name) in enumerate(old.meanings)}
    kept = {at: places[name] for at, (_, name) in enumerate(new.meanings) if name in places}
    given, resized = source.state_dict(), other.body.state_dict()
    for key, own in result.body.state_dict().items():
        axes = [axis for axis, length in enumerate(own.shape) if length != resized[key].shape[axis]]
        if not axes:
            own.copy_(given[key])
        elif axes == [0]:  # it has a row for each class
            own[list(kept)] = given[key][list(kept.values())]
    return result


def load_network(model: Model) -> Network:
    card = model.card
    if is_plugin(name := card.architecture.network) and not is_loaded(name):
        raise InputError(
            f"{model.path} has the network '{name}', and a model file is not let import code. If you trust it, "
            "import that module first, or name it with --set network= or distill.teacher_network=."
        )
    network = build_network(card.architecture, card.inputs, len(card.legend), len(card.cover or ()))
    network.threshold = card.threshold
    try:
        network.body.load_state_dict(safetensors.torch.load(model.part(WEIGHTS)))
    except (RuntimeError, safetensors.SafetensorError):
        raise damaged(model.path, "its weights do not fit its architecture") from None
    return network.eval()
