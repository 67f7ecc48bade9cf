"""Running a network in torch, which is how a GPU maps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from terratutor.mapping.runtime import Logits, Runtime
from terratutor.model.file import Model
from terratutor.networks.catalogue import load_network
from terratutor.networks.network import Network, all_logits


def runtime_of(network: Network, half: torch.dtype | None) -> Runtime:
    """The network where it is, in its present mode. With `half`, its layers compute in that type."""
    device = network.mean.device

    def run(inputs: Mapping[str, NDArray[np.float32]]) -> Logits:
        tensors = {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}
        with torch.inference_mode():
            with torch.autocast(device.type, half, enabled=half is not None):
                logits = all_logits(network(tensors))
            if half and not logits.isfinite().all():  # float16 overflows where float32 does not
                logits = all_logits(network(tensors))
            return np.asarray(logits[0].float().contiguous().cpu())

    return run


@dataclass(frozen=True)
class Torch:
    device: str
    precision: str = "fp16"

    @property
    def name(self) -> str:
        return f"torch-{self.device}-{self.precision}"

    def open(self, model: Model, threads: int, streams: int) -> Runtime:
        network = load_network(model).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return runtime_of(network, torch.float16 if self.precision == "fp16" else None)
