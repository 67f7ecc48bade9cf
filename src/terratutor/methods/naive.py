"""Training on all the bands, and then withholding the privileged ones (thesis 3.7)."""

from terratutor.methods.method import Method, Roles
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage


class Naive(Method):
    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        own = settings.naive
        rescale = own.rescale and own.fill == "zero"
        withheld = settings.architecture.with_(absent=roles.absent(), stand_in=own.fill, rescale=rescale)
        return [
            Stage("all-bands", roles.inputs + roles.privileged, settings.architecture),
            Stage("model", roles.inputs, withheld, share=0, inherits="all-bands"),
        ]
