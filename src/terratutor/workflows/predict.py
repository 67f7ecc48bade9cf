"""`terratutor predict`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from terratutor.data.known_legends import known_legend
from terratutor.data.legend import Legend
from terratutor.errors import InputError
from terratutor.geo import polygons as tracing
from terratutor.geo.files import stem
from terratutor.geo.raster import open_raster
from terratutor.mapping.execution import outstanding, run_here
from terratutor.mapping.pipeline import Plan
from terratutor.mapping.planning import choose_tiling
from terratutor.mapping.products import PRODUCTS
from terratutor.mapping.radiometry import check_imagery
from terratutor.mapping.store import Store
from terratutor.mapping.tiling import Tiling
from terratutor.outputs import PathLike, Workspace, fingerprint, guard
from terratutor.scoring.areas import write_areas
from terratutor.workflows.hardware import Hardware, engine_named, open_ensemble
from terratutor.workflows.scene import AreaOfInterest, make_jobs, open_area, open_scene

_ENDINGS = {
    "confidence": "_confidence.tif",
    "probabilities": "_probabilities.tif",
    "polygons": ".gpkg",
    "areas": "_areas.csv",
    "preview": "_preview.png",
}


@dataclass(frozen=True)
class PredictResult:
    maps: tuple[Path, ...]
    extras: tuple[Path, ...]
    """The other outputs that were asked for, beside their maps."""
    engines: tuple[str, ...]
    """What ran each model, such as `openvino-int8`."""


def predict(
    model: PathLike,
    images: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    bands: str | Sequence[str] = (),
    layers: Mapping[str, PathLike | Mapping[str, object]] | None = None,
    mask: PathLike | Mapping[str, object] | None = None,
    aoi: AreaOfInterest | None = None,
    match: bool = False,
    with_models: Sequence[PathLike] = (),
    temperatures: Sequence[float] = (),
    flips: bool = False,
    confidence: bool = False,
    probabilities: bool = False,
    polygons: bool = False,
    min_area: float = 0.0,
    areas: bool = False,
    preview: bool = False,
    submission: bool = False,
    precision: str = "auto",
    cluster: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> PredictResult:
    """Map images as one surface: into `output` if it is a `.tif`, or one map per sheet if it is a folder.

    Called again after a kill, it goes on from the finished blocks. `layers` and `mask` take what the keys of
    those names take in a data set file.
    """
    hardware = Hardware.of(device, precision, threads)
    ensemble = open_ensemble(model, with_models, temperatures, flips)
    legend, target = ensemble.card.legend, Path(output).absolute() if cluster else Path(output)
    per_sheet = _is_folder(target)
    asked = {"confidence": confidence, "probabilities": probabilities, "polygons": polygons or min_area > 0}
    extras = [name for name, wanted in (asked | {"areas": areas, "preview": preview}).items() if wanted]
    if submission:
        _check_submission(legend, model, per_sheet and not extras)

    imagery = open_scene(images, ensemble, bands, layers or {}, mask, target)
    area = open_area(aoi, imagery) if aoi is not None else None
    adjustment = check_imagery(imagery, ensemble.bands, ensemble.card.pixel_size, match)
    jobs = make_jobs(imagery, ensemble.card.pixel_size, area, adjustment, per_sheet)
    main = "submission" if submission else "map"
    maps = {job: target / _map_name(path, submission) if per_sheet else target for job, path in jobs.items()}
    files = {
        job: {main: path} | {e: path.with_name(path.stem + _ENDINGS[e]) for e in extras} for job, path in maps.items()
    }
    if "polygons" in extras and (size := max(job.grid.window.size for job in jobs)) > tracing.MAX_PIXELS:
        raise InputError(
            f"{target} would have {size:,} pixels, and --polygons takes at most {tracing.MAX_PIXELS:,}. "
            "Limit it with --aoi, or give a folder as the output for one map per sheet."
        )

    key = fingerprint(ensemble.identity(), imagery.identity(), area and area.identity(), match, precision, main, extras)
    folder = target / ".unfinished" if per_sheet else target.with_name(f".{target.name}.unfinished")
    workspace = Workspace(folder, key, overwrite)
    inputs = [*imagery.paths(), model, *with_models, *([aoi] if isinstance(aoi, str | Path) else [])]
    guard((path for paths in files.values() for path in paths.values()), inputs, overwrite or workspace.resumed)

    with workspace:
        engines = workspace.fixed("engines", lambda: hardware.engine_names(ensemble, list(jobs)))
        opened = tuple(engine_named(name) for name in engines)
        tiling = workspace.fixed("tiling", lambda: asdict(choose_tiling(ensemble, opened, list(jobs))))
        plan = Plan(ensemble, opened, Tiling(**tiling))
        store = Store(folder, legend, tuple(name for name in (main, *extras) if name in PRODUCTS))
        orders = outstanding({job: {p: paths[p] for p in store.products} for job, paths in files.items()}, plan, store)
        if cluster:
            from terratutor.mapping.cluster import run_on_cluster

            run_on_cluster(orders, plan, store, cluster, threads)
        else:
            run_here(orders, plan, store, hardware.threads)
        for paths in files.values():
            _derive(paths, legend, min_area)
    written = tuple(paths[extra] for paths in files.values() for extra in extras)
    return PredictResult(tuple(maps.values()), written, tuple(engines))


def _is_folder(target: Path) -> bool:
    if target.suffix.lower() in (".tif", ".tiff"):
        return False
    if target.suffix and not target.is_dir():
        raise InputError(f"{target} is no GeoTIFF's name. End it in .tif, or give a folder for one map per sheet.")
    return True


def _map_name(image: str, submission: bool) -> str:
    return f"PRED_{stem(image).rpartition('_')[2]}.tif" if submission else f"{stem(image)}.tif"


def _check_submission(legend: Legend, model: PathLike, plain_folder: bool) -> None:
    flair = known_legend("flair")
    if any(item.code not in flair or flair[item.code]["name"] != item.name for item in legend.classes):
        raise InputError(f"{model} does not have FLAIR's classes, which --submission needs. Leave it out.")
    if not plain_folder:
        raise InputError("--submission writes a folder of maps and nothing else. Give a folder, and no other output.")


def _derive(paths: Mapping[str, Path], legend: Legend, min_area: float) -> None:
    """The outputs that are made from the finished map."""
    if not {"polygons", "areas", "preview"} & set(paths):
        return
    raster = open_raster(str(paths["map"]))
    if "polygons" in paths:
        tracing.write_polygons(raster, {c.code: c.name for c in legend.classes}, min_area, paths["polygons"])
    if "areas" in paths:
        write_areas(raster, legend, paths["areas"])
    if "preview" in paths:
        from terratutor.report.previews import preview_map

        preview_map(raster, legend, paths["preview"])
