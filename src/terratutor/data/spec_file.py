"""Reading the data set file's YAML, within limits."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from terratutor.errors import InputError

MAX_BYTES = 1 << 20
MAX_JSON_BYTES = 128 << 20
MAX_DEPTH = 12
MAX_VALUES = 100_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_limited(path: Path, limit: int, remedy: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20} MB. {remedy}")
    return content


def read_json(path: Path) -> dict[str, Any]:
    try:
        keys = json.loads(read_limited(path, MAX_JSON_BYTES, "Keep only the entries of your images."))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({str(error)[:100]}). Save or fetch it again.") from None
    if not isinstance(keys, dict) or not keys:
        raise InputError(f"{path} holds no entries by name. Give an object with a key for each image.")
    return keys


def read_yaml(path: Path) -> dict[str, Any]:
    """Every scalar stays text until its key gives it a type: a class `no` is not false, nor `010` eight."""
    content = read_limited(path, MAX_BYTES, "Give a data set file that names folders or a split list.")
    try:
        depth = 0
        for event in yaml.parse(content, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            _check_depth(depth, path)
        root = yaml.compose(content, _Loader)
    except yaml.reader.ReaderError:
        raise InputError(f"{path} is not UTF-8 text. Give a data set file, saved as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line} is not valid YAML: {error.problem}. Indent with spaces, and put paths that "
            "hold backslashes, brackets or * in single quotes."
        ) from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} holds no keys. Start with train: {{images: FOLDER, labels: FILE}}.")
    keys: dict[str, Any] = _plain(root, path, itertools.count(), 0)
    return keys


def _check_depth(depth: int, path: Path) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{path} nests deeper than the limit of {MAX_DEPTH} levels. Flatten it.")


def _plain(node: Any, path: Path, counter: Iterator[int], depth: int) -> Any:
    _check_depth(depth, path)
    if next(counter) > MAX_VALUES:
        raise InputError(f"{path} holds more than the limit of {MAX_VALUES:,} values. Name folders instead.")
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and node.value in ("", "~", "null") else node.value
    if isinstance(node, yaml.SequenceNode):
        items = [_plain(item, path, counter, depth + 1) for item in node.value]
        return [item for item in items if item is not None]
    keys: dict[str, Any] = {}
    for key, value in node.value:
        line = f"{path}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{line}: a key is a list or a mapping. Write a plain word.")
        if key.value in keys:
            raise InputError(f"{line}: '{key.value}' is given twice. Keep one.")
        keys[key.value] = _plain(value, path, counter, depth + 1)
    merged = keys.pop("<<") if isinstance(keys.get("<<"), dict) else {}
    return merged | keys
