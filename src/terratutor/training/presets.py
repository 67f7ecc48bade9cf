"""The presets, how the tuned ones adapt to the data, and `--set` over both."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from terratutor.errors import InputError, nearest
from terratutor.schema import parse
from terratutor.training.settings import ENCODERS, Settings

_UNET = {"network": "unet", "encoder": "efficientnet_b4.ra2_in1k"}
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "accurate": {**_UNET, "crop": 256, "learning_rate": 2e-3},
    "thesis": {
        **_UNET,
        "crop": 512,
        "batch": 8,
        "balance": 0,
        "draw": "in-turn",
        "select": "dice",
        "validate_epochs": True,
        "calibrate": False,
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


_FOR_LAND_COVER: dict[str, dict[str, Any]] = {
    "fast": {"network": "light", "encoder": "convnext_atto.d2_in1k"},
    "accurate": {
        "network": "light",
        "encoder": "convnext_tiny.in12k_ft_in1k",
        "learning_rate": 4e-3,
        "encoder_rate": 0.03,
    },
}
"""Where ImageNet's weights are downloaded: those are what a ConvNeXt gains by, and a file holds some other's."""

_CONVNEXT: dict[str, Any] = {"freeze": True, "encoder_rate": 0.15, "cutmix": 0}
"""Its ImageNet features are worth keeping, and it has too few weights to need more augmentation."""

_CONVNEXT_ON_SPARSE_LABELS: dict[str, Any] = {"distill": {"label_temperature": 0.7, "inherit": False}}

_CONVNEXT_ON_FEW_LABELS: dict[str, Any] = {
    "encoder_rate": 0.06,
    "distill": {"teacher": "all,all,inputs", "teacher_epochs": 60},
}
"""Teachers of so few labels differ by chance, and each overrates some band, so three brief ones beat a long one."""

_CHANGE_VIEWS: dict[str, Any] = {"balance": 0.5, "cutmix": 0, "jitter": 0.2, "jitter_chance": 1}


@dataclass(frozen=True)
class Supply:
    """What there is to learn from, which the defaults adapt to."""

    pixel_size: float | None
    labelled: float
    ground: float
    """Counts of the labelled pixels, and of all that training may draw on."""
    change: bool = False

    @property
    def sparse(self) -> bool:
        return self.labelled < self.ground / 2

    @property
    def satellite(self) -> bool:
        return (self.pixel_size or 0) >= 4

    @property
    def few_spectra(self) -> bool:
        """A few polygons on satellite pixels: they show each class's spectrum, and nothing of its shape."""
        return not self.change and self.satellite and self.sparse and self.labelled < 200_000

    @property
    def few_labels(self) -> bool:
        return self.sparse and self.labelled < 10_000_000

    def suited(self) -> dict[str, Any]:
        """What the tuned presets change."""
        if self.change:
            small = {"network": "sharp", "encoder": Settings().encoder, "crop": 64}
            return _CHANGE_VIEWS | (small if self.satellite or not self.pixel_size else {})
        if self.few_spectra:
            crops = {"crop": 4, "batch": 128, "balance": 0.5, "cutmix": 0, "jitter": 0}
            return {"network": "pixel", "precision": "fp32", **crops}
        return {"network": "fine", "encoder": Settings().encoder, "crop": 64} if self.satellite else {}


def resolve(preset: str, overrides: Mapping[str, Any], supply: Supply | None = None) -> Settings:
    """A preset, then what suits the data and the encoder, then the user's own values."""
    if preset not in PRESETS:
        raise InputError(f"--preset is '{preset}'. {nearest(preset, PRESETS)}")
    own = {key.strip().lower().replace("-", "_"): value for key, value in overrides.items()}
    fitted = supply.suited() if supply and preset != "thesis" else {}
    if own.get("network") not in (None, fitted.get("network")):  # its crops and recipe were for another network
        fitted = _CHANGE_VIEWS if supply and supply.change and fitted else {}
    if (network := str(own.get("network"))) in ENCODERS:
        fitted = fitted | {"encoder": ENCODERS[network]}
    settings = _layered(PRESETS[preset], fitted, own)
    if preset not in _FOR_LAND_COVER or (supply and supply.change) or (fitted | own).get("network", "light") != "light":
        return settings
    if settings.pretrained is True and "encoder" not in own:
        settings = _layered(PRESETS[preset], fitted := _FOR_LAND_COVER[preset], own)
    if not (settings.network == "light" and settings.pretrained and settings.encoder.startswith("convnext")):
        return settings
    sparse = _CONVNEXT_ON_SPARSE_LABELS if supply and supply.sparse else {}
    few = _CONVNEXT_ON_FEW_LABELS if supply and supply.few_labels else {}
    return _layered(PRESETS[preset], _CONVNEXT, sparse, few, fitted, own)


def _layered(*layers: Mapping[str, Any]) -> Settings:
    """Later values win. A group's key is written `distill.weight`, or as a mapping under `distill`."""
    nested: dict[str, Any] = {}
    for key, value in (item for layer in layers for item in layer.items()):
        group, _, inner = key.partition(".")
        if inner or isinstance(value, Mapping):
            before = nested.get(group)
            value = {**(before if isinstance(before, Mapping) else {}), **({inner: value} if inner else value)}
        nested[group] = value
    return parse(Settings, nested, "--set")
