"""The terminal while a command runs: progress and log lines on standard error, and the exit status."""

import errno
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from terratutor import progress
from terratutor.errors import InputError
from terratutor.team import Team

REFUSED, FAILED = 2, 1
_QUIET_SECONDS = 30


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{'Warning: ' if record.levelno >= logging.WARNING else ''}{record.getMessage()}")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def running() -> Iterator[None]:
    """Around each command's work. Whatever the user can act on ends in one message, with no traceback."""
    if Team.launched().rank:  # the first process speaks for all
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    logger = logging.getLogger("terratutor")
    logger.handlers, logger.propagate = [_Lines()], False
    logger.setLevel(logging.INFO)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _bars() if sys.stderr.isatty() else _log_lines():
            yield
    except InputError as error:
        _leave(f"Error: {error}", REFUSED)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
        remedy = " Check the room on the disk, then run the same command again." if full else ""
        place = f"{error.filename}: " if error.filename else ""
        _leave(f"Error: {place}{str(error.strerror or error).rstrip('.')}.{remedy}", FAILED)
    except ModuleNotFoundError as error:  # as on a machine that was set up only to map
        package = str(error.name).partition(".")[0]
        _leave(f"Error: {package} is not installed. Install terratutor with its dependencies: pip install .", FAILED)
    except MemoryError:
        _leave("Error: the memory ran out. Free some, or use fewer --threads, and run the same command again.", FAILED)
    except KeyboardInterrupt:
        _leave("Stopped. The same command goes on from where it was.", FAILED)
    finally:
        signal.signal(signal.SIGTERM, before)


def _leave(message: str, status: int) -> NoReturn:
    if not Team.launched().rank or status != REFUSED:
        say(message)
    sys.exit(status)


@contextmanager
def _bars() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import Progress, TaskID, TextColumn

    note = TextColumn("{task.fields[note]}", markup=False)
    bars = Progress(*Progress.get_default_columns(), note, console=Console(stderr=True), redirect_stdout=False)
    tasks: dict[str, TaskID] = {}

    def watch(stage: str, done: float, note: str) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=1, note=note)
        elif done < bars.tasks[tasks[stage]].completed:
            bars.reset(tasks[stage])
        bars.update(tasks[stage], completed=done, note=note)

    with bars, progress.watching(watch):
        yield


@contextmanager
def _log_lines() -> Iterator[None]:
    """For a log file: a line now and then."""
    started: dict[str, tuple[float, float]] = {}
    latest: dict[str, float] = {}
    last = time.monotonic()

    def watch(stage: str, done: float, note: str) -> None:
        nonlocal last
        now = time.monotonic()
        if done < latest.get(stage, 2):  # new, or begun again by a study's next run
            started[stage] = now, done
        (since, done_then), latest[stage] = started[stage], done
        if done > done_then and (now - last > _QUIET_SECONDS or (done == 1 and note)):
            minutes, seconds = divmod(round((now - since) * (1 - done) / (done - done_then)), 60)
            say(", ".join(filter(None, (f"{stage}: {done:.0%}", note, f"{minutes}:{seconds:02d} left"))))
            last = now

    with progress.watching(watch):
        yield
