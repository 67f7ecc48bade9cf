"""Studies, study files and plug-ins."""

import csv
import itertools
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scenes import QUICK, cli, command, describe, mapped, moved, patches, plain, stop_when, write, write_flair

import terratutor
from terratutor import InputError
from terratutor.scoring.findings import Estimate
from terratutor.training import run
from terratutor.workflows.plans import read_plan, shipped
from terratutor.workflows.recipe import Recipe, read_for_training

SET = [f"--set={key}={value}" for key, value in QUICK.items()]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Height tells the class, and `hum` nothing. Grey does too, but not in the labelled sheet."""
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    for seed, name in enumerate(("train", "more", "val", "test")):
        labels = patches(seed=seed)[1]
        grey = 10 * random.integers(1, 4, labels.shape) if name == "train" else 40 - 10 * labels
        bands = np.stack([grey, 50 * labels, random.integers(0, 99, labels.shape)]).astype(np.uint8)
        write(folder / f"{name}.tif", bands, moved(100 * seed), names=["grey", "height", "hum"])
        write(folder / f"{name}-labels.tif", labels, moved(100 * seed))
    splits = {name: {"images": f"{name}.tif", "labels": f"{name}-labels.tif"} for name in ("train", "val", "test")}
    classes = {1: "<b>$x$</b>", 2: "=1+1", 3: "c"}
    return describe(folder, privileged=["height", "hum"], unlabelled="more.tif", classes=classes, **splits)


def rows_of(folder):
    return list(csv.DictReader((folder / "results.csv").read_text(encoding="utf-8").splitlines()))


def test_the_interval_is_students():
    assert Estimate.of([1, 2, 3]) == pytest.approx((2, 4.3027 / 3**0.5), abs=1e-4)
    assert Estimate.of([1]) == (1, None)


def test_a_band_study_finds_the_band_that_helps(tmp_path, data):
    result = terratutor.study(data, tmp_path, each_band=True, settings=QUICK | {"steps": 120}, device="cpu")
    assert result.answers[0].startswith("Privileged bands helped: taught by height")
    assert ["height is the band most worth" in answer for answer in result.answers[1:]] == [True, True]
    rows = rows_of(tmp_path)
    assert [row["seed"] for row in rows] == ["0", "1", "2"] * 6
    assert {row["steps"] for row in rows} == {"120"}
    assert "&lt;b&gt;$x$" in result.report.read_text()
    assert terratutor.evaluate(tmp_path / "runs/control-seed1/model.ttm", data).miou == float(rows[4]["miou"])


def test_teachers_are_shared_and_charged_for(tmp_path, data, monkeypatch):
    trained, fit = [], run.fit
    monkeypatch.setattr(run, "fit", lambda *given: trained.append(given[2].name) or fit(*given))
    plan = {
        "runs": {
            "plain": "distill",
            "soft": {"method": "distill", "settings": {"distill.weight": 0.4}},
            "all-bands": None,
            "naive": None,
            "metadata": None,
        },
        "ensembles": {"<i>both</i>": {"plain": 1, "all-bands": 2}, "none": {"metadata": 1}},
        "groups": {"first": [1, "C"]},
    }
    (tmp_path / "plan.yaml").write_text(yaml.safe_dump(plan, sort_keys=False))
    result = terratutor.study(data, tmp_path, plan=tmp_path / "plan.yaml", seeds=1, settings=QUICK, split="val")
    assert trained == ["teacher", "student", "student", "model"]
    rows = {row["method"]: row for row in rows_of(tmp_path)}
    assert {name: row["steps"] for name, row in rows.items()} == dict.fromkeys(list(plan["runs"])[:4], "40") | {
        "<i>both</i>": "80"
    }
    assert {row["split"] for row in rows.values()} == {"val"}
    soft = rows["soft"]
    assert float(soft["miou first"]) == pytest.approx((float(soft["iou 1 <b>$x$</b>"]) + float(soft["iou 3 c"])) / 2)
    assert list(result.skipped) == ["metadata", "none"]
    assert "needs each image&#39;s metadata" in result.report.read_text()
    alone = terratutor.train(data, tmp_path / "alone", method="distill", settings=QUICK | {"distill.weight": 0.4})
    assert terratutor.info(alone.model).scores["val"].miou == float(soft["miou"])


def test_a_method_that_cannot_be_scored_on_test_is_skipped(tmp_path):
    image, labels = patches(seed=1)
    write(tmp_path / "test.tif", image[:2], moved(100), names=["red", "green"])
    write(tmp_path / "truth.tif", labels, moved(100))
    data = plain(tmp_path, privileged=["blue"], test={"images": "test.tif", "labels": "truth.tif"})
    result = terratutor.study(data, tmp_path / "out", methods="supervised,all-bands", seeds=1, settings=QUICK)
    assert "which `test` lacks" in result.skipped["all-bands"]


def test_a_killed_study_goes_on(tmp_path, data):
    def arguments(name):
        return ["study", data, "-o", tmp_path / name, "--methods=control,distill", "--seeds=2", *SET]

    first = tmp_path / "killed/runs/distill-seed0/scores.json"
    stop_when(arguments("killed"), first.exists, signal.SIGKILL)
    done = (tmp_path / "killed/runs/control-seed0/model.ttm").stat().st_mtime_ns
    assert [cli(*arguments(name)).exit_code for name in ("killed", "whole", "whole")] == [0, 0, 2]
    assert (tmp_path / "killed/runs/control-seed0/model.ttm").stat().st_mtime_ns == done
    assert [r["miou"] for r in rows_of(tmp_path / "killed")] == [r["miou"] for r in rows_of(tmp_path / "whole")]


def test_minutes_are_shared_equally(tmp_path, data, monkeypatch):
    ticks = itertools.count()  # half a second to each reading of the clock
    monkeypatch.setattr("terratutor.training.budget.time", SimpleNamespace(monotonic=lambda: next(ticks) / 2))
    settings = {key: value for key, value in QUICK.items() if key != "steps"}
    result = terratutor.study(data, tmp_path, methods="all-bands,naive", seeds=1, minutes=1.5, settings=settings)
    shared, charged = (arm.trials[0] for arm in result.arms)
    assert (charged.steps, charged.seconds) == (shared.steps, pytest.approx(shared.seconds, abs=5))
    assert 40 < shared.seconds < 90
    assert "cannot say whether they help" in result.answers[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "supervized"}, "Did you mean 'supervised'"),
        ({"methods": "satellite"}, "can feed none of the methods. satellite: This method needs"),
        ({"plan": "table-99"}, "one of table-1, table-2"),
        ({"seeds": 0}, "--seeds is 0"),
        ({"methods": "all", "each_band": True}, "Keep one"),
        ({"minutes": 0.001, "settings": {"network": "pixel"}}, "too few for 12 runs"),
        ({"methods": "no_such_module:Thing"}, "cannot be loaded"),
        ({"methods": "json:JSONDecoder"}, "is no Method"),
    ],
)
def test_refusals(tmp_path, data, options, message):
    with pytest.raises(InputError, match=message):
        terratutor.study(data, tmp_path / "out", **{"settings": QUICK} | options)
    assert not list(tmp_path.rglob("*.*"))


def test_every_table_of_the_thesis_has_a_study_file_that_flair_can_feed(tmp_path):
    tables, data = shipped(), read_for_training(write_flair(tmp_path))
    assert list(tables) == [f"table-{number}" for number in range(1, 41) if number != 35]
    for plan in map(read_plan, set(tables.values())):
        plan.group_codes(data[0].dataset.legend)
        for name, entry in plan.runs.items():
            recipe = Recipe.of(*data, entry.method, plan.preset, plan.overrides(name, {}, False))
            assert recipe.settings.epochs / len([stage for stage in recipe.stages if stage.share]) in (200, 300)


def test_a_table_of_the_thesis_runs_at_a_small_size(tmp_path):
    small = {"steps": 4, "crop": 32, "batch": 2, "encoder": "test_resnet", "pretrained": False}
    result = terratutor.study(write_flair(tmp_path), tmp_path / "out", plan="table-16", settings=small, device="cpu")
    assert [(arm.published, arm.trials[0].seed) for arm in result.arms] == [
        (p, 42) for p in (0.543, 0.545, 0.558, 0.554)
    ]
    assert "miou NIR classes" in rows_of(tmp_path / "out")[0]


def test_the_plug_ins_of_the_docs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
    (tmp_path / "vigour.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    flair, settings = write_flair(tmp_path / "flair"), QUICK | {"network": "vigour:Dilated", "crop": 32, "steps": 60}
    result = terratutor.train(flair, tmp_path / "run", method="vigour:Vigour", settings=settings, device="cpu")
    assert result.scores.miou > 0.9

    image = write(tmp_path / "image.tif", patches()[0])
    subprocess.run(command("predict", result.model, image, "-o", tmp_path / "alone.tif"), check=True)
    assert (mapped(result.model, image) == patches()[1]).mean() > 0.9
    del sys.modules["vigour"]
    with pytest.raises(InputError, match="not let import code"):
        terratutor.train(flair, tmp_path / "student", settings=QUICK | {"distill.teacher": result.model})
