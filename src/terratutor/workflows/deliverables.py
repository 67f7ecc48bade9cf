"""The files that `predict` writes for each map: their names, and those made from the finished map."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from terratutor.data.known_legends import known_legend
from terratutor.data.legend import Legend
from terratutor.errors import InputError
from terratutor.geo import polygons
from terratutor.geo.files import stem
from terratutor.geo.grid import Grid
from terratutor.geo.raster import open_raster
from terratutor.mapping.products import PRODUCTS
from terratutor.scoring.areas import write_areas
from terratutor.workspace import UNFINISHED, hidden_beside

_ENDINGS = {
    "confidence": "_confidence.tif",
    "probabilities": "_probabilities.tif",
    "before": "_before.tif",
    "after": "_after.tif",
    "from_to": "_from_to.tif",
    "polygons": ".gpkg",
    "areas": "_areas.csv",
    "preview": "_preview.png",
}


@dataclass(frozen=True)
class Deliverables:
    target: Path
    """The map, or a folder for one map per sheet."""
    legend: Legend
    extras: tuple[str, ...]
    submission: bool
    min_area: float

    def __post_init__(self) -> None:
        if self.per_sheet and self.target.suffix and not self.target.is_dir():
            raise InputError(
                f"{self.target} is no GeoTIFF's name. End it in .tif, or give a folder for one map per sheet."
            )
        if not 0 <= self.min_area < float("inf"):
            raise InputError(f"--min-area is {self.min_area:g}. Give square metres, from 0 up.")
        if self.submission:
            flair = {(code, item["name"]) for code, item in known_legend("flair").items()}
            if strays := [item.name for item in self.legend.classes if (item.code, item.name) not in flair]:
                raise InputError(f"--submission needs FLAIR's classes, and the model has '{strays[0]}'. Leave it out.")
            if self.extras or not self.per_sheet:
                raise InputError("--submission writes a folder of maps alone. Give a folder, and no other output.")

    @property
    def per_sheet(self) -> bool:
        return self.target.suffix.lower() not in (".tif", ".tiff")

    @property
    def main(self) -> str:
        return "submission" if self.submission else "map"

    @property
    def products(self) -> tuple[str, ...]:
        """The rasters, which mapping itself writes."""
        return tuple(name for name in (self.main, *self.extras) if name in PRODUCTS)

    @property
    def unfinished(self) -> Path:
        return self.target / UNFINISHED if self.per_sheet else hidden_beside(self.target)

    def paths(self, image: str, grid: Grid) -> dict[str, Path]:
        """The file of each output, for the map on `grid` whose first sheet is `image`."""
        name = f"PRED_{stem(image).rpartition('_')[2]}" if self.submission else stem(image)
        path = self.target / f"{name}.tif" if self.per_sheet else self.target
        if "polygons" in self.extras and grid.window.size > polygons.MAX_PIXELS:
            raise InputError(
                f"{path} would have {grid.window.size:,} pixels, and --polygons takes at most "
                f"{polygons.MAX_PIXELS:,}. Limit it with --aoi, or give a folder for one map per sheet."
            )
        return {self.main: path} | {extra: path.with_name(path.stem + _ENDINGS[extra]) for extra in self.extras}

    def derive(self, paths: Mapping[str, Path]) -> None:
        """Write the outputs that are made from a finished map."""
        if set(paths) == set(self.products):
            return
        raster = open_raster(str(paths[self.main]))
        if "polygons" in paths:
            names = {item.code: item.name for item in self.legend.classes}
            polygons.write_polygons(raster, names, self.min_area, paths["polygons"])
        if "areas" in paths:
            write_areas(raster, self.legend, paths["areas"])
        if "preview" in paths:
            from terratutor.report.previews import preview_map  # matplotlib is slow to load

            preview_map(raster, self.legend, paths["preview"])
