"""The networks of segmentation-models-pytorch, among them the thesis' U-Net and DeepLabV3."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from terratutor.model.card import LOGITS, Architecture
from terratutor.networks.network import Body, Named

NAMES: tuple[str, ...] = ("unet", "unetplusplus", "fpn", "linknet", "deeplabv3", "deeplabv3plus")
NAMES += ("manet", "pspnet", "pan", "upernet", "segformer")


def _create(bands: int, classes: int, architecture: Architecture, **options: Any) -> Any:
    import segmentation_models_pytorch as smp

    return smp.create_model(
        architecture.network,
        encoder_name=f"{'tu-' if architecture.library == 'timm' else ''}{architecture.encoder}",
        encoder_weights=options.pop("pretrained", None),
        in_channels=bands,
        classes=classes,
        **options,
    )


class Smp(Body):
    trunk = ("model.encoder",)

    def __init__(self, bands: int, classes: int, architecture: Architecture, **weights: Any) -> None:
        super().__init__()
        self.multiple = 128 if architecture.network == "pan" else 32  # it halves its deepest map three times
        self.model = _create(bands, classes, architecture, **weights)
        for name, module in list(self.model.named_modules()):
            if type(module).__name__ == "PSPBlock":
                self.model.set_submodule(name, _PyramidLevel(module.pool))
        for name, module in list(self.model.named_modules()):
            if isinstance(module, nn.AdaptiveAvgPool2d) and module.output_size not in (1, (1, 1)):
                size: Any = module.output_size
                self.model.set_submodule(name, GridPool(size if isinstance(size, int) else size[0]))

    def encode(self, image: Tensor) -> list[Tensor]:
        return list(self.model.encoder(image))

    def decode(self, features: list[Tensor]) -> Named:
        return {LOGITS: self.model.segmentation_head(self.model.decoder(features))}


class _PyramidLevel(nn.Module):
    """PSPNet's block, less the branch that it takes when exported, which needs a fixed size."""

    def __init__(self, pool: nn.Module) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, values: Tensor) -> Tensor:
        return functional.interpolate(self.pool(values), values.shape[2:], mode="bilinear", align_corners=True)


class GridPool(nn.Module):
    """`AdaptiveAvgPool2d` as two matrix products, which ONNX can do for tiles of any size."""

    def __init__(self, cells: int) -> None:
        super().__init__()
        self.cells = cells

    def forward(self, values: Tensor) -> Tensor:
        return self._means(values, 2) @ values @ self._means(values, 3).transpose(0, 1)

    def _means(self, values: Tensor, axis: int) -> Tensor:
        length = values.shape[axis]
        pixel, cell = (
            torch.arange(length, device=values.device),
            torch.arange(self.cells, device=values.device)[:, None],
        )
        inside = (((pixel + 1) * self.cells > cell * length) & (pixel * self.cells < (cell + 1) * length)).to(values)
        return inside / inside.sum(dim=1, keepdim=True)


class Dpt(Body):
    """A vision transformer takes images of one size, so this one sees a tile square by square."""

    multiple, trunk = 128, ("model.encoder",)

    def __init__(self, bands: int, classes: int, architecture: Architecture, **weights: Any) -> None:
        super().__init__()
        self.model = _create(bands, classes, architecture, img_size=self.multiple, decoder_readout="ignore", **weights)

    def encode(self, image: Tensor) -> list[Tensor]:
        (count, bands, height, width), side = image.shape, self.multiple
        rows, cols = height // side, width // side
        squares = image.reshape(count, bands, rows, side, cols, side).permute(0, 2, 4, 1, 3, 5)
        maps, _ = self.model.encoder(squares.reshape(-1, bands, side, side))
        apart = [level.reshape(count, rows, cols, *map(int, level.shape[1:])) for level in maps]
        return [level.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3) for level in apart]

    def decode(self, features: list[Tensor]) -> Named:
        return {LOGITS: self.model.segmentation_head(self.model.decoder(features, [None] * len(features)))}
