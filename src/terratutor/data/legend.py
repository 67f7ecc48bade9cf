"""The classes of a map. Inside, a class is its index in the legend; users only ever see its code."""

import colorsys
import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from terratutor.schema import Schema

MAX_CLASSES = 250
UNKNOWN = 255
"""The index of a pixel with no label, or no prediction."""

Indices = NDArray[np.uint8]


def _hex(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) == 3 and all(str(part).isdigit() for part in value):
        value = "".join(f"{int(part):02x}" for part in value)
    if not re.fullmatch(r"#?[0-9a-fA-F]{6}", str(value).strip()):
        raise ValueError(f"'{str(value)[:40]}' is no colour. Write it as \"#rrggbb\" or [red, green, blue].")
    return "#" + str(value).strip().lstrip("#").lower()


Colour = Annotated[str, BeforeValidator(_hex)]
Code = Annotated[int, Field(gt=-(2**31), lt=2**31)]


class LandClass(Schema):
    code: Code
    name: str = Field(max_length=200)
    color: Colour

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.color[1:])
        return red, green, blue


class Legend(Schema):
    classes: tuple[LandClass, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    scored: tuple[Code, ...]
    """The codes of the classes that count in the means."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.codes)) < len(self.codes) or not set(self.scored) <= set(self.codes):
            raise ValueError("its class codes are repeated, or a scored code is no class.")
        return self

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def codes(self) -> list[int]:
        return [item.code for item in self.classes]

    @property
    def meanings(self) -> list[tuple[int, str]]:
        """Equal for two legends whose indices mean the same."""
        return [(item.code, item.name.casefold()) for item in self.classes]

    @property
    def nodata(self) -> int:
        """A value for a map's empty pixels that is no class."""
        return next(value for value in (0, *range(255, 0, -1)) if value not in self.codes)

    @property
    def dtype(self) -> str:
        """The narrowest type that holds every code."""
        low, high = min(self.codes), max(self.codes)
        return "int32" if low < 0 or high > 65535 else "uint16" if high > 255 else "uint8"

    def code_table(self) -> NDArray[Any]:
        """Looks up the code of an index; `UNKNOWN` gives nodata."""
        return np.array(self.codes + [self.nodata] * (256 - len(self)), self.dtype)

    def to_indices(self, codes: NDArray[Any]) -> Indices:
        """The index of each code; `UNKNOWN` for all that are no class."""
        order = np.argsort(self.codes).astype(np.uint8)
        known = np.sort(self.codes)
        place = np.searchsorted(known, codes).clip(max=len(known) - 1)
        return np.where(known[place] == codes, order[place], np.uint8(UNKNOWN))

    def paint(self, indices: Indices) -> NDArray[np.uint8]:
        """(height, width, 4) RGBA, clear where the class is unknown."""
        table = np.zeros((256, 4), np.uint8)
        table[: len(self)] = [(*item.rgb, 255) for item in self.classes]
        return table[indices]


_BY_WORD = {
    "#1f66c1": ("water", "river", "lake", "sea"),
    "#1d7a34": ("forest", "tree", "trees", "wood", "woodland"),
    "#d8412f": ("building", "buildings", "urban", "village", "built", "roof", "roofs"),
    "#8fd14f": ("grass", "grassland", "meadow", "pasture"),
    "#e9cf4a": ("crop", "crops", "cropland", "field", "agriculture"),
    "#b98b57": ("bare", "soil", "sand"),
    "#6f6f6f": ("road", "roads"),
    "#d9d9d9": ("background", "other"),
}


def pick_colour(name: str, taken: Iterable[str]) -> str:
    """The colour that a reader expects for the name if it is free, else a hue far from the last ones."""
    taken, words = set(taken), set(re.findall(r"[a-z]+", name.lower()))
    for colour, hints in _BY_WORD.items():
        if colour not in taken and words & set(hints):
            return colour
    turn = len(taken)
    rgb = colorsys.hsv_to_rgb((0.11 + 0.618 * turn) % 1, (0.7, 0.5, 0.85)[turn % 3], (0.92, 0.72)[turn % 2])
    return _hex([round(255 * part) for part in rgb])
