"""The options that say what computes a map, and the engines that they come to."""

from collections.abc import Sequence
from dataclasses import dataclass

from terratutor.errors import InputError, nearest
from terratutor.machine import choose_device, cores
from terratutor.mapping.ensemble import Ensemble
from terratutor.mapping.job import Job
from terratutor.mapping.precision import PRECISIONS, choose_cpu_engine
from terratutor.mapping.runtime import CPU_ENGINES, Engine
from terratutor.model.file import open_model
from terratutor.outputs import PathLike
from terratutor.plugins import is_loaded, is_plugin


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str
    threads: int

    @classmethod
    def of(cls, device: str, precision: str, threads: int | None) -> "Hardware":
        if precision not in PRECISIONS:
            raise InputError(f"--precision is '{precision}'. {nearest(precision, PRECISIONS)}")
        if precision == "int8" and device not in ("auto", "cpu"):
            raise InputError(f"--precision int8 is for a CPU, and --device is '{device}'. Leave one out.")
        return cls("cpu" if precision == "int8" else choose_device(device), precision, cores(threads))

    def engine_names(self, ensemble: Ensemble, jobs: Sequence[Job]) -> list[str]:
        pixels, names = sum(job.pixels for job in jobs), []
        for model in ensemble.models:
            network = model.card.architecture.network
            if self.device == "cpu" or (is_plugin(network) and not is_loaded(network)):  # its graph needs no code
                names.append(choose_cpu_engine(model, self.precision, pixels).name)
            else:
                names.append(f"torch-{self.device}-{'fp32' if self.precision == 'fp32' else 'fp16'}")
        return names


def engine_named(name: str) -> Engine:
    if name in CPU_ENGINES:
        return CPU_ENGINES[name]
    from terratutor.networks.engine import Torch

    _, device, precision = name.split("-")
    return Torch(choose_device(device), precision)


def open_ensemble(model: PathLike, others: Sequence[PathLike], temperatures: Sequence[float], flips: bool) -> Ensemble:
    models = tuple(open_model(path) for path in (model, *others))
    return Ensemble(models, tuple(temperatures) or (1.0,) * len(models), flips)
