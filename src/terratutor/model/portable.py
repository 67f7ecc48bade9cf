"""A model as one ONNX file for other tools, with the metadata that the QGIS plugin Deepness reads."""

import json

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from terratutor.data.context import IMAGE, NOISE
from terratutor.model.card import LOGITS, Card
from terratutor.model.file import FP32, Model, damaged
from terratutor.scoring.threshold import log_odds

OUTPUT = "probabilities"
TILE = 512


def portable_graph(model: Model) -> bytes:
    """Takes (batch, bands, height, width) raw values; gives (batch, classes, height, width) probabilities."""
    card = model.card
    try:
        proto = onnx.load_from_string(model.part(FP32))
    except DecodeError:
        raise damaged(model.path, "its graph cannot be read") from None
    graph, stride = proto.graph, card.geometry.stride
    classes = np.arange(len(card.legend), dtype=np.int64)
    numbers = {
        "shift": (classes == 1) * log_odds(card.threshold or 0.5),
        "temperature": card.temperature,
        "to_pixels": [1, 1, stride, stride],
    }
    graph.initializer.append(numpy_helper.from_array(classes, "classes"))
    graph.initializer.extend(numpy_helper.from_array(np.array(v, np.float32), name) for name, v in numbers.items())
    graph.node.extend(
        [
            helper.make_node("Gather", [LOGITS, "classes"], ["own_logits"], axis=3),
            helper.make_node("Sub", ["own_logits", "shift"], ["shifted"]),
            helper.make_node("Div", ["shifted", "temperature"], ["calibrated"]),
            helper.make_node("Transpose", ["calibrated"], ["coarse_logits"], perm=[0, 3, 1, 2]),
            helper.make_node("Resize", ["coarse_logits", "", "to_pixels"], ["fine_logits"], mode="linear"),
            helper.make_node("Softmax", ["fine_logits"], [OUTPUT], axis=1),
        ]
    )
    if card.task == "change":
        _standardise(graph)
    if NOISE in card.inputs:
        _make_own_noise(graph, len(card.inputs[NOISE]))
    shape: list[str | int] = ["batch", len(card.legend), "height", "width"]
    graph.output[0].CopyFrom(helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, shape))
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in _metadata(card).items()})
    content: bytes = proto.SerializeToString()
    return content


def _standardise(graph: onnx.GraphProto) -> None:
    """The reader standardises each date for a change network. Here each band of the given image is."""
    for node in graph.node:
        node.input[:] = ["standardised" if name == IMAGE else name for name in node.input]
    graph.node.insert(0, helper.make_node("MeanVarianceNormalization", [IMAGE], ["standardised"], axes=[2, 3]))


def _make_own_noise(graph: onnx.GraphProto, bands: int) -> None:
    """Other tools give a graph its image alone."""
    graph.input.remove(next(item for item in graph.input if item.name == NOISE))
    graph.initializer.append(numpy_helper.from_array(np.zeros(bands, np.int64), "first_band"))
    graph.node.insert(0, helper.make_node("RandomNormalLike", ["like_noise"], [NOISE], seed=0.0))
    graph.node.insert(0, helper.make_node("Gather", [IMAGE, "first_band"], ["like_noise"], axis=1))


def _metadata(card: Card) -> dict[str, object]:
    resolution = {"resolution": round(100 * card.pixel_size, 4)} if card.pixel_size else {}  # centimetres
    return resolution | {
        "model_type": "Segmentor",
        "class_names": {index: item.name for index, item in enumerate(card.legend.classes)},
        "tiles_size": TILE,
        "tiles_overlap": 15,
        "seg_thresh": 0.0,
        # Deepness divides pixels by 255 and then standardises them. These numbers give them back raw.
        "standardization_mean": [0.0] * len(card.bands),
        "standardization_std": [1 / 255] * len(card.bands),
        "bands": card.band_names,
        "class_codes": card.legend.codes,
        "sides_multiple_of": card.geometry.multiple,
    }
