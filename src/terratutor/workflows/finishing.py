"""The end of a training run: the model file, its scores and the report, in a time known beforehand."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from terratutor.data.dataset import Chunk
from terratutor.data.sampling import Sampler
from terratutor.errors import Unsuited, listing
from terratutor.mapping.ensemble import Ensemble
from terratutor.mapping.runtime import seconds_per_pixel
from terratutor.model.card import STRATEGY_42
from terratutor.model.file import save_model
from terratutor.networks.engine import runtime_of
from terratutor.networks.network import Network
from terratutor.outputs import write_json
from terratutor.report.training import Rounds, StageRecord, write_report
from terratutor.scoring.confusion import Scores
from terratutor.training.export import check_export
from terratutor.training.pupils import check_context
from terratutor.training.run import Run, Trained
from terratutor.training.stage import Stage
from terratutor.workflows.evaluate import in_place_of_test
from terratutor.workflows.examples import examples, generated_bands
from terratutor.workflows.hardware import Hardware
from terratutor.workflows.packaging import CALIBRATION_SIDE, describe, files_of, parts_of
from terratutor.workflows.scoring import score
from terratutor.workflows.validation import validated

_WEAK = "These labels are the weak ones, so a sharper map can score lower."
_WATCHED_PIXELS = 5_000_000


@dataclass(frozen=True)
class Finish:
    scored_pixels: float
    """The most of a split that is scored at the end."""
    watched_pixels: float
    """The most of `val` that is scored at each point of the learning curve."""
    seconds: float
    """What the end is expected to take."""
    whole: bool
    """Whether the splits are scored whole, however large."""
    test: bool = True
    """Whether the test split is scored."""
    rounds: Rounds | None = None
    """Of cleaning, where the labels are weak."""

    @classmethod
    def within(cls, run: Run, stages: Sequence[Stage], minutes: float | None, *, whole: bool = False) -> "Finish":
        """What would fail at the end is refused now.

        Under a time budget, scoring gets a few per cent of it, unless the `whole` test split is wanted.
        """
        dataset = run.cache.dataset
        if dataset.needs_privileged(stages[-1].bands) and not run.survey.splits["val"].labelled_complete:
            raise Unsuited(
                f"{dataset.source}: the model would need {listing(dataset.privileged)}, which `val` lacks. "
                "Add them there, or choose another --method."
            )
        others = [
            run.untrained(stage)
            for stage in stages[:-1]
            if stage.architecture != stages[-1].architecture or stage.model
        ]
        network = run.untrained(stages[-1]).eval()
        for each in (*others, network):
            check_context(each, dataset)
        start = time.perf_counter()
        check_export(network)
        exporting = time.perf_counter() - start
        if minutes is None:
            return cls(math.inf, _WATCHED_PIXELS, 0, whole)
        rate = mapping_rate(network, "cpu")
        most = 0.04 * 60 * minutes / rate
        watched = 0.01 * 60 * minutes / mapping_rate(network, run.device)
        scored = {
            name: dataset.splits[name].labelled_chunks if whole else run.survey.splits[name].sample(most)
            for name in ("val", "test")
            if name in dataset.splits
        }
        val, test = (sum(chunk.window.size for chunk in scored.get(name, ())) for name in ("val", "test"))
        # Calibrating, timing the runtimes and drawing cost about as much as mapping ten megapixels.
        fixed = 10e6 if run.settings.int8 else 5e6
        return cls(most, watched, 1 + 1.5 * exporting + rate * (fixed + 1.5 * val + test), whole)

    def watched(self, run: Run) -> list[Chunk]:
        """What is scored at each point of the learning curve."""
        every = run.settings.validate_epochs and math.isinf(self.scored_pixels)
        return (
            run.cache.dataset.splits["val"].labelled_chunks
            if every
            else run.survey.splits["val"].sample(self.watched_pixels)
        )

    def write(
        self,
        run: Run,
        trained: Sequence[Trained],
        record: dict[str, Any],
        model: Path,
        report: Path,
        scores: Path,
        settings: Path,
    ) -> Scores:
        dataset, network = run.cache.dataset, trained[-1].network
        stages = [StageRecord(t.name, t.network.band_names, t.steps, t.history, t.scores) for t in trained]
        summary = [{"name": s.name, "bands": s.bands, "steps": s.steps, "val_miou": s.scores.miou} for s in stages]
        provenance = record | {"stages": summary, "settings": run.settings.without_paths()}
        card = describe(
            network,
            provenance,
            pixel_size=dataset.pixel_size,
            tile_size=run.settings.crop,
            task=dataset.task,
            legend=dataset.legend,
            cover=dataset.cover if network.architecture.network == STRATEGY_42 else None,
            bounds=dataset.bounds(),
            **files_of(dataset),
        )
        needs_all = dataset.needs_privileged(network.band_names)
        sampler = Sampler(
            run.cache, run.survey.splits["train"], CALIBRATION_SIDE, needs_all=needs_all, context=network.context
        )
        parts = parts_of(network, sampler if run.settings.int8 else None)
        samples = {
            name: None if self.whole else split.whole_or_sample(self.scored_pixels)
            for name, split in run.survey.splits.items()
        }
        calibrate = run.settings.calibrate and not self.rounds  # weak labels cannot say how sure a model should be
        card = validated(card, parts, dataset, run.folder / "draft.ttm", run.threads, samples["val"], calibrate)
        if self.rounds:
            card = card.model_copy(update={"scores": {"val": card.scores["val"].noting(_WEAK)}})
        # The model is safe before the test split is touched, whatever is wrong with that.
        saved, hardware = save_model(model, card, parts), Hardware(run.device, "auto", run.threads)
        write_json(settings, record)
        if not self.test:
            result = card.scores["val"]
        elif (test := run.survey.splits.get("test")) and (test.labelled_complete or not needs_all):
            result = score(Ensemble((saved,), (1.0,)), dataset, "test", hardware, samples["test"])
            saved = save_model(model, card.model_copy(update={"scores": card.scores | {"test": result}}), parts)
        else:
            result = in_place_of_test(card.scores["val"], dataset)
        shown = run.survey.splits[result.split or "val"].sample(math.inf)
        generated = generated_bands(network, run.cache, run.survey)
        write_report(
            report, saved.card, result, stages, examples(saved, dataset, shown, hardware), generated, self.rounds
        )
        write_json(scores, result.model_dump(mode="json"))
        return result


def mapping_rate(network: Network, device: str) -> float:
    """Seconds a pixel."""
    return seconds_per_pixel(runtime_of(network.to(device), None), network.inputs)
