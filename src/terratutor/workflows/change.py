"""`terratutor change`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from terratutor import progress
from terratutor.data.class_map import ClassMap, scanning
from terratutor.data.class_rasters import ClassRasters
from terratutor.data.crosswalk import MAP, REFERENCE, Side, keys_of, match
from terratutor.data.labels import Labels
from terratutor.data.legend import UNKNOWN, Indices, LandClass, Legend
from terratutor.data.table import write_table
from terratutor.data.transitions import Transitions
from terratutor.errors import InputError
from terratutor.geo.cog import write_cog, write_part
from terratutor.geo.companions import ByPlace, laid_on
from terratutor.geo.files import stamp
from terratutor.geo.grid import Grid, Window
from terratutor.geo.mosaic import Mosaic
from terratutor.geo.patches import Patches
from terratutor.machine import cores
from terratutor.outputs import PathLike, fingerprint
from terratutor.scoring.confusion import Confusion
from terratutor.view import Table, View, Viewable
from terratutor.workspace import Workspace

MAX_PIXELS = 10**11
_SIDE = 2048
_SHOWN = 15


class Transition(NamedTuple):
    before: LandClass
    after: LandClass
    code: int
    """In the raster; 0 where the class stayed."""
    pixels: int
    hectares: float | None

    def cells(self) -> tuple[str, str, str]:
        hectares = "n/a" if self.hectares is None else f"{self.hectares:,.2f}"
        return f"{self.before.name} to {self.after.name}", f"{self.pixels:,}", hectares


@dataclass(frozen=True)
class ChangeResult(Viewable):
    map: Path
    table: Path
    transitions: tuple[Transition, ...]

    def view(self) -> View:
        largest = sorted((item for item in self.transitions if item.code), key=lambda item: -item.pixels)[:_SHOWN]
        yield Table(("Largest changes", "Pixels", "Hectares"), [item.cells() for item in largest])
        yield from (f"Map: {self.map}", f"Table: {self.table}")


def change(
    first: PathLike,
    second: PathLike,
    output: PathLike,
    *,
    min_area: float = 0.0,
    legend: PathLike | None = None,
    ignore: str | Sequence[str | int] = (),
    overwrite: bool = False,
    threads: int | None = None,
) -> ChangeResult:
    """Write the from-to classes of two land-cover maps on the first one's grid, and their hectares beside that.

    A patch of change under `min_area` square metres counts as none. `legend` matches two legends as in `assess`.
    """
    target = Path(output)
    if target.suffix.lower() not in (".tif", ".tiff", ".csv"):
        raise InputError(f"{target} is no GeoTIFF's name. End it in .tif; the table goes beside it.")
    if not 0 <= min_area < float("inf"):
        raise InputError(f"--min-area is {min_area:g}. Give square metres, from 0 up.")
    table = target if target.suffix.lower() == ".csv" else target.with_suffix(".csv")
    raster = target.with_suffix(".tif") if target == table else target
    maps = [ClassMap.open(os.fspath(path)) for path in (first, second)]
    grid, files = _common_ground(*maps)
    inputs = [*files[0].paths(), *files[1].paths(), *([os.fspath(legend)] if legend else [])]
    key = fingerprint([(path, stamp(path)) for path in inputs], min_area, sorted(keys_of(ignore)))
    sheet, windows = maps[0].mosaic.sheets[0], grid.window.split(_SIDE)

    with Workspace.beside([raster, table], inputs, overwrite, key) as workspace, scanning():
        scratch = workspace.scratch()
        values = [own.values_in((sheet, grid.crop(window)) for window in windows) for own in files]
        sides = zip((MAP, REFERENCE), maps, values, strict=True)
        crosswalk = match(
            [Side(r, m.source, v, keys_of(ignore)) for r, m, v in sides], Path(legend) if legend else None
        )
        dates = [Labels(own, vocabulary) for own, vocabulary in zip(files, crosswalk.vocabularies, strict=True)]

        def read(stage: str) -> Iterator[tuple[Window, Indices, Indices, float]]:
            for done, window in enumerate(windows):
                progress.report(stage, done / len(windows))
                part = grid.crop(window)
                yield (
                    window,
                    dates[0].read(sheet, part),
                    dates[1].read(sheet, part),
                    1e4 * (part.pixel_hectares() or 1e-4),
                )

        patches = min_area and Patches((w, _differ(old, new), area) for w, old, new, area in read("Finding patches"))
        transitions, parts = Transitions(crosswalk.legend), list[tuple[Path, Window]]()
        pixels, metres = np.zeros_like(transitions.codes), np.zeros(transitions.codes.shape)
        for window, old, new, area in read("Comparing"):
            changed = _differ(old, new)
            if patches:
                small = changed & ~patches.at_least(min_area, window, changed, area)
                changed, new = changed & ~small, np.where(small, old, new)
            counts = Confusion(crosswalk.legend)
            counts.add(old, new)
            pixels, metres = pixels + counts.matrix, metres + counts.matrix * area
            if counts.matrix.any():
                parts.append((scratch / f"{len(parts)}.tif", window))
                write_part(parts[-1][0], transitions.encode(old, new, changed)[None])
        if not parts:
            raise InputError(f"{first} and {second} have no mapped pixel in common. Check both, and their CRS.")
        write_cog(raster, grid, transitions.style(), parts, scratch, cores(threads))
        found = _tabulate(transitions, crosswalk.legend, pixels, metres if grid.crs else None, table)
    return ChangeResult(raster, table, found)


def _tabulate(
    transitions: Transitions, legend: Legend, pixels: np.ndarray, metres: np.ndarray | None, table: Path
) -> tuple[Transition, ...]:
    classes = legend.classes
    found = tuple(
        Transition(
            classes[a],
            classes[b],
            int(transitions.codes[a, b]) * (a != b),
            int(pixels[a, b]),
            None if metres is None else round(metres[a, b].item() / 1e4, 4),
        )
        for a, b in np.argwhere(pixels).tolist()
    )
    titles = ("from_code", "from_name", "to_code", "to_name", "code", "pixels", "hectares")
    write_table(table, titles, [(t.before.code, t.before.name, t.after.code, t.after.name, *t[2:]) for t in found])
    return found


def _differ(old: Indices, new: Indices) -> np.ndarray:
    return np.asarray((old != new) & (old != UNKNOWN) & (new != UNKNOWN))


def _common_ground(first: ClassMap, second: ClassMap) -> tuple[Grid, list[ClassRasters]]:
    for each in (first, second):
        each.require_one_plane()
    later = second.mosaic
    if not (first.mosaic.sheets[0].grid.placed and later.sheets[0].grid.placed):
        later = Mosaic.of([laid_on(later.rasters[0], first.mosaic.sheets[0])])
    grid = first.mosaic.surface()
    window = grid.window_over(later.surface()) & grid.window
    if not window.size:
        raise InputError(f"{second.source} does not overlap {first.source}. Check both, and their CRS.")
    if window.size > MAX_PIXELS:
        raise InputError(
            f"{first.source} spans {window.size:.1e} px, past the limit of {MAX_PIXELS:.0e}. Give fewer sheets."
        )
    return grid.crop(window), [ClassRasters(ByPlace(mosaic)) for mosaic in (first.mosaic, later)]
