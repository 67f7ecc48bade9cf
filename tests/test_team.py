"""Training in two real processes."""

import json
import subprocess
import sys

from scenes import QUICK, learn, write_flair

import terratutor

SCRIPT = """
import json, os, sys, terratutor
from pathlib import Path

folder, quick, found = Path(sys.argv[1]), json.loads(sys.argv[2]), {}
soft = {"distill.weight": 0.4, "distill.student": "noise"}
for name, method, more in (("distill", None, soft), ("gen", "generate-two-step", {}), ("meta", "metadata", {})):
    run = terratutor.train(folder, folder / name, method=method, settings=quick | more, device="cpu")
    found[name] = run.scores.miou
found["clean"] = terratutor.clean(folder, folder / "clean", rule=2, settings=quick, device="cpu").scores.miou
timed = {key: value for key, value in quick.items() if key != "steps"}
terratutor.train(folder, folder / "timed", method="supervised", minutes=0.05, settings=timed, device="cpu")
try:
    terratutor.train(folder, folder / "odd", settings=quick | {"batch": 5}, device="cpu")
except terratutor.InputError as error:
    found["refusal"] = str(error)
(folder / f"rank{os.environ['RANK']}.json").write_text(json.dumps(found))
"""


def test_two_processes_train_one_model_with_the_statistics_and_scores_of_one(tmp_path):
    flair, script = write_flair(tmp_path / "flair"), tmp_path / "script.py"
    script.write_text(SCRIPT)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run([*launch, script, flair, json.dumps(QUICK)], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr[-3000:]
    first, second = (json.loads((flair / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    assert "2 processes share it" in first.pop("refusal")
    assert min(first.values()) > 0.9

    together, alone = terratutor.info(flair / "distill/model.ttm"), terratutor.info(learn(flair).model)
    assert together.bands == alone.bands
    assert [stage["steps"] for stage in together.provenance["stages"]] == [16, 24]
    assert terratutor.evaluate(flair / "distill/model.ttm", flair).miou == first["distill"]
