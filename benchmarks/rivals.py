"""TorchGeo's default segmentation task and the thesis' recipe, beside the default with a fifth of their time.

    python benchmarks/rivals.py HERAULT OUTPUT --peer PEER_PYTHON [--minutes 50] [--only torchgeo,thesis,default]

PEER_PYTHON is the interpreter of an environment with TorchGeo 0.8.1. Its task has its own defaults: a U-Net on an
untrained ResNet-50, cross-entropy, and AdamW at 0.001. It gets eight flipped crops of 256 px a step, cut in memory,
keeps its best weights on validation, and is not charged for validating or for mapping the test sheets.
"""

import argparse
import json
import time
from pathlib import Path

from measuring import last_number, measure, processor, row, run_step, step, terratutor

CLASSES, SCORED, CROP, BATCH, VALIDATIONS = 20, slice(1, 12), 256, 8, 5


def run_torchgeo(herault, minutes):
    import numpy as np
    import rasterio
    import torch
    from torchgeo.trainers import SemanticSegmentationTask

    def sheets(split):
        for path in sorted(Path(herault, split, "images").glob("*.tif")):
            with rasterio.open(path) as image, rasterio.open(path.parents[1] / "labels" / path.name) as labels:
                yield torch.from_numpy(np.concatenate([image.read([1, 2, 3]), labels.read()]))

    train, random = list(sheets("train")), np.random.default_rng(0)
    std, mean = torch.std_mean(torch.cat([sheet[:3].flatten(1) for sheet in train], 1).float(), 1)

    def logits(crops):
        return task((crops[:, :3] - mean[:, None, None]) / std[:, None, None])

    def crop():
        sheet = train[random.integers(len(train))]
        top, left = (random.integers(side - CROP + 1) for side in sheet.shape[1:])
        return sheet[:, top : top + CROP, left : left + CROP].flip([axis for axis in (1, 2) if random.random() < 0.5])

    @torch.no_grad()
    def miou(split):
        task.eval()
        pairs = torch.cat([(s[3].long() * CLASSES + logits(s[None])[0].argmax(0)).ravel() for s in sheets(split)])
        counts = pairs.bincount(minlength=CLASSES**2).view(CLASSES, CLASSES)
        counts[0] = 0
        return float((counts.diag() / (counts.sum(0) + counts.sum(1) - counts.diag()))[SCORED].nanmean())

    torch.manual_seed(0)
    task, kept = SemanticSegmentationTask(num_classes=CLASSES, ignore_index=0), []
    optimizer = task.configure_optimizers()["optimizer"]
    for _ in range(VALIDATIONS):
        task.train()
        end = time.monotonic() + 60 * float(minutes) / VALIDATIONS
        while time.monotonic() < end:
            crops = torch.stack([crop() for _ in range(BATCH)])
            optimizer.zero_grad()
            task.criterion(logits(crops), crops[:, 3].long()).backward()
            optimizer.step()
        kept.append((miou("val"), {key: value.clone() for key, value in task.state_dict().items()}))
    task.load_state_dict(max(kept, key=lambda pair: pair[0])[1])
    print(miou("test"))


def ours(arguments, name, minutes, *options):
    run = arguments.output / name
    measure(terratutor("train", arguments.herault / "dataset.yaml", "-o", run, "--minutes", minutes, *options))
    return json.loads((run / "scores.json").read_text())["miou"]


if __name__ == "__main__":
    run_step(globals())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("herault", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--minutes", type=float, default=50)
    parser.add_argument("--only", default="torchgeo,thesis,default")
    arguments = parser.parse_args()
    print(processor())
    for name in arguments.only.split(","):
        minutes = arguments.minutes / (5 if name == "default" else 1)
        if name == "torchgeo":
            score = last_number(
                measure(step(__file__, "run_torchgeo", arguments.herault, minutes, python=arguments.peer))
            )
        else:
            score = ours(arguments, name, minutes, *(["--preset", "thesis"] if name == "thesis" else []))
        row(name, f"{minutes:g} min", f"{score:.3f}")
