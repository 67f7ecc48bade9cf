"""Whatever the grids, each layer and label lands on the right ground."""

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from scenes import CRS, ORIGIN, write

from terratutor.geo.companions import ByPlace
from terratutor.geo.crs import move_points, move_shapes
from terratutor.geo.grid import Grid, Window, apply
from terratutor.geo.imagery import Imagery, Layer
from terratutor.geo.mosaic import Mosaic
from terratutor.geo.raster import open_raster
from terratutor.geo.shapes import Shapes

CENTRE = np.array([[500_000.0, 4_800_000.0]])
UNITS = {CRS: 1, "EPSG:2154": 1, "EPSG:4326": 1e-5, "EPSG:3857": 1.4, "+proj=utm +zone=31 +units=us-ft": 3.28}


@st.composite
def grids(draw, metres):
    """About `metres` across, around one place, in any CRS, size, flip and rotation."""
    crs = draw(st.sampled_from(list(UNITS)))
    size = draw(st.sampled_from([0.5, 1, 1.3, 2, 3]))
    flips = Affine.scale(draw(st.sampled_from([1, -1])), draw(st.sampled_from([1, -1])))
    turn = Affine.rotation(draw(st.sampled_from([0, 0, 0, 30, 90])))
    side = int(metres / size)
    place = Affine.translation(*move_points(CENTRE, CRS, crs)[0])
    corner = Affine.translation(-(side // 2), -(side // 2))
    return Grid(side, side, place @ turn @ flips @ Affine.scale(size * UNITS[crs]) @ corner, crs)


def ground(grid):
    """(2, height, width): each pixel's metres east and north of the centre."""
    rows, cols = np.mgrid[: grid.height, : grid.width] + 0.5
    points = move_points(apply(grid.transform, np.column_stack([cols.ravel(), rows.ravel()])), grid.crs, CRS)
    return (points - CENTRE).T.reshape(2, *grid.shape).astype(np.float32)


def stored(path, values, grid, **options):
    return open_raster(str(write(path, values, grid.transform, grid.crs, **options)))


windows = st.builds(Window, st.integers(-3, 8), st.integers(-3, 8), st.integers(1, 9), st.integers(1, 9))


@given(image=grids(160), layer=grids(160), target=grids(40), window=windows)
def test_bands_and_layers_land_on_their_ground(tmp_path_factory, image, layer, target, window):
    folder = tmp_path_factory.mktemp("ground")
    images = Mosaic.of([stored(folder / "image.tif", ground(image), image, names=("east", "north"))])
    north = Layer(ByPlace(Mosaic.of([stored(folder / "layer.tif", ground(layer)[1], layer)])))
    grid = target.crop(window)
    values = Imagery(images, {"again": north}).read(["east", "north", "again"], grid)
    np.testing.assert_allclose(values, ground(grid)[[0, 1, 1]], atol=0.05)


@given(source=grids(160), target=grids(40), window=windows, shapes_crs=st.sampled_from(list(UNITS)))
def test_labels_land_on_their_ground(tmp_path_factory, source, target, window, shapes_crs):
    def quadrant(grid):
        east, north = ground(grid)
        return ((east > 0) + 2 * (north > 0)).astype(np.uint8)

    grid = target.crop(window)
    clear = np.abs(ground(grid)).min(axis=0)
    raster = stored(tmp_path_factory.mktemp("ground") / "labels.tif", quadrant(source), source)
    values = raster.read([0], grid, categorical=True)[0]
    assert set(np.unique(values)) <= {0, 1, 2, 3}
    assert (values == quadrant(grid))[clear > 3.5].all()

    x, y = CENTRE[0]
    boxes = np.array([shapely.box(x, y, x + dx, y + dy) for dy in (-99, 99) for dx in (-99, 99)])
    burnt = Shapes(move_shapes(boxes, CRS, shapes_crs), shapes_crs).burn(grid)
    assert (burnt == quadrant(grid))[clear > 0.02].all()


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 100))
def test_split_windows_cover_each_pixel_once(height, width, side):
    counts = np.zeros((height, width), int)
    for window in Window(0, 0, height, width).split(side):
        assert max(window.height, window.width) <= side
        counts[window.slices] += 1
    assert (counts == 1).all()


def test_origins_a_hair_apart_are_one_lattice():
    grid = Grid(10, 10, ORIGIN, CRS)
    assert grid.lattice_window(Grid(5, 5, Affine.translation(1 + 1e-9, -1e-9) @ ORIGIN, CRS)) == (0, 2, 5, 5)
    assert grid.lattice_window(Grid(5, 5, Affine.translation(0.1, 0) @ ORIGIN, CRS)) is None


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:4326", Affine(1e-4, 0, 10, 0, -1e-4, 60), (11.14, 5.58)),
        ("EPSG:3857", Affine(2, 0, 0, 0, -2, 8_400_000), (1, 1)),
        ("EPSG:2263", Affine(1, 0, 1e6, 0, -1, 2e5), (0.3048, 0.3048)),
    ],
)
def test_pixels_are_measured_in_true_metres(crs, transform, metres):
    assert Grid(4, 4, transform, crs).pixel_metres() == pytest.approx(metres, rel=0.005)
