"""What a stage saves as it goes, so that it can go on after a kill."""

import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from terratutor.outputs import atomic
from terratutor.training.budget import Allowance


@dataclass
class Checkpoint:
    """Tensors and plain values only, so that loading one runs no code."""

    allowance: Allowance
    seconds: float = 0.0
    """The run's clock when it was saved."""
    step: int = 0
    finished: bool = False
    weights: dict[str, Tensor] | None = None
    lesson: dict[str, Tensor] | None = None
    """The weights that a lesson learns for itself."""
    optimizer: dict[str, Any] | None = None
    losses: list[float] = field(default_factory=list)
    """Since the last validation."""
    history: list[dict[str, Any]] = field(default_factory=list)
    best_weights: dict[str, Tensor] | None = None
    best_scores: dict[str, Any] | None = None
    best_merit: float = 0.0
    best_threshold: float | None = None

    @property
    def best_miou(self) -> float | None:
        return self.best_scores["miou"] if self.best_scores else None

    def save(self, path: Path) -> None:
        buffer = io.BytesIO()  # torch's own writer would hide a full disk behind another error
        torch.save(vars(self) | {"allowance": asdict(self.allowance)}, buffer)
        with atomic(path) as draft:
            draft.write_bytes(buffer.getbuffer())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        saved = torch.load(path, "cpu", weights_only=True)
        return cls(**saved | {"allowance": Allowance(**saved["allowance"])})
