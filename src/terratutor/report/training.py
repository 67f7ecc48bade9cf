"""The report of a training run: one HTML file that needs nothing else."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from terratutor.data.legend import Indices
from terratutor.geo.resampling import Pixels
from terratutor.model.card import Card
from terratutor.outputs import write_text
from terratutor.report.pictures import data_url, embed, photograph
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
    image: Pixels
    labels: Indices
    prediction: Indices


def write_report(
    path: Path, card: Card, scores: Scores, stages: Sequence[StageRecord], examples: Sequence[Example]
) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("terratutor.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["share"] = lambda value: "–" if value is None else f"{value:.3f}"  # noqa: RUF001
    paint = card.legend.paint
    page = pages.get_template("training.html").render(
        card=card,
        scores=scores,
        stages=stages,
        present=[index for index, item in enumerate(scores.classes) if item.iou is not None],
        curves=_curves(stages),
        examples=[
            (
                item.title,
                embed(photograph(item.image)),
                embed(paint(item.labels)),
                embed(paint(item.prediction)),
            )
            for item in examples
        ],
    )
    write_text(path, page)


def _curves(stages: Sequence[StageRecord]) -> str:
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, key, title in zip(
        figure.subplots(1, 2), ("loss", "miou"), ("Training loss", "Validation mIoU"), strict=True
    ):
        for stage, colour in zip(stages, _COLOURS, strict=False):
            points = [(point["seconds"] / 60, point[key]) for point in stage.history if point[key] is not None]
            axes.plot([x for x, _ in points], [y for _, y in points], "o-", color=colour, label=stage.name, ms=3)
        axes.set(title=title, xlabel="minutes")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
        axes.legend(frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Creator": None, "Date": None})
    return data_url(buffer.getvalue(), "svg+xml")
