"""Writing whole files or none."""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

DRAFT = ".draft-"


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` if the block succeeds.

    A `durable` file reaches the disk first, so that a power cut cannot leave it empty under its final name.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{_draft_of(path)}-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(path: Path) -> str:
    """A file shares it with its sidecars."""
    return DRAFT + fingerprint(path.name.removesuffix(".aux.xml"))


def drafts_of(paths: Iterable[Path]) -> list[Path]:
    """What killed runs left of some files. A GeoPackage's draft has a journal too."""
    wanted = {path.with_name(_draft_of(path)) for path in paths}
    found = (draft for folder in {path.parent for path in wanted} for draft in folder.glob(f"{DRAFT}*"))
    return [draft for draft in found if draft.with_name("-".join(draft.name.split("-")[:2])) in wanted]


def draft_folder(parent: Path) -> Path:
    """A new folder, named so that whatever a kill leaves of it is cleared."""
    return Path(tempfile.mkdtemp(prefix=DRAFT, dir=parent))


def remove(paths: Iterable[Path]) -> None:
    """Delete files and folders."""
    for path in list(paths):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def fingerprint(*parts: object) -> str:
    """A short digest of values with a stable `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
