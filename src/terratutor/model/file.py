"""The `.ttm` model file: a zip of a card, weights and ONNX graphs. Nothing in it is unpickled or unpacked."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from terratutor.errors import InputError
from terratutor.model.card import FORMAT, READABLE, Card
from terratutor.outputs import PathLike, atomic
from terratutor.schema import parse

CARD, WEIGHTS, FP32, INT8 = "card.json", "weights.safetensors", "fp32.onnx", "int8.onnx"
_LIMITS = {CARD: 8 << 20, WEIGHTS: 2 << 30, FP32: 2 << 30, INT8: 2 << 30}
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError, OSError)


@dataclass(frozen=True, eq=False)
class Model:
    """A model file's card. Its other parts are read when they are asked for."""

    path: Path
    card: Card
    checksums: Mapping[str, int]

    def part(self, name: str) -> bytes:
        content = _read(self.path, name)
        # An ONNX tensor kept in another file names it under this key, and a runtime would open that file.
        if name in (FP32, INT8) and b"location" in content:
            raise InputError(f"{self.path}: {name} refers to a file outside the model. Do not use this file.")
        return content

    def identity(self) -> object:
        return sorted(self.checksums.items())


def open_model(path: PathLike) -> Model:
    path = Path(path).absolute()  # for a cluster's workers
    if not path.is_file():
        hint = f"Give {path / 'model.ttm'}." if (path / "model.ttm").exists() else "Check the path."
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not there'}, not a model file. {hint}")
    content = _read(path, CARD)
    try:
        keys = json.loads(content)
        version = keys["format"]
    except (ValueError, RecursionError, KeyError, TypeError):
        raise damaged(path, "its card cannot be read") from None
    if version not in READABLE:
        raise InputError(
            f"{path} has format version {str(version)[:20]}, and this terratutor reads up to {FORMAT}. Upgrade it."
        )
    with zipfile.ZipFile(path) as archive:
        checksums = {item.filename: item.CRC for item in archive.infolist() if item.filename in _LIMITS}
    return Model(path, parse(Card, keys, path), checksums)


def save_model(path: Path, card: Card, parts: Mapping[str, bytes]) -> Model:
    """Stored, not compressed: weights barely shrink, and mapping starts sooner."""
    with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in {CARD: card.model_dump_json(indent=1).encode(), **parts}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return open_model(path)


def damaged(path: Path, reason: object) -> InputError:
    return InputError(f"{path} is not a whole terratutor model file ({reason}). Copy or train it again.")


def _read(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            item = archive.getinfo(name)
            limit = min(_LIMITS[name], max(100 * item.compress_size, 8 << 20))
            if item.file_size > limit or item.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{name} unpacks to {item.file_size:,} bytes, past the limit of {limit:,}")
            with archive.open(item) as file:
                return file.read(item.file_size)
    except _DAMAGE as error:
        raise damaged(path, error) from None
