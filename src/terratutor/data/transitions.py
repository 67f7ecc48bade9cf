"""From-to classes: a code, a name and a colour for each way in which one class becomes another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from terratutor.data.legend import UNKNOWN, Indices, LandClass, Legend
from terratutor.geo.cog import Style

CHANGE = Legend(
    classes=(LandClass(code=0, name="no change", color="#e9e9e9"), LandClass(code=1, name="change", color="#d7191c")),
    scored=(1,),
)
"""The legend of every change map."""


@dataclass(frozen=True)
class Transitions:
    """0 is no change, and class 3 becoming class 12 is 312: each code is written after the other."""

    legend: Legend

    @cached_property
    def codes(self) -> NDArray[np.int64]:
        """(from, to). Where some class's code is not 1 to 9,999, its place in the legend stands in for each."""
        own = np.array(self.legend.codes)
        own = own if own.min() >= 1 and own.max() <= 9999 else np.arange(len(own)) + 1
        return np.asarray(own[:, None] * 10 ** len(str(own.max())) + own)

    def style(self) -> Style:
        """Each has the colour of what the ground became."""
        classes = {0: (CHANGE.classes[0].name, CHANGE.classes[0].rgb)}
        for (old, new), code in np.ndenumerate(self.codes):
            before, later = self.legend.classes[old], self.legend.classes[new]
            classes[int(code)] = (f"{before.name} to {later.name}", later.rgb)
        dtype, nodata = ("uint16", 65535) if self.codes.max() < 65535 else ("int32", -1)
        return Style(dtype, nodata, ("from-to",), classes)

    def encode(self, before: Indices, later: Indices, changed: NDArray[np.bool_]) -> NDArray[Any]:
        """Nodata where either date is unknown."""
        return np.where(changed | (before == UNKNOWN) | (later == UNKNOWN), self._table[before, later], 0)

    @cached_property
    def _table(self) -> NDArray[Any]:
        style = self.style()
        table = np.full((256, 256), style.nodata, style.dtype)
        table[: len(self.codes), : len(self.codes)] = self.codes
        return table
