"""The manual says what the program does."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from scenes import cli

from terratutor.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page, fences="sh|bash"):
    blocks = re.findall(rf"```(?:{fences})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]
    return [words[words.index("terratutor") + 1 :] for words in lines if "terratutor" in words]


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in commands(ROOT / "docs/index.md"):
        result = cli(*words, *(["--minutes", 0.1] if words[0] in ("demo", "train") else []))
        assert result.exit_code == 0, result.output
    assert {"labels.png", "map_areas.csv", "accuracy.html"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_shown_exists(page):
    known = typer.main.get_command(app).commands
    for name, *words in commands(page, "sh|bash|text"):
        options = {option for parameter in known[name].params for option in parameter.opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= options


def test_the_code_and_tests_that_the_papers_page_names_exist():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/papers.md").read_text(encoding="utf-8")):
        assert (ROOT / ("tests" if name.startswith("test_") else "src/terratutor") / name).exists(), name
