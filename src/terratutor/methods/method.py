"""What a way of learning is."""

from typing import ClassVar, NamedTuple

from terratutor.errors import Unsuited
from terratutor.training.settings import Settings
from terratutor.training.stage import Lesson, Stage


class Roles(NamedTuple):
    """The bands that the model is to map from, those that only training has, and what is known of each sheet."""

    inputs: tuple[str, ...]
    privileged: tuple[str, ...]
    context: tuple[str, ...] = ()

    def absent(self) -> tuple[str, ...]:
        """The privileged bands, for a method that cannot do without them."""
        if not self.privileged:
            raise Unsuited(
                "This method learns from privileged bands, and there are none. List them under `privileged`."
            )
        return self.privileged

    def require(self, name: str) -> None:
        if name not in self.context:
            raise Unsuited(f"This method needs each image's {name}. Give it with `{name}` in the data set file.")


class Method(Lesson):
    """A lesson that knows its stages. By default there is one, on the input bands."""

    privileged: ClassVar[bool] = True
    """Whether it learns from the privileged bands."""

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        return [Stage("model", roles.inputs, settings.architecture, cls)]
