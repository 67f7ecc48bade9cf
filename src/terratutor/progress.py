"""How long jobs tell whoever is watching where they stand. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float, str], None]
"""Called with the stage's name, the share of it that is done, and a short note such as the score."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the progress of all work inside the block to `watcher`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(stage: str, done: float, note: str = "") -> None:
    if watcher := _watcher.get():
        watcher(stage, min(done, 1.0), note)
