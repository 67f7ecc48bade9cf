"""The settings of a training run, and the presets that `--set` overrides."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from terratutor.data.spec import BandNames, split_words
from terratutor.errors import InputError, nearest
from terratutor.model.card import Architecture, Word
from terratutor.schema import Schema, parse

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
LossName = Literal["cross-entropy", "dice", "focal"]


class Distillation(Schema):
    teacher: Literal["all", "privileged", "inputs"] = "all"
    """The bands that the teacher sees."""
    teacher_share: float = Field(0.4, gt=0, lt=1)
    """Of the time or the steps."""
    teacher_epochs: Positive | None = None
    """The most passes over the labelled pixels. On few labels, a teacher that goes on learns them by heart."""
    label: bool = True
    """Whether the teacher labels the training ground that has no label."""
    inherit: bool = True
    """Whether the student starts from the teacher's weights."""
    weight: Share = 0.0
    """The thesis' lambda: the share of the student's loss that is agreement with the teacher's soft outputs."""
    loss: Literal["kl", "mse", "cross-entropy"] = "kl"
    scale: Positive | None = None
    """The thesis' R for a mean over pixels; its value for the chosen loss when left out."""
    teacher_temperature: Positive = 2.0
    student_temperature: Positive = 2.0
    representation: Literal["kl", "mse", "cross-entropy"] | None = None
    representation_scale: Positive | None = None


class Settings(Schema):
    inputs: BandNames = ()
    """The bands to map from; the data set's inputs when left out."""
    network: Word = "light"
    encoder: Word = "resnet18.a1_in1k"
    pretrained: bool | Path = Field(True, union_mode="left_to_right")

    steps: int | None = Field(None, ge=1)
    epochs: Positive | None = None
    crop: int = Field(128, ge=1, le=1024)
    batch: int = Field(16, ge=2, le=4096)
    balance: Share = 0.25

    loss: tuple[LossName, ...] = Field(("cross-entropy", "dice"), min_length=1)
    dice_over: Literal["present", "all"] = "present"
    focal_gamma: float = Field(2.0, ge=0, le=10)
    label_smoothing: float = Field(0.0, ge=0, lt=1)

    learning_rate: float = Field(4e-3, gt=0, le=1)
    encoder_rate: Share = 0.25
    """The share of the learning rate for a pretrained encoder."""
    weight_decay: Share = 0.05
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    precision: Literal["auto", "fp32"] = "auto"

    transpose: bool = True
    jitter: Share = 0.1
    jitter_chance: Share = 0.5
    cutmix: Share = 0.5

    distill: Distillation = Distillation()
    int8: bool = True
    checkpoint_seconds: float = Field(30, ge=0)

    @field_validator("loss", mode="before")
    @classmethod
    def _sum(cls, value: Any) -> Any:
        return split_words(value.replace("+", ",") if isinstance(value, str) else value)

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("both steps and epochs are set. Keep one.")
        return self

    def steps_for(self, pixels: float) -> float:
        """The steps in which the crops add up to so many pixels."""
        return pixels / (self.batch * self.crop**2)

    @property
    def architecture(self) -> Architecture:
        return Architecture(network=self.network, encoder=None if self.network == "pixel" else self.encoder)


_UNET = {"network": "unet", "encoder": "efficientnet_b4.ra2_in1k"}
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "accurate": {**_UNET, "crop": 256, "learning_rate": 2e-3},
    "thesis": {
        **_UNET,
        "crop": 512,
        "batch": 8,
        "balance": 0,
        "loss": "dice",
        "dice_over": "all",
        "learning_rate": 2e-4,
        "encoder_rate": 1,
        "weight_decay": 0,
        "schedule": "constant",
        "precision": "fp32",
        "transpose": False,
        "jitter": 0.2,
        "jitter_chance": 0.2,
        "cutmix": 0,
        "distill": {
            "teacher_share": 0.5,
            "teacher_epochs": None,
            "label": False,
            "inherit": False,
            "weight": 0.4,
            "teacher_temperature": 7,
            "student_temperature": 2,
        },
    },
}


@dataclass(frozen=True)
class Supply:
    """What there is to learn from, which the defaults adapt to."""

    pixel_size: float | None
    labelled: float
    ground: float
    """Counts of the labelled pixels, and of all that training may draw on."""

    @property
    def sparse(self) -> bool:
        return self.labelled < self.ground / 2

    @property
    def satellite(self) -> bool:
        return (self.pixel_size or 0) >= 4

    @property
    def few_spectra(self) -> bool:
        """A few polygons on satellite pixels: they show each class's spectrum, and nothing of its shape."""
        return self.satellite and self.sparse and self.labelled < 200_000

    def suited(self) -> dict[str, Any]:
        """What the tuned presets change."""
        if self.few_spectra:
            crops = {"crop": 4, "batch": 128, "balance": 0.5, "cutmix": 0, "jitter": 0}
            return {"network": "pixel", "precision": "fp32", **crops}
        return {"network": "fine", "encoder": Settings().encoder, "crop": 64} if self.satellite else {}


def resolve(preset: str, overrides: Mapping[str, Any], suited: Mapping[str, Any] | None = None) -> Settings:
    """A preset, then what suits the data unless the user chose a network, then the user's own values."""
    if preset not in PRESETS:
        raise InputError(f"--preset is '{preset}'. {nearest(preset, PRESETS)}")
    own = {key.strip().lower().replace("-", "_"): value for key, value in overrides.items()}
    fitted = suited if suited and preset != "thesis" and own.get("network") in (None, suited["network"]) else {}
    nested: dict[str, Any] = {}
    for key, value in (*PRESETS[preset].items(), *fitted.items(), *own.items()):
        group, _, inner = key.partition(".")
        if inner or isinstance(value, Mapping):
            before = nested.get(group)
            value = {
                **(before if isinstance(before, Mapping) else {}),
                **({inner: value} if inner else value),
            }
        nested[group] = value
    return parse(Settings, nested, "--set")
