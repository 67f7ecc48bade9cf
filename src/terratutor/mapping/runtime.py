"""What runs a network when mapping, and the two CPU runtimes. Neither sends telemetry."""

import os
import queue
import sys
import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from terratutor.data.context import Inputs, blank_inputs
from terratutor.model.file import FP32, INT8, Model, damaged

Logits = NDArray[np.float32]
"""(height / stride, width / stride, classes)."""

Runtime = Callable[[Mapping[str, NDArray[np.float32]]], Logits]
"""Takes each named input as a batch of one, in raw values. It may be called from several threads at once."""


class Engine(Protocol):
    """A way to run a model, as a plain value that can be recorded and sent to a worker."""

    @property
    def name(self) -> str: ...

    @property
    def precision(self) -> str: ...

    def open(self, model: Model, threads: int, streams: int) -> Runtime:
        """`streams` calls will be under way at a time, on `threads` cores in all."""


def seconds_per_pixel(run: Runtime, inputs: Inputs, timer: Callable[[], float] = time.perf_counter) -> float:
    """Roughly: the best of a few runs on a small tile."""
    return min(timeit.repeat(partial(run, blank_inputs(inputs, 256)), timer=timer, number=1, repeat=4)) / 256**2


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def import_openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    # Its converter is what reports each import. We have no use for it, and it is slow to load.
    converter = "openvino.tools.ovc"
    blocked = converter not in sys.modules
    if blocked:
        sys.modules[converter] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[converter]
    return openvino


def _graph(model: Model, precision: str) -> bytes:
    return model.part(INT8 if precision == "int8" else FP32)


@dataclass(frozen=True)
class OnnxRuntime:
    precision: str = "fp32"

    @property
    def name(self) -> str:
        return f"onnxruntime-{self.precision}"

    def open(self, model: Model, threads: int, streams: int) -> Runtime:
        ort, graph = import_onnxruntime(), _graph(model, self.precision)
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads - streams + 1  # each caller's own thread computes too
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # it would keep a plan, and its memory, for every tile shape
        options.log_severity_level = 4
        try:
            session = ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common base
            raise damaged(model.path, str(error)[:200]) from None
        return lambda inputs: session.run(None, dict(inputs))[0][0]


@dataclass(frozen=True)
class OpenVino:
    precision: str = "int8"

    @property
    def name(self) -> str:
        return f"openvino-{self.precision}"

    def open(self, model: Model, threads: int, streams: int) -> Runtime:
        core, graph = import_openvino().Core(), _graph(model, self.precision)
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": streams,
            "INFERENCE_PRECISION_HINT": "f32",  # left alone, it drops to bfloat16 on some processors only
            "ENABLE_CPU_PINNING": False,
        }
        try:
            compiled = core.compile_model(core.read_model(graph), "CPU", settings)
        except RuntimeError as error:
            raise damaged(model.path, " ".join(str(error).split())[-200:]) from None
        idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(streams):
            idle.put(compiled.create_infer_request())

        def run(inputs: Mapping[str, NDArray[np.float32]]) -> Logits:
            request = idle.get()
            try:
                request.start_async(dict(inputs), share_inputs=True)
                request.wait()
                return np.array(request.get_output_tensor(0).data[0])
            finally:
                idle.put(request)

        return run


CPU_ENGINES: dict[str, Engine] = {e.name: e for e in (OnnxRuntime(), OnnxRuntime("int8"), OpenVino())}
