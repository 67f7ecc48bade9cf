"""Finding the rasters that a file, folder, glob or URL stands for."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from terratutor.errors import InputError

RASTER_SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".png", ".jpg", ".jpeg", ".img")


def is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def stem(path: str) -> str:
    return PurePosixPath(urlsplit(path).path).stem if is_url(path) else Path(path).stem


def locate(text: str, base: Path) -> str:
    """A path as written in a file in the folder `base`, perhaps on Windows, as a path on this machine."""
    text = text.strip()
    if is_url(text):
        return text
    path = base / Path(text.replace("\\", "/")).expanduser()
    return str(path if path.exists() else _any_case(path))


def _any_case(path: Path) -> Path:
    """Windows and macOS ignore letter case, so paths written there often differ from the files' own."""
    if path.exists() or path.parent == path:
        return path
    parent = _any_case(path.parent)
    entries = parent.iterdir() if parent.is_dir() else ()
    matches = [entry for entry in entries if entry.name.casefold() == path.name.casefold()]
    return matches[0] if len(matches) == 1 else parent / path.name


def walk(folder: str) -> list[str]:
    """The rasters in and below a folder, by name. Hidden entries and sidecars are left out."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else [n for n in folders if not n.startswith((".", "__MACOSX"))]
        found += [] if real in seen else [f"{parent}{os.sep}{name}" for name in names if _is_raster(name)]
        seen.add(real)
    return sorted(found)


def _is_raster(name: str) -> bool:
    return name.lower().endswith(RASTER_SUFFIXES) and not name.startswith(".")


def find_rasters(sources: Iterable[str]) -> list[str]:
    """Every raster of some files, folders, globs and URLs, once each and in the order given."""
    found: list[str] = []
    for source in sources:
        if is_url(source) or Path(source).is_file():
            matches = [source]
        elif Path(source).is_dir():
            matches = walk(source)
        elif re.search(r"[*?[]", source):
            matches = _glob(Path(source))
        else:
            raise InputError(f"{source} does not exist. Check the path.")
        if not matches:
            raise InputError(f"{source} holds no raster. Check the path; rasters end in {', '.join(RASTER_SUFFIXES)}.")
        found += matches
    return list(dict.fromkeys(found))


def _glob(pattern: Path) -> list[str]:
    """Folders that exist are taken literally, so that brackets in their names are no pattern."""
    root = next(parent for parent in pattern.parents if parent.is_dir())
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    paths = [root / name for name in sorted(names)]
    inside = [walk(str(p)) if p.is_dir() else [str(p)] if _is_raster(p.name) else [] for p in paths]
    return [path for group in inside for path in group]


def stamp(path: str) -> tuple[int, int]:
    """Size and time of change, which tell an edited file from the one seen before; zeros for a URL."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns
