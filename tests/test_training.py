import csv
import json
import signal
import subprocess
import zipfile

import numpy as np
import pytest
import torch
from affine import Affine
from scenes import (
    QUICK,
    RGB,
    cli,
    command,
    describe,
    learn,
    mapped,
    moved,
    patches,
    plain,
    stop_when,
    unit,
    write,
    write_flair,
)

import terratutor
from terratutor import InputError
from terratutor.data.legend import UNKNOWN
from terratutor.data.sampling import Sampler
from terratutor.data.town import BANDS, draw_town
from terratutor.networks.catalogue import new_network
from terratutor.training import budget
from terratutor.training.augmentation import augment
from terratutor.training.batch import Batch
from terratutor.training.inference import Classifier
from terratutor.training.settings import Settings
from terratutor.training.teaching import label_ground
from terratutor.workflows.recipe import read_for_training

IMAGE, LABELS = patches()


def weights(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("weights.safetensors")


def test_training_learns_and_writes_its_run(town_run):
    folder, card = town_run.model.parent, terratutor.info(town_run.model)
    assert sorted(path.name for path in folder.iterdir()) == [
        "model.ttm",
        "report.html",
        "scores.json",
        "settings.json",
    ]
    assert town_run.scores.accuracy > 0.6  # the commonest class is a third of the town
    assert json.loads((folder / "scores.json").read_text())["miou"] == card.scores["test"].miou == town_run.scores.miou
    assert [stage["bands"] for stage in card.provenance["stages"]] == [list(BANDS), list(RGB)]
    assert str(folder.parent) not in card.model_dump_json()


def test_the_students_map_cannot_depend_on_a_privileged_band(town_run, tmp_path):
    bands = draw_town(128, 9)[0]
    first = mapped(town_run.model, write(tmp_path / "a.tif", bands, names=BANDS))
    scrambled = bands.astype(np.float32)
    scrambled[3], scrambled[4] = 255 - bands[3], np.nan
    np.testing.assert_array_equal(mapped(town_run.model, write(tmp_path / "b.tif", scrambled, names=BANDS)), first)
    np.testing.assert_array_equal(mapped(town_run.model, write(tmp_path / "c.tif", bands[:3])), first)


@pytest.mark.parametrize(
    ("method", "settings", "stages"),
    [
        ("supervised", {}, [["red", "green"]]),
        ("supervised", {"inputs": "Blue"}, [["blue"]]),
        ("all-bands", {}, [list(RGB)]),
        ("control", {}, [["red", "green"], ["red", "green"]]),
        (None, {}, [list(RGB), ["red", "green"]]),
        (
            "distill",
            {"distill.teacher": "privileged", "distill.weight": 0.4, "distill.representation": "kl"},
            [["blue"], ["red", "green"]],
        ),
    ],
)
def test_each_method_sees_its_bands_at_equal_effort(tmp_path, method, settings, stages):
    result = learn(plain(tmp_path, privileged=["blue"]), method, steps=100, **settings)
    record = terratutor.info(result.model).provenance["stages"]
    assert [stage["bands"] for stage in record] == stages
    assert sum(stage["steps"] for stage in record) == 100
    assert result.scores.miou > 0.9


def test_the_teacher_passes_on_what_only_unlabelled_ground_shows(tmp_path):
    """In the labelled sheet grey says nothing of the class. Elsewhere it does, and height always does."""
    write(
        tmp_path / "image.tif",
        np.stack([10 * np.random.default_rng(0).integers(1, 4, LABELS.shape), 50 * LABELS]).astype(np.uint8),
    )
    write(tmp_path / "labels.tif", LABELS)
    for name, seed in (("more", 1), ("test", 2), ("val", 3)):
        labels = patches(seed=seed)[1]
        write(
            tmp_path / f"{name}.tif",
            np.stack([np.array([0, 30, 20, 10], np.uint8)[labels], 50 * labels]),
            moved(100 * seed),
        )
        write(tmp_path / f"{name}-labels.tif", labels, moved(100 * seed))
    splits = {name: {"images": f"{name}.tif", "labels": f"{name}-labels.tif"} for name in ("val", "test")}
    data = describe(tmp_path, bands=["grey", "height"], privileged=["height"], unlabelled="more.tif", **splits)
    assert learn(data, steps=200).scores.miou == 1
    assert learn(data, "control", steps=200).scores.miou < 0.7


def test_the_teacher_keeps_the_users_labels_and_stays_off_scored_ground(tmp_path):
    data = plain(
        tmp_path, test={"images": "image.tif", "labels": "test.tif"}, val={"images": "image.tif", "labels": "val.tif"}
    )
    for name, columns in (("labels", slice(16)), ("val", slice(16, 24)), ("test", slice(48, 64))):
        part = np.zeros_like(LABELS)
        part[:, columns] = LABELS[:, columns]
        write(tmp_path / f"{name}.tif", part, nodata=0)
    cache, found = read_for_training(data)
    teacher = new_network(Settings(network="pixel").architecture, {"image": list(found.bands.values())}, 3, False)
    (taught,) = label_ground([teacher], Classifier(cache, None), tmp_path / "taught", lambda _: False).values()
    labels = np.load(taught.path)
    np.testing.assert_array_equal(labels[:, :16] + 1, LABELS[:, :16])
    assert np.flatnonzero((labels == UNKNOWN).any(axis=0)).tolist() == [*range(16, 24), *range(48, 64)]


def test_statistics_come_from_the_training_split_alone(tmp_path):
    write(tmp_path / "v.tif", IMAGE // 2, moved(100))
    write(tmp_path / "vl.tif", LABELS, moved(100))
    _, found = read_for_training(plain(tmp_path, val={"images": "v.tif", "labels": "vl.tif"}))
    assert (found.bands["red"].mean, found.bands["red"].std) == pytest.approx((IMAGE[0].mean(), IMAGE[0].std()))


def test_every_band_and_the_labels_get_one_view_and_only_colours_are_jittered():
    labels = torch.arange(64 * 36).reshape(64, 6, 6) % 200
    batch = Batch(unit((*RGB, "height")), labels[:, None].repeat(1, 4, 1, 1).float(), labels.to(torch.uint8))
    augment(batch, Settings(jitter_chance=1), np.random.default_rng(0))
    assert torch.equal(batch.values[:, 3], batch.labels.float())
    assert not torch.equal(batch.labels.long(), labels)
    assert 0 < (batch.values[:, 0] - batch.values[:, 3]).abs().max() < 45


def test_satellite_defaults_keep_a_river_one_pixel_wide(tmp_path):
    random, place = np.random.default_rng(0), Affine(10, 0, 500_000, 0, -10, 4_800_000)
    truth = np.ones((64, 64), np.uint8)
    truth[44:, 44:], truth[np.arange(40), np.arange(40) // 2 + 20] = 2, 2
    image = (np.array([[0, 900, 200], [0, 3000, 400]])[:, truth] + random.normal(0, 60, (2, 64, 64))).astype(np.int16)
    labels = np.zeros_like(truth)
    labels[48:60, 4:16], labels[48:60, 48:60] = 1, 2
    write(tmp_path / "labels.tif", labels, place, nodata=0)
    path = write(tmp_path / "image.tif", image, place)
    result = terratutor.train(describe(tmp_path), tmp_path / "run", settings={"steps": 150})
    np.testing.assert_array_equal(mapped(result.model, path), truth)


def test_dense_satellite_labels_get_context_at_full_resolution(tmp_path):
    truth, place = np.ones((64, 64), np.uint8), Affine(10, 0, 500_000, 0, -10, 4_800_000)
    truth[::9], truth[np.arange(64), np.arange(64)] = 2, 2
    image = write(tmp_path / "image.tif", (np.array([0, 900, 200], np.int16)[truth] + IMAGE[0, 0] % 9), place)
    write(tmp_path / "labels.tif", truth, place)
    settings = {"steps": 60, "batch": 2, "pretrained": False, "learning_rate": 0.02, "int8": False}
    model = terratutor.train(describe(tmp_path), tmp_path / "run", settings=settings).model
    assert terratutor.info(model).architecture.network == "fine"
    assert (mapped(model, image) == truth).mean() > 0.995


def test_a_teacher_that_stops_early_leaves_its_steps_to_the_student(tmp_path, monkeypatch):
    monkeypatch.setattr("terratutor.training.run._LEAST_CAP", 7)
    result = learn(plain(tmp_path, privileged=["blue"]), **{"distill.teacher_epochs": 1})
    assert [stage["steps"] for stage in terratutor.info(result.model).provenance["stages"]] == [7, 33]


def test_minutes_are_shared_among_the_stages(tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(budget.Clock, "__call__", lambda _: next(ticks) / 2)
    settings = {key: value for key, value in QUICK.items() if key != "steps"}
    result = terratutor.train(plain(tmp_path, privileged=["blue"]), tmp_path / "run", minutes=3, settings=settings)
    teacher, student = (stage["steps"] for stage in terratutor.info(result.model).provenance["stages"])
    assert 0.9 * 180 < next(ticks) / 2 < 1.02 * 180
    assert teacher / (teacher + student) == pytest.approx(0.4, abs=0.05)


def test_with_no_budget_one_is_chosen_and_said(tmp_path, monkeypatch, caplog):
    ticks = iter(range(10**6))
    monkeypatch.setattr(budget.Clock, "__call__", lambda _: next(ticks))
    terratutor.train(plain(tmp_path), tmp_path / "run", settings={"network": "pixel", "crop": 8})
    assert "Training for 0.5 minutes" in caplog.text


def test_after_kills_the_same_command_gives_the_same_model(tmp_path):
    data = plain(tmp_path, privileged=["blue"])
    settings = QUICK | {"steps": 300, "checkpoint_seconds": 0}
    arguments = ["train", data, "-o", tmp_path / "run", *(f"--set={key}={value}" for key, value in settings.items())]
    work = tmp_path / "run" / ".unfinished"
    stop_when(arguments, (work / "teacher.pt").exists, signal.SIGKILL)
    message, status = stop_when(arguments, (work / "student.pt").exists, signal.SIGTERM)
    assert (status, "Going on from" in message, "Traceback" in message) == (1, True, False)
    assert not (tmp_path / "run" / "model.ttm").exists()

    changed = cli(*arguments, "--seed", 5)
    assert (changed.exit_code, "other inputs or settings" in changed.stderr) == (2, True)
    assert cli(*arguments).exit_code == 0
    whole = terratutor.train(data, tmp_path / "whole", settings=settings)
    assert weights(tmp_path / "run" / "model.ttm") == weights(whole.model)
    assert "--overwrite" in cli(*arguments).stderr


def test_a_resumed_run_has_only_the_time_that_was_left(tmp_path, monkeypatch):
    now = [0.0]

    def monotonic():
        now[0] += 0.5
        if now[0] == 120:
            raise KeyboardInterrupt
        return now[0]

    monkeypatch.setattr(budget, "time", type("Time", (), {"monotonic": staticmethod(monotonic)}))
    settings = {key: value for key, value in QUICK.items() if key != "steps"} | {"checkpoint_seconds": 0}
    data = plain(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        terratutor.train(data, tmp_path / "run", minutes=3, settings=settings)
    terratutor.train(data, tmp_path / "run", minutes=3, settings=settings)
    assert now[0] == pytest.approx(180, abs=12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"learning_rat": 1}}, "Did you mean 'learning_rate'"),
        ({"settings": {"distill.wieght": 1}}, "Did you mean 'weight'"),
        ({"settings": {"loss": "hinge"}}, "'hinge'"),
        ({"settings": {"inputs": "nir"}}, "nir"),
        ({"settings": {"crop": 50, "pretrained": False, "steps": 1}}, "multiple of 16"),
        ({"settings": {"steps": 5}, "minutes": 1}, "Keep one"),
        ({"minutes": 0}, "above 0"),
        ({"method": "distil"}, "Did you mean 'distill'"),
        ({"preset": "quick"}, "fast, accurate, thesis"),
        ({"device": "tpu"}, "--device"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing_in_the_way(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        terratutor.train(plain(tmp_path), tmp_path / "run", **options)
    assert not list((tmp_path / "run").glob("*"))


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    page = learn(
        plain(tmp_path, privileged=["blue"], classes={1: "<script>alert(1)</script>", 2: "$a_$", 3: "c"})
    ).report.read_text("utf-8")
    assert "<script" not in page
    assert all(text in page for text in ("&lt;script&gt;", "Val IoU, teacher", "Val IoU, student", "Confusion matrix"))
    assert page.count('src="data:image/') == page.count("src=") == 5


def test_the_demo_runs_from_the_command_line(tmp_path):
    result = subprocess.run(
        command("demo", "-o", tmp_path, "--minutes", 0.05), capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert all((tmp_path / name).exists() for name in ("model.ttm", "report.html", "map.tif", "map_preview.png"))


def test_a_teacher_from_a_model_file_teaches_at_no_cost(tmp_path):
    data = plain(tmp_path, privileged=["blue"])
    teacher = learn(data, "all-bands").model.rename(tmp_path / "a, b.ttm")
    result = learn(data, **{"distill.teacher": teacher, "distill.weight": 1.0, "distill.inherit": False})
    provenance = terratutor.info(result.model).provenance
    assert [stage["steps"] for stage in provenance["stages"]] == [0, 40]
    assert provenance["settings"]["distill"]["teacher"] == ["a, b.ttm"]
    assert result.scores.miou > 0.9
    with pytest.raises(InputError, match="has the classes"):
        learn(plain(tmp_path, classes={1: "x", 2: "y", 3: "z"}), "distill", **{"distill.teacher": teacher})


def test_a_share_is_one_fixed_draw_and_the_thesis_takes_its_patches_in_turn(tmp_path):
    flair = write_flair(tmp_path)
    (cache, found), (again, _) = read_for_training(flair, 0.5), read_for_training(flair, 0.5)
    splits = cache.dataset.splits
    assert {name: len(split.chunks) for name, split in splits.items()} == {"train": 4, "val": 2, "test": 4}
    assert splits["train"].chunks == again.dataset.splits["train"].chunks
    sampler = Sampler(cache, found.splits["train"], 32, in_turn=True)
    crops = [crop.tobytes() for step in range(4) for crop in sampler.batch(0, step, 2).labels]
    assert set(crops[:4]) == set(crops[4:]) == {cache.get(chunk).labels.tobytes() for chunk in splits["train"].chunks}


def test_the_dice_score_that_picks_checkpoints_is_over_the_whole_split(tmp_path):
    cache, _ = read_for_training(write_flair(tmp_path))
    network = new_network(Settings(network="pixel").architecture, {"image": unit(RGB)}, 19, False)
    for weights in network.body.head.parameters():
        weights.data.zero_()
    chunks = cache.dataset.splits["val"].chunks
    pixels = np.bincount(np.ravel([cache.get(chunk).labels for chunk in chunks]))
    expected = np.mean(2 * pixels / 19 / (pixels.sum() / 19 + pixels))
    assert Classifier(cache, None).judge(network, chunks, "dice").merit == pytest.approx(expected, rel=1e-5)


def test_fine_tuning_keeps_the_bands_and_classes_of_the_same_name(tmp_path, model):
    write(tmp_path / "image.tif", np.concatenate([IMAGE[::-1], IMAGE[:1] * 0 + 7]), names=[*RGB[::-1], "new"])
    write(tmp_path / "labels.tif", 4 - LABELS)
    data = describe(tmp_path, classes={1: "class 3", 2: "class 2", 3: "class 1", 4: "another"})
    still = {"steps": 1, "learning_rate": 1e-9}
    result = learn(data, start=model, **still)
    assert result.scores.accuracy == 1
    assert terratutor.info(result.model).provenance["settings"]["start"] == "model.ttm"
    assert learn(data, **still).scores.accuracy < 0.7
    with pytest.raises(InputError, match="has 'pixel'"):
        learn(data, start=model, network="light")


def test_logs(tmp_path):
    folder = learn(plain(tmp_path), logs="csv,tensorboard").model.parent / "logs"
    rows = list(csv.DictReader((folder / "csv/model/version_0/metrics.csv").read_text().splitlines()))
    assert [row["step"] for row in rows if row["loss"]] == ["10", "20", "30", "40"]
    assert float(rows[-1]["val_miou"]) == 1
    assert b"val_miou" in next(folder.glob("tensorboard/model/version_0/events*")).read_bytes()


@pytest.mark.parametrize(("early", "kept"), [(0.81, 0.8), (0.9, 0.9)])
def test_early_weights_are_kept_only_if_they_win_by_more_than_luck(tmp_path, monkeypatch, early, kept):
    merits, judge = iter([0.5, early, 0.7, 0.7, 0.7, 0.7, 0.7, 0.8]), Classifier.judge

    def scripted(*arguments):
        verdict, merit = judge(*arguments), next(merits)
        return verdict._replace(scores=verdict.scores.model_copy(update={"miou": merit}), merit=merit)

    monkeypatch.setattr(Classifier, "judge", scripted)
    assert terratutor.info(learn(plain(tmp_path)).model).provenance["stages"][0]["val_miou"] == kept
