"""`terratutor demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terratutor.data.town import TOWN_FILES, write_town
from terratutor.outputs import PathLike, fingerprint
from terratutor.scoring.confusion import Scores
from terratutor.view import View, Viewable
from terratutor.workflows.predict import PredictResult, predict
from terratutor.workflows.recipe import FILES
from terratutor.workflows.train import TrainResult, train
from terratutor.workspace import Workspace

_SETTINGS = {"pretrained": False, "crop": 64}


@dataclass(frozen=True)
class DemoResult(Viewable):
    trained: TrainResult
    mapped: PredictResult

    def view(self) -> View:
        yield from self.trained.view()
        yield from (f"Map: {self.mapped.maps[0]}", f"Preview: {self.mapped.extras[0]}")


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
    data, target = folder / "town" / "dataset.yaml", folder / "map.tif"
    outputs = [*(data.with_name(name) for name in TOWN_FILES), *(folder / name for name in FILES), target]
    with Workspace.beside([folder / "map_preview.png", *outputs], [], overwrite, fingerprint(minutes)) as workspace:
        overwrite = overwrite or workspace.resumed

        def learn() -> dict[str, Any]:
            run = train(
                data,
                folder,
                preset="fast",
                minutes=minutes,
                settings=_SETTINGS,
                overwrite=overwrite,
                device=device,
                threads=threads,
            )
            return run.scores.model_dump(mode="json")

        workspace.fixed("town", lambda: str(write_town(data.parent)))
        scores = Scores.model_validate(workspace.fixed("scores", learn))
        trained = TrainResult(folder / FILES[0], folder / FILES[1], scores)
        mapped = predict(
            trained.model,
            data.with_name("town.tif"),
            target,
            preview=True,
            overwrite=overwrite,
            device=device,
            threads=threads,
        )
    return DemoResult(trained, mapped)
