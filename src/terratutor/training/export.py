"""From a torch network to the parts of a model file."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from terratutor.data.context import IMAGE, NOISE, Arrays
from terratutor.errors import InputError
from terratutor.mapping.runtime import import_onnxruntime
from terratutor.model.card import LOGITS, Geometry
from terratutor.networks.network import Network, all_logits

OPSET = 17
_PROBE = 256
_REACH_SHARE = 0.9


class _Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Tensor:
        return all_logits(self.network(dict(zip(self.network.inputs, inputs, strict=True))))


def weights_of(network: Network) -> bytes:
    return safetensors.torch.save({k: v.contiguous().clone() for k, v in network.body.state_dict().items()})


def graph_of(network: Network) -> bytes:
    """An ONNX graph for any batch and any sides that the network takes."""
    buffer, side = io.BytesIO(), max(2 * network.body.multiple, 64)
    sides = {name: {2: "height", 3: "width"} if name in (IMAGE, NOISE) else {} for name in network.inputs}
    with _exporting():
        torch.onnx.export(
            _Graph(network).eval(),
            tuple(network.blanks(side).values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(network.inputs),
            output_names=[LOGITS],
            dynamic_axes={
                **{name: {0: "batch", **axes} for name, axes in sides.items()},
                LOGITS: {0: "batch", 1: "rows", 2: "cols"},
            },
            opset_version=OPSET,
            dynamo=False,  # tracing needs no further package, and is quick enough to try before training
        )
    return buffer.getvalue()


def check_export(network: Network) -> None:
    """Refuse a network whose graph fails, or gives other logits, on a tile of another size than it was traced on."""
    ort, random, multiple = import_onnxruntime(), torch.Generator().manual_seed(0), network.body.multiple
    graph, inputs = graph_of(network), network.blanks(max(3 * multiple, 96))
    for name in {IMAGE, NOISE} & set(inputs):
        inputs[name] = torch.randn(inputs[name][:, :, : max(multiple, 32)].shape, generator=random)
    inputs[IMAGE] = network.mean + network.std * inputs[IMAGE]
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    with _exporting(), torch.no_grad():
        session = ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        (exported,) = session.run(None, {name: values.numpy() for name, values in inputs.items()})
        expected = _Graph(network).eval()(*inputs.values()).numpy()
        if exported.shape != expected.shape or np.abs(exported - expected).max() > 0.01 * np.abs(expected).max():
            raise RuntimeError("its graph gives other logits")


@contextmanager
def _exporting() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:  # the errors of torch and of ONNX Runtime have no common base
        raise InputError(
            f"This network cannot be exported to ONNX for tiles of any size ({str(error)[:200]}). "
            "Choose a convolutional encoder, such as resnet18.a1_in1k."
        ) from None


def geometry_of(network: Network) -> Geometry:
    """Measured, so that it holds for any architecture.

    The reach is the distance, along an axis, within which nine tenths of a pixel's gradient lies.
    """
    largest = [len(network.bands) * _PROBE**2]

    def note(_module: nn.Module, inputs: Any, output: Tensor) -> None:
        largest.extend([output[0].numel(), inputs[0][0].numel()])

    hooks = [m.register_forward_hook(note) for m in network.modules() if isinstance(m, nn.Conv2d)]
    image = (network.mean + 0.5 * network.std * _clouds(len(network.bands))).requires_grad_()
    others = {name: torch.cat([blank, blank]) for name, blank in network.blanks(_PROBE).items()}
    logits = network.eval()(others | {IMAGE: image})[LOGITS]
    for hook in hooks:
        hook.remove()
    middle = logits.shape[-1] // 2
    (gradient,) = torch.autograd.grad(logits[..., middle, middle].square().sum(), image)
    profile = (gradient * network.std).abs().sum(dim=(0, 1, 2)).numpy()
    within = np.cumsum(np.bincount(np.abs(np.arange(_PROBE) - _PROBE // 2), profile))
    return Geometry(
        stride=network.body.stride,
        multiple=network.body.multiple,
        reach=int(np.searchsorted(within, _REACH_SHARE * within[-1])),
        activations=max(largest) / _PROBE**2,
    )


def _clouds(bands: int) -> Tensor:
    """Two images with detail at every scale, as land has. On white noise a network may use no context at all."""
    random = torch.Generator().manual_seed(0)

    def layer(side: int) -> Tensor:
        shared, own = (torch.randn(2, count, side, side, generator=random) for count in (1, bands))
        return nn.functional.interpolate(shared + 0.3 * own, _PROBE, mode="bilinear")

    return torch.stack([layer(side) for side in (4, 16, 64, _PROBE)]).sum(dim=0) / 2


def quantise(graph: bytes, crops: Arrays) -> bytes:
    """An int8 graph, with the range of each layer found on a batch of each input."""
    import_onnxruntime()
    from onnxruntime import quantization

    class Crops(quantization.CalibrationDataReader):  # type: ignore[misc]
        feed = (
            {n: np.ascontiguousarray(v[at : at + 8]) for n, v in crops.items()} for at in range(0, len(crops[IMAGE]), 8)
        )

        def get_next(self) -> Arrays | None:
            return next(self.feed, None)

    model = onnx.load_from_string(graph)
    convolutions = [node.name for node in model.graph.node if node.op_type == "Conv"]
    with tempfile.TemporaryDirectory() as folder, _unlogged():
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        quantization.quantize_static(
            source,
            target,
            Crops(),
            per_channel=True,
            reduce_range=True,  # 7-bit weights: without VNNI, sums of 8-bit products saturate
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "Resize", "Concat"],
            nodes_to_exclude=convolutions[-1:],  # rounded logits would tie
        )
        return target.read_bytes()


@contextmanager
def _unlogged() -> Iterator[None]:
    """The quantiser logs advice on the root logger, which would also give that logger a handler for good."""
    root, silent, level = logging.getLogger(), logging.NullHandler(), logging.getLogger().level
    root.addHandler(silent)
    root.setLevel(logging.ERROR)
    try:
        yield
    finally:
        root.setLevel(level)
        root.removeHandler(silent)
