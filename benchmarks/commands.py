"""Every command and its Python function, on a generated town and on one with ten times the pixels.

    python benchmarks/commands.py [--only predict,assess] [--side 2048]

Training has a few steps of an untrained network, so that its row shows what the steps do not: reading, scoring
and packaging. Each run starts with an empty cache. A function's time leaves out only the start of Python.
"""

import argparse
import math
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measuring import last_number, measure, processor, row, run_step, step, terratutor

FEW_STEPS = {"steps": 20, "pretrained": False, "encoder": "convnext_atto.d2_in1k"}
CALLS = {
    "check": (["town/dataset.yaml"], {"preview": "out/labels.png"}),
    "train": (["town/dataset.yaml"], {"output": "out/run", "settings": FEW_STEPS}),
    "clean": (["town/dataset.yaml"], {"output": "out/run", "settings": FEW_STEPS}),
    "study": (["town/dataset.yaml"], {"output": "out/run", "methods": "control", "seeds": 1, "settings": FEW_STEPS}),
    "evaluate": (["model.ttm", "town/dataset.yaml"], {"report": "out/report.html"}),
    "predict": (["model.ttm", "town/town.tif"], {"output": "out/map.tif", "confidence": True, "areas": True}),
    "assess": (["second.tif", "town/train-labels.tif"], {"report": "out/report.html"}),
    "change": (["town/train-labels.tif", "second.tif"], {"output": "out/change.tif", "min_area": 10}),
    "sample": (["second.tif"], {"output": "out/points.gpkg"}),
    "bounds": (["town/dataset.yaml"], {"features": "bands"}),
    "import": (["unet.pth"], {"output": "out/model.ttm", "data": "town/dataset.yaml"}),
    "export": (["model.ttm"], {"output": "out/model.onnx"}),
    "info": (["model.ttm"], {}),
}


def prepare(side):
    """The town is drawn once and repeated, and labelled all over."""
    import numpy as np
    import segmentation_models_pytorch as smp
    import torch
    from affine import Affine

    import terratutor
    from terratutor.data.town import BANDS, draw_town, write_town
    from terratutor.geo.cog import write_part

    def write(name, values, place, scale=1.0, names=()):
        size = int(int(side) * scale)
        values = np.pad(values, ((0, 0), (0, size), (0, size)), "wrap")[:, :size, :size]
        transform = Affine(0.5, 0, 400_000 + 20_000 * place, 0, -0.5, 4_800_000)
        write_part(Path(name), values, names, crs="EPSG:32631", transform=transform, compress="deflate")

    data = write_town(Path("town"), side=256)
    for place, (split, scale) in enumerate({"train": 1, "val": 0.5, "test": 0.5}.items()):
        bands, labels = draw_town(512, 10 + place)
        write(f"town/{split}.tif", bands, place, scale, BANDS)
        write(f"town/{split}-labels.tif", labels[None], place, scale)
    write("town/town.tif", bands[:3], 3, names=BANDS[:3])
    write("second.tif", labels[None], 0)
    torch.save(smp.Unet("resnet18", encoder_weights=None, classes=6).state_dict(), "unet.pth")
    if not Path("model.ttm").exists():
        settings = FEW_STEPS | {"steps": 100, "batch": 4}
        shutil.copy(terratutor.train(data, "first", method="supervised", settings=settings).model, "model.ttm")


def call(name):
    start = time.perf_counter()
    import terratutor

    arguments, options = CALLS[name]
    getattr(terratutor, "import_model" if name == "import" else name)(*arguments, **options)
    print(time.perf_counter() - start)


def command_line(name):
    words, options = [name, *CALLS[name][0]], CALLS[name][1]
    for key, value in options.items():
        if key == "settings":
            words += [f"--set={key}={item}" for key, item in value.items()]
        else:
            words.append(f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return terratutor(*words)


def afresh(command):
    for folder in ("out", "cache/chunks"):
        shutil.rmtree(folder, ignore_errors=True)
    return measure(command)


if __name__ == "__main__":
    run_step(globals())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default=",".join(CALLS))
    parser.add_argument("--side", type=int, default=1280)
    arguments, script = parser.parse_args(), Path(__file__).absolute()
    print(processor())
    row("`--help`", f"{measure(terratutor('--help'), 5).seconds:.2f} s")
    row("`import terratutor`", f"{measure([sys.executable, '-c', 'import terratutor'], 5).seconds:.2f} s")
    cells = {name: [] for name in arguments.only.split(",")}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["TERRATUTOR_CACHE"] = str(Path("cache").absolute())
        for side in (arguments.side, round(arguments.side * math.sqrt(10))):
            measure(step(script, "prepare", side))
            for name, found in cells.items():
                cost, seconds = afresh(command_line(name)), last_number(afresh(step(script, "call", name)))
                found += [f"{cost.seconds:.1f}", f"{seconds:.1f}", f"{cost.megabytes:.0f}"]
    row("Command", *(f"{size}: {what}" for size in ("Small", "Large") for what in ("command, s", "function, s", "MB")))
    for name, found in cells.items():
        row(f"`{name}`", *found)
