"""The keys of the data set file, as typed values."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator

from terratutor.data.known_legends import known_legend
from terratutor.data.legend import MAX_CLASSES, Code, Colour
from terratutor.geo.raster import MAX_BANDS
from terratutor.outputs import PathLike
from terratutor.schema import Schema


def _as_list(value: Any) -> Any:
    return () if value is None else value if isinstance(value, list | tuple) else [value]


def _as_texts(value: Any) -> Any:
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in _as_list(value)]


def split_words(value: Any) -> Any:
    """A list, or one text with commas or semicolons in it, as a list."""
    items = _as_list(value)
    if len(items) == 1 and isinstance(items[0], str):
        return [word.strip() for word in re.split(r"[,;]", items[0]) if word.strip()]
    return items


def distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    folded = [name.casefold() for name in names]
    if twice := [name for name in names if folded.count(name.casefold()) > 1]:
        raise ValueError(f"'{twice[0]}' is named twice. Name each band once.")
    return names


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096)]
Paths = Annotated[tuple[Text, ...], BeforeValidator(_as_texts), Field(min_length=1)]
BandNames = Annotated[
    tuple[Text, ...], BeforeValidator(split_words), Field(max_length=MAX_BANDS), AfterValidator(distinct)
]
Integers = Annotated[tuple[int, ...], BeforeValidator(split_words)]
LabelValues = Annotated[tuple[int | str, ...], BeforeValidator(_as_list)]


class _Files(Schema):
    path: Paths

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | Schema) else {"path": value}


class LayerSpec(_Files):
    minus: Paths | None = None


class MaskSpec(_Files):
    exclude: Integers = ()
    bits: Annotated[tuple[Annotated[int, Field(ge=0, le=31)], ...], BeforeValidator(split_words)] = ()


class LabelSpec(_Files):
    field: Text | None = None
    layer: Text | None = None
    where: Text | None = None
    crs: Text | None = None
    width: float | None = Field(None, gt=0, le=10_000)


class BackgroundSpec(Schema):
    value: int | str = Field(alias="class")
    within: LabelSpec | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | Schema) else {"class": value}


class SplitSpec(Schema):
    images: Paths
    """Rasters, or one split list: a CSV file with an image and its labels on each row."""
    after: Paths | None = None
    """The later images, for change. The earlier ones are `images`, which may then be written `before`."""
    layers: dict[Text, LayerSpec] = Field(default_factory=dict, max_length=MAX_BANDS)
    labels: LabelSpec | None = None
    labels_before: LabelSpec | None = None
    labels_after: LabelSpec | None = None
    mask: MaskSpec | None = None
    background: BackgroundSpec | None = None
    date: Text | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return {"images": value} if isinstance(value, str) else value
        given = {str(key).strip().lower().replace("-", "_") for key, item in value.items() if item is not None}
        if {"before", "images"} <= given:
            raise ValueError("it has `before` and `images`, which are one key. Keep one.")
        if "after" not in given and (stray := given & {"before", "labels_before", "labels_after"}):
            raise ValueError(f"it has `{min(stray)}` and no `after`. Add the later images.")
        return {"images" if str(key).strip().lower() == "before" else key: item for key, item in value.items()}


class ClassSpec(Schema):
    name: Annotated[Text, Field(max_length=200)] | None = None
    color: Colour | None = None
    values: LabelValues = Field((), alias="from")

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and any(str(k).lower() == "color" and not v for k, v in value.items()):
            raise ValueError('the color is empty, as # starts a comment. Quote it: color: "#db0e9a".')
        return {} if value is None else {"name": value} if isinstance(value, str) else value


class DataSpec(Schema):
    layout: Text | None = None
    """The root folder of a known layout, whose keys the others override."""
    bands: BandNames = ()
    privileged: BandNames = ()
    inputs: BandNames = ()
    pixel_size: float | None = Field(None, ge=0.001, le=100_000)
    classes: dict[Code, ClassSpec] | None = Field(None, max_length=MAX_CLASSES)
    ignore: Annotated[tuple[int | str, ...], BeforeValidator(split_words)] = ()
    scored: Annotated[tuple[int | str, ...], BeforeValidator(split_words)] = ()
    metadata: Text | None = None
    series: Text | None = None
    train: SplitSpec | None = None
    val: SplitSpec | None = None
    test: SplitSpec | None = None
    unlabelled: SplitSpec | None = None

    @field_validator("classes", mode="before")
    @classmethod
    def _named_legend(cls, value: Any) -> Any:
        return known_legend(value) if isinstance(value, str) else value


SplitName = Literal["train", "val", "test", "unlabelled"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test", "unlabelled")


@dataclass(frozen=True)
class OneScene:
    """Stands in for a data set file where there is one lot of images and one of labels."""

    images: PathLike | Sequence[PathLike]
    labels: PathLike
    field: str | None = None
    bands: str | Sequence[str] = ()
    privileged: str | Sequence[str] = ()

    def keys(self) -> dict[str, Any]:
        """As the keys of a data set file."""
        labels = {"path": self.labels, "field": self.field}
        return {
            "bands": self.bands,
            "privileged": self.privileged,
            "train": {"images": self.images, "labels": labels},
        }


Data = PathLike | OneScene
"""A data set file, the root of a known layout, a split list, or one scene."""
