"""Decoded chunks on disk: each is resampled and burnt once, then mapped into memory for every crop."""

import contextlib
import os
import shutil
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor import __version__
from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import Indices
from terratutor.errors import InputError
from terratutor.geo.resampling import Pixels
from terratutor.machine import cache_folder
from terratutor.outputs import atomic, fingerprint

DEFAULT_GIGABYTES = 20.0
_MAPPED_BYTES = 384 << 20
_MAPPED_CHUNKS = 100
_FREE_DISK = 2 << 30


class Decoded(NamedTuple):
    values: NDArray[Any]
    """(bands, height, width) in the narrowest type that holds them exactly; NaN is nodata."""
    labels: Indices


class Cache:
    """Keeps within a size limit: other data sets go first, oldest first; past that, chunks are not stored."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.folder = cache_folder() / "chunks" / fingerprint(__version__, dataset.fingerprint)
        self._limit = _limit_in_bytes()
        self._mapped: dict[Chunk, Decoded] = {}
        self._lock = threading.Lock()
        self._sizes: dict[Path, int] = {}
        self._measured = -float("inf")
        with contextlib.suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            os.utime(self.folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.dataset,)

    def get(self, chunk: Chunk) -> Decoded:
        with self._lock:
            decoded = self._mapped.pop(chunk, None) or self._load(chunk) or self._decode(chunk)
            self._mapped[chunk] = decoded
            while len(self._mapped) > 1 and (
                len(self._mapped) > _MAPPED_CHUNKS
                or sum(item.values.nbytes for item in self._mapped.values()) > _MAPPED_BYTES
            ):
                del self._mapped[next(iter(self._mapped))]
            return decoded

    def cover(self, chunk: Chunk) -> Indices:
        """(2, height, width): the land cover of each date, which few networks learn."""
        path = self.folder / f"{chunk.name}-cover.npy"
        with self._lock:
            with contextlib.suppress(OSError, ValueError, EOFError):
                return np.asarray(np.load(path, mmap_mode="r"))
            cover = self.dataset.decode_cover(chunk)
            self._store({path: cover})
            return cover

    def _paths(self, chunk: Chunk) -> list[Path]:
        return [self.folder / f"{chunk.name}-{part}.npy" for part in Decoded._fields]

    def _load(self, chunk: Chunk) -> Decoded | None:
        try:
            return Decoded(*(np.asarray(np.load(path, mmap_mode="r")) for path in self._paths(chunk)))
        except (OSError, ValueError, EOFError):
            return None

    def _decode(self, chunk: Chunk) -> Decoded:
        values, labels = self.dataset.decode(chunk)
        decoded = Decoded(_narrowed(values), labels)
        self._store(dict(zip(self._paths(chunk), decoded, strict=True)))
        return decoded

    def _store(self, arrays: dict[Path, NDArray[Any]]) -> None:
        with contextlib.suppress(OSError):  # the cache only saves time, so its disk may be full or read-only
            if self._make_room(sum(array.nbytes + 128 for array in arrays.values())):
                for path, array in arrays.items():
                    with atomic(path, durable=False) as draft:
                        np.save(draft, array)

    def _make_room(self, size: int) -> bool:
        if time.monotonic() - self._measured > 60:  # other processes write here too
            folders = sorted(self.folder.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)
            self._sizes = {folder: sum(f.stat().st_size for f in os.scandir(folder)) for folder in folders}
            self._measured = time.monotonic()
        for folder in [folder for folder in self._sizes if folder != self.folder]:
            if sum(self._sizes.values()) + size > self._limit:
                shutil.rmtree(folder, ignore_errors=True)
                del self._sizes[folder]
        if sum(self._sizes.values()) + size > self._limit or shutil.disk_usage(self.folder).free < _FREE_DISK:
            return False
        self._sizes[self.folder] = self._sizes.get(self.folder, 0) + size
        return True


def _limit_in_bytes() -> float:
    text = os.environ.get("TERRATUTOR_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise InputError(f"TERRATUTOR_CACHE_GB is '{text}'. Set it to a number of gigabytes.") from None


def _narrowed(values: Pixels) -> NDArray[Any]:
    low, high = values.min(), values.max()
    for dtype in (np.uint8, np.uint16, np.int16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            narrow = values.astype(dtype)
            return narrow if np.array_equal(narrow, values) else values
    return values
