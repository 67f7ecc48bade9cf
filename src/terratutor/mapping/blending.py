"""Fading each tile's logits into those of the tiles to its left and above."""

import numpy as np

from terratutor.mapping.runtime import Logits


class Blender:
    """Takes a block's tiles row by row. It keeps only the strips that later tiles overlap."""

    def __init__(self, overlap: int) -> None:
        """`overlap` is in cells of the logits."""
        self._overlap = overlap
        # The outer quarter of a tile's margin has seen too little context to count at all.
        position = (np.arange(overlap, dtype=np.float32) + 0.5) / overlap
        self._earlier = np.clip(1.5 - 2 * position, 0, 1)
        self._left: Logits | None = None
        self._above: dict[int, Logits] = {}

    def blend(self, logits: Logits | None, row: int, col: int) -> None:
        """Blend in place. None is a tile with no data, which its neighbours need nothing from."""
        left, above = self._left if col else None, self._above.pop(col, None) if row else None
        self._left = None
        self._above.pop(col, None)
        if logits is None:
            return
        size = self._overlap
        if left is not None:
            logits[:, :size] += (left - logits[:, :size]) * self._earlier[None, :, None]
        self._left = logits[:, -size:].copy()
        if above is not None:
            logits[:size] += (above - logits[:size]) * self._earlier[:, None, None]
        self._above[col] = logits[-size:].copy()
