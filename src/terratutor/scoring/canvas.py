"""Pieces of a map, laid aside until their neighbours have come."""

import tempfile
from collections import defaultdict

import numpy as np

from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.grid import Window

_IN_MEMORY = 32 << 20


class Canvas:
    """Holds class indices for numbered parts of the ground. Large ones go to a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._offsets: dict[int, dict[Window, int]] = defaultdict(dict)

    def put(self, part: int, window: Window, indices: Indices) -> None:
        self._offsets[part][window] = self._file.seek(0, 2)
        self._file.write(indices.tobytes())

    def windows(self, part: int) -> list[Window]:
        return list(self._offsets[part])

    def read(self, part: int, window: Window) -> Indices:
        """Unknown where nothing was put."""
        result = np.full(window[2:], UNKNOWN, np.uint8)
        for piece, offset in self._offsets[part].items():
            if (shared := piece & window).size:
                self._file.seek(offset + (shared.row - piece.row) * piece.width)
                rows = np.frombuffer(self._file.read(shared.height * piece.width), np.uint8).reshape(shared.height, -1)
                result[shared.within(window).slices] = rows[:, shared.within(piece).slices[1]]
        return result

    def close(self) -> None:
        self._file.close()
