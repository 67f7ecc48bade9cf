"""The end of a training run: the model file, its scores and the report, in a time known beforehand."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.legend import UNKNOWN
from terratutor.data.sampling import Sampler
from terratutor.errors import InputError, listing
from terratutor.geo.grid import Window
from terratutor.mapping.ensemble import Ensemble
from terratutor.model.card import IMAGE
from terratutor.model.file import Model, save_model
from terratutor.networks.engine import runtime_of
from terratutor.networks.network import Network
from terratutor.outputs import write_json
from terratutor.report.pictures import display_bands
from terratutor.report.training import Example, StageRecord, write_report
from terratutor.scoring.confusion import Scores
from terratutor.training.export import graph_of
from terratutor.training.run import Run, Trained
from terratutor.workflows.evaluate import in_place_of_test
from terratutor.workflows.hardware import Hardware
from terratutor.workflows.packaging import CALIBRATION_SIDE, describe, files_of, parts_of
from terratutor.workflows.scoring import native_place, pieces, score
from terratutor.workflows.validation import validated

_EXAMPLES = 4
_WATCHED_PIXELS = 5_000_000


@dataclass(frozen=True)
class Finish:
    run: Run
    scored_pixels: float
    """The most of a split that is scored at the end."""
    watched_pixels: float
    """The most of `val` that is scored at each point of the learning curve."""
    seconds: float
    """What the end is expected to take."""

    @classmethod
    def within(cls, run: Run, bands: Sequence[str], minutes: float | None) -> "Finish":
        """Under a time budget, scoring gets a few per cent of it. What would fail at the end is refused now."""
        dataset = run.cache.dataset
        if dataset.needs_privileged(bands) and not run.survey.splits["val"].labelled_complete:
            raise InputError(
                f"{dataset.source}: the model would need {listing(dataset.privileged)}, which `val` lacks. "
                "Add them there, or choose another --method."
            )
        network = run.new_network(bands, pretrained=False).eval()
        start = time.perf_counter()
        graph_of(network)
        exporting = time.perf_counter() - start
        if minutes is None:
            return cls(run, math.inf, _WATCHED_PIXELS, 0)
        rate = _seconds_per_pixel(network, "cpu")
        most = 0.04 * 60 * minutes / rate
        watched = 0.01 * 60 * minutes / _seconds_per_pixel(network, run.device)
        val, test = (
            sum(chunk.window.size for chunk in split.sample(most)) if split else 0
            for split in map(run.survey.splits.get, ("val", "test"))
        )
        # Calibrating, timing the runtimes and drawing cost about as much as mapping ten megapixels.
        return cls(run, most, watched, 1 + 2 * exporting + rate * (10e6 + 1.5 * val + test))

    def write(
        self,
        trained: Sequence[Trained],
        record: dict[str, Any],
        model: Path,
        report: Path,
        scores: Path,
        settings: Path,
    ) -> Scores:
        run, dataset, network = self.run, self.run.cache.dataset, trained[-1].network
        stages = [StageRecord(t.name, t.network.band_names, t.steps, t.history, t.scores) for t in trained]
        summary = [{"name": s.name, "bands": s.bands, "steps": s.steps, "val_miou": s.scores.miou} for s in stages]
        provenance = record | {"stages": summary}
        provenance["settings"] = record["settings"] | {"pretrained": bool(run.settings.pretrained)}  # no paths
        card = describe(
            network,
            provenance,
            architecture=run.settings.architecture,
            pixel_size=dataset.pixel_size,
            tile_size=run.settings.crop,
            legend=dataset.legend,
            bounds=dataset.bounds(),
            **files_of(dataset),
        )
        needs_all = dataset.needs_privileged(network.band_names)
        sampler = Sampler(run.cache, run.survey.splits["train"], CALIBRATION_SIDE, needs_all=needs_all)
        parts = parts_of(network, sampler if run.settings.int8 else None)
        samples = {name: split.whole_or_sample(self.scored_pixels) for name, split in run.survey.splits.items()}
        card = validated(card, parts, dataset, run.folder / "draft.ttm", run.threads, samples["val"])
        # The model is safe before the test split is touched, whatever is wrong with that.
        saved, hardware = save_model(model, card, parts), Hardware(run.device, "auto", run.threads)
        write_json(settings, record)
        if (test := run.survey.splits.get("test")) and (test.labelled_complete or not needs_all):
            result = score(Ensemble((saved,), (1.0,)), dataset, "test", hardware, samples["test"])
            saved = save_model(model, card.model_copy(update={"scores": card.scores | {"test": result}}), parts)
        else:
            result = in_place_of_test(card.scores["val"], dataset)
        shown = run.survey.splits[result.split or "val"].sample(math.inf)
        write_report(report, saved.card, result, stages, _examples(saved, dataset, shown, hardware))
        write_json(scores, result.model_dump(mode="json"))
        return result


def _seconds_per_pixel(network: Network, device: str) -> float:
    """How fast a device maps with a network, roughly."""
    run, times = runtime_of(network.to(device), None), []
    for _ in range(3):
        start = time.perf_counter()
        run({IMAGE: np.zeros((1, len(network.bands), 256, 256), np.float32)})
        times.append(time.perf_counter() - start)
    return min(times) / 256**2


def _examples(model: Model, dataset: Dataset, chunks: Sequence[Chunk], hardware: Hardware) -> list[Example]:
    """Evenly spaced through the split, not picked for their looks."""
    split = dataset.splits[chunks[0].split]
    places = np.unique(((np.arange(_EXAMPLES) + 0.5) * len(chunks) / _EXAMPLES).astype(int))
    parts = [native_place(split, chunks[place]) for place in places]
    parts = [(sheet, grid.crop(grid.window & Window(0, 0, 1024, 1024))) for sheet, grid in parts]
    maps = [np.full(grid.shape, UNKNOWN, np.uint8) for _, grid in parts]
    for number, piece in pieces(Ensemble((model,), (1.0,)), split, parts, hardware, "Drawing the report"):
        maps[number][piece.window.slices] = piece.classes
    shown = display_bands(model.card.band_names)
    return [
        Example(
            f"{split.name}: {Path(sheet.path).name}",
            split.imagery.only([sheet]).read(shown, grid),
            split.reference(sheet, grid),
            classes,
        )
        for (sheet, grid), classes in zip(parts, maps, strict=True)
    ]
