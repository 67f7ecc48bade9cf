"""What a study compares: a list of methods, each extra band in turn, or a study file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from terratutor.data.legend import Legend
from terratutor.data.spec import split_words
from terratutor.data.spec_file import read_yaml
from terratutor.errors import InputError, listing, nearest
from terratutor.outputs import PathLike
from terratutor.schema import Schema, parse

USUAL = ("supervised", "control", "distill", "all-bands")
MAX_ARMS = 200
_SHIPPED = Path(__file__).parents[1] / "studies"

Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
_Keys = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


class Entry(Schema):
    method: str | None = None
    """The entry's own name when left out."""
    settings: _Keys = Field(default_factory=dict)
    published: float | None = Field(None, ge=0, le=1)
    """An mIoU to show beside the result."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {} if value is None else {"method": value} if isinstance(value, str) else value


class Plan(Schema):
    title: str | None = Field(None, max_length=300)
    preset: str | None = None
    seeds: int = 3
    split: str | None = None
    settings: _Keys = Field(default_factory=dict)
    runs: dict[Title, Entry] = Field(min_length=1, max_length=MAX_ARMS)
    ensembles: dict[Title, Annotated[dict[Title, Annotated[float, Field(gt=0, lt=1e6)]], Field(min_length=1)]] = Field(
        default_factory=dict, max_length=MAX_ARMS
    )
    """Each one's members, with their temperatures."""
    groups: dict[Title, Annotated[tuple[int | str, ...], BeforeValidator(split_words)]] = Field(
        default_factory=dict, max_length=20
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, members in self.ensembles.items():
            if name in self.runs:
                raise ValueError(f"'{name}' is a run and an ensemble. Rename one.")
            if strays := [member for member in members if member not in self.runs]:
                raise ValueError(f"the ensemble '{name}' has '{strays[0]}'. {nearest(strays[0], self.runs)}")
        if len({folder_name(name) for name in self.runs}) < len(self.runs):
            raise ValueError("two runs' names differ only in letter case or punctuation. Rename one.")
        return self

    def overrides(self, name: str, given: Mapping[str, Any], timed: bool) -> dict[str, Any]:
        """A run's settings. A budget that the user gave replaces the file's."""
        budget = ("steps", "epochs")
        keys = {"int8": False, **self.settings, **self.runs[name].settings}
        own_budget = timed or any(key.strip().lower() in budget for key in given)
        return {key: value for key, value in keys.items() if not (own_budget and key.lower() in budget)} | dict(given)

    def group_codes(self, legend: Legend) -> dict[str, list[int]]:
        codes = {key: item.code for item in legend.classes for key in (item.name.casefold(), str(item.code))}
        for name, members in self.groups.items():
            if strays := [str(member) for member in members if str(member).casefold() not in codes]:
                raise InputError(f"The group '{name}' has the class '{strays[0]}'. {nearest(strays[0], codes)}")
        return {name: [codes[str(member).casefold()] for member in members] for name, members in self.groups.items()}


def run_folder(study: Path, name: str, seed: int) -> Path:
    return study / "runs" / f"{folder_name(name)}-seed{seed}"


def folder_name(name: str) -> str:
    return re.sub(r"[^\w+]+", "-", name.casefold()).strip("-") or "run"


def of_methods(methods: str | Sequence[str]) -> Plan:
    from terratutor.methods.catalogue import METHODS

    names = [each for name in split_words(methods) or USUAL for each in (METHODS if name == "all" else [name])]
    return parse(Plan, {"runs": dict.fromkeys(names)}, "--methods")


def of_bands(privileged: Sequence[str]) -> Plan:
    """Thesis 3.4: each band beside the inputs, and each as a teacher's."""
    if len(privileged) < 2:
        raise InputError(f"--each-band compares privileged bands, and there are: {listing(privileged)}. Use --methods.")
    runs: dict[str, Any] = dict.fromkeys(("supervised", "control"))
    for band in privileged:
        runs[f"with {band}"] = {"method": "all-bands", "settings": {"privileged": [band]}}
        runs[f"taught by {band}"] = {"method": "distill", "settings": {"privileged": [band]}}
    return parse(Plan, {"runs": runs}, "--each-band")


def shipped() -> dict[str, Path]:
    """The thesis' tables. A file named `tables-2-3` serves both."""
    files = {int(number): path for path in _SHIPPED.glob("*.yaml") for number in path.stem.split("-")[1:]}
    return {f"table-{number}": files[number] for number in sorted(files)}


def read_plan(source: PathLike) -> Plan:
    path, tables = Path(source), shipped()
    if not path.is_file() and not path.suffix:
        if str(source) not in tables:
            raise InputError(f"--plan is '{source}'. Give a study file, or one of {listing(tables, 40)}.")
        path = tables[str(source)]
    return parse(Plan, read_yaml(path), path)
