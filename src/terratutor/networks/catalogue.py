"""Building a network by name, and giving it its first weights."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from terratutor.data.statistics import Band
from terratutor.errors import InputError, nearest
from terratutor.geo.bands import RGB
from terratutor.model.card import Architecture
from terratutor.model.file import WEIGHTS, Model, damaged
from terratutor.networks import smp
from terratutor.networks.light import Fine, Light, Pixel
from terratutor.networks.network import Body, Network

NETWORKS = ("light", "fine", "pixel", *smp.NAMES)


def build_body(architecture: Architecture, bands: int, classes: int, **weights: Any) -> Body:
    name, encoder = architecture.network, architecture.encoder or ""
    if name not in NETWORKS:
        raise InputError(f"The network '{name}' is unknown. {nearest(name, NETWORKS)}")
    if name == "pixel":
        return Pixel(bands, classes)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import timm

    if architecture.library == "timm" and not timm.is_model(encoder):
        raise InputError(f"timm has no encoder '{encoder}'. {nearest(encoder, timm.list_models())}")
    if name in smp.NAMES:
        return smp.Smp(bands, classes, architecture, **weights)
    return (Light if name == "light" else Fine)(bands, classes, encoder, **weights)


def new_network(architecture: Architecture, bands: Sequence[Band], classes: int, pretrained: bool | Path) -> Network:
    """`pretrained` is whether to fetch the encoder's ImageNet weights, or a file that holds them."""
    try:
        network = Network(build_body(architecture, len(bands), classes), bands)
    except InputError:
        raise
    except (RuntimeError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"'{architecture.encoder}' cannot be the encoder of '{architecture.network}' ({error}). "
            "Choose a convolutional one, such as resnet18.a1_in1k."
        ) from None
    if pretrained and architecture.encoder:
        inherit(network, _imagenet(architecture, classes, pretrained), RGB)
    return network


def _imagenet(architecture: Architecture, classes: int, source: bool | Path) -> Body:
    local = {"pretrained_cfg_overlay": {"file": str(source)}} if isinstance(source, Path) else {}
    logging.getLogger("timm").setLevel(logging.ERROR)  # it remarks on the classifier that it leaves out
    try:
        return build_body(architecture, len(RGB), classes, pretrained=True, **local)
    except Exception as error:  # the hub, HTTP and torch each have errors of their own
        place = f"read from {source}" if local else "downloaded"
        raise InputError(
            f"The ImageNet weights of {architecture.encoder} could not be {place} "
            f"({(str(error).splitlines() or [type(error).__name__])[0][:150]}). Fetch model.safetensors from "
            f"huggingface.co/timm/{architecture.encoder} and pass --set pretrained=FILE, "
            "or train from scratch with --set pretrained=false."
        ) from None


@torch.no_grad()
def inherit(network: Network, source: nn.Module, source_bands: Sequence[str]) -> None:
    """Take the weights of a body of the same kind that reads other bands.

    In the layers that read the bands, a band keeps the filters of its namesake. One with none gets the mean
    filter: faint beside known bands, and otherwise as strong in sum as the old ones were.
    """
    old = [name.casefold() for name in source_bands]
    new = [name.casefold() for name in network.band_names]
    strength = 0.5 if set(old) & set(new) else len(old) / len(new)
    if len(old) == len(new) and not set(old) & set(new):
        old = new
    weights = source.state_dict()
    for key, own in network.body.state_dict().items():
        given = weights[key]
        if given.ndim == 4 and given.shape[1] == len(old) and own.shape[1] == len(new):
            filters = [given[:, old.index(name)] if name in old else given.mean(dim=1) * strength for name in new]
            given = torch.stack(filters, dim=1)
        own.copy_(given)


def load_network(model: Model) -> Network:
    card = model.card
    network = Network(build_body(card.architecture, len(card.bands), len(card.legend)), card.bands)
    try:
        network.body.load_state_dict(safetensors.torch.load(model.part(WEIGHTS)))
    except (RuntimeError, safetensors.SafetensorError):
        raise damaged(model.path, "its weights do not fit its architecture") from None
    return network.eval()
