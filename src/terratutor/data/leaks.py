"""Finding ground that is labelled in two splits, which would make a score look better than it is."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from terratutor.data.dataset import Dataset, Split, other_dates
from terratutor.errors import Problems
from terratutor.geo.grid import Window
from terratutor.geo.mosaic import Sheet


def find_leaks(dataset: Dataset, problems: Problems) -> None:
    """Two splits may share an image, as long as no pixel has a label in both."""
    splits = [split for split in dataset.splits.values() if split.labels and split.name != "unlabelled"]
    for one, other in combinations(splits, 2):
        parted = one.imagery is other.imagery
        if parted or other_dates(one, other) or one.name.startswith("test"):
            continue
        for first, second in (*_overlapping(one, other), *_twins(one, other, dataset.inputs[0])):
            if _share_labels(one, first, other, second):
                problems.add(
                    f"{first.path} ({one.name}) and {second.path} ({other.name}) have labels on the same "
                    "ground, so the score would be too high. Take it out of one split or, if they show "
                    "different times, give each split its `date`."
                )
                break


def _overlapping(one: Split, other: Split) -> Iterator[tuple[Sheet, Sheet]]:
    for sheet in other.sheets:
        if sheet.grid.placed:
            yield from ((first, sheet) for first in one.sharing(sheet, sheet.grid))


def _twins(one: Split, other: Split, band: str) -> Iterator[tuple[Sheet, Sheet]]:
    """Sheets with no coordinates and the same pixels. Their first rows rule most pairs out cheaply."""

    def digest(split: Split, sheet: Sheet, rows: int) -> bytes:
        part = sheet.grid.crop(Window(0, 0, rows, sheet.grid.width) & sheet.grid.window)
        return hashlib.sha256(split.imagery.only([sheet]).read([band], part).tobytes()).digest()

    if all(sheet.grid.placed for sheet in (*one.sheets, *other.sheets)):
        return
    shapes = {sheet.grid.shape for sheet in one.sheets} & {sheet.grid.shape for sheet in other.sheets}
    alike = defaultdict(list)
    for first in (sheet for sheet in one.sheets if sheet.grid.shape in shapes):
        alike[digest(one, first, 16)].append(first)
    for second in (sheet for sheet in other.sheets if sheet.grid.shape in shapes):
        for first in alike[digest(other, second, 16)]:
            if first.grid.placed and second.grid.placed:
                continue
            if digest(one, first, first.grid.height) == digest(other, second, second.grid.height):
                yield first, second


def _share_labels(one: Split, first: Sheet, other: Split, second: Sheet) -> bool:
    placed = first.grid.placed and second.grid.placed
    common = second.grid.window_over(first.grid) & second.grid.window if placed else second.grid.window
    for window in common.split(2048) if common.size else ():
        grid = second.grid.crop(window)
        labelled = other.labelled([second], grid)
        if labelled.any() and (labelled & one.labelled([first], grid if placed else first.grid.crop(window))).any():
            return True
    return False
