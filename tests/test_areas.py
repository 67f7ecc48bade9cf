import csv
import json

import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from landscapes import landscape
from scenes import CRS, ORIGIN, cli, moved, write, write_features

from terratutor import InputError, assess, sample
from terratutor.data.legend import LandClass, Legend
from terratutor.geo.crs import DEGREES, move_points
from terratutor.scoring.strata import Sample, allocate

TRUE, MAPPED, POORER = landscape(np.random.default_rng(0), 200, 3, (0.6, 0.3, 0.08, 0.02), (0.95, 0.7))


def test_the_worked_example_of_olofsson_et_al(tmp_path):
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    pixels = np.array([200_000, 150_000, 3_200_000, 6_450_000]) // 100  # so each has 100 times the area
    mapped = np.repeat(np.uint8([1, 2, 3, 4]), pixels).reshape(250, 400)
    grid, crs = Affine(300, 0, -60_000, 0, -300, 37_500), "+proj=laea +lat_0=5 +lon_0=10 +datum=WGS84"
    lines = ["x,y,class"]
    for stratum, row in enumerate(counts, 1):
        for (y, x), true in zip(np.argwhere(mapped == stratum), np.repeat([1, 2, 3, 4], row), strict=False):
            lines.append("{},{},{}".format(*(grid @ (x + 0.5, y + 0.5)), true))
    (tmp_path / "points.csv").write_text("\n".join(lines))
    scores = assess(write(tmp_path / "map.tif", mapped, grid, crs), tmp_path / "points.csv", probability_sample=True)

    def published(found, name, digits=None):
        low, high = found.intervals[name]
        return round(getattr(found, name), digits), round((high - low) / 2, digits)

    classes = scores.areas.classes
    assert published(classes[0], "area") == (21_158, 6_158)
    assert published(scores, "accuracy", 2) == published(scores.areas, "accuracy", 2) == (0.95, 0.02)
    assert scores.areas.confusion[0][0] == pytest.approx(0.02 * 66 / 75)
    # The paper's equations 6 and 7, by hand.
    sizes, drawn = pixels.astype(float), counts.sum(axis=1)
    shares = counts / drawn[:, None]
    variances = shares * (1 - shares) / (drawn[:, None] - 1)
    total, producers = sizes @ shares[:, 0], sizes[0] * shares[0, 0] / (sizes @ shares[:, 0])
    spread = (sizes[0] * (1 - producers)) ** 2 * variances[0, 0] + producers**2 * sizes[1:] ** 2 @ variances[1:, 0]
    assert published(classes[0], "users_accuracy", 5) == pytest.approx((0.88, 1.96 * variances[0, 0] ** 0.5), abs=1e-5)
    assert published(classes[0], "producers_accuracy", 5) == pytest.approx(
        (producers, 1.96 * spread**0.5 / total), abs=1e-5
    )


