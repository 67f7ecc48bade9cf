"""The edge where loose keys and values, from a file or the command line, become frozen typed values."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from terratutor.errors import ManyProblems, nearest


class Schema(BaseModel):
    """Takes its keys in any letter case, and refuses a misspelt one with the nearest valid one."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Rewrite a short form, such as a bare path, as a mapping."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        value = cls.expand(value)
        if not isinstance(value, Mapping):
            return value
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        tidy = {str(key).strip().lower().replace("-", "_"): item for key, item in value.items()}
        if len(tidy) < len(value):
            raise ValueError("a key is given twice, in two spellings. Keep one.")
        unknown = [key for key in tidy if key not in keys and key not in cls.model_fields]
        if unknown:
            raise ValueError(" ".join(f"unknown key '{key[:60]}'. {nearest(key, keys)}" for key in unknown))
        return tidy


Parsed = TypeVar("Parsed", bound=Schema)


def parse(schema: type[Parsed], value: Any, source: object) -> Parsed:
    """Validate `value`, refusing it with every problem at once. `source` says where it came from."""
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        messages = []
        for item in error.errors():
            key = ".".join(str(part) for part in item["loc"])
            place = f"{source}: {key}" if key else str(source)
            if item["type"] == "missing":
                messages.append(f"{place} is missing. Add it.")
            elif item["type"] == "value_error":
                messages.append(f"{place}: {item['msg'].removeprefix('Value error, ')}")
            else:
                messages.append(f"{place} is {repr(item['input'])[:80]}. {item['msg']}.")
        raise ManyProblems(messages) from None
