"""`terratutor import`."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from terratutor.data.context import IMAGE
from terratutor.data.dataset import Dataset
from terratutor.data.known_legends import FLAIR_BANDS, FLAIR_SCORED
from terratutor.data.legend import Legend
from terratutor.data.sampling import Sampler
from terratutor.data.spec import BandNames, Data, DataSpec
from terratutor.data.statistics import Band
from terratutor.data.survey import Survey
from terratutor.data.vocabulary import make_vocabulary
from terratutor.errors import InputError, listing
from terratutor.geo.bands import RGB, missing
from terratutor.machine import cores
from terratutor.model.card import Card, Word
from terratutor.model.file import save_model
from terratutor.networks.catalogue import build_network
from terratutor.networks.checkpoints import Checkpoint, read_checkpoint, recognise
from terratutor.outputs import PathLike
from terratutor.schema import Schema, parse
from terratutor.workflows.packaging import CALIBRATION_SIDE, describe, files_of, parts_of
from terratutor.workflows.recipe import read_for_training
from terratutor.workflows.validation import validated
from terratutor.workspace import Workspace, guard

log = logging.getLogger(__name__)

_IGN_PREFIX = "model.seg_model."
_IGN_MEANS = (105.08, 110.87, 101.82, 106.38, 53.26)
_IGN_DEVIATIONS = (52.17, 45.38, 44.00, 39.69, 79.30)
_IGN_PIXEL_SIZE = 0.2


class _Options(Schema):
    bands: BandNames
    encoder: Word | None


def import_model(
    checkpoint: PathLike,
    output: PathLike,
    *,
    data: Data | None = None,
    bands: str | Sequence[str] = (),
    mean: Sequence[float] = (),
    std: Sequence[float] = (),
    pixel_size: float | None = None,
    encoder: str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
) -> Card:
    """Make a model file from the weights of a segmentation-models-pytorch network.

    IGN's FLAIR models are recognised. For others, `data` gives the bands, legend, pixel size and scaling,
    unless the other arguments do. With `data`, the model is also scored on `val`, and calibrated for int8.
    """
    source, target = Path(checkpoint), Path(output)
    options = parse(_Options, {"bands": bands, "encoder": encoder}, "the options")
    guard([target], [source], overwrite)
    found = read_checkpoint(source)
    cache, survey = read_for_training(data) if data else (None, None)
    dataset = cache.dataset if cache else None
    workspace = Workspace.beside([target], dataset.paths() if dataset else [], overwrite)

    ign = found.prefix == _IGN_PREFIX and found.classes == 19 and 3 <= found.bands <= 5
    names = _band_names(found, options.bands or (FLAIR_BANDS[: found.bands] if ign else ()), dataset, source)
    if ign and not (mean or std):
        mean, std = _IGN_MEANS[: found.bands], _IGN_DEVIATIONS[: found.bands]
    architecture = recognise(found, options.encoder, source)
    network = build_network(architecture, {IMAGE: _bands(names, mean, std, survey, source)}, found.classes)
    network.body.load_state_dict({f"model.{key}": value for key, value in found.weights.items()}, strict=False)

    fields: dict[str, Any] = files_of(dataset) if dataset else {"file_bands": FLAIR_BANDS if ign else names}
    fields["pixel_size"] = pixel_size or (_IGN_PIXEL_SIZE if ign else dataset and dataset.pixel_size)
    if fields["pixel_size"] is not None and not 0.001 <= fields["pixel_size"] <= 100_000:
        raise InputError(f"--pixel-size is {pixel_size}. Give metres, from 0.001 to 100,000.")
    legend = _legend(found, ign, dataset, source)
    provenance = {"imported_from": source.name}
    card = describe(network.eval(), provenance, tile_size=512, legend=legend, **fields)
    with workspace:
        sampler = Sampler(cache, survey.splits["train"], CALIBRATION_SIDE) if cache and survey else None
        parts = parts_of(network, sampler)
        if survey and dataset:
            sample = survey.splits["val"].whole_or_sample(math.inf)
            card = validated(card, parts, dataset, workspace.scratch() / "draft.ttm", cores(threads), sample)
        return save_model(target, card, parts).card


def _band_names(found: Checkpoint, given: Sequence[str], dataset: Dataset | None, path: Path) -> tuple[str, ...]:
    choices = [given] if given else [dataset.inputs, dataset.bands] if dataset else [RGB]
    names = next((names for names in choices if len(names) == found.bands), None)
    if names is None:
        raise InputError(f"{path} takes {found.bands} bands, not {listing(choices[0])}. Name them with --bands.")
    if not dataset:
        return tuple(names)
    if lacking := missing(names, dataset.bands):
        raise InputError(f"{dataset.source} lacks {listing(lacking)}, which {path} takes. Check --bands.")
    spelt = {name.casefold(): name for name in dataset.bands}
    return tuple(spelt[name.casefold()] for name in names)


def _bands(
    names: Sequence[str], mean: Sequence[float], std: Sequence[float], survey: Survey | None, path: Path
) -> list[Band]:
    if survey and not (mean or std):
        log.info("The bands are scaled by the data's own statistics; --mean and --std give the checkpoint's.")
        return [survey.bands[name] for name in names]
    if not len(mean) == len(std) == len(names):
        raise InputError(
            f"{path} does not say how its {len(names)} bands were scaled. Give a value for each with --mean and "
            "--std, in the images' own units, or give its training data with --data."
        )
    bands = []
    for name, centre, spread in zip(names, mean, std, strict=True):
        # With no data to look at, a mean and a deviation still tell 8-bit values from 0-1 or 16-bit ones.
        guess = {"low": centre - 2 * spread, "high": centre + 2 * spread, "dtype": "float32"}
        guess |= {"high": 255, "dtype": "uint8"} if 2 < centre + spread <= 255 else {}
        known = survey.bands[name].model_dump() if survey else guess
        bands.append(parse(Band, known | {"name": name, "mean": centre, "std": spread}, "--mean and --std"))
    return bands


def _legend(found: Checkpoint, ign: bool, dataset: Dataset | None, path: Path) -> Legend:
    if dataset and not ign:
        if len(dataset.legend) != found.classes:
            raise InputError(
                f"{path} has {found.classes} outputs, and {dataset.source} {len(dataset.legend)} classes. "
                "List one class for each output, in order, under `classes`."
            )
        return dataset.legend
    keys = {"classes": "flair", "scored": FLAIR_SCORED} if ign else {"classes": dict.fromkeys(range(found.classes))}
    spec = parse(DataSpec, keys, path)
    return make_vocabulary(spec.classes or {}, spec, str(path)).legend
