"""The parts of a set of scores, as they appear in JSON and in model files."""

from pydantic import Field

from terratutor.schema import Schema

Interval = tuple[float, float]


class Estimates(Schema):
    intervals: dict[str, Interval] = Field(default_factory=dict)
    """The 95 % interval of each score, by its name. A score that rests on too little has none."""


class Summary(Estimates):
    """Means are over the scored classes that are in the reference or in the map."""

    miou: float | None
    f1: float | None
    precision: float | None
    recall: float | None
    accuracy: float | None
    """Over every labelled pixel, of a scored class or not."""


class ClassScores(Estimates):
    """Shares from 0 to 1; None where a share has nothing to be a share of."""

    code: int
    name: str
    scored: bool
    pixels: int
    iou: float | None
    f1: float | None
    precision: float | None
    recall: float | None


class Bin(Schema):
    """The pixels of about one confidence."""

    confidence: float
    accuracy: float
    share: float


class Calibration(Estimates):
    error: float | None
    """The expected calibration error: the mean gap between confidence and accuracy, over `bins`."""
    confidence_right: float | None
    confidence_wrong: float | None
    """The mean confidence where the map is right, and where it is wrong (thesis A.2)."""
    pixels: int
    """The size of the random sample that these come from."""
    bins: tuple[Bin, ...]


class Outlines(Estimates):
    """The shares of the map's boundary pixels that are near the reference's, and the other way round."""

    precision: float | None
    recall: float | None
    f1: float | None


class Boundaries(Schema):
    width: int
    share: float
    """Of the pixels, those within `width` of a boundary between two classes of the reference."""
    interior: Summary
    near: Summary
    outlines: Outlines


class Doubt(Schema):
    """The true accuracy lies within `error_rate` of the measured one (Daudt et al. 2019, section 4)."""

    error_rate: float
    accuracy: Interval


class Comparison(Schema):
    """Two maps, on the pixels that both have."""

    against: str
    pixels: int
    other: Summary
    difference: Summary
    """This map's scores less the other's, with paired intervals."""


class ClassArea(Estimates):
    code: int
    name: str
    points: int
    mapped: float
    area: float | None
    """Corrected for the map's errors."""
    users_accuracy: float | None
    producers_accuracy: float | None


class Areas(Estimates):
    """Estimates from a stratified sample of points (Olofsson et al. 2014)."""

    probability_sample: bool
    unit: str
    """`ha`, or `px` for a map with no CRS."""
    accuracy: float | None
    classes: tuple[ClassArea, ...]
    confusion: tuple[tuple[float, ...], ...] = ()
    """As the scores' own, in shares of the map's area."""
