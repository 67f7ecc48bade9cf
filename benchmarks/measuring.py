"""What the benchmarks share. They run on Linux or macOS, and want the machine to themselves."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def terratutor(*arguments):
    return [sys.executable, "-m", "terratutor", *arguments]


def measure(command, repeats=1):
    """The median wall time of a whole command, with its peak memory."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            costs.append(Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6), output.read()))
        if status:
            sys.exit(f"{command} failed:\n{costs[-1].output[-3000:]}")
    return sorted(costs)[repeats // 2]


def step(script, name, *arguments, python=sys.executable):
    """The command that runs one function of a benchmark in a fresh process."""
    return [python, script, "--step", name, *arguments]


def run_step(functions):
    """In such a process, call the function and leave."""
    if sys.argv[1:2] == ["--step"]:
        functions[sys.argv[2]](*sys.argv[3:])
        sys.exit()


def last_number(cost):
    return float(cost.output.split()[-1])


def processor():
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    features = [flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx512_bf16") if flag in info]
    return f"{name[1] if name else platform.processor()}, {os.cpu_count()} cores, {' '.join(features)}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
