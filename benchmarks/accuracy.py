"""Test mIoU on the Hérault sheets, from RGB alone, at ten minutes a run.

python benchmarks/accuracy.py HERAULT OUTPUT [SEED]
"""

import json
import sys
from pathlib import Path

from measuring import measure, processor, row, terratutor

RUNS = {"dataset.yaml": ("distill", "control", "supervised"), "few-labels.yaml": ("distill", "control")}

if __name__ == "__main__":
    herault, output, seed = Path(sys.argv[1]), Path(sys.argv[2]), [*sys.argv, "0"][3]
    print(processor())
    for name, methods in RUNS.items():
        for method in methods:
            run = output / f"{Path(name).stem}-{method}-{seed}"
            cost = measure(
                terratutor("train", herault / name, "-o", run, "--minutes", 10, "--method", method, "--seed", seed)
            )
            row(name, method, f"{json.loads((run / 'scores.json').read_text())['miou']:.3f}", f"{cost.seconds:.0f} s")
