"""Choosing between fp32 and int8, and between the CPU runtimes, on the processor at hand."""

import contextlib
import json
import os
import platform
import time
from importlib.metadata import version

from terratutor.errors import InputError
from terratutor.machine import cache_folder
from terratutor.mapping.runtime import CPU_ENGINES, Engine, OnnxRuntime, seconds_per_pixel
from terratutor.model.file import INT8, Model
from terratutor.outputs import fingerprint, write_json

PRECISIONS = ("auto", "fp32", "int8")
MAX_INT8_COST = 0.005
SMALL_JOB = 3_000_000
"""Pixels under which loading an int8 runtime takes longer than it saves."""

_WORTH = 1.2
"""How many times as fast int8 must be, to be worth any loss."""


def choose_cpu_engine(model: Model, precision: str, pixels: float) -> Engine:
    if precision == "int8" and INT8 not in model.checksums:
        raise InputError(
            f"{model.path} has no int8 graph. Use --precision fp32, or import the model again with --data."
        )
    cost = model.card.int8_cost
    worthwhile = cost is not None and cost <= MAX_INT8_COST and pixels >= SMALL_JOB
    if precision == "fp32" or (precision == "auto" and not worthwhile):
        return OnnxRuntime()
    seconds = _timings(model)
    allowed = [engine for engine in CPU_ENGINES.values() if precision in ("auto", engine.precision)]
    return min(allowed, key=lambda engine: seconds[engine.name] * (_WORTH if engine.precision == "int8" else 1))


def _timings(model: Model) -> dict[str, float]:
    """Each engine's time for a pixel, measured once for a machine and an architecture."""
    machine = (platform.node(), platform.machine(), os.environ.get("ONEDNN_MAX_CPU_ISA"))
    key = fingerprint(machine, version("onnxruntime"), version("openvino"), model.card.architecture)
    path = cache_folder() / "timings" / f"{key}.json"
    with contextlib.suppress(OSError, ValueError, KeyError):
        stored = json.loads(path.read_bytes())
        return {name: float(stored[name]) for name in CPU_ENGINES}
    # Processor time is hardly moved by other work.
    runs = ((name, engine.open(model, 1, 1)) for name, engine in CPU_ENGINES.items())
    seconds = {name: seconds_per_pixel(run, model.card.inputs, time.process_time) for name, run in runs}
    with contextlib.suppress(OSError):
        write_json(path, seconds)
    return seconds
