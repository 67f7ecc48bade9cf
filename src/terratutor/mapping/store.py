"""Finished blocks on disk, and the maps made from them.

A block is a folder of small GeoTIFFs, one for each product and row of tiles. It is renamed into place once
whole, so whatever survives a kill can be trusted.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from terratutor.geo.cog import write_cog, write_part
from terratutor.geo.grid import Grid, Window
from terratutor.mapping.pipeline import Piece, Pipeline, Task, Tile
from terratutor.mapping.products import PRODUCTS
from terratutor.mapping.tiling import Block
from terratutor.model.card import Card
from terratutor.outputs import draft_folder


@dataclass(frozen=True)
class Store:
    folder: Path
    card: Card
    products: tuple[str, ...]

    def has_block(self, name: str, block: Block) -> bool:
        return self._block(name, block).exists()

    def has_maps(self, name: str, paths: Mapping[str, Path]) -> bool:
        """Whether this very command wrote a job's maps, and they are still there."""
        return (self.folder / f"{name}.done").exists() and all(path.exists() for path in paths.values())

    def map_blocks(self, pipeline: Pipeline, tasks: Iterable[Task]) -> Iterator[Tile]:
        """Map and store blocks. Yields each tile once it is done; a block's last, once the block is safe."""
        percents = any(PRODUCTS[name].needs_percents for name in self.products)
        draft, row = None, []
        with closing(pipeline.run(tasks, percents=percents)) as pieces:
            for tile, piece in pieces:
                draft = draft or self._draft()
                row += [piece] if piece else []
                if tile.ends_row and row:
                    self._write_row(row, draft)
                    row = []
                if tile.ends_block:
                    self._commit(draft, self._block(tile.job.name, tile.block))
                    draft = None
                yield tile

    def _write_row(self, pieces: Sequence[Piece], folder: Path) -> None:
        """Each file's name holds its window on the map."""
        first, last = pieces[0].window, pieces[-1].window
        strip = first._replace(width=last.col + last.width - first.col)
        for name in self.products:
            style = PRODUCTS[name].style(self.card)
            values = np.full((len(style.descriptions), strip.height, strip.width), style.nodata, style.dtype)
            for piece in pieces:
                values[:, *piece.window.within(strip).slices] = PRODUCTS[name].encode(piece, self.card)
            write_part(folder / f"{name}_{'_'.join(map(str, strip))}.tif", values)

    def write_maps(self, name: str, grid: Grid, paths: Mapping[str, Path], threads: int) -> None:
        """Join a job's blocks into a file for each product, and let the blocks go."""
        if self.has_maps(name, paths):  # a cluster may run a task twice
            return
        scratch = self._draft()
        for product, path in paths.items():
            files = sorted((self.folder / name).glob(f"*/{product}_*.tif"))
            parts = [(file, Window(*map(int, file.stem.split("_")[-4:]))) for file in files]
            write_cog(path, grid, PRODUCTS[product].style(self.card), parts, scratch, threads)
        (self.folder / f"{name}.done").touch()
        shutil.rmtree(scratch)
        shutil.rmtree(self.folder / name, ignore_errors=True)

    def _block(self, name: str, block: Block) -> Path:
        return self.folder / name / f"{block.window.row}_{block.window.col}"

    def _draft(self) -> Path:
        draft = draft_folder(self.folder)
        shutil.copymode(self.folder, draft)  # workers may run as other users
        return draft

    @staticmethod
    def _commit(draft: Path, final: Path) -> None:
        final.parent.mkdir(exist_ok=True)
        try:
            draft.rename(final)
        except OSError:
            if not final.exists():
                raise
            shutil.rmtree(draft)  # a worker that was given up for dead finished the same block
