"""`terratutor info`."""

from terratutor.model.card import Card
from terratutor.model.file import open_model
from terratutor.outputs import PathLike


def info(model: PathLike) -> Card:
    """A model file's card: its bands, pixel size, legend, scores and provenance."""
    return open_model(model).card
