"""Comparing the values of new imagery with those that a model was trained on."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from terratutor.data.statistics import Band
from terratutor.data.value_range import check_range, storage
from terratutor.errors import InputError
from terratutor.geo.dates import is_after
from terratutor.geo.gdal import Handles
from terratutor.geo.grid import MAX_ENLARGEMENT, Window
from terratutor.geo.imagery import Imagery
from terratutor.geo.mosaic import Sheet
from terratutor.geo.resampling import gaps_in
from terratutor.mapping.job import Adjustment

log = logging.getLogger(__name__)

_SIDE = 64
_DRIFT = 0.75
"""A shift of the mean, in the training data's standard deviations, that is worth a warning."""


def check_imagery(
    imagery: Imagery, bands: Sequence[Band], pixel_size: float | None, match: bool = False
) -> Adjustment | None:
    """Refuse imagery that the model cannot map, and warn of drift. With `match`, return what undoes it."""
    if (first := imagery.images.sheets[0]).standardised and not any(is_after(band.name) for band in bands):
        raise InputError(f"{first.path} is one of two dates, and the model maps land cover. Give a change model.")
    groups = defaultdict(list)
    for sheet in imagery.images.sheets:
        if min(sheet.grid.ratios_to(pixel_size)) < 1 / MAX_ENLARGEMENT:
            raise InputError(
                f"{sheet.path} has pixels of {max(sheet.grid.pixel_metres() or ()):.3g} m, more than "
                f"{MAX_ENLARGEMENT} times the model's {pixel_size:g} m. Use finer imagery, or train a model "
                "at this `pixel_size`."
            )
        groups[tuple(storage(imagery, sheet, band.name) for band in bands)].append(sheet)
    names, samples = [band.name for band in bands], []
    for types, sheets in groups.items():
        with closing(Handles()) as handles, handles.in_use():
            samples.append(_sample(imagery, sheets, names, 200 if match else 24))
        found = [Band.of(*band) for band in zip(names, samples[-1], types, strict=True)]
        check_range(found, bands, sheets[0].path, "the model was trained on")

    drifts, adjustment = [], []
    for band, values in zip(bands, np.concatenate(samples, axis=1), strict=True):
        new = Band.of(band.name, values, None) if band.dtype else None  # height is a measure, not a brightness
        gain = band.std / new.std if new else 1.0
        adjustment.append((gain, band.mean - gain * new.mean if new else 0.0))
        if new and (abs(new.mean - band.mean) > _DRIFT * band.std or not 0.5 < gain < 2.5):
            drifts.append(f"{band.name} {new.mean:.3g} ± {new.std:.3g} for {band.mean:.3g} ± {band.std:.3g}")
    if drifts and not match:
        log.warning(
            "The imagery has drifted from the training data: %s. If the land is alike and only the camera "
            "or the light differs, --match corrects for it.",
            "; ".join(drifts),
        )
    return tuple(adjustment) if match else None


def _sample(imagery: Imagery, sheets: Sequence[Sheet], names: Sequence[str], windows: int) -> np.ndarray:
    """(bands, pixels) from small windows, the same ones every time. Empty ones do not count."""
    random, found = np.random.default_rng(0), [np.empty((len(names), 0), np.float32)]
    wanted = min(windows, sum(-(-sheet.grid.window.size // _SIDE**2) for sheet in sheets))
    for attempt in range(10 * wanted):
        sheet = sheets[int(len(sheets) * (attempt * 0.618 % 1))]
        row, col = (int(random.integers(max(side - _SIDE, 0) + 1)) for side in sheet.grid.shape)
        grid = sheet.grid.crop(Window(row, col, _SIDE, _SIDE) & sheet.grid.window)
        values = imagery.only([sheet]).read(names, grid)
        values = values[:, ~gaps_in(values)]
        found += [values] if values.any() else []
        if len(found) > wanted:
            break
    return np.concatenate(found, axis=1)
