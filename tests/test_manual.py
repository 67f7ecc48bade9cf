"""The manual says what the program does."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import QUICK, RGB, cli, dates, patches, squares_of, two_dates, write, write_features, write_flair
from segmentation_models_pytorch import Unet

from terratutor.data.town import write_town

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page):
    blocks = re.findall(r"```(?:sh|text)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]
    return [words[words.index("terratutor") + 1 :] for words in lines if "terratutor" in words]


def run_briefly(words):
    """With a tiny network in place of the budget, and on this machine alone."""
    line = re.sub(r" --(minutes|seeds|cluster) \S+", "", shlex.join(words))
    quick = {"steps": 10, "pretrained": False} | ({} if "network=" in line else QUICK | {"encoder": "resnet18"})
    more = [f"--set={key}={value}" for key, value in quick.items()] if words[0] in ("train", "clean", "study") else []
    line = line.replace("--methods all", "--methods distill,naive")  # test_contract.py runs them all
    more += {"demo": ["--minutes=0.05"], "study": ["--seeds=1"], "bounds": ["--rounds=1"]}.get(words[0], [])
    result = cli(*shlex.split(line), *more, *["--overwrite"] * (words[0] != "info"))
    assert result.exit_code == 0, (line, result.output)


@pytest.fixture(scope="module")
def files(model, tmp_path_factory):
    """Those that the manual names."""
    folder, (image, labels) = tmp_path_factory.mktemp("manual"), patches()
    write(folder / "ortho/1.tif", np.concatenate([image, 60 * labels[None]]), names=(*RGB, "nir"))
    for name in ("ortho.tif", "town_20cm.tif", "sheets/1.tif"):
        write(folder / name, image)
    for name in ("map.tif", "reference.tif", "maps/1.tif", "2018.tif", "dsm/1.tif"):
        write(folder / name, labels)
    for name, values in {"2024.tif": labels[::-1], "dtm/1.tif": labels // 2}.items():
        write(folder / name, values)
    for name in ("change.png", "mask.png"):
        write(folder / name, labels // 3, None, driver="PNG")
    write_features(folder / "parcels.gpkg", *squares_of(labels), field="landuse")
    (folder / "match.csv").write_text("map,reference\n1,1\n2,2\n3,3\n")
    for name in ("dataset.yaml", "parcels.yaml"):
        (folder / name).write_text(block(ROOT / "README.md", "yaml"), encoding="utf-8")
    (folder / "vigour.py").write_text(block(ROOT / "docs/extending.md", "python"), encoding="utf-8")
    (folder / "run").mkdir()
    for name in ("model.ttm", "run/model.ttm"):
        shutil.copy(model, folder / name)
    write_flair(folder / "flair")
    return folder


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)[1]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_each_page_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr("terratutor.workflows.extractors.AUTOENCODER_STEPS", 2)
    monkeypatch.setattr("terratutor.workflows.demo.write_town", partial(write_town, side=240))
    if page.name == "change.md":
        two_dates(Path.cwd())
        for name, values in zip(("2018", "2024"), dates(), strict=False):
            write(Path(name, "1.tif"), values)
    if page.name == "models.md":
        ign = Unet("resnet18", encoder_weights=None, classes=19).state_dict()
        torch.save({f"model.seg_model.{key}": value for key, value in ign.items()}, commands(page)[1][1])
        torch.save({"state_dict": Unet("resnet18", encoder_weights=None, classes=3).state_dict()}, "last.ckpt")
    for words in commands(page):
        run_briefly(words)


def test_the_code_and_tests_that_the_papers_page_names_exist():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/papers.md").read_text(encoding="utf-8")):
        assert (ROOT / ("tests" if name.startswith("test_") else "src/terratutor") / name).exists(), name
