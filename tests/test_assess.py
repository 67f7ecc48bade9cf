import json
import subprocess
import sys

import numpy as np
import pytest
import shapely
from affine import Affine
from scenes import COLOURS, CRS, ORIGIN, cli, moved, patches, square, squares_of, write, write_features
from sklearn.metrics import confusion_matrix, f1_score

from terratutor import InputError, assess
from terratutor.data import class_map
from terratutor.geo.crs import DEGREES, move_points, move_shapes

TRUE = patches()[1]
MAPPED = np.where(patches(seed=1)[1] == 1, patches(seed=2)[1], TRUE)
EXPECTED = confusion_matrix(TRUE.ravel(), MAPPED.ravel()).tolist()
NAMES = {1: "roof", 2: "grass", 3: "water"}


def named(names):
    def tag(file):
        file.update_tags(1, **{f"CLASS_{code}": name for code, name in names.items()})

    return tag


@pytest.fixture
def subject(tmp_path):
    return write(tmp_path / "map.tif", MAPPED, after=named(NAMES))


def counts(scores):
    return [list(row) for row in scores.confusion]


def table(folder, text):
    (path := folder / "table.csv").write_text(text, encoding="utf-8", newline="")
    return path


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint8", 0), ("uint16", 65535), ("int32", -9), ("float32", np.nan), ("float32", -3.4e38)]
)
def test_codes_of_any_type_with_nodata_on_either_side(tmp_path, dtype, nodata):
    true, mapped = TRUE.astype(dtype), MAPPED.astype(dtype)
    true[:8], mapped[:, :8] = nodata, nodata
    scores = assess(write(tmp_path / "m.tif", mapped, nodata=nodata), write(tmp_path / "r.tif", true, nodata=nodata))
    assert counts(scores) == confusion_matrix(TRUE[8:, 8:].ravel(), MAPPED[8:, 8:].ravel()).tolist()
    assert "empty on 320 labelled pixels" in scores.notes[0]
    assert "no probability sample" in scores.notes[1]


@pytest.mark.parametrize("kind", ["finer", "coarser", "south-up", "wider", "sheets", "polygons", "colours"])
def test_the_reference_may_lie_on_any_grid(subject, tmp_path, kind):
    path = tmp_path / "reference.tif"
    if kind == "finer":
        write(path, TRUE.repeat(3, 0).repeat(3, 1), ORIGIN @ Affine.scale(1 / 3))
    elif kind == "coarser":
        write(path, TRUE[::8, ::8], ORIGIN @ Affine.scale(8))
    elif kind == "south-up":
        write(path, TRUE[::-1], moved(0, len(TRUE)) @ Affine.scale(1, -1))
    elif kind == "wider":
        write(path, np.pad(TRUE, 9, constant_values=7), moved(-9, -9))
    elif kind == "sheets":
        path = write(tmp_path / "sheets" / "a.tif", TRUE[:, :30]).parent
        write(path / "b.tif", TRUE[:, 20:], moved(20))
    elif kind == "polygons":
        shapes, codes = squares_of(TRUE)
        texts = [f" {NAMES[code].upper()}" for code in codes]
        path = write_features(tmp_path / "r.gpkg", move_shapes(np.array(shapes), CRS, DEGREES), texts, DEGREES, "use")
    else:
        palette = {code: (*colour, 255) for code, colour in enumerate(COLOURS.tolist())}
        write(subject, MAPPED, after=lambda file: file.write_colormap(1, palette))
        write(path, COLOURS[TRUE].transpose(2, 0, 1).astype(np.uint8))
    assert counts(assess(subject, path, threads=1)) == counts(assess(subject, path, threads=2)) == EXPECTED


def test_overlapping_sheets_of_a_map_count_once(tmp_path):
    write(tmp_path / "map" / "a.tif", MAPPED[:, :40])
    write(tmp_path / "map" / "b.tif", MAPPED[:, 24:], moved(24))
    assert counts(assess(tmp_path / "map", write(tmp_path / "r.tif", TRUE))) == EXPECTED


