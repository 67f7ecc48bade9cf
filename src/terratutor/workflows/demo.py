"""`terratutor demo`."""

from dataclasses import dataclass
from pathlib import Path

from terratutor.data.town import write_town
from terratutor.outputs import PathLike, guard
from terratutor.workflows.predict import PredictResult, predict
from terratutor.workflows.train import TrainResult, train


@dataclass(frozen=True)
class DemoResult:
    trained: TrainResult
    mapped: PredictResult


def demo(
    output: PathLike = "demo",
    *,
    minutes: float = 1.75,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> DemoResult:
    """Draw a town, learn it with near infrared and height, and map it from RGB. Nothing is downloaded."""
    folder = Path(output)
    data = folder / "town" / "dataset.yaml"
    if not (folder / ".unfinished").exists():  # else the town is that of the run to go on with
        guard([data, folder / "model.ttm", folder / "map.tif"], [], overwrite)
        write_town(data.parent)
    trained = train(
        data,
        folder,
        preset="fast",
        minutes=minutes,
        settings={"pretrained": False, "crop": 64},
        overwrite=overwrite,
        device=device,
        threads=threads,
    )
    town, target = data.with_name("town.tif"), folder / "map.tif"
    mapped = predict(trained.model, town, target, preview=True, overwrite=overwrite, device=device, threads=threads)
    return DemoResult(trained, mapped)
