"""The report of a training run: one HTML file that needs nothing else."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from terratutor.data.legend import Indices, Legend
from terratutor.data.statistics import Band
from terratutor.geo.dates import undated
from terratutor.geo.resampling import Pixels
from terratutor.model.card import Card
from terratutor.report.pages import write_page
from terratutor.report.pictures import embed, embed_figure, photograph
from terratutor.scoring.confusion import Scores

_COLOURS = ("#c2571a", "#1f66c1", "#1d7a34", "#7a3e9d")


class StageRecord(NamedTuple):
    name: str
    bands: Sequence[str]
    steps: int
    history: Sequence[dict[str, Any]]
    scores: Scores


class Example(NamedTuple):
    title: str
    images: Sequence[Pixels]
    """One for each date."""
    labels: Indices
    prediction: Indices


class Generated(NamedTuple):
    """One band over some ground, in its own units."""

    band: Band
    split: str
    image: Pixels
    true: Pixels
    made: Pixels

    def pictures(self) -> list[str]:
        limits = self.band.low, self.band.high
        return [embed(photograph(self.image)), *(embed(photograph(v[None], limits)) for v in (self.true, self.made))]


class Rounds(NamedTuple):
    """What cleaning did."""

    summaries: Mapping[str, Mapping[str, Any]]
    places: Sequence[tuple[str, Sequence[Pixels], Sequence[Indices]]]
    """A name, an image of each date, and the user's labels followed by each round's."""
    wrong: int

    def pictures(self, legend: Legend) -> Iterator[tuple[str, list[str]]]:
        for name, images, labels in self.places:
            yield name, [*(embed(photograph(image)) for image in images), *(embed(legend.paint(own)) for own in labels)]


def write_report(
    path: Path,
    card: Card,
    scores: Scores,
    stages: Sequence[StageRecord],
    examples: Sequence[Example],
    generated: Sequence[Generated],
    rounds: Rounds | None,
) -> None:
    paint, own = card.legend.paint, [(item.code, item.name) for item in card.legend.classes]
    # The table of classes has room for the model and the best stage before it.
    earlier = [stage for stage in stages[:-1] if [(c.code, c.name) for c in stage.scores.classes] == own]
    write_page(
        path,
        "training.html",
        card=card,
        bands=undated(card.band_names),
        scores=scores,
        stages=stages,
        generated=generated,
        rounds=rounds,
        compared=[*sorted(earlier, key=lambda stage: stage.scores.miou or 0)[-1:], stages[-1]],
        curves=_curves(stages),
        examples=[
            (
                item.title,
                [embed(photograph(image)) for image in item.images],
                embed(paint(item.labels)),
                embed(paint(item.prediction)),
            )
            for item in examples
        ],
    )


def _curves(stages: Sequence[StageRecord]) -> str:
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, key, title in zip(
        figure.subplots(1, 2), ("loss", "miou"), ("Training loss", "Validation mIoU"), strict=True
    ):
        for stage, colour in zip((s for s in stages if s.history), itertools.cycle(_COLOURS)):
            points = [(point["seconds"] / 60, point[key]) for point in stage.history if point[key] is not None]
            axes.plot([x for x, _ in points], [y for _, y in points], "o-", color=colour, label=stage.name, ms=3)
        axes.set(title=title, xlabel="minutes")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
        axes.legend(frameon=False)
    return embed_figure(figure)