@pytest.mark.parametrize("bands", [1, 3])
def test_masks_with_no_georeferencing_are_paired_by_name(tmp_path, bands):
    for name, rows in (("paris", slice(24)), ("rennes", slice(24, None))):
        write(tmp_path / "maps" / f"{name}.png", np.uint8(MAPPED[rows] == 1), None, driver="PNG")
        mask = np.uint8([255 * (TRUE[rows] == 1)] * bands)
        write(tmp_path / "masks" / f"{name}_mask.png", mask, None, driver="PNG")
    result = cli("assess", tmp_path / "maps", tmp_path / "masks")
    f1 = f1_score(TRUE.ravel() == 1, MAPPED.ravel() == 1)
    assert f"F1 {f1:.3f} (" in result.stdout
    both = assess(tmp_path / "maps", tmp_path / "masks", classes="0,1")
    assert both.f1 == pytest.approx(f1_score(TRUE.ravel() == 1, MAPPED.ravel() == 1, average="macro"))


def test_against_a_change_map_all_but_zero_is_change(tmp_path):
    change = write(tmp_path / "m.tif", np.uint8(MAPPED > 1), nodata=255, after=named({0: "no change", 1: "change"}))
    scores = assess(change, write(tmp_path / "r.tif", 7 * (TRUE - 1)))
    assert scores.f1 == pytest.approx(f1_score(TRUE.ravel() > 1, MAPPED.ravel() > 1))
    assert scores.intervals["f1"][0] < scores.f1 < scores.intervals["f1"][1]
    with pytest.raises(InputError, match="declares 0 as nodata"):
        assess(change, write(tmp_path / "r.tif", TRUE - 1, nodata=0))


def test_polygons_of_one_class_need_a_background(tmp_path):
    roofs = [shape for shape, code in zip(*squares_of(TRUE), strict=True) if code == 1]
    path = write_features(tmp_path / "roofs.gpkg", roofs, range(len(roofs)), field="serial")
    scores = assess(write(tmp_path / "m.tif", np.uint8(MAPPED == 1)), path, background=0)
    assert scores.f1 == pytest.approx(f1_score(TRUE.ravel() == 1, MAPPED.ravel() == 1))


def test_a_table_joins_classes_on_either_side(subject, tmp_path):
    true = np.array([0, 111, 231, 511])[TRUE].astype(np.uint16)
    true[:24][true[:24] == 111] = 112
    reference = write(tmp_path / "r.tif", true)
    rows = "\ufeffMap;Reference;Name\r\n1;111;\r\nRoof;112;=built\r\n1;112\r\n2;231;open\r\n3;511;open\r\n"
    scores = assess(subject, reference, legend=table(tmp_path, rows))
    assert [item.name for item in scores.classes] == ["=built", "open"]
    assert counts(scores) == confusion_matrix(TRUE.ravel() > 1, MAPPED.ravel() > 1).tolist()
    with pytest.raises(InputError, match=r"r\.tif holds 511, which the column 'reference'"):
        assess(subject, reference, legend=table(tmp_path, "map,reference\n1,111\n1,112\n2,231\n3,\n"))
    assert assess(subject, reference, legend=tmp_path / "table.csv", ignore=511).pixels == (TRUE < 3).sum()


@pytest.mark.parametrize("kind", ["commas", "spreadsheet", "degrees", "other CRS", "vector"])
def test_points_count_once_each(subject, tmp_path, kind):
    rows, cols = np.random.default_rng(0).integers(48, size=(2, 200))
    points, codes, options = np.column_stack(ORIGIN @ (cols + 0.5, rows + 0.5)), TRUE[rows, cols], {}
    if kind == "vector":
        path = write_features(tmp_path / "p.gpkg", shapely.points(points), codes)
    else:
        crs = {"degrees": DEGREES, "other CRS": "EPSG:2154"}.get(kind, CRS)
        options = {"crs": crs} if kind == "other CRS" else {}
        lines = [f"{x};{y};{NAMES[code]}" for (x, y), code in zip(move_points(points, CRS, crs), codes, strict=True)]
        text = "\r\n".join(["Lon;Lat;Cover" if kind == "degrees" else "X;Y;Cover", *lines, "1;1;roof", ";;"])
        path = table(tmp_path, "\ufeff" + text.replace(".", ",") if kind == "spreadsheet" else text.replace(";", ","))
    scores = assess(subject, path, **options)
    assert counts(scores) == confusion_matrix(codes, MAPPED[rows, cols]).tolist()
    assert not scores.areas.probability_sample
    assert "not known to be a probability sample" in " ".join(scores.notes)
    assert kind == "vector" or "1 of 201 points lie where the map has none" in scores.notes[0]


