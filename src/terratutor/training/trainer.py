"""Lightning's trainer, set up for the hardware and kept quiet."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import lightning
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from terratutor.team import Team
from terratutor.training.settings import Settings


def half_precision(device: str, settings: Settings) -> torch.dtype | None:
    """The 16-bit type that this hardware computes in natively, if any."""
    if settings.precision == "fp32" or device == "mps":
        return None
    if device != "cpu":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    abilities = torch.cpu.get_capabilities()
    return torch.bfloat16 if abilities.get("avx512_bf16") or abilities.get("amx_bf16") else None


@contextmanager
def open_trainer(device: str, settings: Settings, team: Team) -> Iterator[lightning.Trainer]:
    kind, _, number = device.partition(":")
    names: dict[torch.dtype | None, Any] = {
        None: "32-true",
        torch.bfloat16: "bf16-mixed",
        torch.float16: "16-mixed",
    }
    where: dict[str, Any] = {"devices": [int(number)] if number else 1, "plugins": [LightningEnvironment()]}
    if team.size > 1:
        where = {
            "devices": team.local_size,
            "num_nodes": team.size // team.local_size,
            "plugins": [TorchElasticEnvironment()],
            "strategy": DDPStrategy(find_unused_parameters=True),
            "use_distributed_sampler": False,
        }
    with _lightning_tamed():
        precision = names[half_precision(device, settings)]
        yield lightning.Trainer(accelerator=kind, precision=precision, max_epochs=1, barebones=True, **where)


@contextmanager
def _lightning_tamed() -> Iterator[None]:
    """Lightning prints advice, and answers Ctrl-C or SIGTERM by leaving the process, with status 0 or 1."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        if on_interrupt and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)
