"""Fixing the tiling of some jobs from the network, the precision and the files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from terratutor.mapping.ensemble import Ensemble
from terratutor.mapping.job import Job
from terratutor.mapping.pipeline import Plan
from terratutor.mapping.runtime import Engine
from terratutor.mapping.tiling import Tiling

_MOST_CACHED = 400 << 20


def make_plan(ensemble: Ensemble, engines: Sequence[Engine], jobs: Sequence[Job]) -> Plan:
    geometry = ensemble.geometry
    values = len(ensemble.bands) + round(len(ensemble.card.legend) / geometry.stride**2)
    precision = "int8" if all(engine.precision == "int8" for engine in engines) else "fp32"
    enlargement = max(max(job.ratios) for job in jobs)
    tiling = Tiling.choose(geometry, values, precision, enlargement)
    plan = Plan(ensemble, tuple(engines), tiling)

    # A file in strips is decoded across its whole width, whatever window is asked for. So go across the
    # whole width before going down, and give GDAL the room to keep those strips meanwhile.
    rasters = [
        raster for imagery in {id(j.imagery): j.imagery for j in jobs}.values() for raster in imagery.images.rasters
    ]
    widest = max(rasters, key=lambda raster: raster.block_width)
    row = widest.block_width * len(widest.names) * np.dtype(widest.dtype).itemsize
    if widest.block_width > 2 * tiling.tile * enlargement:
        tile = max(min(tiling.tile, int(_MOST_CACHED / row / enlargement)), 5 * tiling.overlap)
        tiling = replace(tiling, tile=tile // tiling.multiple * tiling.multiple)
        if widest.block_width > tiling.tile * enlargement * tiling.block[1]:
            tiling = replace(tiling, block=(1, tiling.block[1]))
        needed = min(int(row * tiling.tile * enlargement), _MOST_CACHED)
        plan = replace(plan, tiling=tiling, gdal_cache=plan.gdal_cache + needed)
    return plan
