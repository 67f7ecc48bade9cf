"""What privileged bands are worth on the Hérault sheets, with a tenth of the labels and with all.

python benchmarks/accuracy.py HERAULT OUTPUT [STEPS]
"""

import sys
from pathlib import Path

from measuring import row

import terratutor

METHODS = {"few-labels": "distill,control,supervised", "dataset": "supervised,distill,all-bands"}

if __name__ == "__main__":
    herault, output, steps = Path(sys.argv[1]), Path(sys.argv[2]), [*sys.argv, "2000"][3]
    for name, methods in METHODS.items():
        result = terratutor.study(herault / f"{name}.yaml", output / name, methods=methods, settings={"steps": steps})
        for arm in result.arms:
            row(name, arm.name, f"{arm.val_miou:.3f}", arm.estimate().text())
        print(*result.answers)
