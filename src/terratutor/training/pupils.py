"""A stage's network as it starts: made for the data, or read from a teacher's model file."""

from pathlib import Path

import torch

from terratutor.data.context import IMAGE, NOISE, Inputs, require
from terratutor.data.dataset import Dataset
from terratutor.data.statistics import Band
from terratutor.data.survey import Survey
from terratutor.data.value_range import check_range
from terratutor.errors import InputError, Unsuited, listing
from terratutor.geo.bands import RGB
from terratutor.geo.grid import same_scale
from terratutor.model.file import open_model
from terratutor.networks.catalogue import inherit, load_network, new_network, with_classes
from terratutor.networks.fusion import Fused
from terratutor.networks.network import Network
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage


def first_network(
    stage: Stage,
    dataset: Dataset,
    survey: Survey,
    settings: Settings,
    pretrained: bool,
    parent: Network | None = None,
) -> Network:
    """With the weights of `parent` if that is of the same kind, else ImageNet's if they are wanted."""
    if stage.model:
        network = _given(stage.model, dataset, survey)
    else:
        architecture = stage.architecture.with_(siamese=dataset.task == "change")
        if settings.start and pretrained and not parent:
            model = open_model(settings.start)
            parent = with_classes(load_network(model), model.card.legend, dataset.legend)
        parent = parent if parent and parent.architecture.plain == architecture.plain else None
        inputs, weights = _inputs(stage, dataset, survey), pretrained and not parent and settings.pretrained
        network = new_network(architecture, inputs, len(dataset.legend), weights, len(dataset.cover or ()))
        if parent:
            inherit(network, parent)
        if settings.freeze and settings.pretrained:
            freeze(network, from_imagenet=not (stage.inherits or settings.start))
        train = survey.splits["train"]
        for fused in (module for module in network.modules() if isinstance(module, Fused)):
            fused.shares.copy_(torch.from_numpy(train.class_pixels / train.labelled))
    if settings.crop % network.body.multiple:
        raise InputError(
            f"--set crop is {settings.crop}. '{network.architecture.network}' needs a multiple of "
            f"{network.body.multiple}."
        )
    return network


def freeze(network: Network, from_imagenet: bool) -> None:
    """A ConvNeXt's depthwise filters, and its first stage where that reads just the bands that it was made for.

    Their gradients are a third of a step's time.
    """
    for core, bands in network.body.cores(network.band_names):
        first = from_imagenet and not network.architecture.absent and {band.casefold() for band in bands} == set(RGB)
        for name, parameter in core.named_parameters():
            if ".conv_dw." in name or (first and name.startswith(("encoder.stem_", "encoder.stages_0."))):
                parameter.requires_grad_(False)


def check_context(network: Network, dataset: Dataset) -> None:
    """Refuse, before training, sheets that lack the metadata or the series that a network takes."""
    for name, split in dataset.splits.items():
        try:
            require(network.inputs, split.imagery, split.sheets)
        except InputError as error:
            raise Unsuited(f"In `{name}`: {error}") from None


def _inputs(stage: Stage, dataset: Dataset, survey: Survey) -> Inputs:
    architecture, inputs = stage.architecture, {IMAGE: tuple(survey.bands[name] for name in stage.bands)}
    inputs |= {name: dataset.splits["train"].context_statistics(name) for name in architecture.context}
    if architecture.stand_in in ("salt-and-pepper", "normal"):
        inputs[NOISE] = tuple(Band(name=name, mean=0, std=1, low=-2.33, high=2.33) for name in architecture.absent)
    return inputs


def _given(path: Path, dataset: Dataset, survey: Survey) -> Network:
    model = open_model(path)
    card, spelt = model.card, {name.casefold(): name for name in dataset.bands}
    if lacking := [name for name in card.band_names if name.casefold() not in spelt]:
        raise InputError(f"The teacher {path} needs {listing(lacking)}, which {dataset.source} lacks. Choose another.")
    if card.legend.meanings != dataset.legend.meanings:
        raise InputError(
            f"The teacher {path} has the classes {listing(name for _, name in card.legend.meanings)}, unlike "
            f"{dataset.source}. Give `classes` the teacher's codes and names, in its order."
        )
    if not same_scale(card.pixel_size, dataset.pixel_size):
        raise InputError(
            f"The teacher {path} has pixels of {card.pixel_size} m, and {dataset.source} of {dataset.pixel_size} m. "
            "Set `pixel_size` to the teacher's."
        )
    bands = tuple(band.model_copy(update={"name": spelt[band.name.casefold()]}) for band in card.bands)
    check_range([survey.bands[band.name] for band in bands], bands, dataset.source, f"{path} was trained on")
    network = load_network(model).requires_grad_(False)
    network.inputs[IMAGE] = bands
    return network
