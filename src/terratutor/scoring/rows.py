"""The features and labels of many pixels, kept on disk and read in blocks that fit the processor's cache."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import Indices

BLOCK = 4096

Block = tuple[NDArray[np.float32], Indices]
"""(pixels, features + 1) values, the last of which is 1 for the intercept; and the labels."""


class Rows:
    """The file has no name, so not even a kill leaves it behind."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._count = 0
        self.width = 0
        """Features and intercept."""
        self.class_pixels = np.zeros(256, np.int64)

    def __len__(self) -> int:
        return self._count

    def append(self, features: NDArray[Any], labels: Indices) -> None:
        self._file.seek(0, 2)
        for start in range(0, len(labels), BLOCK):
            own = labels[start : start + BLOCK]
            rows = np.column_stack([features[start : start + BLOCK], np.ones_like(own), own])
            self._file.write(rows.astype(np.float32, order="C").data)
        self._count, self.width = self._count + len(labels), features.shape[1] + 1
        self.class_pixels += np.bincount(labels, minlength=256)

    def blocks(self, labels: Indices | None = None) -> Iterator[Block]:
        """With the stored labels, or others. A block's values last until the next is read."""
        for start, rows in self._stored():
            yield rows[:, :-1], rows[:, -1].astype(np.uint8) if labels is None else labels[start : start + BLOCK]

    def rescale(self, mean: NDArray[np.float64], deviation: NDArray[np.float64]) -> None:
        for start, rows in self._stored():
            rows[:, :-2] = (rows[:, :-2] - mean.astype(np.float32)) / deviation.astype(np.float32)
            self._file.seek(start * rows.strides[0])
            self._file.write(rows.data)

    def close(self) -> None:
        self._file.close()

    def _stored(self) -> Iterator[tuple[int, NDArray[np.float32]]]:
        buffer = np.empty((BLOCK, self.width + 1), np.float32)
        for start in range(0, len(self), BLOCK):
            rows = buffer[: len(self) - start]
            self._file.seek(start * buffer.strides[0])
            self._file.readinto(rows.data)
            yield start, rows


def standardise(training: Sequence[Rows], others: Sequence[Rows]) -> None:
    """Give each feature a mean of 0 and a deviation of 1 in training, so that one penalty suits any extractor."""
    sums = np.zeros((2, training[0].width - 1))
    for values, _ in (block for rows in training for block in rows.blocks()):
        exact = values[:, :-1].astype(np.float64)
        sums += exact.sum(axis=0), np.einsum("ij,ij->j", exact, exact)
    mean, square = sums / sum(map(len, training))
    variance = square - mean**2
    deviation = np.sqrt(np.where(variance > 1e-12 * square + 1e-30, variance, np.inf))  # a constant becomes 0
    for rows in (*training, *others):
        rows.rescale(mean, deviation)
