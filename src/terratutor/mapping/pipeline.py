"""The mapping pipeline: tiles are read, run and finished at the same time, and come out in order."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import rasterio
from numpy.typing import NDArray

from terratutor.data.context import Place
from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.gdal import Handles
from terratutor.geo.grid import Window
from terratutor.geo.mosaic import Mosaic, Sheet
from terratutor.geo.resampling import Pixels, data_box, gaps_in
from terratutor.mapping.blending import Blender
from terratutor.mapping.ensemble import Ensemble, Predictor
from terratutor.mapping.job import Job
from terratutor.mapping.runtime import Engine, Logits
from terratutor.mapping.tiling import Block, Tiling
from terratutor.mapping.upsampling import softmax, upsample, upsample_classes
from terratutor.scoring.calibration import Probe
from terratutor.threads import ahead

NO_PERCENT = 255
Task = tuple[Job, Block]


@dataclass(frozen=True)
class Plan:
    """All that decides the map's pixels, fixed once: a resumed job and every worker use the same."""

    ensemble: Ensemble
    engines: tuple[Engine, ...]
    tiling: Tiling


class Tile(NamedTuple):
    job: Job
    block: Block
    row: int
    col: int

    @property
    def window(self) -> Window:
        """What it reads, on the model's grid."""
        rows, cols = self.block.rows[self.row], self.block.cols[self.col]
        return Window(rows.start, cols.start, rows.stop - rows.start, cols.stop - cols.start)

    @property
    def kept(self) -> Window:
        """What it gives."""
        return Block(self.block.rows[self.row :][:1], self.block.cols[self.col :][:1]).window

    @property
    def ends_row(self) -> bool:
        return self.col == len(self.block.cols) - 1

    @property
    def ends_block(self) -> bool:
        return self.ends_row and self.row == len(self.block.rows) - 1

    def logits_at(self, logits: Logits, stride: int, rows: NDArray[np.intp], cols: NDArray[np.intp]) -> Logits:
        """Of some pixels of its piece, bilinear between the cells' centres as the map itself is."""
        corner, sides = self.job.map_window(self.kept), []
        for axis, places in enumerate((rows, cols)):
            on_tile = (corner[axis] + places + 0.5) / self.job.ratios[axis] - self.window[axis]
            cell = (on_tile / stride - 0.5).clip(0, logits.shape[axis] - 1)
            low, past = cell.astype(np.intp), (cell % 1).astype(np.float32)[:, None]
            sides.append([(low, 1 - past), (np.ceil(cell).astype(np.intp), past)])
        return np.asarray(sum(logits[row, col] * (down * across) for row, down in sides[0] for col, across in sides[1]))


class Piece(NamedTuple):
    """A finished part of the map."""

    window: Window
    classes: Indices
    percents: NDArray[np.uint8] | None
    """(classes, height, width) probabilities, where they were asked for."""
    cover: Sequence[Indices] = ()
    """Each date's land cover, where a change model gives it."""
    probe: Probe | None = None
    """Gives single pixels' logits, where that was asked for. All the probabilities would cost far more."""


@dataclass
class _Work:
    """A tile on its way through the stages."""

    tile: Tile
    pixels: Pixels | None = None
    box: Window | None = None
    """The part of the tile that has data."""
    gaps: NDArray[np.bool_] | None = None
    """On the map's grid; None where there are none."""
    logits: Logits | None = None
    cover: Sequence[Logits] = ()
    sheets: Sequence[tuple[Sheet, NDArray[np.bool_] | None]] = ()
    """To run the network for, each with the cells of `box` that it shows; None for all."""


