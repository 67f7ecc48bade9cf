"""`predict` from an array to arrays."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import Legend
from terratutor.geo.array import Array, as_raster
from terratutor.outputs import PathLike
from terratutor.workflows.predict import predict


@dataclass(frozen=True)
class ArrayResult:
    map: Array
    """(height, width) class codes on the image's grid, masked where it has no data."""
    probabilities: Array | None
    """(classes, height, width) in the legend's order, from 0 to 1 in steps of 0.01."""
    legend: Legend

    def _repr_html_(self) -> str:
        from terratutor.report.previews import map_as_html  # matplotlib is slow to load

        return map_as_html(replace(self.map, values=np.ma.filled(self.map.values, self.legend.nodata)), self.legend)


def predict_array(
    model: PathLike,
    image: NDArray[Any] | PathLike,
    *,
    after: NDArray[Any] | PathLike | None = None,
    bands: str | Sequence[str] = (),
    probabilities: bool = False,
    flips: bool = False,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> ArrayResult:
    """Map a (bands, height, width) array of raw values, an `Array` or a raster, and keep no file.

    The options are those of `predict`.
    """
    with tempfile.TemporaryDirectory() as folder:
        result = predict(
            model,
            as_raster(image),
            Path(folder, "map.tif"),
            after=None if after is None else as_raster(after),
            bands=bands,
            probabilities=probabilities,
            flips=flips,
            precision=precision,
            device=device,
            threads=threads,
        )
        percents = Array.read(result.extras[0]) if probabilities else None
        shares = percents and replace(percents, values=percents.values.astype(np.float32) / np.float32(100))
        return ArrayResult(Array.read(result.maps[0]), shares, result.legend)
