"""What we write, checked by the formats' own validators."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pystac
import pytest
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from pystac.validation.local_validator import get_local_schema_cache
from referencing import Registry
from referencing.jsonschema import DRAFT7
from scenes import learn, patches, two_dates, write

import terratutor

VALIDATOR = "osgeo_utils.samples.validate_cloud_optimized_geotiff"


def python_with_gdal():
    """The system's, as pip has no wheel of GDAL's bindings."""
    python = shutil.which("python3", path="/usr/bin:/usr/local/bin:/opt/homebrew/bin")
    if not python or subprocess.run([python, "-c", f"import {VALIDATOR}"], capture_output=True).returncode:
        pytest.skip("needs GDAL's Python utilities")
    return python


def test_gdal_finds_every_map_a_valid_cog(model, tmp_path):
    python, (image, labels) = python_with_gdal(), patches(1300, 1100)
    result = terratutor.predict(
        model, write(tmp_path / "image.tif", image), tmp_path / "map.tif", confidence=True, probabilities=True
    )
    changed = terratutor.change(result.maps[0], write(tmp_path / "later.tif", np.flipud(labels)), tmp_path / "c.tif")
    for path in (*result.maps, *result.extras, changed.map):
        checked = subprocess.run([python, "-m", VALIDATOR, "--full-check=yes", path], capture_output=True, text=True)
        assert (checked.returncode, "warning" in checked.stdout.lower()) == (0, False), checked.stdout


def stac_problems(item):
    """By the schemas that pystac ships. Its own validator would fetch those that one extension takes from another."""
    files = [json.loads(path.read_bytes()) for path in Path(pystac.__file__).parent.rglob("*.json")]
    schemas = {schema["$id"].rstrip("#"): schema for schema in files if "$id" in schema} | get_local_schema_cache()
    registry = Registry().with_resources((uri, DRAFT7.create_resource(schema)) for uri, schema in schemas.items())
    core = f"https://schemas.stacspec.org/v{item['stac_version']}/item-spec/json-schema/item.json"
    validators = [Draft7Validator(schemas[uri], registry=registry) for uri in (core, *item["stac_extensions"])]
    return [best_match([error]).message for validator in validators for error in validator.iter_errors(item)]


@pytest.mark.parametrize("kind", ["land cover", "change"])
def test_the_stac_item_follows_its_schemas(model, tmp_path, kind):
    model = learn(two_dates(tmp_path)).model if kind == "change" else model
    item = json.loads(terratutor.export(model, tmp_path / "model.onnx")[1].read_bytes())
    assert not stac_problems(item)
    del item["properties"]["mlm:tasks"]
    assert stac_problems(item)
