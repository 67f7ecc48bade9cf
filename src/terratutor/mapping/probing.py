"""The logits of single pixels of a map. All its probabilities would cost as much again as the network."""

from collections.abc import Generator, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.mapping.pipeline import Piece, Pipeline, Task, Tile
from terratutor.mapping.runtime import Logits
from terratutor.scoring.calibration import Probe


class ProbedPipeline(Pipeline):
    def probed(self, tasks: Iterable[Task]) -> Generator[tuple[Tile, Piece | None, Probe], None, None]:
        """As `run`, with a probe that counts rows and columns from the piece's corner."""
        for tile, piece in self.run(tasks):
            yield tile, piece, partial(_logits_at, self._latest, tile, self.plan.tiling.stride)

    def _finish(self, work: Any, wants_percents: bool) -> Piece | None:
        self._latest = work.logits
        return super()._finish(work, wants_percents)


def _logits_at(logits: Logits, tile: Tile, stride: int, rows: NDArray[np.intp], cols: NDArray[np.intp]) -> Logits:
    """Bilinear between the cells' centres, as the map itself is."""
    corner, sides = tile.job.map_window(tile.kept), []
    for axis, places in enumerate((rows, cols)):
        on_tile = (corner[axis] + places + 0.5) / tile.job.ratios[axis] - tile.window[axis]
        cell = (on_tile / stride - 0.5).clip(0, logits.shape[axis] - 1)
        low, past = cell.astype(np.intp), (cell % 1).astype(np.float32)[:, None]
        sides.append([(low, 1 - past), (np.ceil(cell).astype(np.intp), past)])
    return np.asarray(sum(logits[row, col] * (down * across) for row, down in sides[0] for col, across in sides[1]))
