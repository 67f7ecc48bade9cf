"""`terratutor predict`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from terratutor.data.legend import Legend
from terratutor.errors import InputError
from terratutor.geo.files import stamp
from terratutor.mapping.ensemble import Ensemble
from terratutor.mapping.execution import outstanding, run_here
from terratutor.mapping.job import Job
from terratutor.mapping.pipeline import Plan
from terratutor.mapping.planning import choose_tiling
from terratutor.mapping.radiometry import check_imagery
from terratutor.mapping.store import Store
from terratutor.mapping.tiling import Tiling
from terratutor.outputs import PathLike, fingerprint
from terratutor.view import View, Viewable
from terratutor.workflows.deliverables import Deliverables
from terratutor.workflows.hardware import Hardware, engine_named, open_ensemble
from terratutor.workflows.scene import AreaOfInterest, Images, make_jobs, open_area, open_scene, with_context
from terratutor.workspace import Workspace


@dataclass(frozen=True)
class PredictResult(Viewable):
    maps: tuple[Path, ...]
    extras: tuple[Path, ...]
    """The other outputs that were asked for, beside their maps."""
    engines: tuple[str, ...]
    """What ran each model, such as `openvino-int8`."""
    legend: Legend

    def view(self) -> View:
        if len(self.maps) > 1:
            yield f"{len(self.maps):,} maps in {self.maps[0].parent}"
        else:
            yield from map(str, (*self.maps, *self.extras))

    def _repr_html_(self) -> str:
        from terratutor.report.previews import map_as_html  # matplotlib is slow to load

        return map_as_html(self.maps[0], self.legend) + super()._repr_html_()


def predict(
    model: PathLike,
    images: Images,
    output: PathLike,
    *,
    after: Images | None = None,
    threshold: float | None = None,
    bands: str | Sequence[str] = (),
    layers: Mapping[str, PathLike | Mapping[str, object]] | None = None,
    mask: PathLike | Mapping[str, object] | None = None,
    metadata: PathLike | None = None,
    series: PathLike | None = None,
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

    For a change model, `images` are the earlier ones and `after` the later.

    Called again after a kill, it goes on from the finished blocks. `layers`, `mask`, `metadata` and `series`
    take what the keys of those names do in a data set file.
    """
    hardware = Hardware.of(device, precision, threads)
    ensemble = open_ensemble(model, with_models, temperatures, flips)
    ensemble = ensemble if threshold is None else _at(threshold, ensemble)
    asked = {"confidence": confidence, "probabilities": probabilities, "polygons": polygons or min_area > 0}
    asked |= dict.fromkeys(("before", "after", "from_to"), bool(ensemble.card.cover))
    extras = tuple(name for name, wanted in (asked | {"areas": areas, "preview": preview}).items() if wanted)
    target = Path(output).absolute() if cluster else Path(output)
    wanted = Deliverables(target, ensemble.card.legend, extras, submission, min_area)

    imagery = open_scene(images, after, ensemble, bands, layers or {}, mask)
    imagery, side_files = with_context(imagery, ensemble, metadata, series)
    area = open_area(aoi, imagery) if aoi is not None else None
    adjustment = check_imagery(imagery, ensemble.bands, ensemble.card.pixel_size, match)
    jobs = make_jobs(imagery, ensemble.card.pixel_size, area, adjustment, wanted.per_sheet)
    files = {job: wanted.paths(image, job.grid) for job, image in jobs.items()}

    options = (area and area.identity(), match, precision, submission, extras, [(f, stamp(f)) for f in side_files])
    key = fingerprint(ensemble.identity(), imagery.identity(), options)
    inputs = [*imagery.paths(), *side_files, model, *with_models, *([aoi] if isinstance(aoi, str | Path) else [])]
    outputs = [path for paths in files.values() for path in paths.values()]

    with Workspace(wanted.unfinished, key, outputs, inputs, overwrite) as workspace:
        plan = _plan(ensemble, list(jobs), hardware, workspace)
        store = Store(workspace.folder, ensemble.card, wanted.products)
        orders = outstanding(files, plan, store)
        if cluster:
            from terratutor.mapping.cluster import run_on_cluster

            run_on_cluster(orders, plan, store, cluster, threads)
        else:
            run_here(orders, plan, store, hardware.threads)
        for paths in files.values():
            wanted.derive(paths)
    return PredictResult(
        maps=tuple(paths[wanted.main] for paths in files.values()),
        extras=tuple(paths[extra] for paths in files.values() for extra in extras),
        engines=tuple(engine.name for engine in plan.engines),
        legend=ensemble.card.legend,
    )


def _at(threshold: float, ensemble: Ensemble) -> Ensemble:
    if ensemble.card.task != "change" or not 0 < threshold < 1:
        raise InputError(f"--threshold is {threshold:g}. Give a probability between 0 and 1, for a change model.")
    models = (replace(model, card=model.card.model_copy(update={"threshold": threshold})) for model in ensemble.models)
    return replace(ensemble, models=tuple(models))


def _plan(ensemble: Ensemble, jobs: Sequence[Job], hardware: Hardware, workspace: Workspace) -> Plan:
    """Chosen on the first attempt, and kept for every later one."""
    engines = tuple(map(engine_named, workspace.fixed("engines", lambda: hardware.engine_names(ensemble, jobs))))
    tiling = workspace.fixed("tiling", lambda: asdict(choose_tiling(ensemble, engines, jobs)))
    return Plan(ensemble, engines, Tiling(**tiling))
