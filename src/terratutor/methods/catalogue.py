"""The methods by name."""

from terratutor.errors import InputError, nearest
from terratutor.methods.distill import Control, Distil
from terratutor.methods.fusion import Metadata, Satellite
from terratutor.methods.generation import MultiDecoder, OneStep, TwoSteps
from terratutor.methods.method import Method, Roles
from terratutor.methods.naive import Naive
from terratutor.methods.noise import Noise
from terratutor.methods.supervised import AllBands, Supervised
from terratutor.plugins import find_plugin, is_plugin
from terratutor.training.presets import Supply
from terratutor.training.settings import Distillation, Settings

METHODS: dict[str, type[Method]] = {
    "supervised": Supervised,
    "control": Control,
    "distill": Distil,
    "all-bands": AllBands,
    "naive": Naive,
    "noise": Noise,
    "multi-decoder": MultiDecoder,
    "generate-two-step": TwoSteps,
    "generate-one-step": OneStep,
    "metadata": Metadata,
    "satellite": Satellite,
}


def find_method(name: str) -> type[Method]:
    if is_plugin(name):
        return find_plugin(name, Method)
    if name not in METHODS:
        raise InputError(f"--method is '{name}'. {nearest(name, METHODS)}")
    return METHODS[name]


def best_method(roles: Roles, supply: Supply, settings: Settings) -> str:
    """A teacher is worth its time if it has much ground to label, or more bands and weights to hand down.

    It has no such weights for a student that keeps ImageNet's, unless the user has set how to distil. And on a few
    satellite polygons it learns accidents of their place, such as their elevation, and passes them on.
    """
    hands_down = roles.privileged and not (settings.freeze and settings.distill == Distillation())
    return "distill" if (supply.sparse or hands_down) and not supply.few_spectra else "supervised"
