"""The calibration error of some models on `test`, before and after a temperature is fitted on `val`.

python benchmarks/calibration.py DATA MODEL...
"""

import sys
import tempfile
from pathlib import Path

from measuring import row

from terratutor import evaluate
from terratutor.data.assembly import open_dataset
from terratutor.machine import cores
from terratutor.model.file import CARD, open_model, save_model
from terratutor.workflows.validation import validated

if __name__ == "__main__":
    data, *models = sys.argv[1:]
    row("Model", "Temperature", "Error on val", "Error on test", "Confidence where right", "Where wrong")
    for model in map(open_model, models):
        parts = {name: model.part(name) for name in model.checksums if name != CARD}
        with tempfile.TemporaryDirectory() as folder:
            path, raw = Path(folder, "model.ttm"), model.card.model_copy(update={"temperature": 1.0})
            for card in (raw, validated(raw, parts, open_dataset(data), path, cores(), None)):
                save_model(path, card, parts)
                val, test = (evaluate(path, data, split=split).calibration for split in ("val", "test"))
                figures = (card.temperature, val.error, test.error, test.confidence_right, test.confidence_wrong)
                row(model.path, *(f"{value:.3f}" for value in figures))
