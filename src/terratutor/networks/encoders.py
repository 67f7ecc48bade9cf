"""timm's encoders, cut to the strides that a decoder needs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn


def timm_encoder(name: str, bands: int, strides: Sequence[int], **weights: Any) -> tuple[nn.Module, list[int]]:
    """A module that gives a (batch, channels, height, width) map at each stride, and the channels of each."""
    import timm

    with torch.device("meta"):
        levels: Any = timm.create_model(name, features_only=True).feature_info
    chosen = [levels.reduction().index(stride) for stride in strides]
    any_size: dict[str, Any] = {"strict_img_size": False} if is_swin(name) else {}
    encoder = timm.create_model(name, features_only=True, out_indices=chosen, in_chans=bands, **any_size, **weights)
    if any_size:
        encoder.register_forward_hook(_channels_first)
        for block in (module for module in encoder.modules() if hasattr(module, "get_attn_mask")):
            block.get_attn_mask = partial(_shift_mask, block)  # type: ignore[assignment]
    return encoder, [levels.channels()[level] for level in chosen]


def is_swin(name: str) -> bool:
    return name.startswith("swin_")


def _channels_first(_module: nn.Module, _inputs: Any, maps: list[Tensor]) -> list[Tensor]:
    return [level.permute(0, 3, 1, 2) for level in maps]


def _shift_mask(block: Any, tokens: Tensor, **_: Any) -> Tensor | None:
    """Swin's mask between tokens that only the roll made neighbours. Tracing timm's own would fix the tile's size."""
    if not any(block.shift_size):
        return None
    rolled = []
    for length, window, shift in zip(tokens.shape[1:3], block.window_size, block.shift_size, strict=True):
        padded = (length + window - 1) // window * window
        rolled.append((torch.arange(padded, device=tokens.device) >= padded - shift).view(-1, window).to(tokens.dtype))
    regions = (2 * rolled[0][:, None, :, None] + rolled[1][None, :, None, :]).reshape(-1, block.window_area)
    return -100 * (regions[:, None] != regions[:, :, None]).to(tokens.dtype)
