"""One legend for maps and a reference that each have their own values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from terratutor.data.legend import MAX_CLASSES, Legend
from terratutor.data.spec import ClassSpec, DataSpec, split_words
from terratutor.data.table import read_table
from terratutor.data.vocabulary import IGNORED, Vocabulary, key_of, make_vocabulary
from terratutor.errors import InputError, listing

MAP, REFERENCE = "map", "reference"
MAX_ROWS = 5000
_TABLE = "Give --legend a CSV table with the columns map and reference"


class Side(NamedTuple):
    """The values of one map or reference, each with the name and colour that its file gives it."""

    role: str
    path: str
    values: Mapping[str, ClassSpec]
    ignored: frozenset[str] = frozenset()
    """The keys of the values that mean unknown."""

    def used(self) -> dict[str, ClassSpec]:
        return {v: item for v, item in self.values.items() if not {key_of(v), key_of(item.name)} & self.ignored}


class Crosswalk(NamedTuple):
    legend: Legend
    vocabularies: list[Vocabulary]
    """In the order of the sides."""
    notes: list[str]


@dataclass(eq=False)
class _Class:
    code: int | None = None
    name: str | None = None
    color: str | None = None
    members: list[tuple[int, str]] = field(default_factory=list)
    """The number of a side, and one of its values."""


def described(name: str | None, colour: str | None) -> ClassSpec:
    name = name and name[:200]
    return ClassSpec(name=name, color=colour) if colour else ClassSpec(name=name)


def keys_of(values: object) -> frozenset[str]:
    """Of a list of values, or of one text with commas."""
    return frozenset(key_of(value) for value in split_words(values)) - {""}


def match(sides: Sequence[Side], table: Path | None = None) -> Crosswalk:
    """By a table, or else by code, name or colour. The first side is the map, and the last any reference."""
    if not sides[0].used():
        raise InputError(f"{sides[0].path} holds only nodata where it is read. Check the file, and --unmapped.")
    notes: list[str] = []
    scored: tuple[int, ...] = ()
    if table:
        classes = _by_table(sides, table)
    elif masks := _as_masks(sides):
        classes, scored = masks, (1,)
        if not any(item.name for item in sides[0].values.values()):
            notes.append("These are masks, so the means are of class 1 alone; --classes 0,1 takes both.")
    else:
        classes = _by_likeness(sides, notes)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{sides[-1].path} and the map have more than {MAX_CLASSES} classes, the limit. {_TABLE}.")

    taken: set[int] = set()
    highest = max(item.code or 0 for item in classes)
    for item in classes:
        if item.code is None or item.code in taken:
            item.code = highest = highest + 1
        taken.add(item.code)
    classes.sort(key=lambda item: item.code or 0)
    specs = {item.code or 0: described(item.name, item.color) for item in classes}
    legend = make_vocabulary(specs, DataSpec(scored=scored), sides[0].path).legend
    vocabularies = []
    for number, side in enumerate(sides):
        known = {key_of(v): at for at, item in enumerate(classes) for owner, v in item.members if owner == number}
        unknown = dict.fromkeys((*map(key_of, side.values), *side.ignored), IGNORED)
        vocabularies.append(Vocabulary(legend, unknown | known, found=True))
    return Crosswalk(legend, vocabularies, notes)


def _number(value: str) -> int | None:
    return int(value) if re.fullmatch(r"-?\d{1,9}", value) else None


def _is_colour(value: str) -> bool:
    return bool(re.fullmatch(r"#[0-9a-f]{6}", key_of(value)))


def _numbers(side: Side) -> dict[str, int | None]:
    """The code that each value is. A picture whose colours are all grey holds codes too."""
    values = side.used()
    if all(_is_colour(value) and value[1:3] == value[3:5] == value[5:] for value in values):
        return {value: int(value[1:3], 16) for value in values}
    return {value: _number(value) for value in values}


def _as_masks(sides: Sequence[Side]) -> list[_Class] | None:
    """Nothing and something, where all hold 0 and 1, or 0 and 255. Against a change map, all but 0 is change."""
    codes = [_numbers(side) for side in sides]
    names = {codes[0][value]: item.name for value, item in sides[0].used().items() if item.name}
    change = key_of(names.get(1)) == "change" and set(codes[0].values()) <= {0, 1}
    for side, held in zip(sides, (set(own.values()) for own in codes), strict=True):
        if not (held <= {0, 1} or held <= {0, 255} or (change and side.role == REFERENCE and None not in held)):
            return None
    if len(sides) == 1 or (names and not change) or not any(0 in own.values() for own in codes):
        return None
    classes = [_Class(0, names.get(0, "background"), "#d9d9d9"), _Class(1, names.get(1, "foreground"), "#7a3e9d")]
    for number, own in enumerate(codes):
        for value, code in own.items():
            classes[code != 0].members.append((number, value))
    return classes


def _by_likeness(sides: Sequence[Side], notes: list[str]) -> list[_Class]:
    classes: list[_Class] = []
    for number, side in enumerate(sides):
        codes, earlier, new = _numbers(side), list(classes), []
        for value, item in side.used().items():
            code, colour = codes[value], key_of(value) if _is_colour(value) else item.color
            if re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", value):
                raise InputError(f"{side.path} holds {value}, which is no whole number. Give class codes.")
            own = _Class(code, item.name or (value if code is None and not colour else None), colour)
            if (same := _alike(own, earlier, side.path, sides[0].path)) is None:
                classes.append(same := own)
                new.append(value)
            same.members.append((number, value))
            same.name = same.name or own.name
        if number and new:
            if len(new) == len(codes) or any(codes[value] is None for value in new):
                theirs = listing(f"{c.code} {c.name}" if c.code and c.name else c.members[0][1] for c in earlier)
                raise InputError(
                    f"{side.path} holds {listing(new, 8)}, and the classes of {sides[0].path} are {theirs}. "
                    f"{_TABLE}, or --ignore what means unknown."
                )
            if side.role == REFERENCE:
                notes.append(f"The reference holds {listing(new, 8)}, which the map lacks; --ignore leaves codes out.")
    return classes


def _alike(one: _Class, others: Sequence[_Class], path: str, first: str) -> _Class | None:
    named = [other for other in others if one.name and key_of(other.name) == key_of(one.name)]
    coded = next((other for other in others if one.code is not None and other.code == one.code), None)
    if named and one.code is not None and coded not in named:
        raise InputError(f"'{one.name}' is code {one.code} in {path}, but {named[0].code} in {first}. {_TABLE}.")
    painted = [other for other in others if one.color and other.color == one.color and None in (one.code, other.code)]
    return coded or next(iter(named + painted), None)


def _by_table(sides: Sequence[Side], table: Path) -> list[_Class]:
    """Rows that share a value or a name make one class, so either legend may be the finer."""
    rows = read_table(table)
    if not {MAP, REFERENCE} <= set(rows[0].cells):
        raise InputError(f"{table} has the columns {listing(rows[0].cells)}. {_TABLE}, and name if you like.")
    if len(rows) > MAX_ROWS:
        raise InputError(f"{table} has {len(rows):,} rows, and the limit is {MAX_ROWS:,}. Give one for each value.")
    groups: list[dict[tuple[str, str], str]] = []
    for row in rows:
        cells = {(role, key_of(cell)): cell for role in (MAP, REFERENCE, "name") if (cell := row.cells.get(role))}
        joined = [group for group in groups if not cells.keys().isdisjoint(group)]
        groups = [group for group in groups if cells.keys().isdisjoint(group)]
        groups += [{key: cell for part in (*joined, cells) for key, cell in part.items()}] if cells else []

    classes: list[_Class] = []
    owners: dict[tuple[str, str], _Class] = {}
    for group in groups:
        # The class takes after the side that has a single value for it.
        columns = sorted(([cell for (r, _), cell in group.items() if r == role] for role in (MAP, REFERENCE)), key=len)
        words = [cell for (role, _), cell in group.items() if role == "name"] + columns[0] + columns[1]
        numbers = [_number(key_of(word)) for word in words]
        texts = (word for word, code in zip(words, numbers, strict=True) if code is None and not _is_colour(word))
        classes.append(_Class(next((code for code in numbers if code is not None), None), next(texts, None)))
        owners |= dict.fromkeys(group, classes[-1])
    for number, side in enumerate(sides):
        strays = []
        for value, item in side.used().items():
            if found := owners.get((side.role, key_of(value))) or owners.get((side.role, key_of(item.name))):
                found.members.append((number, value))
                found.name, found.color = found.name or item.name, found.color or item.color
            else:
                strays.append(value)
        if strays:
            raise InputError(
                f"{side.path} holds {listing(strays, 8)}, which the column '{side.role}' of {table} lacks. "
                f"Add a row for each, or pass it to {'--unmapped' if side.role == MAP else '--ignore'}."
            )
    return classes
