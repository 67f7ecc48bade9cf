"""From what the user gave to a `Dataset`, with every problem that headers can show refused at once."""

import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from terratutor.data.dataset import Dataset, Split
from terratutor.data.holdout import hold_out
from terratutor.data.labels import LabelFiles, Labels
from terratutor.data.layouts import Layout, Listed, from_lists, read_lists, read_root
from terratutor.data.legend import Legend
from terratutor.data.sources import Opened, open_context, open_split
from terratutor.data.spec import SPLITS, ClassSpec, Data, DataSpec, OneScene, SplitSpec
from terratutor.data.spec_file import read_yaml
from terratutor.data.split_list import is_split_list
from terratutor.data.transitions import CHANGE
from terratutor.data.vector_labels import VectorLabels
from terratutor.data.vocabulary import (
    IGNORED,
    Vocabulary,
    change_vocabulary,
    find_classes,
    key_of,
    make_vocabulary,
    spelling,
)
from terratutor.errors import InputError, Problems, listing, nearest
from terratutor.geo.bands import missing
from terratutor.geo.dates import after, both_dates, is_after, undated
from terratutor.geo.files import RASTER_SUFFIXES, locate
from terratutor.geo.grid import MAX_ENLARGEMENT
from terratutor.schema import parse


def open_dataset(data: Data, *, known: Legend | None = None, problems: Problems | None = None) -> Dataset:
    """Read a data set's keys and its files' headers.

    `known` is a model's legend, which stands in where the data set states none. With `problems`, a split
    that cannot be opened is recorded there and left out, so that the others can still be looked at.
    """
    source, base, spec, listed = _read_keys(data)
    gathered = problems or Problems()
    opened: dict[str, Opened] = {}
    for name in dict.fromkeys([*SPLITS, *listed]):
        own = getattr(spec, name, None)
        if own or name in listed:
            with gathered.gathering():
                item = open_split(own or SplitSpec(images=(source,)), listed.get(name), spec.bands, base)
                if item.labels is None and name != "unlabelled":
                    raise InputError(f"{source}: `{name}` has no labels. Add `labels`, or remove the split.")
                opened[name] = item
    if not opened:
        gathered.refuse()
        raise InputError(f"{source} has no split. Add train: {{images: FOLDER, labels: FILE}}.")

    inputs: tuple[str, ...] = ()
    privileged: tuple[str, ...] = ()
    vocabulary = cover = None
    dated = [name for name, item in opened.items() if item.imagery.images.sheets[0].standardised]
    if dated and (single := [name for name in opened if name not in dated]):
        raise InputError(f"{source}: `{dated[0]}` has two dates, and `{single[0]}` one. Give it `before` and `after`.")
    with gathered.gathering():
        inputs, privileged = _roles(spec, next(iter(opened.values())), source)
    with gathered.gathering():
        if dated:  # `classes` are then those of the land cover
            opened = _give_one_class(opened, {c.code: ClassSpec(name=c.name) for c in CHANGE.classes}, source)
            vocabulary = change_vocabulary(spec.ignore)
            if files := [own for item in opened.values() for own in item.cover if own]:
                cover = make_vocabulary(spec.classes or _found(files, [], spec, None, source), spec, source)
        else:
            opened = _give_one_class(opened, spec.classes, source)
            files = [item.labels for item in opened.values() if item.labels]
            backgrounds = [item.spec.background.value for item in opened.values() if item.spec.background]
            vocabulary = make_vocabulary(spec.classes or _found(files, backgrounds, spec, known, source), spec, source)
    if vocabulary is None or not inputs:
        gathered.refuse()
    assert vocabulary is not None

    pixel_size = spec.pixel_size or _own_pixel_size(next(iter(opened.values())))
    splits, context = {}, {}
    with gathered.gathering():
        context = open_context(spec.metadata, spec.series, base)
    for name, item in opened.items():
        with gathered.gathering():
            _check_sheets(item, inputs, pixel_size)
            labels = _labels(item, vocabulary, source)
            dates = tuple(Labels(own, cover) if own and cover else None for own in item.cover)
            imagery = replace(item.imagery, context=context)
            splits[name] = Split(name, imagery, labels, pixel_size, item.spec.date, cover=dates)
    if problems is None or not splits:
        gathered.refuse()
    tags = next(iter(opened.values())).tags
    dataset = Dataset(
        source, inputs, privileged, tags, vocabulary.legend, pixel_size, splits, cover=cover.legend if cover else None
    )
    if "train" in splits and not spec.val and "val" not in listed:
        with gathered.gathering():
            dataset = hold_out(dataset)
    if problems is None:
        gathered.refuse()
    return dataset


def _read_keys(data: Data) -> tuple[str, Path, DataSpec, dict[str, Listed]]:
    """The data's name, the folder that its paths start from, its keys, and the splits that come paired."""
    if isinstance(data, OneScene):
        return os.fspath(data.labels), Path(), parse(DataSpec, data.keys(), "the scene"), {}
    path = Path(data)
    if path.suffix.lower() in RASTER_SUFFIXES:
        raise InputError(f"{path} is a raster. Give a data set file, or --images and --labels.")
    keys: dict[str, Any] = {} if path.is_dir() or is_split_list(path.name) else read_yaml(path)
    spec = parse(DataSpec, keys, path)
    root = path if not keys else spec.layout and Path(locate(spec.layout, path.parent))
    layout = Layout({}, {})
    if root:
        layout = read_root(root) if root.is_dir() or not is_split_list(root.name) else read_lists(root)
    own: dict[str, SplitSpec] = {name: split for name in SPLITS if (split := getattr(spec, name))}
    listed = {name: split for name, split in layout.splits.items() if name not in own}
    lists = {n: Path(locate(s.images[0], path.parent)) for n, s in own.items() if is_split_list(s.images[0])}
    if lists:
        given = from_lists(lists)
        layout, listed = Layout(given.keys | layout.keys, {}), listed | given.splits
    stated = {key: getattr(spec, key) for key in spec.model_fields_set}
    implied = {key: value for key, value in layout.keys.items() if key != "scored" or "classes" not in stated}
    if "inputs" in stated and "privileged" in implied:
        implied["privileged"] = missing(implied["privileged"], spec.inputs)
    return str(path), path.parent, parse(DataSpec, implied | stated, path), listed


