import ast
from pathlib import Path

import terratutor

LAYERS = [
    "geo",
    "data",
    "scoring",
    "model",
    "mapping",
    "networks",
    "training",
    "cleaning",
    "methods",
    "report",
    "workflows",
    "cli",
]


def test_each_folder_imports_only_those_below_it():
    root = Path(terratutor.__file__).parent
    for rank, layer in enumerate(LAYERS):
        for path in (root / layer).glob("*.py"):
            nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
            imported = {node.module.split(".")[1] for node in nodes if node.module.startswith("terratutor.")}
            assert not imported & set(LAYERS[rank + 1 :]), path
