"""Where a map is wrong: a small picture of each sheet's errors, and the worst windows in full."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices
from terratutor.geo.grid import Grid, Window
from terratutor.geo.mosaic import Sheet

SHEETS, WORST = 12, 6
_THUMBNAIL = 640
_SIDE = 256


@dataclass
class Overview:
    """Every `step`-th pixel of a sheet's reference and map."""

    sheet: Sheet
    step: int
    planes: Indices
    wrong: int = 0
    pixels: int = 0


class Place(NamedTuple):
    sheet: Sheet
    grid: Grid
    reference: Indices
    predicted: Indices
    wrong: int
    pixels: int


class Points(NamedTuple):
    """A reference of points, with (n, 2) coordinates in the map's CRS."""

    coordinates: NDArray[np.float64]
    reference: Indices
    predicted: Indices


@dataclass
class Places:
    """Keeps the sheets and the windows with the most wrong pixels. A sheet's windows come together."""

    overviews: list[Overview] = field(default_factory=list)
    worst: list[Place] = field(default_factory=list)
    sheets: int = 0
    points: Points | None = None

    def add(self, sheet: Sheet, window: Window, reference: Indices, predicted: Indices) -> None:
        """`window` is on the sheet's grid."""
        overview = self._overview(sheet)
        step = overview.step
        top, left = (-(-start // step) for start in window[:2])
        shown = np.s_[top * step - window.row :: step, left * step - window.col :: step]
        small = np.stack([reference[shown], predicted[shown]])
        overview.planes[:, *Window(top, left, *small.shape[1:]).slices] = small

        known = (reference != UNKNOWN) & (predicted != UNKNOWN)
        wrong = known & (reference != predicted)
        overview.wrong += int(np.count_nonzero(wrong))
        overview.pixels += int(np.count_nonzero(known))
        for part in window.split(min(_SIDE, max(min(sheet.grid.shape) // 2, 32))):
            at = part.within(window).slices
            errors = int(np.count_nonzero(wrong[at]))
            if errors > (self.worst[-1].wrong if len(self.worst) == WORST else 0):
                crops = reference[at].copy(), predicted[at].copy()
                place = Place(sheet, sheet.grid.crop(part), *crops, errors, int(np.count_nonzero(known[at])))
                self.worst = sorted([*self.worst, place], key=lambda place: -place.wrong)[:WORST]

    def worst_sheets(self) -> list[Overview]:
        return sorted((item for item in self.overviews if item.pixels), key=lambda item: -item.wrong)[:SHEETS]

    def _overview(self, sheet: Sheet) -> Overview:
        if not self.overviews or self.overviews[-1].sheet is not sheet:
            step = math.ceil(max(sheet.grid.shape) / _THUMBNAIL)
            planes = np.full((2, *(-(-side // step) for side in sheet.grid.shape)), UNKNOWN, np.uint8)
            self.overviews, self.sheets = [*self.worst_sheets(), Overview(sheet, step, planes)], self.sheets + 1
        return self.overviews[-1]
