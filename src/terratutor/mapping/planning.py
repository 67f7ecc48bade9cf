"""Choosing the tiling of some jobs from the network, the precision and the files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from terratutor.mapping.ensemble import Ensemble
from terratutor.mapping.job import Job
from terratutor.mapping.runtime import Engine
from terratutor.mapping.tiling import Tiling

_MOST_CACHED = 300 << 20


def choose_tiling(ensemble: Ensemble, engines: Sequence[Engine], jobs: Sequence[Job]) -> Tiling:
    geometry = ensemble.geometry
    values = len(ensemble.bands) + round(sum(ensemble.card.heads) / geometry.stride**2)
    # A ConvNeXt's widest layers stay in floats, as its norms and activations are not quantised.
    floats = any("convnext" in (model.card.architecture.encoder or "") for model in ensemble.models)
    precision = "int8" if all(engine.precision == "int8" for engine in engines) and not floats else "fp32"
    enlargement = max(max(job.ratios) for job in jobs)
    tiling = Tiling.choose(geometry, values, precision, enlargement)

    mosaics = {id(job.imagery): job.imagery.images for job in jobs}.values()
    widest = max((raster for mosaic in mosaics for raster in mosaic.rasters), key=lambda raster: raster.block_width)
    if widest.block_width <= 2 * tiling.tile * enlargement:
        return tiling
    # A file in strips is decoded across its whole width, whatever window is asked for. So go across the
    # whole width before going down, and give GDAL the room to keep those strips meanwhile.
    row = widest.block_width * len(widest.names) * np.dtype(widest.dtype).itemsize * enlargement
    tile = max(min(tiling.tile, int(_MOST_CACHED / row)), 5 * tiling.overlap) // tiling.multiple * tiling.multiple
    down, across = tiling.block
    return replace(
        tiling,
        tile=tile,
        block=(1 if widest.block_width > tile * enlargement * across else down, across),
        cache_bytes=tiling.cache_bytes + min(int(1.05 * row * tile), _MOST_CACHED),
    )
