"""Learning from the labels alone (thesis 3.2-3.4)."""

from terratutor.methods.method import Method, Roles
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage


class Supervised(Method):
    """Ignores the privileged bands."""

    privileged = False

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        return [Stage("model", roles.inputs, settings.architecture)]


class AllBands(Method):
    """The upper bound, whose model needs the privileged bands to map."""

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        return [Stage("model", roles.inputs + roles.privileged, settings.architecture)]
