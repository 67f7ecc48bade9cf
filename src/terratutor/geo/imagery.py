"""Images, with their layers and their mask, read as one stack of named bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from terratutor.geo.companions import Companions
from terratutor.geo.grid import Grid
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.resampling import Pixels


@dataclass(frozen=True)
class Layer:
    """One more band from other files, less a second set if there is one: surface minus terrain."""

    source: Companions
    minus: Companions | None = None

    def read(self, sheets: Sequence[Sheet], grid: Grid) -> Pixels:
        values = self.source.over(sheets).read_first(grid)
        return values - self.minus.over(sheets).read_first(grid) if self.minus else values


@dataclass(frozen=True)
class Mask:
    """A cloud or quality band. With neither values nor bits to exclude, all but 0 is excluded."""

    source: Companions
    exclude: tuple[int, ...] = ()
    bits: tuple[int, ...] = ()

    def hidden(self, sheets: Sequence[Sheet], grid: Grid) -> np.ndarray:
        def flagged(sheet: Sheet, part: Grid) -> Pixels:
            # A quality band's nodata value is one more code, which the user may exclude or not.
            raster = replace(sheet.rasters[0], nodata=(None,) * len(sheet.rasters[0].nodata))
            values = raster.read([raster.first], part, categorical=True)
            codes = np.nan_to_num(values).astype(np.int64)
            if self.exclude or self.bits:
                bad = np.isin(codes, self.exclude) | (codes & sum(1 << bit for bit in set(self.bits)) != 0)
            else:
                bad = (codes != 0) & (codes != sheet.rasters[0].nodata[raster.first])
            return np.where(np.isnan(values), np.nan, bad).astype(np.float32)

        return np.asarray(self.source.over(sheets).compose(grid, 1, flagged)[0] == 1)


class SheetData(Protocol):
    """What is known of each sheet as a whole, such as the date on which it was taken."""

    def names(self) -> list[str]: ...

    def read(self, sheet: Sheet, names: Sequence[str]) -> Pixels: ...

    def check(self, sheets: Sequence[Sheet], names: Sequence[str]) -> None:
        """Refuse sheets that could not be read."""

    def paths(self) -> list[str]: ...


@dataclass(frozen=True)
class Imagery:
    """What training, evaluation and mapping all read their pixels through."""

    images: Mosaic
    layers: Mapping[str, Layer] = field(default_factory=dict)
    mask: Mask | None = None
    context: Mapping[str, SheetData] = field(default_factory=dict)
    """Few models take it, so it is no part of `paths` or `identity`."""

    def may_have_gaps(self, grid: Grid) -> bool:
        """False where one sheet, with no nodata of any kind, shows all of `grid`."""
        return bool(self.layers or self.mask) or not any(
            (window := sheet.grid.lattice_window(grid)) is not None
            and window & sheet.grid.window == window
            and not sheet.may_have_gaps
            for sheet in self.images.touching(grid)
        )

    def near(self, grid: Grid) -> "Imagery":
        return self.only(self.images.touching(grid) or self.images.sheets[:1])

    def only(self, sheets: Sequence[Sheet]) -> "Imagery":
        return replace(self, images=Mosaic(sheets))

    def layer(self, band: str) -> Layer | None:
        return next((layer for name, layer in self.layers.items() if name.casefold() == band.casefold()), None)

    def has(self, band: str) -> bool:
        names = [*self.images.sheets[0].names, *self.layers]
        return band.casefold() in (name.casefold() for name in names)

    def read(self, bands: Sequence[str], grid: Grid) -> Pixels:
        """(bands, height, width) as float32. NaN marks nodata, masked ground and bands that are not here."""
        sheets = self.images.touching(grid)
        own = [band for band in bands if self.has(band) and not self.layer(band)]
        if len(own) == len(bands):
            values = self.images.read(bands, grid)
        else:
            values = np.full((len(bands), *grid.shape), np.nan, np.float32)
            if own:
                values[[bands.index(band) for band in own]] = self.images.read(own, grid)
            for band, out in zip(bands, values, strict=True):
                if sheets and (layer := self.layer(band)):
                    out[:] = layer.read(sheets, grid)[0]
        if self.mask and sheets:
            np.copyto(values, np.nan, where=self.mask.hidden(sheets, grid))
        return values

    def _companions(self) -> list[Companions]:
        sources = [part for layer in self.layers.values() for part in (layer.source, layer.minus) if part]
        return [*sources, self.mask.source] if self.mask else sources

    def paths(self) -> list[str]:
        own = [path for raster in self.images.rasters for path in (raster.path, *raster.parts)]
        return own + [path for source in self._companions() for path in source.paths()]

    def identity(self) -> object:
        """A value whose `repr` changes when the pixels may have."""
        rasters = [raster.identity() for raster in self.images.rasters]
        layers = [(name, bool(layer.minus)) for name, layer in self.layers.items()]
        mask = self.mask and (self.mask.exclude, self.mask.bits)
        return rasters, layers, mask, [source.identity() for source in self._companions()]
