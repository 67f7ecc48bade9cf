"""Writing safely: whole files or none, nothing overwritten unasked, and unfinished work kept."""

import hashlib
import json
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from terratutor.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` if the block succeeds.

    A `durable` file reaches the disk first, so that a power cut cannot leave it empty under its final name.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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


def guard(outputs: Iterable[Path], inputs: Iterable[PathLike], overwrite: bool) -> None:
    """Refuse outputs that are inputs or cannot be written and, without `overwrite`, those that exist."""
    outputs = list(outputs)
    for path, count in Counter(path.resolve() for path in outputs).items():
        if count > 1:
            raise InputError(f"{path} would be written twice. Give each output its own name.")
    for folder in {path.absolute().parent for path in outputs}:
        parent = next(place for place in (folder, *folder.parents) if place.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"{parent} is not a folder that you can write in. Choose another output.")
    existing = [path for path in outputs if path.exists()]
    taken = {_identity(path) for path in map(Path, inputs) if path.exists()} if existing else set()
    for path in existing:
        if _identity(path) in taken:
            raise InputError(f"{path} is an input, and inputs are never overwritten. Choose another output.")
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file name.")
    if existing and not overwrite:
        raise InputError(f"{existing[0]} exists. Choose another output, or pass --overwrite.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


class Workspace:
    """The folder in which a command keeps its unfinished work, so that the same command can go on from it.

    `key` stands for the command's inputs and settings. Entering takes the folder's lock; leaving without an
    error removes the folder.
    """

    def __init__(self, folder: Path, key: str, overwrite: bool) -> None:
        self.folder, self.key, self.overwrite = folder, key, overwrite
        self._record = folder / "job.json"
        self._lock = filelock.FileLock(folder / "lock", blocking=False)

    @property
    def resumed(self) -> bool:
        """Whether the folder holds this very command's work."""
        return self._record.exists() and self._read().get("key") == self.key

    def fixed(self, name: str, choose: Callable[[], Any]) -> Any:
        """A JSON value that `choose()` gives on the first attempt, and every later attempt gets again."""
        record = self._read()
        if name not in record:
            record[name] = choose()
            write_json(self._record, record)
        return record[name]

    def __enter__(self) -> "Workspace":
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing in {self.folder}. Wait for it, or choose another output."
            ) from None
        if not self.resumed:
            if self._work() and not self.overwrite:
                self._lock.release()
                raise InputError(
                    f"{self.folder} holds unfinished work from other inputs or settings. "
                    "Repeat the earlier command to finish it, or pass --overwrite to start afresh."
                )
            remove(self._work())
            write_json(self._record, {"key": self.key})
        remove(self.folder.glob(".draft-*"))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        finished = kind is None or not self._work()
        if finished:
            self._record.unlink()
            remove(self._work())
        self._lock.release()
        if finished:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _work(self) -> list[Path]:
        own = ("lock", self._record.name)
        return [p for p in self.folder.iterdir() if p.name not in own and not p.name.startswith(".draft-")]

    def _read(self) -> dict[str, Any]:
        record: dict[str, Any] = json.loads(self._record.read_text(encoding="utf-8"))
        return record