def test_the_intervals_of_a_stratified_sample_cover_the_truth():
    legend = Legend(classes=[LandClass(code=c, name=str(c), color="#000000") for c in range(4)], scored=range(4))
    random, sizes, covered = np.random.default_rng(0), np.bincount(MAPPED.ravel()).astype(float), []
    members = [TRUE[stratum == MAPPED] for stratum in range(4)]
    strata = np.repeat(np.arange(4), 150)
    for _ in range(200):
        true = np.concatenate([random.choice(own, 150) for own in members])
        areas = Sample(legend, strata, sizes, true, strata.astype(np.uint8)).areas(sizes, "px", True)
        covered += [c.intervals["area"][0] <= (c.code == TRUE).sum() <= c.intervals["area"][1] for c in areas.classes]
    assert 0.92 <= np.mean(covered) <= 0.98


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=12).filter(any), st.integers(24, 5000), st.integers(2, 200))
def test_allocation_uses_every_point_and_keeps_its_floor(pixels, points, least):
    pixels = np.array(pixels)
    counts = allocate(pixels, points, least)
    assert counts.sum() == min(points, pixels.sum())
    assert (counts <= pixels).all()
    assert (counts >= np.minimum(pixels, min(least, counts.sum() // len(pixels)))).all()


def check(path):
    """Fill in a sample's true classes, as a person would."""
    if path.suffix == ".csv":
        rows = list(csv.DictReader(path.read_text().splitlines()))
        points = move_points(np.array([(row["longitude"], row["latitude"]) for row in rows], float), DEGREES, CRS)
    else:
        meta, _, wkb, columns = pyogrio.raw.read(path)
        points = shapely.get_coordinates(shapely.from_wkb(wkb))
    at = tuple(np.floor(~ORIGIN @ points.T).astype(int)[::-1])
    if path.suffix == ".csv":
        rows = [row | {"reference": true} for row, true in zip(rows, TRUE[at], strict=True)]
        path.write_text("\n".join(";".join(map(str, row)) for row in (rows[0], *(row.values() for row in rows))))
    else:
        columns[1] = TRUE[at].astype(str).astype(object)
        pyogrio.raw.write(path, wkb, columns, meta["fields"], crs=meta["crs"], geometry_type="Point", layer="sample")
    return at


@pytest.mark.parametrize("name", ["points.gpkg", "points.csv"])
def test_a_checked_sample_gives_areas_and_serves_other_maps(tmp_path, name):
    write(tmp_path / "map" / "a.tif", MAPPED[:, :120])
    write(tmp_path / "map" / "b.tif", MAPPED[:, 80:], moved(80))
    result = sample(tmp_path / "map", tmp_path / name, points=800)
    with pytest.raises(InputError, match="no point with a class"):
        assess(tmp_path / "map", result.path)
    at = check(result.path)
    assert len(set(zip(*at, strict=True))) == 800
    assert np.bincount(MAPPED[at]).tolist() == [item.points for item in result.strata]
    assert result.strata[-1].points == 50

    poorer = write(tmp_path / "poorer.tif", POORER)
    scores = assess(tmp_path / "map", result.path, against=poorer)
    assert scores.areas.probability_sample and not scores.notes
    for item in scores.areas.classes:
        assert item.mapped == pytest.approx((item.code == MAPPED).sum() * 0.25e-4, rel=0.002)
        reach = item.intervals["area"][1] - item.area
        assert item.area == pytest.approx((item.code == TRUE).sum() * 0.25e-4, abs=1.5 * reach)
    assert scores.comparison.difference.intervals["accuracy"][0] > 0
    other = json.loads(cli("assess", poorer, result.path, "--json").stdout)
    assert other["accuracy"] == pytest.approx(scores.comparison.other.accuracy)
    assert other["accuracy"] == pytest.approx((POORER == TRUE).mean(), abs=0.05)
    assert "Corrected, ha" in cli("assess", poorer, result.path).stdout


def test_strata_without_points_are_owned_up_to(tmp_path):
    rows, cols = np.argwhere(MAPPED == 0)[:5].T
    points = shapely.points(np.column_stack(ORIGIN @ (cols + 0.5, rows + 0.5)))
    scores = assess(write(tmp_path / "m.tif", MAPPED), write_features(tmp_path / "p.gpkg", points, [0] * 5))
    assert f"make up {100 * (MAPPED > 0).mean():.0f} % of the map" in scores.notes[0]
    assert "under 20 points" in scores.notes[1]


def test_a_sample_is_repeatable_and_overwrites_nothing(tmp_path):
    subject, path = write(tmp_path / "m.png", MAPPED, None, driver="PNG"), tmp_path / "p.csv"
    assert "Mapped, px" in cli("sample", subject, "-o", path).stdout
    first = path.read_text()
    assert cli("sample", subject, "-o", path, "--seed", 1).exit_code == 2
    assert sample(subject, path, overwrite=True).path.read_text() == first
    assert sample(subject, path, seed=1, overwrite=True).path.read_text() != first
    for options, message in (({"points": 7}, "at least 8"), ({"points": 10**6}, "100,000"), ({"seed": -1}, "--seed")):
        with pytest.raises(InputError, match=message):
            sample(subject, tmp_path / "q.csv", **options)
