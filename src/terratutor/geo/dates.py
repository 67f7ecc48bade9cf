"""Two dates of the same ground as one sheet, in which the later date's bands are named `red after` and so on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from terratutor.errors import InputError
from terratutor.geo.companions import laid_on, pair_names
from terratutor.geo.grid import Grid, Window
from terratutor.geo.imagery import Mask
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.raster import ALPHA
from terratutor.geo.resampling import Pixels

_AFTER = " after"
_SAMPLES, _SIDE = 8, 128
"""Statistics come from so many windows each way, of this side: all of a sheet of up to 1,024 px."""


def after(band: str) -> str:
    return band + _AFTER


def is_after(band: str) -> bool:
    return band.casefold().endswith(_AFTER)


def undated(bands: Sequence[str]) -> list[str]:
    """Each band once, by the name that it has at the first date."""
    names: dict[str, str] = {}
    for band in sorted(bands, key=is_after):
        name = band[: -len(_AFTER)] if is_after(band) else band
        names.setdefault(name.casefold(), name)
    return list(names.values())


def both_dates(bands: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """Some bands, and after them those of `known` that are the same at the second date."""
    wanted = {after(band).casefold() for band in bands}
    return tuple(dict.fromkeys([*bands, *(name for name in known if name.casefold() in wanted)]))


def date_indices(bands: Sequence[str]) -> tuple[list[int], list[int]]:
    """Where each of `undated(bands)` is, at each date. A band of one date, such as terrain, serves both."""
    at = {band.casefold(): index for index, band in enumerate(bands)}
    pairs = [[at[key] for key in (name.casefold(), after(name).casefold()) if key in at] for name in undated(bands)]
    return [pair[0] for pair in pairs], [pair[-1] for pair in pairs]


@dataclass(frozen=True, eq=False)
class Pair(Sheet):
    """The ground that a sheet shares with later ones, on the sheet's own grid.

    Each band of each date is standardised over that ground, so that light and camera do not pass for change.
    """

    standardised: ClassVar[bool] = True
    before: Sheet
    later: Mosaic
    common: Grid
    mask: Mask | None

    @property
    def grid(self) -> Grid:
        return self.common

    @property
    def names(self) -> list[str]:
        return self.before.names + self.later.sheets[0].names

    @property
    def may_have_gaps(self) -> bool:
        return True

    def read(self, bands: Sequence[str], grid: Grid) -> Pixels:
        values = self._raw(bands, grid)
        for band, plane in zip(bands, values, strict=True):
            plane -= self._statistics[band.casefold()][0]
            plane /= self._statistics[band.casefold()][1]
        return values

    def _raw(self, bands: Sequence[str], grid: Grid) -> Pixels:
        values = np.empty((len(bands), *grid.shape), np.float32)
        for source, later in ((self.before, False), (self.later, True)):
            if own := [at for at, band in enumerate(bands) if is_after(band) == later]:
                values[own] = source.read([bands[at] for at in own], grid)
        return values

    @cached_property
    def _statistics(self) -> dict[str, NDArray[np.float32]]:
        names = [name for name in self.names if not is_after(name) or all(name in s.names for s in self.later.sheets)]
        cells = self.grid.window.split(max(-(-max(self.grid.shape) // _SAMPLES), _SIDE))
        samples = []
        for cell in cells:
            middle = Window(cell.row + cell.height // 2, cell.col + cell.width // 2, 0, 0)
            grid = self.grid.crop(middle.grown(_SIDE // 2) & cell)
            values = self._raw(names, grid)
            seen = ~np.isnan(values).any(axis=0)
            samples.append(values[:, seen & ~self.mask.hidden([self], grid) if self.mask else seen])
        sample = np.concatenate(samples, axis=1).astype(np.float64)
        if not sample.size:  # its data lie between the windows, if it has any
            coarse = self._raw(names, self.grid.coarsened(*(max(side / 1024, 1) for side in self.grid.shape)))
            sample = coarse[:, ~np.isnan(coarse).any(axis=0)].astype(np.float64)
        found = [(band.mean(), band.std() or 1) if len(band) else (0, 1) for band in sample]
        return {name.casefold(): np.array(figures, np.float32) for name, figures in zip(names, found, strict=True)}

    def __getstate__(self) -> dict[str, object]:
        return {"rasters": self.rasters, **vars(self)}

    def __setstate__(self, state: Mapping[str, object]) -> None:
        for name, value in state.items():
            object.__setattr__(self, name, value)


def pair_dates(
    earlier: Sequence[Sheet], later: Sequence[Sheet], mask: Mask | None, partners: Mapping[str, str] | None = None
) -> list[Sheet]:
    """By place, or else by name. `partners` has the later file of each earlier one, where a layout tells."""
    if same := {sheet.path for sheet in earlier} & {sheet.path for sheet in later}:
        raise InputError(f"{min(same)} is given for both dates. Keep each date in a folder of its own.")
    by_path = {sheet.path: _renamed(sheet) for sheet in later}
    if not partners and not all(sheet.grid.placed for sheet in (*earlier, *later)):
        partners = pair_names([sheet.path for sheet in earlier], list(by_path))
        if lone := [sheet.path for sheet in earlier if sheet.path not in partners]:
            raise InputError(
                f"{lone[0]} has no later image of its name, such as {later[0].path}, and the two dates are not both "
                "georeferenced. Give the two files of a pair one name, in two folders."
            )
    everything, pairs = Mosaic(list(by_path.values())), list[Sheet]()
    for sheet in earlier:
        if partners:
            over = [Sheet(tuple(laid_on(raster, sheet) for raster in by_path[partners[sheet.path]].rasters))]
        else:
            over = everything.touching(sheet.grid)
        shared = [window for other in over if (window := sheet.grid.window_over(other.grid) & sheet.grid.window).size]
        if shared:
            corners = [(w.col + far * w.width, w.row + far * w.height) for w in shared for far in (0, 1)]
            rasters = (*sheet.rasters, *(raster for other in over for raster in other.rasters))
            pairs.append(Pair(rasters, sheet, Mosaic(over), sheet.grid.crop(Window.around(np.array(corners))), mask))
    if not pairs:
        raise InputError(
            f"{later[0].path} overlaps no earlier image, such as {earlier[0].path}. Check the CRS of both."
        )
    return pairs


def _renamed(sheet: Sheet) -> Sheet:
    def names(own: Sequence[str | None]) -> tuple[str | None, ...]:
        return tuple(name if name in (None, ALPHA) else after(str(name)) for name in own)

    return Sheet(tuple(replace(raster, names=names(raster.names)) for raster in sheet.rasters))
