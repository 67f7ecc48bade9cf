"""Opening rasters: our GDAL settings, which never outlive the call, and GDAL's errors as refusals."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from terratutor.errors import InputError
from terratutor.geo.files import is_url

GDAL_ERRORS = (RasterioError, CPLE_BaseError)
_KEPT_OPEN = 16

# Plain PNGs are welcome here. A filter around each call would not be safe among threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Handles:
    """Keeps the last few rasters open for one reading thread, so that GDAL reuses the blocks it decoded."""

    _current = threading.local()

    def __init__(self) -> None:
        self._open: dict[str, Any] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._current.handles = self
        try:
            yield
        finally:
            self._current.handles = None

    @classmethod
    def current(cls) -> "Handles | None":
        return getattr(cls._current, "handles", None)

    def get(self, path: str) -> Any:
        self._open[path] = self._open.pop(path, None) or DatasetReader(path)
        if len(self._open) > _KEPT_OPEN:
            self._open.pop(next(iter(self._open))).close()
        return self._open[path]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def reading(path: str) -> Any:
    """A context with our settings for a file. Entered once around many files, it spares each its own set-up."""
    settings = {
        "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR" if is_url(path) else "TRUE",
        "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # else a truncated JPEG reads as grey
        "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that shortcut does not notice a truncated PNG
        "GDAL_HTTP_MAX_RETRY": 3,
        "GDAL_HTTP_RETRY_DELAY": 1,
    }
    in_force = rasterio.env.hasenv() and settings.items() <= rasterio.env.getenv().items()
    return nullcontext() if in_force else rasterio.Env(**settings)


@contextmanager
def opened(path: str) -> Iterator[Any]:
    """A raster, open for reading. No handle is ever shared between threads or processes."""
    try:
        with reading(path):
            if handles := Handles.current():
                yield handles.get(path)
            else:
                with DatasetReader(path) as dataset:
                    yield dataset
    except GDAL_ERRORS as error:
        remedy = "Check the address." if is_url(path) else "If it is damaged or cut short, copy it again."
        raise InputError(f"{path} cannot be read as a raster ({cause(error)}). {remedy}") from None


def cause(error: BaseException) -> str:
    """GDAL's own words, which rasterio chains behind a general message."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")
