"""Learning from the labels alone (thesis 3.3)."""

from terratutor.methods.method import Roles
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage


def supervised(roles: Roles, settings: Settings) -> list[Stage]:
    """Ignores the privileged bands."""
    return [Stage("model", roles.inputs)]


def all_bands(roles: Roles, settings: Settings) -> list[Stage]:
    """The upper bound, whose model needs the privileged bands to map."""
    return [Stage("model", roles.inputs + roles.privileged)]
