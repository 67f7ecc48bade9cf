"""Labels as people have them."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from scenes import (
    COLOURS,
    CRS,
    ORIGIN,
    describe,
    learn,
    mapped,
    moved,
    patches,
    round_trip,
    square,
    squares_of,
    write,
    write_features,
)

import terratutor
from terratutor import InputError
from terratutor.data.assembly import open_dataset
from terratutor.geo.crs import move_shapes

IMAGE, LABELS = patches()
POLYGONS, CODES = squares_of(LABELS)
NAMES = {1: "roof", 2: "tree", 3: "water"}
LEGEND = {code: {"name": name, "color": COLOURS[code].tolist()} for code, name in NAMES.items()}


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "image.tif", IMAGE)


def burnt(data):
    """The codes of all the labels on the first image, whether held out or not; -1 where there is none."""
    dataset = open_dataset(data)
    indices = np.minimum(*(dataset.decode(dataset.splits[name].chunks[0])[1] for name in ("train", "val")))
    return np.array(dataset.legend.codes + [-1] * 256)[indices]


def vectors(folder, geometries, values, **keys):
    write_features(folder / "labels.gpkg", geometries, values)
    return describe(folder, labels={"path": "labels.gpkg", "field": "class", **keys.pop("labels", {})}, **keys)


@pytest.mark.parametrize(
    ("codes", "stored", "dtype"),
    [((11, 22, 311), "float32", "uint16"), ((0, 1, 255), "uint8", "uint8"), ((-1, 5, 20_000_001), "int32", "int32")],
)
def test_the_map_has_the_users_codes(tmp_path, image, codes, stored, dtype):
    labels = np.array([0, *codes])[LABELS]
    write(tmp_path / "labels.tif", labels.astype(stored))
    round_trip(describe(tmp_path), image, labels)
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.dtypes[0] == dtype
        assert file.nodata not in (*codes, None)


def test_coloured_masks_are_read_through_the_legend(tmp_path, image):
    colours = COLOURS[LABELS].transpose(2, 0, 1).astype(np.uint8)
    write(tmp_path / "labels.tif", colours)
    round_trip(describe(tmp_path, classes=LEGEND), image, LABELS)
    colours[:, 0, :7] = 9
    write(tmp_path / "labels.tif", colours)
    with pytest.raises(InputError, match=r"labels\.tif holds '#090909' \(7 pixels\)"):
        terratutor.check(describe(tmp_path, classes=LEGEND))
    assert (burnt(describe(tmp_path, classes=LEGEND, ignore=["#090909"])) == -1).sum() == 7


@pytest.mark.parametrize("entries", [(1, 2, 3), (2, 0, 1)])
def test_paletted_masks_go_by_their_colours(tmp_path, image, entries):
    palette = {entry: tuple(COLOURS[code]) for code, entry in enumerate(entries, 1)}
    values = np.array([0, *entries], np.uint8)[LABELS]
    write(tmp_path / "labels.tif", values, after=lambda file: file.write_colormap(1, palette))
    np.testing.assert_array_equal(burnt(describe(tmp_path, classes=LEGEND)), LABELS)


def test_two_class_masks_of_0_1_or_0_255_agree(tmp_path, image):
    for value in (1, 255):
        write(tmp_path / "labels.tif", ((LABELS == 1) * value).astype(np.uint8))
        data = describe(tmp_path, classes={0: "other", 1: {"name": "roof", "from": [255]}})
        np.testing.assert_array_equal(burnt(data), LABELS == 1)


def test_a_code_outside_the_legend_is_refused(tmp_path, image, model):
    write(tmp_path / "labels.tif", LABELS)
    data = describe(tmp_path, classes={1: "roof", 2: "tree"})
    for attempt in (lambda: learn(data), lambda: terratutor.evaluate(model, data)):
        with pytest.raises(InputError, match=rf"'3' \({(LABELS == 3).sum():,} pixels\).*`ignore`"):
            attempt()


def test_nodata_that_is_also_a_class_is_refused(tmp_path, image):
    write(tmp_path / "labels.tif", LABELS, nodata=1)
    with pytest.raises(InputError, match="declares 1 as nodata"):
        terratutor.check(describe(tmp_path, classes=NAMES))


def test_classes_merge_and_are_ignored(tmp_path, image):
    write(tmp_path / "labels.tif", LABELS)
    data = describe(tmp_path, classes={7: {"from": [1]}, 8: {"from": [2, 4]}}, ignore=[3])
    np.testing.assert_array_equal(burnt(data), np.array([0, 7, 8, -1])[LABELS])


@pytest.mark.parametrize(("name", "crs"), [("a.gpkg", CRS), ("a.shp", "EPSG:2154"), ("a.geojson", "EPSG:4326")])
@pytest.mark.parametrize(
    "spell", [int, float, str, lambda code: (f" {NAMES[code].upper()}", f"{NAMES[code]} ")[code % 2]]
)
def test_every_vector_format_gives_the_same_mask(tmp_path, image, name, crs, spell):
    write_features(tmp_path / name, move_shapes(np.array(POLYGONS), CRS, crs), [spell(code) for code in CODES], crs)
    data = describe(tmp_path, labels={"path": name, "field": "CLASS"}, classes=NAMES)
    np.testing.assert_array_equal(burnt(data), LABELS)


def test_a_legend_is_found_from_text(tmp_path, image):
    spelt = [NAMES[code].title() if number % 2 else f"{NAMES[code]} " for number, code in enumerate(CODES)]
    result = round_trip(vectors(tmp_path, POLYGONS, spelt), image, LABELS)
    assert [item.name.lower() for item in result.scores.classes] == list(NAMES.values())


def test_points_label_their_pixel(tmp_path, image):
    points = shapely.centroid([square(row, col, 1) for row in range(4, 48, 8) for col in range(4, 64, 8)])
    data = vectors(tmp_path, points, CODES)
    np.testing.assert_array_equal(burnt(data)[4::8, 4::8], LABELS[::8, ::8])
    assert (burnt(data) > 0).sum() == len(points)
    round_trip(data, image, LABELS)


def test_layer_and_where_choose_features(tmp_path, image):
    write_features(tmp_path / "labels.gpkg", POLYGONS, CODES, layer="cover")
    write_features(tmp_path / "labels.gpkg", POLYGONS, [9] * len(CODES), layer="owners")
    labels = {"path": "labels.gpkg", "field": "class"}
    with pytest.raises(InputError, match=r"cover, owners.*`layer`"):
        open_dataset(describe(tmp_path, labels=labels))
    data = describe(tmp_path, labels=labels | {"layer": "cover", "where": "class < 3"})
    np.testing.assert_array_equal(burnt(data), np.where(LABELS < 3, LABELS.astype(int), -1))
    with pytest.raises(InputError, match="`where`"):
        open_dataset(describe(tmp_path, labels=labels | {"layer": "cover", "where": "no such ("}))
    with pytest.raises(InputError, match="Did you mean 'class'"):
        open_dataset(describe(tmp_path, labels=labels | {"layer": "cover", "field": "clas"}))


def test_lines_are_buffered_in_metres_or_refused(tmp_path, image):
    road = shapely.LineString([ORIGIN @ (-10, 20), ORIGIN @ (90, 20)])
    write_features(tmp_path / "roads.geojson", [move_shapes(road, CRS, "EPSG:4326")], [1], "EPSG:4326")
    keys = {"path": "roads.geojson", "field": "class"}
    with pytest.raises(InputError, match="width: 5"):
        open_dataset(describe(tmp_path, labels=keys))
    labels = burnt(describe(tmp_path, labels=keys | {"width": 3}, split={"background": {"class": 0}}))
    assert (labels[17:23] == 1).all()
    assert labels.sum() == 6 * 64


@pytest.mark.parametrize("order", [1, -1])
def test_the_smaller_polygon_wins_and_is_counted(tmp_path, image, order):
    data = vectors(tmp_path, [square(8, 8), square(0, 0, 40)][::order], [1, 2][::order])
    assert (burnt(data)[8:16, 8:16] == 1).all()
    assert "1 pairs of different classes overlap" in " ".join(terratutor.check(data).notes)


def test_a_shapefile_without_prj_needs_the_crs_key(tmp_path, image):
    write_features(tmp_path / "labels.shp", POLYGONS, CODES)
    (tmp_path / "labels.prj").unlink()
    keys = {"path": "labels.shp", "field": "class"}
    with pytest.raises(InputError, match="crs: EPSG"):
        open_dataset(describe(tmp_path, labels=keys))
    np.testing.assert_array_equal(burnt(describe(tmp_path, labels=keys | {"crs": CRS})), LABELS)


def test_broken_features_are_repaired_or_skipped_and_counted(tmp_path, image):
    bow = shapely.Polygon([ORIGIN @ point for point in ((0, 0), (8, 8), (8, 0), (0, 8))])
    geometries = [*POLYGONS[1:], bow, None, shapely.Polygon(), square(9, 9, 2)]
    data = vectors(tmp_path, geometries, [*map(str, CODES[1:]), "1", "1", "1", None])
    notes = " ".join(terratutor.check(data).notes)
    assert all(text in notes for text in ("1 invalid", "2 features with no geometry", "1 features with no class"))
    assert burnt(data)[4, 0] == 1
    np.testing.assert_array_equal(burnt(data)[8:], LABELS[8:])


def test_unlabelled_ground_is_unknown_not_background(tmp_path):
    values, labels = patches(160, 160)
    sparse = np.zeros_like(labels)
    sparse[100:136, 20:56] = labels[100:136, 20:56]
    write(tmp_path / "labels.tif", sparse, nodata=0)
    write(tmp_path / "image.tif", values)
    data = describe(tmp_path)
    result = learn(data, method="supervised")
    np.testing.assert_array_equal(mapped(result.model, tmp_path / "image.tif"), labels)
    assert sum(split.labelled for split in terratutor.check(data).splits.values()) == pytest.approx(0.0506, abs=1e-3)


@pytest.mark.parametrize(
    ("transform", "crs"), [(ORIGIN, None), (ORIGIN, 'LOCAL_CS["here",UNIT["metre",1]]'), (None, None)]
)
def test_a_mask_without_a_crs_on_the_images_grid_is_accepted(tmp_path, image, transform, crs):
    write(tmp_path / "labels.tif", LABELS, transform, crs)
    np.testing.assert_array_equal(burnt(describe(tmp_path)), LABELS)


def test_a_plain_mask_of_another_shape_is_refused(tmp_path, image):
    write(tmp_path / "labels.tif", LABELS[1:], None)
    with pytest.raises(InputError, match="64 × 47"):
        terratutor.check(describe(tmp_path))


def test_labels_elsewhere_or_missing_are_refused(tmp_path, image):
    write(tmp_path / "labels.tif", LABELS, moved(5000))
    far = [shapely.affinity.translate(polygon, 9000) for polygon in POLYGONS]
    with pytest.raises(InputError, match="overlaps no image"):
        open_dataset(describe(tmp_path))
    with pytest.raises(InputError, match="overlaps no image"):
        open_dataset(vectors(tmp_path, far, CODES))
    with pytest.raises(InputError, match="`train` has no labels"):
        open_dataset(describe(tmp_path, labels=None))


def test_polygons_of_one_class_need_a_background(tmp_path, image):
    roofs = [polygon for polygon, code in zip(POLYGONS, CODES, strict=True) if code == 1]
    for data in (lambda: vectors(tmp_path, roofs, [1] * len(roofs)), lambda: describe(tmp_path, labels="labels.gpkg")):
        with pytest.raises(InputError, match="background: "):
            learn(data())
    round_trip(describe(tmp_path, labels="labels.gpkg", split={"background": {"class": 0}}), image, LABELS == 1)
    write_features(tmp_path / "surveyed.gpkg", [square(0, 0, 32)], [1])
    labels = burnt(
        describe(tmp_path, labels="labels.gpkg", split={"background": {"class": 0, "within": "surveyed.gpkg"}})
    )
    assert (labels[:32, :32] >= 0).all()
    assert (labels[32:] != 0).all()


def test_finer_labels_are_never_mixed(tmp_path, image):
    write(tmp_path / "labels.tif", np.kron(LABELS * 10, np.ones((3, 3), np.uint8)), ORIGIN @ Affine.scale(1 / 3))
    np.testing.assert_array_equal(burnt(describe(tmp_path)), LABELS * 10)


def test_evaluation_finds_text_classes_in_the_models_legend(tmp_path, image):
    result = learn(vectors(tmp_path, POLYGONS, [NAMES[code] for code in CODES]))
    kept = [(polygon, NAMES[code]) for polygon, code in zip(POLYGONS, CODES, strict=True) if code > 1]
    (tmp_path / "labels.gpkg").unlink()
    scores = terratutor.evaluate(result.model, vectors(tmp_path, *zip(*kept, strict=True)))
    assert (scores.miou, scores.classes[0].iou) == (1, None)
