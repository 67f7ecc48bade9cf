"""What the values in label files mean: codes, names and colours, each to its class."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from terratutor.data.legend import MAX_CLASSES, LandClass, Legend, pick_colour
from terratutor.data.spec import ClassSpec, DataSpec
from terratutor.data.transitions import CHANGE
from terratutor.errors import InputError, listing

IGNORED = 254
"""The index of a label that means unknown. Unlike ground with no label, it never becomes background."""


def spelling(value: object) -> str:
    """One spelling of a label value: `3`, `3.0` and ` 03` agree. Empty where there is no value."""
    text = " ".join(unicodedata.normalize("NFC", "" if value is None else str(value)).split())
    if isinstance(value, float) and math.isnan(value):
        return ""
    return str(int(text.partition(".")[0])) if re.fullmatch(r"[+-]?\d{1,18}(\.0*)?", text) else text


def key_of(value: object) -> str:
    return spelling(value).casefold()


@dataclass(frozen=True, eq=False)
class Vocabulary:
    legend: Legend
    indices: Mapping[str, int]
    """From each known value's key to a class index, or to `IGNORED`."""
    found: bool
    """Whether the legend comes from the labels themselves."""
    rest: int | None = None
    """The index of every other value, where none is refused."""

    def index(self, value: object) -> int | None:
        return self.indices.get(key_of(value), self.rest)

    def refuse_strays(self, path: str, strays: Mapping[str, int], unit: str) -> None:
        if strays:
            found = listing((f"'{value}' ({count:,} {unit})" for value, count in strays.items()), 8)
            raise InputError(
                f"{path} holds {found}, which the legend lacks. "
                "Add each to `classes`, to a class's `from`, or to `ignore`."
            )


def make_vocabulary(classes: Mapping[int, ClassSpec], spec: DataSpec, source: str) -> Vocabulary:
    """A class is known by the values in its `from`, then by its code, its name and its stated colour."""
    ignored = {key_of(value) for value in spec.ignore}
    kept = []
    for entry in _entries(classes):
        if ignored & {str(entry.code), key_of(entry.name)}:
            stated = classes[entry.code]
            ignored |= {key_of(value) for value in (entry.code, entry.name, stated.color, *stated.values)} - {""}
        else:
            kept.append(entry)
    if not kept:
        raise InputError(f"{source}: the labels hold no class but those in `ignore`. Check both.")

    own: dict[str, int] = {}
    colours = [classes[entry.code].color for entry in kept]
    for keys in (colours, [key_of(entry.name) for entry in kept], [str(entry.code) for entry in kept]):
        own |= {key: index for index, key in enumerate(keys) if key and keys.count(key) == 1}
    merged: dict[str, int] = {}
    for index, entry in enumerate(kept):
        for key in map(key_of, classes[entry.code].values):
            if merged.setdefault(key, index) != index:
                raise InputError(f"{source}: classes: '{key}' is in the `from` of two classes. Keep one.")

    if strays := [value for value in spec.scored if key_of(value) not in own]:
        codes = listing(entry.code for entry in kept)
        raise InputError(f"{source}: `scored` has {listing(strays)}, which is no class. Choose from {codes}.")
    scored = [kept[own[key_of(value)]] for value in spec.scored] or kept
    legend = Legend(classes=tuple(kept), scored=tuple(entry.code for entry in scored))
    return Vocabulary(legend, own | merged | dict.fromkeys(ignored, IGNORED), found=not spec.classes)


def change_vocabulary(ignore: Sequence[object]) -> Vocabulary:
    """0 is no change, and anything else is change, unless it is ignored."""
    none = dict.fromkeys(("0", "#000000", "false", "no", "none", "no change", "unchanged"), 0)
    return Vocabulary(CHANGE, dict.fromkeys(map(key_of, ignore), IGNORED) | none | {"change": 1}, found=True, rest=1)


def _entries(classes: Mapping[int, ClassSpec]) -> Iterator[LandClass]:
    """The classes, with a name and a colour for those that were given none."""
    taken = {item.color for item in classes.values() if item.color}
    for code, item in classes.items():
        name = item.name or f"class {code}"
        colour = item.color or pick_colour(name, taken)
        taken.add(colour)
        yield LandClass(code=code, name=name, color=colour)


def find_classes(values: Mapping[str, ClassSpec], known: Legend | None, source: str) -> dict[int, ClassSpec]:
    """A legend from the labels' own values: numbers keep their code, and the others get free ones in order.

    Each value comes with its name or colour, if it has one. The classes of `known`, a model's legend, come first.
    """
    classes = {c.code: ClassSpec(name=c.name, color=c.color) for c in known.classes} if known else {}
    have = {key_of(word) for code, item in classes.items() for word in (code, item.name, item.color)}
    new = {key_of(v): v for v in sorted(values, reverse=True) if v and key_of(v) not in have}
    if len(classes) + len(new) > MAX_CLASSES:
        raise InputError(
            f"{source}: the labels hold more than {MAX_CLASSES} different values, the limit for classes. "
            "Check that they are labels and that `field` is the class, or merge them with `from`."
        )
    numbers = sorted(int(key) for key in new if re.fullmatch(r"-?\d{1,9}", key))
    classes |= {code: values[str(code)] for code in numbers}
    for key in sorted(set(new) - set(map(str, numbers))):
        if re.fullmatch(r"-?\d*\.\d+", key):
            raise InputError(f"{source}: the labels hold {key}, which is no whole number. Give class codes.")
        colour = {"color": key} if re.fullmatch(r"#[0-9a-f]{6}", key) else {}
        item = ClassSpec.model_validate({"name": new[key][:200], "from": [key], **colour})
        classes[max([0, *classes]) + 1] = item
    return classes
