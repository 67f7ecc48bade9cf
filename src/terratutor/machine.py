"""What this machine offers, found without importing torch."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from terratutor.errors import InputError


def cores(threads: int | None = None) -> int:
    """The threads to compute with: the number asked for, else one for each core that we may use."""
    if threads is not None:
        if threads < 1:
            raise InputError(f"--threads is {threads}. Give 1 or more.")
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_folder() -> Path:
    return Path(os.environ.get("TERRATUTOR_CACHE") or platformdirs.user_cache_dir("terratutor"))


def choose_device(device: str) -> str:
    """Resolve `auto` to `cuda` or `cpu`, and refuse a device that is not there."""
    device = device.lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"--device is '{device}'. Choose from: auto, cpu, cuda, cuda:N, mps.")
    if device == "cpu" or (device == "auto" and not (_has_nvidia_driver() and find_spec("torch"))):
        return "cpu"
    import torch

    if device == "mps":
        present = torch.backends.mps.is_available()
    else:
        present = int(device.partition(":")[2] or 0) < torch.cuda.device_count()
    if device == "auto":
        return "cuda" if present else "cpu"
    if not present:
        raise InputError(f"--device is '{device}', but torch finds no such GPU. Use --device cpu.")
    return device


def _has_nvidia_driver() -> bool:
    """Asking torch would cost every machine without a GPU seconds of start-up."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def keeping_memory() -> Iterator[None]:
    """glibc hands freed tensors back to the system, and the next training step then has to fault them in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
    libc.mallopt(mmap_threshold, 32 << 20)
    libc.mallopt(trim_threshold, 1 << 30)
    try:
        yield
    finally:
        libc.mallopt(trim_threshold, 64 << 20)  # these two are where its own rule ends up
        libc.malloc_trim(0)