def _roles(spec: DataSpec, first: Opened, source: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The input and the privileged bands, spelt as the imagery spells them."""
    sheet = first.imagery.images.sheets[0]
    names = {
        name.casefold(): name for name in (*(both_dates(spec.bands, sheet.names) or sheet.names), *first.imagery.layers)
    }
    problems = Problems()
    for key in ("privileged", "inputs"):
        for band in missing(getattr(spec, key), list(names)):
            problems.add(
                f"{source}: `{key}` has '{band}', but the bands of {sheet.path} are {listing(names.values())}. "
                f"{nearest(band, names.values())} Or name them with `bands`, or add it under `layers`."
            )
    problems.refuse()
    privileged, inputs = (
        both_dates([names[band.casefold()] for band in given], list(names.values()))
        for given in (spec.privileged, spec.inputs)
    )
    if both := set(inputs) & set(privileged):
        raise InputError(f"{source}: {listing(both)} is in `inputs` and in `privileged`. Keep it in one.")
    inputs = inputs or tuple(name for name in names.values() if name not in privileged)
    if sheet.standardised:  # an image's band that one date lacks is left out, unless it was asked for
        lone = [name for name in undated(sheet.names) if missing([name, after(name)], sheet.names)]
        inputs = inputs if spec.inputs else tuple(band for band in inputs if undated([band])[0] not in lone)
        if not any(map(is_after, inputs)):
            raise InputError(
                f"{sheet.path} and its later image share no band: {listing(sheet.names)}. Name them with `bands`."
            )
    if not inputs:
        raise InputError(f"{source}: every band is privileged. Leave at least one to map from.")
    return inputs, privileged


def _give_one_class(
    opened: dict[str, Opened], stated: Mapping[int, ClassSpec] | None, source: str
) -> dict[str, Opened]:
    """Features with no `field` are all of one class: the one that is not the background."""
    result = dict(opened)
    for name, item in opened.items():
        if not isinstance(item.labels, VectorLabels) or not item.spec.labels or item.spec.labels.field:
            continue
        if item.spec.background is None:
            raise InputError(
                f"{item.labels.files[0]} has no class field chosen. Name it with `field` or --field (there "
                f"are: {listing(item.labels.fields)}). If all features are of one class, say what the rest "
                "of the ground is: background: {class: 0}."
            )
        background = key_of(item.spec.background.value)
        classes = stated or {2 if background == "1" else 1: ClassSpec()}
        others = [code for code, c in classes.items() if background not in (str(code), key_of(c.name))]
        if len(others) != 1:
            raise InputError(f"{source}: `{name}.labels` may be any of {listing(others)}. Add its `field`.")
        result[name] = replace(item, labels=item.labels.all_of(others[0]))
    return result


def _found(
    files: Sequence[LabelFiles], backgrounds: Sequence[object], spec: DataSpec, known: Legend | None, source: str
) -> dict[int, ClassSpec]:
    values = {spelling(value): ClassSpec(name="background") for value in backgrounds}
    for own in files:
        values = own.values() | values
    ignored = {key_of(value) for value in spec.ignore}
    return find_classes({v: hint for v, hint in values.items() if key_of(v) not in ignored}, known, source)


def _labels(item: Opened, vocabulary: Vocabulary, source: str) -> Labels | None:
    if item.labels is None:
        return None
    if isinstance(item.labels, VectorLabels):
        item.labels.indices(vocabulary)
    background = vocabulary.index(item.spec.background.value) if item.spec.background else None
    if item.spec.background and background in (None, IGNORED):
        raise InputError(
            f"{source}: the background class is '{item.spec.background.value}', which the legend lacks. "
            "Add it to `classes`."
        )
    return Labels(item.labels, vocabulary, background, item.surveyed)


def _own_pixel_size(item: Opened) -> float | None:
    """That of the typical sheet; the finer side, where pixels are not square; without a projection's 0.1 %."""
    sizes = [min(metres) for sheet in item.imagery.images.sheets if (metres := sheet.grid.pixel_metres())]
    if not sizes:
        return None
    size = statistics.median_low(sizes)
    nominal = float(f"{size:.2g}")
    return nominal if abs(nominal / size - 1) < 0.01 else float(f"{size:.3g}")


def _check_sheets(item: Opened, inputs: Sequence[str], pixel_size: float | None) -> None:
    problems = Problems()
    for sheet in item.imagery.images.sheets:
        if lacking := missing(inputs, [*sheet.names, *item.imagery.layers]):
            problems.add(
                f"{sheet.path} lacks {listing(lacking)}; its bands are {listing(sheet.names)}. "
                "Name them with `bands`, or add the band under `layers`."
            )
        if min(sheet.grid.ratios_to(pixel_size)) < 1 / MAX_ENLARGEMENT:
            problems.add(
                f"{sheet.path} has pixels more than {MAX_ENLARGEMENT} times as large as the data set's "
                f"{pixel_size} m. Raise `pixel_size`, or leave the file out."
            )
        if len(problems.messages) > Problems.SHOWN:
            break
    problems.refuse()
