"""An exported model as a STAC item with the Machine Learning Model extension."""

import re
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import shapely

from terratutor.data.context import IMAGE, METADATA, SERIES, blank_inputs
from terratutor.model.card import Card
from terratutor.model.portable import OUTPUT

_TASKS = ["semantic-segmentation"]


def stac_item(card: Card, file_name: str) -> dict[str, Any]:
    name = re.sub(r"[^a-zA-Z0-9_.-]+", "-", f"terratutor-{PurePath(file_name).stem}").rstrip("_.-")
    bounds = card.bounds or (-180, -90, 180, 90)

    def tensor(channels: int, axis: str) -> dict[str, Any]:
        return {
            "shape": [-1, channels, -1, -1],
            "dim_order": ["batch", axis, "height", "width"],
            "data_type": "float32",
        }

    classes = [
        {
            "value": index,
            "name": f"class_{item.code}",
            "description": item.name,
            "color_hint": item.color[1:].upper(),
        }
        for index, item in enumerate(card.legend.classes)
    ]
    axes, blanks = {METADATA: ["values"], SERIES: ["time", "channel", "height", "width"]}, blank_inputs(card.inputs, 1)
    others = [
        {
            "name": name,
            "description": ", ".join(band.name for band in card.inputs[name]),
            "bands": [],
            "input": {
                "shape": [-1, *blanks[name].shape[1:]],
                "dim_order": ["batch", *axes[name]],
                "data_type": "float32",
            },
        }
        for name in card.architecture.context
    ]
    properties = {
        "datetime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "description": f"{card.task.replace('-', ' ').capitalize()} from raw {', '.join(card.band_names)}.",
        **({"gsd": card.pixel_size} if card.pixel_size else {}),
        "mlm:name": name,
        "mlm:architecture": " ".join(filter(None, (card.architecture.network, card.architecture.encoder))),
        "mlm:tasks": _TASKS,
        "mlm:framework": "ONNX",
        "mlm:input": [{"name": IMAGE, "bands": card.band_names, "input": tensor(len(card.bands), "bands")}, *others],
        "mlm:output": [
            {
                "name": OUTPUT,
                "tasks": _TASKS,
                "result": tensor(len(classes), "class"),
                "classification:classes": classes,
            }
        ],
    }
    asset = {
        "href": f"./{quote(file_name)}",
        "type": "application/octet-stream; application=onnx",
        "roles": ["mlm:model"],
        "mlm:artifact_type": "torch.onnx.export",
        "raster:bands": [{"name": band, "data_type": "float32"} for band in card.band_names],
    }
    return {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [
            "https://stac-extensions.github.io/mlm/v1.4.0/schema.json",
            "https://stac-extensions.github.io/raster/v1.1.0/schema.json",
        ],
        "id": name,
        "geometry": shapely.geometry.mapping(shapely.box(*bounds)),
        "bbox": bounds,
        "properties": properties,
        "assets": {"model": asset},
        "links": [],
    }
