"""Recognising a segmentation-models-pytorch network in another tool's checkpoint."""

import itertools
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from terratutor.data.legend import MAX_CLASSES
from terratutor.errors import InputError
from terratutor.geo.raster import MAX_BANDS
from terratutor.model.card import Architecture
from terratutor.networks import smp

MAX_BYTES = 4 << 30
_HEAD = "segmentation_head."


@dataclass(frozen=True)
class Checkpoint:
    prefix: str
    weights: dict[str, Tensor]
    bands: int
    classes: int


def read_checkpoint(path: Path) -> Checkpoint:
    """Tensors alone are loaded: a file that needs code to unpickle is refused."""
    if not path.is_file():
        raise InputError(f"{path} is not there. Check the path.")
    try:
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(item.file_size for item in archive.infolist())
        if size > MAX_BYTES:
            raise InputError(f"{path} holds {size:,} bytes, past the limit of 4 GB. Save its weights alone.")
        safe = path.suffix.lower() == ".safetensors"
        state = safetensors.torch.load_file(path) if safe else torch.load(path, "cpu", weights_only=True)
    except InputError:
        raise
    except Exception:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is damaged, or holds more than weights; no code in it was run. "
            "Save the weights alone: torch.save(model.state_dict(), FILE)."
        ) from None
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(state, Mapping) and isinstance(state.get(key), Mapping):
            state = state[key]
    tensors = {str(k): v for k, v in state.items() if isinstance(v, Tensor)} if isinstance(state, Mapping) else {}
    prefix = next((key.partition(_HEAD)[0] for key in tensors if _HEAD in key), "")
    weights = {
        key.removeprefix(prefix): value
        for key, value in tensors.items()
        if key.startswith(tuple(prefix + part for part in ("encoder.", "decoder.", _HEAD)))
    }
    filters = [value.shape for key, value in weights.items() if key.startswith("encoder.") and value.ndim == 4]
    heads = [value.shape[0] for key, value in weights.items() if key.startswith(_HEAD) and value.ndim == 4]
    if not filters or not heads or not 1 < heads[-1] <= MAX_CLASSES or filters[0][1] > MAX_BANDS:
        raise InputError(
            f"{path} is not the state dict of a segmentation-models-pytorch network with 2 to {MAX_CLASSES} "
            "classes. Give one with encoder, decoder and segmentation_head weights."
        )
    stems = [v.shape for k, v in weights.items() if v.ndim == 4 and k.count(".") <= 3 and k.startswith("encoder.")]
    return Checkpoint(prefix, weights, (stems or filters)[0][1], heads[-1])


def recognise(checkpoint: Checkpoint, encoder: str | None, path: Path) -> Architecture:
    """The architecture whose weights have the checkpoint's names and shapes."""
    from segmentation_models_pytorch.encoders import get_encoder_names

    def fits(architecture: Architecture, part: str) -> bool:
        try:
            with torch.device("meta"):
                own = smp.Smp(checkpoint.bands, checkpoint.classes, architecture).model.state_dict()
        except (RuntimeError, ValueError, KeyError, NotImplementedError):
            return False
        return _shapes(own, part) == _shapes(checkpoint.weights, part)

    if encoder and encoder not in get_encoder_names():
        candidates = iter([Architecture(network="unet", encoder=encoder.removeprefix("tu-"))])
    else:
        names = [encoder] if encoder else get_encoder_names()
        candidates = (Architecture(network="unet", encoder=name, library="smp") for name in names)
    encoders = (candidate for candidate in candidates if fits(candidate, "encoder."))
    for candidate, network in itertools.product(itertools.islice(encoders, 1), smp.NAMES):
        if fits(architecture := candidate.model_copy(update={"network": network}), ""):
            return architecture
    raise InputError(
        f"{path} fits none of {', '.join(smp.NAMES)} at their default sizes. "
        "If its encoder is timm's, name it with --encoder."
    )


def _shapes(weights: Mapping[str, Tensor], part: str) -> dict[str, torch.Size]:
    return {k: v.shape for k, v in weights.items() if k.startswith(part) and "num_batches_tracked" not in k}
