"""The report of `bounds`."""

from pathlib import Path

from terratutor.report.pages import write_page
from terratutor.scoring.ranges import METRICS, Bounds


def write_ranges(path: Path, result: Bounds, data: str) -> None:
    """The bars are HTML, so that names of any script stay text."""
    scales = {}
    for metric in METRICS:
        ranges = [getattr(item, metric) for item in result.features]
        low, high = min(item.low for item in ranges) - 0.01, max(item.high for item in ranges) + 0.01
        scales[metric] = low, 100 / (high - low)
    ranked = sorted(result.features, key=lambda item: result.ranking.index(item.name))
    write_page(path, "ranges.html", result=result, ranked=ranked, scales=scales, data=data)
