"""The statistics of a band, by which a network scales it."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from terratutor.schema import Schema


class Band(Schema):
    name: str = Field(min_length=1, max_length=4096)
    mean: float
    std: float = Field(gt=0)
    low: float
    high: float
    """`low` and `high` are the 1st and 99th percentiles."""
    dtype: str | None = Field(None, max_length=16)
    """How the images stored it: `float32` if with a scale; None for a layer."""

    @classmethod
    def of(cls, name: str, sample: NDArray[np.floating], dtype: str | None) -> "Band | None":
        """From some of its pixels; None if they are all nodata."""
        sample = sample[np.isfinite(sample)].astype(np.float64)
        if not len(sample):
            return None
        low, high = np.percentile(sample, (1, 99)).tolist()
        spread = float(sample.std()) if sample.max() > sample.min() else 1.0
        return cls(name=name, mean=float(sample.mean()), std=spread, low=low, high=high, dtype=dtype)
