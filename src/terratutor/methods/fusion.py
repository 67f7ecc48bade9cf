"""Learning from more than the pixels: metadata (thesis 3.5) and Sentinel-2 series (3.6). Mapping needs them too."""

from torch import Tensor

from terratutor.data.context import METADATA, SERIES
from terratutor.data.sampling import SHEET_LABELS
from terratutor.methods.method import Method, Roles
from terratutor.networks.fusion import SERIES_LOGITS
from terratutor.networks.network import Named, Network
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage


class Metadata(Method):
    privileged = False

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        roles.require(METADATA)
        return [Stage("model", roles.inputs, settings.architecture.with_(fusion=settings.metadata.fusion))]


class Satellite(Method):
    """The aerial loss, plus that of the classes which the series alone gives for the whole patch."""

    privileged = False

    @classmethod
    def stages(cls, roles: Roles, settings: Settings) -> list[Stage]:
        roles.require(SERIES)
        return [Stage("model", roles.inputs, settings.architecture.with_(series=True), cls)]

    def loss(self, network: Network, outputs: Named, batch: Batch) -> Tensor:
        satellite = label_loss(outputs[SERIES_LOGITS], batch.context[SHEET_LABELS], self.settings)
        return super().loss(network, outputs, batch) + satellite
