import logging
import os

os.environ["OMP_NUM_THREADS"] = "1"  # the suite runs two processes, each on tiny inputs

import pytest
from hypothesis import settings
from scenes import RGB, learn, plain, write

import terratutor
from terratutor.data.town import draw_town, write_town

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("deep", settings.get_profile("seeded"), max_examples=600)
if settings.get_current_profile_name() != "deep":
    settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["TERRATUTOR_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["HF_HUB_OFFLINE"] = "1"
    if hasattr(os, "sched_setaffinity") and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[int(worker[2:]) % len(cores)]})


@pytest.fixture(autouse=True)
def _logs_reach_pytest():
    logger = logging.getLogger("terratutor")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.INFO)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Classes `scenes.patches` pixel by pixel, from 8-bit RGB at 0.5 m."""
    return learn(plain(tmp_path_factory.mktemp("patches"))).model


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("town"), side=384)


@pytest.fixture(scope="session")
def town_run(town):
    """The default method and network, which uses context."""
    settings = {"pretrained": False, "steps": 160, "crop": 64, "batch": 8}
    return terratutor.train(town, town.parent / "run", settings=settings, device="cpu")


@pytest.fixture(scope="session")
def large_town(tmp_path_factory):
    """RGB, and its classes."""
    bands, labels = draw_town(700, 7)
    return write(tmp_path_factory.mktemp("large") / "town.tif", bands[:3, :, :650], names=RGB), labels[:, :650]


@pytest.fixture
def small_tiles(monkeypatch):
    """Makes a small image several blocks of several tiles."""
    from terratutor.mapping.tiling import Tiling

    def choose(geometry, *_):
        overlap = 64 if geometry.stride > 1 else 8
        return Tiling(5 * overlap, overlap, geometry.multiple, geometry.stride, (2, 2))

    monkeypatch.setattr(Tiling, "choose", choose)
