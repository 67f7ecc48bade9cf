"""The command line in real processes, which start at once as they are forked from one that has loaded everything.

Their demo is a small one.
"""

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from scenes import QUICK

from terratutor.cli.main import main
from terratutor.workflows import demo

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(f"terratutor.workflows.{name}" for name in ("trials", "cleaned", "import_model", "bounds", "assess", "demo")),
        *("terratutor.cli.main", "terratutor.report.assessment", "torch._dynamo", "torch.onnx", "pyogrio", "timm"),
        *("segmentation_models_pytorch", "pytest"),
    ]
)


class Command:
    """`file_bytes` fails writes as a full disk does, and `more_memory` caps the process' growth, in bytes."""

    def __init__(self, *arguments, folder, **limits):
        self._messages = tempfile.NamedTemporaryFile()  # noqa: SIM115
        words = [str(word) for word in arguments]
        self.process = _FORKS.Process(target=_run, args=(words, folder, self._messages.name), kwargs=limits)
        self.process.start()

    def wait(self, seconds=120):
        """The exit status, and all that it wrote."""
        self.process.join(seconds)
        hung = self.process.is_alive()
        self.process.kill()
        assert not hung
        return self.process.exitcode, Path(self._messages.name).read_text()

    def stop(self, after, how=signal.SIGKILL):
        """Whether it was still running after so many seconds."""
        self.process.join(after)
        if self.process.is_alive():
            os.kill(self.process.pid, how)
        return self.wait()[0] != 0


def _run(words, folder, messages, file_bytes=None, more_memory=None):
    os.chdir(folder)
    output = os.open(messages, os.O_WRONLY)
    os.dup2(output, 1)
    os.dup2(output, 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))
    if more_memory:
        cap = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize() + more_memory
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    demo.write_town = partial(demo.write_town, side=240)
    demo._SETTINGS = QUICK | {"steps": None}
    sys.argv[1:], sys.dont_write_bytecode = words, True
    main()
