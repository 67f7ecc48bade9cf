"""From a network to a finished model file, for `train` and `import` alike."""

import logging
from typing import Any

import numpy as np
import torch

from terratutor import __version__, progress
from terratutor.data.context import IMAGE, NOISE
from terratutor.data.dataset import Dataset
from terratutor.data.sampling import Sampler
from terratutor.geo.dates import is_after
from terratutor.model.card import Card
from terratutor.model.file import FP32, INT8, WEIGHTS
from terratutor.networks.network import Network
from terratutor.training.export import geometry_of, graph_of, quantise, weights_of

log = logging.getLogger(__name__)

CALIBRATION_CROPS, CALIBRATION_SIDE = 32, 128


def describe(network: Network, provenance: dict[str, Any], **fields: Any) -> Card:
    """A card, from what the network itself knows and the rest in `fields`."""
    provenance = {"terratutor": __version__, "torch": str(torch.__version__), **provenance}
    return Card(
        architecture=network.architecture,
        threshold=network.threshold,
        inputs=network.inputs,
        geometry=geometry_of(network),
        provenance=provenance,
        **fields,
    )


def files_of(dataset: Dataset) -> dict[str, Any]:
    """The fields of a card that let mapping recognise files like a data set's."""
    return {
        "file_bands": tuple(n for n in dataset.first_sheet.names if not is_after(n)),
        "file_tags": dataset.file_tags,
    }


def parts_of(network: Network, sampler: Sampler | None) -> dict[str, bytes]:
    """Weights and graphs. With a sampler there is an int8 graph too, calibrated on its crops."""
    progress.report("Exporting", 0)
    parts = {WEIGHTS: weights_of(network), FP32: graph_of(network)}
    if sampler:
        crops = sampler.batch(0, 0, CALIBRATION_CROPS)
        image = torch.from_numpy(sampler.cache.dataset.pick(crops.values, network.band_names))
        inputs = {IMAGE: network.filled(image).numpy(), **{n: crops.context[n] for n in network.architecture.context}}
        if NOISE in network.inputs:
            shape = (len(image), len(network.inputs[NOISE]), *image.shape[2:])
            inputs[NOISE] = np.random.default_rng(0).standard_normal(shape, np.float32)
        try:
            parts[INT8] = quantise(parts[FP32], inputs)
        except OSError:
            raise
        except Exception as error:  # an unusual layer must not cost the user a trained model
            log.warning("This network could not be quantised (%s), so it will map in fp32.", error)
    progress.report("Exporting", 1)
    return parts
