"""Training in several processes, as torchrun starts them.

The first runs the command. The others only take part in its training steps, so statistics, labels, scores and
files are each made once, however many there are.
"""

import contextlib
import datetime
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from terratutor.errors import InputError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_PATIENCE = datetime.timedelta(days=7)
"""The others wait while the first labels or scores, and torchrun ends them all if one dies."""


class Team(NamedTuple):
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def launched(cls) -> "Team":
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls()
        return cls(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")))

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Have the others run a function. The caller then runs it too."""
        if self.size > 1:
            _share(("call", (function, arguments)))

    def total(self, *values: float) -> list[float]:
        """Each value summed over all the processes."""
        if self.size == 1:
            return list(values)
        import torch

        sums = torch.tensor(values, dtype=torch.float64)
        torch.distributed.all_reduce(sums)
        return sums.tolist()


def in_team(command: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Under torchrun the first process runs `command`, and every process gets its result or its refusal."""

    @functools.wraps(command)
    def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        if (team := Team.launched()).size == 1:
            return command(*arguments, **options)
        _join()
        if team.rank:
            return _follow()  # type: ignore[no-any-return]
        try:
            result = command(*arguments, **options)
        except InputError as error:
            _share(("refused", str(error)))
            raise
        _share(("done", result))
        return result

    return run


def _join() -> None:
    import atexit

    from torch import cuda, distributed

    if not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if cuda.is_available() else "gloo", timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)


def _follow() -> Any:
    while True:
        kind, content = _share(None)
        if kind == "done":
            return content
        if kind == "refused":
            raise InputError(content)
        with contextlib.suppress(InputError):  # the first meets it too, and says so next
            content[0](*content[1])


def _share(message: Any) -> Any:
    from torch import device, distributed

    box = [message]
    distributed.broadcast_object_list(box, device=device("cpu"))
    return box[0]
