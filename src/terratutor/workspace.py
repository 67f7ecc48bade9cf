"""A command's outputs: nothing overwritten unasked, one run at a time, and unfinished work kept."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import filelock

from terratutor.errors import InputError
from terratutor.outputs import DRAFT, PathLike, draft_folder, drafts_of, remove, write_json

UNFINISHED = ".unfinished"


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

    `key` stands for the command's inputs and settings; with none, nothing is ever resumed. Entering takes the
    folder's lock and only then guards the outputs, so that no other run can finish in between.
    """

    def __init__(
        self, folder: Path, key: str | None, outputs: Iterable[Path], inputs: Iterable[PathLike], overwrite: bool
    ) -> None:
        self.folder, self._key, self._outputs, self._overwrite = folder, key, list(outputs), overwrite
        self._record = folder / "job.json"
        self._lock = filelock.FileLock(folder / "lock", blocking=False)
        self.resumed = False
        """Whether the folder held this very command's work."""
        guard(self._outputs, inputs, overwrite=True)

    @classmethod
    def beside(
        cls, outputs: Sequence[Path], inputs: Iterable[PathLike], overwrite: bool, key: str | None = None
    ) -> "Workspace":
        return cls(hidden_beside(outputs[0]), key, outputs, inputs, overwrite)

    def fixed(self, name: str, choose: Callable[[], Any]) -> Any:
        """A JSON value that `choose()` gives on the first attempt, and every later attempt gets again."""
        record = self._read()
        if name not in record:
            record[name] = choose()
            write_json(self._record, record)
        return record[name]

    def scratch(self) -> Path:
        """A new folder on the outputs' disk, for what no later attempt needs."""
        return draft_folder(self.folder)

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run is writing in {self.folder}. Wait for it, or choose another output."
            ) from None
        try:
            self._take_over()
        except BaseException:
            self._leave(keep=self._record.exists())
            raise
        self._found = self._written()
        return self

    def _take_over(self) -> None:
        remove([*self.folder.glob(f"{DRAFT}*"), *drafts_of(self._outputs)])
        self.resumed = self._record.exists() and self._key is not None and self._read()["key"] == self._key
        if self.resumed:
            return
        if self._record.exists() and self._work() and not self._overwrite:
            raise InputError(
                f"{self.folder} holds unfinished work from other inputs or settings. "
                "Repeat the earlier command to finish it, or pass --overwrite to start afresh."
            )
        self._clear()
        guard(self._outputs, [], self._overwrite)
        write_json(self._record, {"key": self._key})

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        begun = self._work() or self._written() != self._found or (self.resumed and self._found)
        self._leave(keep=bool(kind and self._key and begun))

    def _leave(self, keep: bool) -> None:
        if not keep:
            self._clear()
            with suppress(OSError):  # Windows cannot while it is held, but there releasing it does
                Path(self._lock.lock_file).unlink()
        self._lock.release()
        with suppress(OSError):  # only if it is empty: the next run may have begun
            self.folder.rmdir()

    def _clear(self) -> None:
        """The record goes first, so that work which is half removed is never taken for whole."""
        self._record.unlink(missing_ok=True)
        remove(path for path in self.folder.iterdir() if path.name != "lock")

    def _work(self) -> list[Path]:
        own = ("lock", self._record.name)
        return [p for p in self.folder.iterdir() if p.name not in own and not p.name.startswith(DRAFT)]

    def _written(self) -> list[tuple[int, int]]:
        return [_identity(path) for path in self._outputs if path.exists()]

    def _read(self) -> dict[str, Any]:
        record: dict[str, Any] = json.loads(self._record.read_text(encoding="utf-8"))
        return record


def hidden_beside(path: Path) -> Path:
    """A workspace's folder: on the output's disk, and hidden so that it is never taken for imagery."""
    return path.with_name(f".{path.name}{UNFINISHED}")


def claim(path: PathLike | None, inputs: Iterable[PathLike], overwrite: bool) -> AbstractContextManager[object]:
    """Around the making of one file, if it is asked for."""
    return Workspace.beside([Path(path)], inputs, overwrite) if path else nullcontext()
