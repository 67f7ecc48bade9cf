"""The declared dependencies are those that the code uses, and mapping does without torch."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from scenes import patches, plain, read

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
MAPPING = [line for line in (ROOT / "requirements-mapping.txt").read_text().splitlines() if not line.startswith("#")]


def names(requirements):
    return {re.split(r"[<>=\[ ]", line)[0].lower().replace("_", "-") for line in requirements}


def test_every_dependency_is_imported_and_every_import_is_declared():
    modules = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            modules |= {alias.name for alias in node.names} if isinstance(node, ast.Import) else set()
            modules |= {node.module} if isinstance(node, ast.ImportFrom) else set()
    foreign = {name.partition(".")[0] for name in modules} - {"terratutor", *sys.stdlib_module_names}
    owners = packages_distributions()
    used = {min(names(owners[module]), key=len) for module in foreign}
    declared = names([*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["cluster"]])
    assert used ^ declared == {"tensorboardx"}  # Lightning's logger imports it


def test_the_mapping_requirements_are_the_projects_own_and_enough(model, tmp_path):
    assert set(MAPPING) < set(PROJECT["dependencies"])
    absent = names(PROJECT["dependencies"]) - names(MAPPING)
    modules = [module for module, owners in packages_distributions().items() if names(owners) & absent]
    assert "torch" in modules
    plain(tmp_path)
    program = f"""
import sys
sys.modules.update(dict.fromkeys({modules}))
import terratutor as t
model = sys.argv[1]
t.predict(model, "image.tif", "map.tif", polygons=True, areas=True, preview=True)
t.evaluate(model, "dataset.yaml", report="scores.html")
t.assess("map.tif", "labels.tif")
t.sample("map.tif", "points.gpkg")
t.change("map.tif", "labels.tif", "change.tif")
t.check("dataset.yaml")
t.export(model, "model.onnx")
from terratutor.cli.main import main
sys.argv[1:] = ["train", "dataset.yaml", "-o", "run"]
main()
"""
    result = subprocess.run([sys.executable, "-c", program, model], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "torch is not installed" in result.stderr) == (1, True), result.stderr
    assert (read(tmp_path / "map.tif") == patches()[1]).all()