def test_a_value_that_a_glance_misses_is_still_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(class_map, "_SIDE", 16)
    monkeypatch.setattr(class_map, "_GLANCE", 1)
    true, mapped = TRUE.copy(), MAPPED.copy()
    true[0, 0], mapped[-1, -1] = 8, 9
    scores = assess(write(tmp_path / "m.tif", mapped), write(tmp_path / "r.tif", true))
    assert counts(scores) == confusion_matrix(true.ravel(), mapped.ravel()).tolist()
    assert "holds 8, which the map lacks" in scores.notes[0]


def test_two_maps_are_compared_on_the_ground_that_both_have(subject, tmp_path):
    reference, perfect = write(tmp_path / "r.tif", TRUE), write(tmp_path / "p.tif", TRUE[:, 8:], moved(8))
    result = cli("assess", subject, reference, "--against", perfect, "--json")
    found = json.loads(result.stdout)["comparison"]
    assert (found["pixels"], found["other"]["miou"]) == (TRUE[:, 8:].size, 1)
    assert found["difference"]["accuracy"] == pytest.approx(-(MAPPED != TRUE)[:, 8:].mean())
    assert "The other is better" in cli("assess", subject, reference, "--against", perfect).stdout


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (lambda d: write(d / "r.tif", TRUE, moved(5000)), {}, "overlaps no"),
        (lambda d: write(d / "r.tif", 10 * TRUE), {}, "holds 10, 20, 30.*--legend"),
        (lambda d: write(d / "r.tif", TRUE + np.float32(0.5)), {}, "1.5, which is no whole number"),
        (lambda d: write(d / "r.tif", np.arange(TRUE.size, dtype="u2").reshape(48, 64)), {}, "more than 250"),
        (lambda d: write(d / "r.tif", TRUE, after=named({1: "water"})), {}, "'water' is code 1 in .* but 3"),
        (lambda d: write(d / "r.tif", TRUE), {"ignore": "1,2,3"}, "has no class where"),
        (lambda d: write(d / "r.tif", TRUE), {"unmapped": "1,2,3"}, "only nodata"),
        (lambda d: write(d / "r.tif", TRUE), {"field": "use"}, "--field means nothing"),
        (lambda d: write(d / "r.tif", TRUE), {"probability_sample": True}, "is for points"),
        (lambda d: write(d / "r.png", TRUE[:40], None, driver="PNG"), {}, "Give them one size"),
        (lambda d: write_features(d / "r.gpkg", [square(0, 0)] * 2, ["roof", "lava"]), {}, "holds lava"),
        (lambda d: write_features(d / "r.gpkg", [square(900, 0)], [1]), {}, "does not overlap"),
        (lambda d: write_features(d / "r.gpkg", [square(0, 0).boundary], [1]), {}, "each key is an option"),
        (lambda d: table(d, "a,b,class\n1,2,1"), {}, "x and y, or lon and lat"),
        (lambda d: table(d, "x,y,class\n1,north,1"), {}, "line 2: y is 'north'"),
        (lambda d: table(d, "x,y,class\n3,43,1"), {}, "name their CRS with --crs"),
        (lambda d: table(d, "x,y,a,b\n3,43,1,1"), {}, "--field NAME"),
        (lambda d: table(d, "x,y,class\n500001,4799999,"), {}, "no point with a class"),
        (lambda d: d / "absent.tif", {}, "does not exist"),
    ],
)
def test_refusals(subject, tmp_path, reference, options, message):
    with pytest.raises(InputError, match=message):
        assess(subject, reference(tmp_path), **options)


def test_assess_loads_neither_torch_nor_matplotlib(subject):
    code = "import sys, terratutor; terratutor.assess(*sys.argv[1:]); print({'torch', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, subject, subject], text=True).strip() == "set()"
