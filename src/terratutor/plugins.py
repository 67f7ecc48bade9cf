"""Methods and networks from other packages, named as `module:Class`."""

import sys
from importlib import import_module
from typing import Any, TypeVar

from terratutor.errors import InputError

Base = TypeVar("Base")


def is_plugin(name: str) -> bool:
    return ":" in name


def is_loaded(name: str) -> bool:
    """Whether the user has imported or named its module. A name in a model file must not be what imports it."""
    return name.partition(":")[0] in sys.modules


def find_plugin(name: str, base: type[Base]) -> type[Base]:
    module, _, attribute = name.partition(":")
    try:
        found: Any = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"'{name}' cannot be loaded ({error}). Install its package, or put its folder on PYTHONPATH."
        ) from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"'{name}' is no {base.__name__}. Derive it from terratutor.extend.{base.__name__}.")
    return found
