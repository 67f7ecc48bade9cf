"""Training while cleaning: rounds that each learn from labels that the networks before have mended."""

from dataclasses import replace

from terratutor.cleaning.agreement import Agreement
from terratutor.cleaning.differences import Differences
from terratutor.cleaning.majority import Majority
from terratutor.errors import InputError
from terratutor.methods.method import Roles
from terratutor.model.card import Architecture
from terratutor.training.presets import Supply
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage

PROBE = "probe"
"""The name of the stage whose small network judges the parcels."""

_PROBE_SETTINGS = {"crop": 32, "batch": 64, "cutmix": 0, "learning_rate": 0.01, "class_weights": 0.5, "select": "last"}
_PROBE_SHARE, _PROBE_STEP = 0.12, 1 / 8
"""Of the budget, and of the cost of one of the model's steps."""


def cleaning_stages(
    rule: str, rounds: int, roles: Roles, settings: Settings, supply: Supply, device: str
) -> list[Stage]:
    """No weak label picks a checkpoint, since it would pick the network that draws the best blobs."""
    model = Stage("model", roles.inputs, settings.architecture, changes={"select": "last"})
    if not supply.change:  # a small class is seldom any parcel's majority
        model = replace(model, changes={**model.changes, "class_weights": settings.class_weights or 0.5})
    if rule == "none":
        return [model]
    if rule == "sharpen" and not supply.change:
        return _after_probe(model, rounds, roles, supply)
    if rule == "sharpen":
        return _rounds(replace(model, name="round 0", share=rounds / 2), replace(model, rule=Differences()), rounds)
    if rule != "2" and not supply.change:
        raise InputError(f"--rule {rule} is for change, as it makes pixels unchanged. Use sharpen, or rule 2.")
    model = replace(model, changes={**model.changes, "class_weights": 1.0})
    agreement = Agreement(rule, settings.clean.diffusion, device)
    return _rounds(replace(model, name="round 0"), replace(model, rule=agreement), rounds)


def _rounds(first: Stage, each: Stage, count: int) -> list[Stage]:
    stages = [first]
    for number in range(1, count + 1):
        before = stages[-1].name
        stages.append(replace(each, name=f"round {number}", inherits=before, labelled_by=(before,)))
    return stages


def _after_probe(model: Stage, rounds: int, roles: Roles, supply: Supply) -> list[Stage]:
    """The probe has a say in every round. The model never sees the parcels, so it has no blobs to unlearn."""
    architecture = Architecture(network="pixel" if supply.satellite else "local")
    share = rounds * _PROBE_SHARE / (1 - _PROBE_SHARE)
    probe = Stage(
        PROBE,
        roles.inputs + roles.privileged,
        architecture,
        share=share,
        step_cost=_PROBE_STEP,
        changes=_PROBE_SETTINGS,
    )
    _, first, *later = _rounds(probe, replace(model, rule=Majority()), rounds)
    return [
        probe,
        replace(first, inherits=None),
        *(replace(s, labelled_by=(probe.name, *s.labelled_by)) for s in later),
    ]
