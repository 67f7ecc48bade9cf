"""A data set: its splits, and the chunks of ground in which they are read."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.context import Place, describe_context
from terratutor.data.labels import Labels
from terratutor.data.legend import UNKNOWN, Indices, Legend
from terratutor.data.statistics import Band
from terratutor.errors import InputError, nearest
from terratutor.geo.crs import DEGREES
from terratutor.geo.grid import Grid, Window
from terratutor.geo.imagery import Imagery
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.raster import check_size
from terratutor.geo.resampling import Pixels, gaps_in
from terratutor.outputs import fingerprint

CHUNK_SIDE = 1024
_PROBES = 16
_UNSCORED = ("train", "unlabelled")

Task = Literal["land-cover", "change"]


class Chunk(NamedTuple):
    """A window of one sheet, at the data set's pixel size: the unit of decoding and caching."""

    split: str
    sheet: int
    window: Window

    @property
    def name(self) -> str:
        return f"{self.split}-{self.sheet}-{self.window.row}-{self.window.col}"


@dataclass(frozen=True, eq=False)
class Split:
    name: str
    imagery: Imagery
    labels: Labels | None
    pixel_size: float | None
    date: str | None = None
    cover: tuple[Labels | None, ...] = ()
    """For change: the land cover of each date."""
    share: float = 1.0
    """Of its labelled chunks, in one fixed random draw."""
    _statistics: dict[str, tuple[Band, ...]] = field(default_factory=dict, init=False)

    @property
    def sheets(self) -> list[Sheet]:
        return self.imagery.images.sheets

    def grid(self, sheet: Sheet) -> Grid:
        """A sheet's grid at the data set's pixel size."""
        ratios = sheet.grid.ratios_to(self.pixel_size)
        return sheet.grid if ratios == (1, 1) else sheet.grid.coarsened(*ratios)

    def place(self, chunk: Chunk) -> tuple[Sheet, Grid]:
        sheet = self.sheets[chunk.sheet]
        grid = self.grid(sheet)
        return sheet, grid if chunk.window == grid.window else grid.crop(chunk.window)

    @cached_property
    def chunks(self) -> list[Chunk]:
        if self.share < 1:
            labelled = replace(self, share=1).labelled_chunks
            drawn = np.random.default_rng(0).permutation(len(labelled))[: math.ceil(self.share * len(labelled))]
            return [labelled[number] for number in sorted(drawn)]
        check_size(f"`{self.name}`, with {self.sheets[0].path},", map(self.grid, self.sheets))
        return [
            Chunk(self.name, number, window)
            for number, sheet in enumerate(self.sheets)
            for window in self.grid(sheet).window.split(CHUNK_SIDE)
        ]

    @cached_property
    def labelled_chunks(self) -> list[Chunk]:
        """Those that may hold a label. Where a few show that most do not, the labels of all are read."""
        if (labels := self.labels) is None:
            return []

        def has_label(chunk: Chunk) -> bool:
            return bool((labels.read(*self.place(chunk)) != UNKNOWN).any())

        chunks = [chunk for chunk in self.chunks if labels.touches(*self.place(chunk))]
        probes = chunks[:: len(chunks) // _PROBES + 1]
        if len(chunks) > _PROBES and sum(map(has_label, probes)) < len(probes) / 2:
            return list(filter(has_label, chunks))
        return chunks

    def context_statistics(self, name: str) -> tuple[Band, ...]:
        if name not in self._statistics:
            self._statistics[name] = describe_context(name, self.imagery)
        return self._statistics[name]

    def sharing(self, sheet: Sheet, grid: Grid) -> list[Sheet]:
        """Our sheets that show some of the ground in `grid`, a part of any split's `sheet`."""
        if not sheet.grid.placed:
            return [self._by_path[sheet.path]] if sheet.path in self._by_path else []
        return [other for other in self.imagery.images.touching(grid) if other.grid.placed]

    def reference(self, sheet: Sheet, grid: Grid) -> Indices:
        """A sheet's labels, less the ground that an earlier sheet shows: each place counts once."""
        if self.labels is None:
            return np.full(grid.shape, UNKNOWN, np.uint8)
        indices = self.labels.read(sheet, grid)
        sharing = self.sharing(sheet, grid)
        if sheet in sharing and (earlier := sharing[: sharing.index(sheet)]):
            indices[_shown(earlier, grid)] = UNKNOWN
        return indices

    def labelled(self, sheets: Sequence[Sheet], grid: Grid) -> NDArray[np.bool_]:
        """Where any of some sheets has both data and a label."""
        result = np.zeros(grid.shape, bool)
        for sheet in sheets:
            if self.labels and self.labels.touches(sheet, grid):
                result |= (self.labels.read(sheet, grid) != UNKNOWN) & _shown([sheet], grid)
        return result

    @cached_property
    def _by_path(self) -> dict[str, Sheet]:
        return {sheet.path: sheet for sheet in self.sheets}


@dataclass(frozen=True, eq=False)
class Dataset:
    source: str
    """What the user gave, for messages."""
    inputs: tuple[str, ...]
    privileged: tuple[str, ...]
    file_tags: tuple[str | None, ...]
    """What the first image calls its own bands."""
    legend: Legend
    pixel_size: float | None
    splits: Mapping[str, Split]
    notes: tuple[str, ...] = ()
    """What was decided for the user."""
    cover: Legend | None = None
    """For change: the classes of the land cover, where that has labels."""

    @property
    def task(self) -> Task:
        return "change" if self.first_sheet.standardised else "land-cover"

    @property
    def bands(self) -> tuple[str, ...]:
        return self.inputs + self.privileged

    @property
    def first_sheet(self) -> Sheet:
        return next(iter(self.splits.values())).sheets[0]

    def needs_privileged(self, bands: Sequence[str]) -> bool:
        return bool(set(bands) & set(self.privileged))

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise InputError(f"{self.source} has no '{name}' split. {nearest(name, self.splits)}")
        return self.splits[name]

    def thinned(self, share: float) -> "Dataset":
        """With a share of `train` and of `val`. The other splits stay whole."""
        if share == 1:
            return self
        thin = {name: replace(split, share=share) for name, split in self.splits.items() if name in ("train", "val")}
        counts = ", ".join(f"{len(split.chunks):,} chunks of `{name}`" for name, split in thin.items())
        return replace(self, splits={**self.splits, **thin}, notes=(*self.notes, f"A share of {share:g} is {counts}."))

    def place(self, chunk: Chunk) -> Place:
        split = self.splits[chunk.split]
        return Place(split.imagery, *split.place(chunk))

    def pick(self, values: NDArray[Any], bands: Sequence[str]) -> NDArray[Any]:
        """Some bands of (..., bands, height, width) values that have them all."""
        return values[..., [self.bands.index(name) for name in bands], :, :]

    def training_chunks(self) -> list[Chunk]:
        """All the ground that training may draw on, labelled or not."""
        return [chunk for name in _UNSCORED if name in self.splits for chunk in self.splits[name].chunks]

    def decode(self, chunk: Chunk) -> tuple[Pixels, Indices]:
        """Every band, and the labels of the pixels that have all the inputs."""
        split = self.splits[chunk.split]
        sheet, grid = split.place(chunk)
        values = split.imagery.only([sheet]).read(self.bands, grid)
        labels = split.reference(sheet, grid)
        labels[gaps_in(values[: len(self.inputs)])] = UNKNOWN
        return values, labels

    def decode_cover(self, chunk: Chunk) -> Indices:
        """(2, height, width): the land cover of each date."""
        split = self.splits[chunk.split]
        sheet, grid = split.place(chunk)
        return np.stack([replace(split, labels=own).reference(sheet, grid) for own in split.cover or (None, None)])

    def held_out(self, chunk: Chunk) -> NDArray[np.bool_]:
        """The ground in a chunk that will be scored, and so must not be learnt from in any way."""
        own = self.splits[chunk.split]
        sheet, grid = own.place(chunk)
        result = np.zeros(grid.shape, bool)
        for split in self.scored_splits():
            if not other_dates(own, split):
                result |= split.labelled(split.sharing(sheet, grid), grid)
        return result

    def scored_splits(self) -> Iterator[Split]:
        return (split for name, split in self.splits.items() if name not in _UNSCORED)

    def bounds(self) -> tuple[float, ...] | None:
        """West, south, east and north of the training images, in degrees."""
        sheets = self.splits["train"].sheets
        grids = [sheet.grid for sheet in sheets[:: len(sheets) // 2000 + 1] if sheet.grid.pixel_metres()]
        if not grids:
            return None
        points = np.concatenate([grid.outline(DEGREES) for grid in grids])
        return tuple(round(float(value), 4) for value in (*points.min(axis=0), *points.max(axis=0)))

    def paths(self) -> list[str]:
        """Every file that the data set reads."""
        found = [self.source]
        for split in self.splits.values():
            found += split.imagery.paths() + [
                p for own in (split.labels, *split.cover) if own for p in own.files.paths()
            ]
        return found

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any file or key that changes a pixel or a label."""
        splits = [
            fingerprint(
                name, split.imagery.identity(), *(own and own.identity() for own in (split.labels, *split.cover))
            )
            for name, split in self.splits.items()
        ]
        return fingerprint(self.inputs, self.privileged, self.pixel_size, splits)


def other_dates(one: Split, other: Split) -> bool:
    """Whether `other` is declared to show its ground at another time than `one`."""
    return other.date not in (None, one.date)


def _shown(sheets: Sequence[Sheet], grid: Grid) -> NDArray[np.bool_]:
    """Where any of some sheets has data."""
    return np.asarray(~np.isnan(Mosaic(sheets).read_first(grid)[0]))
