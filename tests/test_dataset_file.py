"""The data set file as people save it, and `check`."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import cli, describe, moved, patches, plain, write

import terratutor
from terratutor import InputError
from terratutor.data.assembly import open_dataset

CLEAN = """bands: [red, green, blue]
privileged: [blue]
classes:
  1: {name: forêt, color: "#112233"}
  2: no
  3:
train:
  images: data/image.tif
  labels: data/labels.tif
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    plain(folder / "data")
    return folder


def opened(folder, content):
    (folder / "d.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_dataset(folder / "d.yaml")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("train", "Train").replace("images", "IMAGES").replace("data/image", "Data/IMAGE"),
        CLEAN.replace("[red, green, blue]", "red; green; blue").replace("[blue]", "Blue"),
        CLEAN.replace("  1:", "  '01':"),
    ],
)
def test_every_way_of_saving_gives_the_same_data_set(folder, content):
    clean, saved = opened(folder, CLEAN), opened(folder, content)
    assert (saved.fingerprint, saved.legend) == (clean.fingerprint, clean.legend)
    assert [item.name for item in saved.legend.classes] == ["forêt", "no", "class 3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("privileged", "priviledged"), "unknown key 'priviledged'. Did you mean 'privileged'"),
        (CLEAN.replace("labels:", "lables:"), "train: unknown key 'lables'. Did you mean 'labels'"),
        (CLEAN.replace("[blue]", "[bleu]"), "'bleu'.*Did you mean 'blue'"),
        (CLEAN.replace("green, ", ""), "has 3 bands, but `bands` names 2"),
        (CLEAN.replace("green", "Red"), "named twice"),
        (CLEAN.replace("image.tif", "none.tif"), r"none\.tif does not exist"),
        (CLEAN.replace('"#112233"', "green"), "'green' is no colour"),
        (CLEAN + "privileged: []", "line 10: 'privileged' is given twice"),
        (CLEAN + "pixel_size: -1", "pixel_size is '-1'"),
        (CLEAN + "scored: [9]", "`scored` has 9"),
        (CLEAN[:30], "not valid YAML"),
        (CLEAN.encode("latin-1"), "UTF-8"),
        ("", "holds no keys"),
        ("a: " + "[" * 100_000, "deeper than the limit|nesting depth"),
        ("a: " + "[" * 20 + "]" * 20, "deeper than the limit"),
        ("a: &a [*a]", "deeper than the limit"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "100,000 values"),
        ("#" * (2 << 20), "larger than the limit"),
        ("classes: {" + ",".join(f"{n}: a" for n in range(251)) + "}", "at most 250"),
        ("bands: [" + ",".join(f"b{n}" for n in range(513)) + "]", "at most 512"),
    ],
    ids=range(20),
)
def test_bad_files_are_refused_with_the_cause(folder, content, message):
    with pytest.raises(InputError, match=message):
        opened(folder, content)


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("[]{}:,-#&*!'\"\\ \n\t0ax.", max_size=4))
def test_a_damaged_file_is_refused_or_read_but_never_crashes(folder, start, length, inserted):
    with contextlib.suppress(InputError):
        assert opened(folder, CLEAN[:start] + inserted + CLEAN[start + length :]).inputs


def test_check_summarises_and_draws(tmp_path):
    result = cli("check", plain(tmp_path, privileged=["blue"]), "--json", "--preview", tmp_path / "p.png")
    summary = json.loads(result.stdout)
    assert [band["name"] for band in summary["inputs"]] == ["red", "green"]
    assert summary["pixel_size"] == 0.5
    pixels = [sum(split["classes"][index]["pixels"] for split in summary["splits"].values()) for index in range(3)]
    assert pixels == [(patches()[1] == code).sum() for code in (1, 2, 3)]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "Hectares" in cli("check", tmp_path / "dataset.yaml").stdout


def test_check_lists_every_problem_at_once(tmp_path):
    image, labels = patches()
    plain(tmp_path)
    write(tmp_path / "v.tif", image, moved(100))
    write(tmp_path / "vl.tif", labels + 5, moved(100))
    (tmp_path / "cut.tif").write_bytes((tmp_path / "image.tif").read_bytes()[:60])
    keys = {"val": {"images": "v.tif", "labels": "vl.tif"}, "test": {"images": "cut.tif", "labels": "labels.tif"}}
    data = describe(tmp_path, classes={1: "a", 2: "b", 3: "c"}, unlabelled={"images": "gone"}, **keys)
    for arguments in (["check", data], ["train", data, "-o", tmp_path / "run"]):
        result = cli(*arguments)
        assert result.exit_code == 2
        assert all(text in result.stderr for text in ("3 problems", "vl.tif holds", "cut.tif cannot", "gone does not"))
    assert not (tmp_path / "run").exists()


def test_one_scene_needs_no_file(tmp_path):
    plain(tmp_path)
    scene = ["--images", tmp_path / "image.tif", "--labels", tmp_path / "labels.tif", "--bands", "a,b,c"]
    quick = [f"--set={pair}" for pair in ("network=pixel", "steps=80", "crop=8", "learning_rate=0.02")]
    assert cli("train", *scene, "--privileged", "c", "-o", tmp_path / "run", *quick).exit_code == 0
    assert terratutor.info(tmp_path / "run" / "model.ttm").band_names == ["a", "b"]
    assert json.loads(cli("evaluate", tmp_path / "run" / "model.ttm", *scene, "--json").stdout)["miou"] == 1
    assert cli("check", "--images", tmp_path / "image.tif").exit_code == 2
