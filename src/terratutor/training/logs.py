"""Logs to watch while a stage trains."""

from collections.abc import Sequence
from pathlib import Path

from lightning.fabric.loggers.csv_logs import CSVLogger
from lightning.fabric.loggers.logger import Logger
from lightning.fabric.loggers.tensorboard import TensorBoardLogger


def open_logs(kinds: Sequence[str], folder: Path, stage: str) -> list[Logger]:
    """Each attempt at a stage gets a version of its own, so a resumed one loses none."""
    makers = {
        "csv": lambda: CSVLogger(folder / "csv", stage, flush_logs_every_n_steps=10),
        "tensorboard": lambda: TensorBoardLogger(folder / "tensorboard", stage, default_hp_metric=False),
    }
    return [makers[kind]() for kind in dict.fromkeys(kinds)]
