"""The networks of segmentation-models-pytorch, among them the thesis' U-Net."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from terratutor.model.card import IMAGE, LOGITS, Architecture
from terratutor.networks.network import DEEPEST, Body, Named

NAMES = ("unet", "unetplusplus", "fpn", "linknet", "deeplabv3", "deeplabv3plus")


class Smp(Body):
    multiple = 32

    def __init__(self, bands: int, classes: int, architecture: Architecture, **weights: Any) -> None:
        super().__init__()
        import segmentation_models_pytorch as smp

        self.model = smp.create_model(
            architecture.network,
            encoder_name=f"{'tu-' if architecture.library == 'timm' else ''}{architecture.encoder}",
            encoder_weights=weights.pop("pretrained", None),
            in_channels=bands,
            classes=classes,
            **weights,
        )

    def forward(self, inputs: Mapping[str, Tensor]) -> Named:
        features = self.model.encoder(inputs[IMAGE])
        return {LOGITS: self.model.segmentation_head(self.model.decoder(features)), DEEPEST: features[-1]}
