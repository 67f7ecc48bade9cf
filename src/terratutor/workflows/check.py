"""`terratutor check`."""

from pathlib import Path

from terratutor.data.assembly import open_dataset
from terratutor.data.cache import Cache
from terratutor.data.dataset import Chunk, Dataset
from terratutor.data.spec import Data
from terratutor.data.statistics import Band
from terratutor.data.survey import SplitSurvey, Survey, survey
from terratutor.data.vector_labels import VectorLabels
from terratutor.errors import InputError, ManyProblems, Problems, listing
from terratutor.machine import cache_folder
from terratutor.outputs import PathLike
from terratutor.report.previews import preview_labels
from terratutor.schema import Schema
from terratutor.view import Table, View, Viewable, on_pixel_size
from terratutor.workspace import claim


class ClassSummary(Schema):
    code: int
    name: str
    pixels: int
    share: float
    hectares: float | None

    def cell(self) -> str:
        return f"{self.share:.1%}" + ("" if self.hectares is None else f" {self.hectares:9,.2f} ha")


class SplitSummary(Schema):
    sheets: int
    pixels: int
    hectares: float | None
    labelled: float
    privileged: float | None
    """`labelled` and `privileged` are shares of the ground that has the inputs."""
    classes: tuple[ClassSummary, ...]

    def cells(self) -> tuple[object, ...]:
        hectares = f"{self.hectares:,.1f}" if self.hectares else "n/a"
        privileged = "n/a" if self.privileged is None else f"{self.privileged:.1%}"
        return self.sheets, f"{self.pixels:,}", hectares, f"{self.labelled:.1%}", privileged


class Summary(Schema, Viewable):
    inputs: tuple[Band, ...]
    privileged: tuple[Band, ...]
    pixel_size: float | None
    splits: dict[str, SplitSummary]
    notes: tuple[str, ...]
    problems: tuple[str, ...]
    preview: Path | None

    def view(self) -> View:
        roles = [(band, role) for role in ("inputs", "privileged") for band in getattr(self, role)]
        yield Table(
            ("Band", "Role", "1 %", "Mean", "99 %", "Deviation"),
            [(b.name, role.rstrip("s"), *(f"{v:.4g}" for v in (b.low, b.mean, b.high, b.std))) for b, role in roles],
        )
        yield on_pixel_size(self.pixel_size)
        yield Table(
            ("Split", "Sheets", "Pixels", "Hectares", "Labelled", "With privileged bands"),
            [(name, *split.cells()) for name, split in self.splits.items()],
        )
        labelled = {name: split.classes for name, split in self.splits.items() if split.labelled}
        rows = [row for row in zip(*labelled.values(), strict=True) if any(item.pixels for item in row)]
        yield Table(("Class", *labelled), [(f"{row[0].code} {row[0].name}", *(c.cell() for c in row)) for row in rows])
        yield from self.notes
        if self.preview:
            yield f"Labels over the imagery: {self.preview}"


class CheckFailed(ManyProblems):
    """The problems, with what could be read in spite of them."""

    summary: Summary


def check(data: Data, *, preview: PathLike | None = None, overwrite: bool = False) -> Summary:
    """Read every pixel and label of a data set, and summarise it. Raises with all its problems at once.

    The labels are drawn over the imagery in `preview`, a PNG, or else in the cache folder.
    """
    problems = Problems()
    dataset = open_dataset(data, problems=problems)
    picture = Path(preview) if preview else cache_folder() / "previews" / f"{dataset.fingerprint[:8]}.png"
    with claim(preview, dataset.paths(), overwrite):
        found = survey(Cache(dataset), problems, everything=True)
        if shown := _most_varied(found):
            preview_labels(dataset, shown, picture)
    summary = Summary(
        inputs=tuple(found.bands[name] for name in dataset.inputs if name in found.bands),
        privileged=tuple(found.bands[name] for name in dataset.privileged if name in found.bands),
        pixel_size=dataset.pixel_size,
        splits={name: _summarise(dataset, name, split) for name, split in found.splits.items()},
        notes=(*dataset.notes, *_remarks(dataset, found)),
        problems=tuple(problems.messages),
        preview=picture if shown else None,
    )
    if problems.messages:
        failure = CheckFailed(problems.messages)
        failure.summary = summary
        raise failure
    return summary


def _summarise(dataset: Dataset, name: str, found: SplitSurvey) -> SplitSummary:
    amounts = zip(dataset.legend.classes, found.class_pixels.tolist(), found.class_hectares.tolist(), strict=True)
    return SplitSummary(
        sheets=len(dataset.splits[name].sheets),
        pixels=found.pixels,
        hectares=found.hectares or None,
        labelled=found.labelled / max(found.pixels, 1),
        privileged=found.complete / max(found.pixels, 1) if dataset.privileged else None,
        classes=tuple(
            ClassSummary(
                code=item.code,
                name=item.name,
                pixels=pixels,
                share=pixels / max(found.labelled, 1),
                hectares=hectares if found.hectares else None,
            )
            for item, pixels, hectares in amounts
        ),
    )


def _remarks(dataset: Dataset, found: Survey) -> list[str]:
    remarks = []
    for files in {id(s.labels.files): s.labels.files for s in dataset.splits.values() if s.labels}.values():
        remarks += files.remarks() if isinstance(files, VectorLabels) else []
    for split in {id(split.imagery): split for split in reversed(list(dataset.splits.values()))}.values():
        if count := sum(len(split.sharing(sheet, sheet.grid)) > 1 for sheet in split.sheets):
            remarks.append(f"{count} sheets of `{split.name}` overlap another; there, the first by name is used.")
    for split in dataset.splits.values():
        for name, source in split.imagery.context.items():
            try:
                source.check(split.sheets, source.names())
            except InputError as error:  # no problem for the methods that do not take it
                remarks.append(f"The {name} cannot be used: {error}")
    if "train" in found.splits:
        counts = zip(dataset.legend.classes, found.splits["train"].class_pixels, strict=True)
        if absent := [item.name for item, pixels in counts if not pixels and item.code in dataset.legend.scored]:
            remarks.append(f"No training label is of these scored classes: {listing(absent)}.")
    return list(dict.fromkeys(remarks))


def _most_varied(found: Survey) -> list[Chunk]:
    """The chunks of each split with the most classes, where a shift shows best."""
    most = max(6 // max(sum(bool(split.labelled) for split in found.splits.values()), 1), 1)
    ranked = [sorted(split.variety, key=split.variety.__getitem__, reverse=True) for split in found.splits.values()]
    return [chunk for chunks in ranked for chunk in chunks[:most]]
