"""The settings of a training run."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from terratutor.data.spec import BandNames, split_words
from terratutor.model.card import STRATEGY_42, Architecture, Fusion, Name, Word
from terratutor.schema import Schema

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
LossName = Literal["cross-entropy", "dice", "focal"]


def _summands(value: Any) -> Any:
    return split_words(value.replace("+", ",") if isinstance(value, str) else value)


def _sources(value: Any) -> Any:
    """A path that exists is one teacher, though it has a comma in it."""
    whole = isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.exists(value))  # noqa: PTH110
    return [str(item) for item in ([value] if whole else split_words(value))]


Losses = Annotated[tuple[LossName, ...], BeforeValidator(_summands), Field(min_length=1)]

ENCODERS = {"fcn8s": "vgg16.tv_in1k", "dpt": "vit_small_patch16_224.augreg_in1k"}
"""Of the networks that have one of their own."""


class Distillation(Schema):
    teacher: Annotated[tuple[str, ...], BeforeValidator(_sources)] = Field(("all",), min_length=1, max_length=16)
    """For each teacher, its model file, or the bands that it learns from: `all`, `privileged` or `inputs`."""
    teacher_network: Name | None = None
    teacher_encoder: Word | None = None
    teacher_loss: Losses | None = None
    student: Name = "supervised"
    """The student's own method."""
    teacher_share: float = Field(0.4, gt=0, lt=1)
    """Of the time or the steps."""
    teacher_epochs: Positive | None = None
    """The most passes over the labelled pixels. On few labels, a teacher that goes on learns them by heart."""
    label: bool = True
    """Whether the teacher labels the training ground that has no label."""
    label_temperature: float = Field(0, ge=0, le=10)
    """At 0 a pixel gets the likeliest class. Above it, classes are drawn by chance, which passes on doubt too."""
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


class Withholding(Schema):
    fill: Literal["zero", "salt-and-pepper", "normal"] = "zero"
    rescale: bool = True
    """Whether, beside zeros, the inputs are made as strong as all the bands were: by 5/3 in the thesis."""


class Curriculum(Schema):
    kind: Literal["zero-out", "salt-and-pepper", "image-fade", "pixel-fade"] = "zero-out"
    by: Literal["image", "batch"] = "image"
    """Whether the level is of the noise in each crop, or the share of the crops that are noise alone."""
    schedule: Literal["linear", "sine"] = "linear"


class Generation(Schema):
    loss: Literal["mse", "l1", "kl"] = "mse"
    heads: Literal["each", "one"] = "each"


class Joining(Schema):
    fusion: Fusion = "late"


class Cleaning(Schema):
    diffusion: int = Field(0, ge=0, le=100_000)
    """Steps of guided diffusion before each merge, under the paper's rules."""


class Settings(Schema):
    inputs: BandNames = ()
    """The bands to map from; the data set's inputs when left out."""
    privileged: BandNames = ()
    """The bands that only training has; all the others when left out."""
    share: float = Field(1.0, gt=0, le=1)
    """Of `train` and `val`: one fixed random draw."""
    network: Name = "light"
    encoder: Word = "resnet18.a1_in1k"
    library: Literal["timm", "smp"] = "timm"
    start: Path | None = None
    """A model file to fine-tune."""
    pretrained: bool | Path = Field(True, union_mode="left_to_right")

    steps: int | None = Field(None, ge=1)
    epochs: Positive | None = None
    crop: int = Field(128, ge=1, le=1024)
    batch: int = Field(16, ge=2, le=4096)
    balance: Share = 0.25
    draw: Literal["at-random", "in-turn"] = "at-random"
    select: Literal["miou", "dice", "last"] = "miou"
    validate_epochs: bool = False

    loss: Losses = ("cross-entropy", "dice")
    dice_over: Literal["present", "all"] = "present"
    class_weights: Share = 0.0
    """A class weighs its share of the labels to the power of minus this."""
    focal_gamma: float = Field(2.0, ge=0, le=10)
    label_smoothing: float = Field(0.0, ge=0, lt=1)

    learning_rate: float = Field(4e-3, gt=0, le=1)
    encoder_rate: Share = 0.25
    """The share of the learning rate for a pretrained encoder."""
    freeze: bool = False
    """Whether a pretrained ConvNeXt keeps the weights that cost most to train and gain least from it."""
    weight_decay: Share = 0.05
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    precision: Literal["auto", "fp32"] = "auto"

    transpose: bool = True
    jitter: Share = 0.1
    jitter_chance: Share = 0.5
    cutmix: Share = 0.5

    distill: Distillation = Distillation()
    naive: Withholding = Withholding()
    noise: Curriculum = Curriculum()
    generation: Generation = Generation()
    metadata: Joining = Joining()
    clean: Cleaning = Cleaning()
    calibrate: bool = True
    int8: bool = True
    logs: Annotated[tuple[Literal["csv", "tensorboard"], ...], BeforeValidator(split_words)] = ()
    checkpoint_seconds: float = Field(30, ge=0)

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
        return _architecture(self.network, self.encoder).with_(library=self.library)

    @property
    def teacher_architecture(self) -> Architecture:
        network = self.distill.teacher_network or self.network
        if network == self.network and not self.distill.teacher_encoder:
            return self.architecture
        usual = self.encoder if network == self.network else ENCODERS.get(network, Settings().encoder)
        return _architecture(network, self.distill.teacher_encoder or usual)

    def without_paths(self) -> dict[str, Any]:
        """For a model file, which travels."""
        keys = self.model_dump(mode="json")
        keys["distill"]["teacher"] = [Path(teacher).name for teacher in self.distill.teacher]
        return keys | {"pretrained": bool(self.pretrained), "start": self.start and self.start.name}

    def common(self) -> dict[str, Any]:
        """Those that mean the same whatever the method, its bands and its budget."""
        own = {"distill", "naive", "noise", "generation", "metadata", "clean"}
        return self.model_dump(exclude={*own, "inputs", "privileged", "network", "encoder", "steps", "epochs"})


def _architecture(network: str, encoder: str | None) -> Architecture:
    return Architecture(network=network, encoder=None if network in ("pixel", "local", STRATEGY_42) else encoder)
