"""The card: all that a model file says about itself, as JSON."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from terratutor.data.context import IMAGE, INPUTS, METADATA, OF_SHEETS, SERIES
from terratutor.data.dataset import Task
from terratutor.data.legend import Legend
from terratutor.data.statistics import Band
from terratutor.errors import listing
from terratutor.geo.raster import MAX_BANDS
from terratutor.schema import Schema
from terratutor.scoring.confusion import Scores
from terratutor.view import Table, View, Viewable, on_pixel_size, share

FORMAT = 2
"""The version of the model file. Whatever changes the meaning of a stored file raises it, with a migration."""

READABLE = (1, 2)
"""Format 2 only added keys, whose defaults are what format 1 meant."""

LOGITS = "logits"
"""The name of a network's main output."""

Word = Annotated[str, StringConstraints(pattern=r"^[\w.+-]{1,100}$")]
"""A name in a catalogue. It can hold no path or address."""

Name = Annotated[str, StringConstraints(pattern=r"^[\w.+-]{1,100}(:\w{1,100})?$")]
"""A name in a catalogue, or a plug-in's `module:Class`."""

STRATEGY_42 = "strategy-4.2"

Fusion = Literal["late", "scaled", "mid"]
StandIn = Literal["salt-and-pepper", "normal", "zero", "multi-decoder", "two-step", "one-step"]


class Architecture(Schema):
    network: Name
    encoder: Word | None = None
    library: Literal["timm", "smp"] = "timm"
    """Whose catalogue the encoder's name is from."""
    siamese: bool = False
    """Whether it reads two dates."""
    absent: tuple[str, ...] = Field((), max_length=MAX_BANDS)
    stand_in: StandIn | None = None
    """The privileged bands that it learnt with and maps without, and what it has in their place."""
    rescale: bool = False
    """Whether the inputs are made as strong as all the bands were."""
    one_head: bool = False
    """Whether one decoder generates all the bands."""
    fusion: Fusion | None = None
    """How metadata joins the image."""
    series: bool = False
    """Whether a Sentinel-2 series does."""

    @property
    def context(self) -> list[str]:
        """The inputs that it takes of a whole sheet."""
        return [name for name, taken in ((METADATA, self.fusion), (SERIES, self.series)) if taken]

    @property
    def plain(self) -> "Architecture":
        """Without what a method adds."""
        return Architecture(network=self.network, encoder=self.encoder, library=self.library, siamese=self.siamese)

    def with_(self, **changes: Any) -> "Architecture":
        return self.model_validate(self.model_dump() | changes)


class Geometry(Schema):
    """What mapping must know of a network to cut tiles for it. Lengths are in pixels."""

    stride: int = Field(ge=1, le=32)
    """Input pixels to one of the output's, each way."""
    multiple: int = Field(ge=1, le=256)
    """The sides of an input are multiples of this."""
    reach: int = Field(ge=0, le=1024)
    """How far from a pixel the context that decides its class extends."""
    activations: float = Field(gt=0, le=100_000)
    """The size of the largest layer, in values per input pixel."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.multiple % self.stride:
            raise ValueError("its stride does not divide its tile sides.")
        return self


class Card(Schema, Viewable):
    format: int = FORMAT
    task: Task = "land-cover"
    architecture: Architecture
    inputs: dict[str, Annotated[tuple[Band, ...], Field(min_length=1, max_length=MAX_BANDS)]]
    """Each input's bands, with the statistics that scale them."""
    file_bands: tuple[str, ...] = Field((), max_length=MAX_BANDS)
    file_tags: tuple[str | None, ...] = Field((), max_length=MAX_BANDS)
    """The bands of the training files in order: as the user named them, and as the files did."""
    pixel_size: float | None = Field(ge=0.001, le=100_000)
    """Metres; None for a model trained on images with no CRS."""
    tile_size: int = Field(ge=1, le=8192)
    """The side of the training crops."""
    geometry: Geometry
    legend: Legend
    threshold: float | None = Field(None, gt=0, lt=1)
    """For change: the network's probability from which a pixel is mapped as changed."""
    cover: Legend | None = None
    """The classes of a change model that also maps each date's land cover."""
    scores: dict[str, Scores] = Field(default_factory=dict)
    temperature: float = Field(1.0, ge=0.01, le=100)
    """Divides the logits, so that the probabilities mean what they say."""
    int8_cost: float | None = None
    """The validation mIoU that the int8 graph loses; None where there is no such graph."""
    bounds: tuple[float, float, float, float] | None = None
    """West, south, east and north of the training images, in degrees."""
    provenance: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        architecture = self.architecture
        if IMAGE not in self.inputs or not set(self.inputs) <= set(INPUTS):
            raise ValueError(f"its inputs must be `{IMAGE}`, and any of {listing(INPUTS[1:])}.")
        context = [name for name in OF_SHEETS if name in self.inputs]
        if context != architecture.context or bool(architecture.absent) != bool(architecture.stand_in):
            raise ValueError("its architecture does not fit its inputs.")
        if (self.threshold or self.cover or self.task == "change") and len(self.legend) != 2:
            raise ValueError("it maps change, and has other than two classes.")
        return self

    @property
    def heads(self) -> list[int]:
        """The number of classes in each part of the logits."""
        return [len(self.legend), *[len(self.cover or ())] * (2 if self.cover else 0)]

    @property
    def bands(self) -> tuple[Band, ...]:
        return self.inputs[IMAGE]

    @property
    def band_names(self) -> list[str]:
        return [band.name for band in self.bands]

    def view(self) -> View:
        network, encoder = self.architecture.network, self.architecture.encoder
        yield f"Task: {self.task} (model file format {self.format})"
        yield f"Network: {network}" + (f" on {encoder}" if encoder else "")
        yield f"Bands: {', '.join(self.band_names)}"
        yield on_pixel_size(self.pixel_size)
        if self.threshold:
            yield f"Threshold: {self.threshold:.3f}"
        for key in ("data", "method", "preset", "seed", "imported_from"):
            if key in self.provenance:
                yield f"{key.replace('_', ' ').capitalize()}: {self.provenance[key]}"
        for split, scores in self.scores.items():
            yield f"mIoU on {split}: {share(scores.miou)}"
        yield "int8: none" if self.int8_cost is None else f"int8: costs {self.int8_cost:.4f} mIoU on val"
        yield Table(("Class", "Code", "Colour"), [(item.name, item.code, item.color) for item in self.legend.classes])
