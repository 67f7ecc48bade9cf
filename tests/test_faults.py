"""Every command that writes, in real processes: killed at random, on a full disk, and twice at once."""

import hashlib
import json
import os
import random
import re
import shutil
import signal
import sys
import time
import zipfile

import pyogrio
import pytest
import torch
from scenes import QUICK, RGB, describe, patches, read, write
from segmentation_models_pytorch import Unet

if sys.platform != "linux":
    pytest.skip("needs Linux's signals and limits", allow_module_level=True)

from processes import Command

SETTINGS = " ".join(f"--set {key}={value}" for key, value in (QUICK | {"checkpoint_seconds": 0.05}).items())
COMMANDS = {
    "train": (f"train ../dataset.yaml -o run --method control {SETTINGS}", 7),
    "clean": (f"clean ../dataset.yaml -o run --rule 2 --rounds 1 {SETTINGS}", 6),
    "study": (f"study ../dataset.yaml -o run --methods supervised --seeds 2 {SETTINGS}", 5),
    "demo": ("demo -o run --minutes 0.02", 3),
    "predict": ("predict ../model.ttm ../large.tif -o map.tif --confidence --polygons --areas --preview", 10),
    "change": ("change ../first.tif ../second.tif -o change.tif --min-area 20", 4),
    "check": ("check ../dataset.yaml --preview labels.png", 2),
    "evaluate": ("evaluate ../model.ttm ../dataset.yaml --report report.html", 2),
    "assess": ("assess ../first.tif ../second.tif --report report.html", 2),
    "sample": ("sample ../first.tif -o points.gpkg", 2),
    "bounds": ("bounds ../dataset.yaml --features bands --one-shot --report report.html", 2),
    "export": ("export ../model.ttm -o model.onnx", 3),
    "import": ("import ../unet.pth -o model.ttm --mean 100,100,100 --std 50,50,50", 2),
}
"""Each with the number of its kills."""

ROUNDS = range(int(os.environ.get("KILL_ROUNDS", "1")))
every_command = pytest.mark.parametrize("name", COMMANDS)


@pytest.fixture(scope="module")
def inputs(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    shutil.copy(model, folder / "model.ttm")
    for name, values in zip(("image.tif", "labels.tif"), patches(), strict=True):
        write(folder / name, values)
    describe(folder)
    write(folder / "large.tif", patches(400, 600)[0], names=RGB)
    for seed, name in enumerate(("first.tif", "second.tif")):
        write(folder / name, patches(1200, 1200, seed)[1])
    torch.save(Unet("resnet18", encoder_weights=None, classes=3).state_dict(), folder / "unet.pth")
    before = contents(folder)
    yield folder
    assert {name: meaning(folder / name) for name in before} == before


def start(name, folder, **limits):
    folder.mkdir(exist_ok=True)
    return Command(*COMMANDS[name][0].split(), folder=folder, **limits)


def meaning(path):
    """What a whole file holds, less the times in it. A part of one raises, or gives something else."""
    match path.suffix:
        case ".tif":
            content = read(path, None).tobytes()
        case ".gpkg":
            content = repr([column.tolist() for column in pyogrio.raw.read(path)[3]]).encode()
        case ".ttm":
            with zipfile.ZipFile(path) as archive:
                assert archive.testzip() is None
                content = archive.read("weights.safetensors")
        case ".json":
            content = re.sub(rb'"datetime": "[^"]*"', b"", json.dumps(json.loads(path.read_bytes())).encode())
        case ".html":
            content = path.read_bytes().rstrip()[-7:]
        case ".csv" if path.name == "results.csv":
            content = repr([line.split(",")[:3] for line in path.read_text().splitlines()]).encode()
        case _:
            content = path.read_bytes()
    return hashlib.sha256(content).hexdigest()


def contents(folder, hidden=False):
    names = (path.relative_to(folder) for path in folder.rglob("*"))
    shown = [name for name in names if hidden or not any(part.startswith(".") for part in name.parts)]
    return {name: meaning(folder / name) if (folder / name).is_file() else None for name in shown}


@pytest.fixture(scope="module")
def undisturbed(inputs):
    """A command's seconds and outputs."""
    known = {}

    def run(name):
        if name not in known:
            command, began = start(name, inputs / name), time.monotonic()
            status, message = command.wait()
            assert status == 0, message
            known[name] = time.monotonic() - began, contents(inputs / name, hidden=True)
        return known[name]

    return run


def alike(name, found):
    """The demo trains by the clock, so its files are only whole, and not the same."""
    return dict.fromkeys(found) if name == "demo" else found


def assert_finishes(name, folder, expected):
    status, message = start(name, folder).wait()
    assert status == 0 or "exists" in message, message  # the last attempt may have been stopped as it left
    assert alike(name, contents(folder, hidden=True)) == alike(name, expected)


def test_there_are_fifty_kills():
    assert sum(kills for _, kills in COMMANDS.values()) == 50


@every_command
@pytest.mark.parametrize("seed", ROUNDS)
def test_kills_at_random_moments_leave_no_false_output_and_lose_nothing(inputs, undisturbed, name, seed):
    (seconds, expected), folder, chance = undisturbed(name), inputs / f"{name}-killed", random.Random(f"{name}{seed}")
    shutil.rmtree(folder, ignore_errors=True)
    for kill in range(COMMANDS[name][1]):
        how = signal.SIGKILL if kill % 3 < 2 else chance.choice([signal.SIGTERM, signal.SIGINT])
        while not start(name, folder).stop(chance.uniform(0, seconds), how) or contents(folder) == expected:
            assert_finishes(name, folder, expected)
            shutil.rmtree(folder)
            seconds *= 0.9
        assert alike(name, contents(folder)).items() <= alike(name, expected).items()
    assert_finishes(name, folder, expected)


@every_command
def test_a_full_disk_gives_one_message_and_the_same_command_then_finishes(inputs, undisturbed, name):
    expected, folder = undisturbed(name)[1], inputs / f"{name}-full"
    largest = max(path.stat().st_size for path in (inputs / name).rglob("*"))
    status, message = start(name, folder, file_bytes=largest * 2 // 3).wait()
    assert (status, message.count("Error:"), "Traceback" in message) == (1, 1, False), message
    assert "room on the disk" in message
    assert alike(name, contents(folder)).items() < alike(name, expected).items()
    assert_finishes(name, folder, expected)


@every_command
def test_of_two_runs_into_one_place_one_finishes_and_the_other_is_refused(inputs, undisturbed, name):
    expected, folder = undisturbed(name)[1], inputs / f"{name}-twice"
    (first, _), (second, message) = sorted(run.wait() for run in [start(name, folder), start(name, folder)])
    assert (first, second) == (0, 2), message
    assert "Another run" in message or "exists" in message
    assert alike(name, contents(folder, hidden=True)) == alike(name, expected)


@every_command
def test_finished_outputs_are_kept_and_an_unwritable_place_is_refused(inputs, undisturbed, name):
    expected = undisturbed(name)[1]
    status, message = start(name, inputs / name).wait()
    assert (status, "--overwrite" in message, contents(inputs / name, hidden=True)) == (2, True, expected)

    words = re.sub(r"(-o|--report|--preview) (?=\w)", r"\1 ../image.tif/", COMMANDS[name][0]).split()
    status, message = Command(*words, folder=inputs / name).wait()
    assert (status, "not a folder that you can write in" in message) == (2, True), message