class Pipeline:
    def __init__(self, plan: Plan, threads: int, *, few_tiles: bool = False) -> None:
        # Two tiles at once on half the cores each beat one on all: no core waits at the end of a layer.
        self._streams = 1 if few_tiles else min(threads, 2)
        self.plan = plan
        self._predict: Predictor = plan.ensemble.open(plan.engines, threads, self._streams)
        self._heads = np.cumsum(plan.ensemble.card.heads[:-1], dtype=int)
        self._names = plan.ensemble.band_names
        self._means = np.array([band.mean for band in plan.ensemble.bands], np.float32)[:, None, None]

    def run(
        self, tasks: Iterable[Task], *, percents: bool = False, probes: bool = False
    ) -> Generator[tuple[Tile, Piece | None], None, None]:
        """Every tile of the blocks in order, with its piece of the map if it has data."""
        handles = Handles()

        def read(tile: Tile) -> _Work:
            with handles.in_use():
                return self._read(tile)

        with (
            rasterio.Env(GDAL_CACHEMAX=self.plan.tiling.cache_bytes),
            closing(handles),
            closing(ahead(read, _tiles(tasks))) as reading,
            closing(ahead(self._infer, reading, self._streams)) as running,
        ):
            blender = Blender(self.plan.tiling.overlap // self.plan.tiling.stride)
            for work in running:
                blender.blend(work.logits, work.tile.row, work.tile.col)
                if work.logits is not None:
                    work.logits, *work.cover = np.split(work.logits, self._heads, axis=-1)
                yield work.tile, self._finish(work, percents, probes)

    def _read(self, tile: Tile) -> _Work:
        job, window = tile.job, tile.window
        if not job.needs(window):
            return _Work(tile)
        pixels = job.imagery.read(self._names, job.model_grid.crop(window))
        for band, (gain, offset) in zip(pixels, job.adjustment or (), strict=False):
            band *= gain
            band += offset
        box, holes = Window(0, 0, window.height, window.width), None
        if np.isnan(pixels.min()):
            holes = gaps_in(pixels)
            if holes.all():
                return _Work(tile)
            box = data_box(holes, self.plan.tiling.multiple)
            pixels = np.ascontiguousarray(pixels[:, *box.slices])
            np.copyto(pixels, self._means, where=holes[box.slices])
        return _Work(tile, pixels, box, self._gaps(tile, holes), sheets=self._sheets(tile, box))

    def _sheets(self, tile: Tile, box: Window) -> list[tuple[Sheet, NDArray[np.bool_] | None]]:
        """Where sheets overlap the first has precedence, so it comes last."""
        grid, stride = tile.job.model_grid.crop(tile.window).crop(box), self.plan.tiling.stride
        sheets = tile.job.imagery.images.touching(grid)
        if len(sheets) == 1 or not self.plan.ensemble.by_sheet:
            return [(sheets[0], None)]
        shown = [(sheet, ~np.isnan(Mosaic([sheet]).read_first(grid)[0])) for sheet in reversed(sheets)]
        cells = (box.height // stride, stride, box.width // stride, stride)
        return [(sheet, where.reshape(cells).any(axis=(1, 3))) for sheet, where in shown if where.any()]

    def _gaps(self, tile: Tile, holes: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
        """Nodata follows the input's own pixels, not the model's."""
        job, target = tile.job, tile.job.map_window(tile.kept)
        if not target.size:
            return None
        grid, gaps = job.grid.crop(target), None
        if job.ratios == (1, 1):
            gaps = None if holes is None else holes[target.within(tile.window).slices]
        elif job.imagery.may_have_gaps(grid):
            parts = [job.grid.crop(part) for part in target.strips(256)]
            gaps = np.concatenate([gaps_in(job.imagery.read(self._names, part)) for part in parts])
        if job.area:
            gaps = ~job.area.covers(grid) | (False if gaps is None else gaps)
        return gaps

    def _infer(self, work: _Work) -> _Work:
        if work.pixels is not None and work.box:
            logits, window, box = self._run_network(work, work.pixels, work.box), work.tile.window, work.box
            rest = [
                (box.row, window.height - box.row - box.height),
                (box.col, window.width - box.col - box.width),
            ]
            padding = np.array([*rest, (0, 0)]) // self.plan.tiling.stride
            work.pixels, work.logits = None, np.pad(logits, padding, mode="edge") if padding.any() else logits
        return work

    def _run_network(self, work: _Work, pixels: Pixels, box: Window) -> Logits:
        """A model that takes a sheet's metadata or series is run for each sheet, on its part and a margin."""
        job, tiling = work.tile.job, self.plan.tiling
        grid = job.model_grid.crop(work.tile.window).crop(box)
        if work.sheets[0][1] is None:
            return self._predict(pixels, Place(job.imagery, work.sheets[0][0], grid))
        shape = (box.height // tiling.stride, box.width // tiling.stride, sum(self.plan.ensemble.card.heads))
        logits, margin = np.zeros(shape, np.float32), math.ceil(tiling.overlap / tiling.multiple) * tiling.multiple
        for sheet, cells in work.sheets:
            assert cells is not None
            own = data_box(~cells, tiling.multiple // tiling.stride).scaled(tiling.stride, tiling.stride)
            part = own.grown(margin) & grid.window
            given = self._predict(pixels[:, *part.slices], Place(job.imagery, sheet, grid.crop(part)))
            where = Window(*(length // tiling.stride for length in part)).slices
            np.copyto(logits[where], given, where=cells[where][..., None])
        return logits

    def _finish(self, work: _Work, wants_percents: bool, wants_probe: bool) -> Piece | None:
        job, kept, stride = work.tile.job, work.tile.kept, self.plan.tiling.stride
        target = job.map_window(kept)
        if work.logits is None or not target.size:
            return None
        cells = Window(*(length // stride for length in kept.within(work.tile.window)))
        logits = _with_ring(work.logits, cells)
        down, across = (stride * parts for parts in job.refinement)
        rows, cols = job.picks(kept, 0), job.picks(kept, 1)
        heads = (logits, *(_with_ring(date, cells) for date in work.cover))
        classes, *cover = (_pick(upsample_classes(head, down, across), rows, cols) for head in heads)
        percents = None
        if wants_percents:
            percents = np.empty((logits.shape[-1], *classes.shape), np.uint8)
            step = max(16 // down, 1)
            for row in range(0, cells.height, step):
                here = (rows >= row * down) & (rows < (row + step) * down)
                strip = upsample(logits[row : row + step + 2], down, across)[rows[here] - row * down][:, cols]
                percents[:, here] = np.rint(100 * softmax(strip)).transpose(2, 0, 1)
        if work.gaps is not None:
            for indices in (classes, *cover):
                indices[work.gaps] = UNKNOWN
            if percents is not None:
                percents[:, work.gaps] = NO_PERCENT
        probe = partial(work.tile.logits_at, work.logits, stride) if wants_probe else None
        return Piece(target, classes, percents, cover, probe)


def _tiles(tasks: Iterable[Task]) -> Iterator[Tile]:
    for job, block in tasks:
        yield from (Tile(job, block, r, c) for r in range(len(block.rows)) for c in range(len(block.cols)))


def _with_ring(logits: Logits, cells: Window) -> Logits:
    """Some cells and the ring around them, which repeats the edge where the tile ends."""
    ring = cells.grown(1)
    have = ring & Window(0, 0, *logits.shape[:2])
    if have == ring:
        return logits[ring.slices]
    top, left = have.row - ring.row, have.col - ring.col
    padding = (top, ring.height - have.height - top), (left, ring.width - have.width - left), (0, 0)
    return np.pad(logits[have.slices], padding, mode="edge")


def _pick(array: NDArray[Any], rows: NDArray[np.intp], cols: NDArray[np.intp]) -> NDArray[Any]:
    """`array[rows][:, cols]`, without a copy where the picks are consecutive."""
    for axis, picks in enumerate((rows, cols)):
        run = slice(picks[0], picks[-1] + 1)
        array = array[(slice(None),) * axis + (run,)] if np.all(np.diff(picks) == 1) else array.take(picks, axis)
    return array
