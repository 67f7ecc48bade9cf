"""What a way of learning is."""

from collections.abc import Callable
from typing import NamedTuple

from terratutor.training.settings import Settings
from terratutor.training.stage import Stage


class Roles(NamedTuple):
    """The bands that the model is to map from, and those that only training has."""

    inputs: tuple[str, ...]
    privileged: tuple[str, ...]


Method = Callable[[Roles, Settings], list[Stage]]
