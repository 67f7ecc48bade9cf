"""HTML pages that need no other file. Whatever is put into one stays text."""

from pathlib import Path
from typing import Any

import jinja2

from terratutor.outputs import write_text
from terratutor.report.plots import reliability
from terratutor.scoring import wording
from terratutor.scoring.confusion import Scores


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("terratutor.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"share": _share, "present": _present}
    pages.globals |= {"wording": wording, "reliability": reliability}
    write_text(path, pages.get_template(template).render(**values))


def _share(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"  # noqa: RUF001


def _present(scores: Scores) -> list[int]:
    """The indices of the classes that are in the reference or in the map."""
    return [index for index, item in enumerate(scores.classes) if item.iou is not None]
