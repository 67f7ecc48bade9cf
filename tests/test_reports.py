import html
import re
import shutil
import subprocess

import numpy as np
import pytest
from scenes import ORIGIN, cli, patches, plain, write

import terratutor

MARKUP = ["<script>document.title = 'run'</script>", '"><img src=x onerror=alert(1)>', "$\\frac{ & </table>"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def pages(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("reports")
    data = plain(folder, classes=dict(enumerate(MARKUP, 1)))
    true = patches()[1]
    wrong = true.copy()
    wrong[:20, :20] = wrong[:20, :20] % 3 + 1
    write(folder / "labels.tif", wrong)
    tags = {f"CLASS_{code}": name for code, name in enumerate(MARKUP, 1)}
    subject = write(folder / "a & b.tif", true, after=lambda file: file.update_tags(1, **tags))
    lines = ["{},{},{}".format(*(ORIGIN @ (at + 0.5, at + 0.5)), wrong[at, at]) for at in range(48)]
    (folder / "points.csv").write_text("\n".join(["x,y,class", *lines]))
    paths = {name: folder / f"{name}.html" for name in ("evaluate", "assess", "points", "bounds")}
    terratutor.evaluate(model, data, split="train", against=model, error_rate=0.04, report=paths["evaluate"])
    terratutor.assess(subject, folder / "labels.tif", against=folder / "labels.tif", report=paths["assess"])
    terratutor.assess(subject, folder / "points.csv", report=paths["points"])
    terratutor.bounds(data, "bands", rounds=1, report=paths["bounds"])
    return paths


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("evaluate", ["Comparison", "Boundaries", "Confidence", "Where the map is wrong", "The worst places"]),
        ("assess", ["The other is better", "around x 500008, y 4799994", "The commonest error is"]),
        ("points", ["Areas", "do not publish", "The points, right and wrong", "<td>500000.25</td>"]),
        ("bounds", ["val accuracy", "val mIoU"]),
    ],
)
def test_a_page_has_its_findings_and_needs_no_other_file(pages, name, sections):
    text = pages[name].read_text(encoding="utf-8")
    assert [section for section in sections if section not in text] == []
    assert "<script" not in text
    assert all(source.startswith("data:") for source in re.findall(r'<img src="?([^"]*)', text))
    assert name == "bounds" or all(words in html.unescape(text) for words in MARKUP)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize("name", ["evaluate", "points"])
def test_markup_in_class_names_stays_text_in_a_browser(pages, name, tmp_path):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path}", pages[name].as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert "<title>terratutor: accuracy of" in dom
    assert all(f"</i>{html.escape(words, quote=False)}</td>" in dom for words in MARKUP)


def test_a_report_replaces_no_file_unasked_and_never_an_input(tmp_path):
    subject, page = write(tmp_path / "m.tif", np.uint8([[1, 2, 3]])), tmp_path / "page.html"
    page.write_text("mine")
    assert cli("assess", subject, subject, "--report", page).exit_code == 2
    assert "is an input" in cli("assess", subject, subject, "--report", subject, "--overwrite").stderr
    assert page.read_text() == "mine"
    assert cli("assess", subject, subject, "--report", page, "--overwrite").exit_code == 0
    assert "1.000" in page.read_text(encoding="utf-8")
