"""`terratutor export`."""

from pathlib import Path

from terratutor.errors import InputError
from terratutor.model.file import open_model
from terratutor.model.portable import portable_graph
from terratutor.model.stac import stac_item
from terratutor.outputs import PathLike, atomic, fingerprint, write_json
from terratutor.workspace import Workspace


def export(model: PathLike, output: PathLike, *, overwrite: bool = False) -> tuple[Path, Path]:
    """Write one ONNX file from raw pixels to class probabilities, and a STAC MLM item beside it."""
    opened, graph = open_model(model), Path(output)
    if graph.suffix.lower() != ".onnx":
        raise InputError(f"{graph} is no ONNX file's name. End it in .onnx.")
    item = graph.with_suffix(".stac.json")
    with Workspace.beside([graph, item], [model], overwrite, fingerprint(opened.identity())):
        with atomic(graph) as draft:
            draft.write_bytes(portable_graph(opened))
        write_json(item, stac_item(opened.card, graph.name))
    return graph, item
