"""Results as text on standard output."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from terratutor.model.card import Card
    from terratutor.workflows.check import Summary


def show(text: object) -> None:
    print(text)  # noqa: T201


def share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(t, justify="right" if at else "left", overflow="fold") for at, t in enumerate(titles))
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    console.print(table)


def _pixel_size(metres: float | None) -> str:
    return f"Pixel size: {metres:g} m" if metres else "Pixel size: unknown, so images are taken as they are"


def show_summary(summary: "Summary") -> None:
    roles = [(band, role) for role in ("inputs", "privileged") for band in getattr(summary, role)]
    table(
        ("Band", "Role", "1 %", "Mean", "99 %", "Deviation"),
        [(b.name, role.rstrip("s"), *(f"{v:.4g}" for v in (b.low, b.mean, b.high, b.std))) for b, role in roles],
    )
    show(_pixel_size(summary.pixel_size))
    table(
        ("Split", "Sheets", "Pixels", "Hectares", "Labelled", "With privileged bands"),
        [
            (
                name,
                s.sheets,
                f"{s.pixels:,}",
                f"{s.hectares:,.1f}" if s.hectares else "n/a",
                f"{s.labelled:.1%}",
                "n/a" if s.privileged is None else f"{s.privileged:.1%}",
            )
            for name, s in summary.splits.items()
        ],
    )
    labelled = {name: split.classes for name, split in summary.splits.items() if split.labelled}
    table(
        ("Class", *labelled),
        [
            (
                f"{row[0].code} {row[0].name}",
                *(f"{c.share:.1%}" + (f" {c.hectares:9,.2f} ha" if c.hectares is not None else "") for c in row),
            )
            for row in zip(*labelled.values(), strict=True)
            if any(c.pixels for c in row)
        ],
    )
    for note in summary.notes:
        show(note)
    if summary.preview:
        show(f"Labels over the imagery: {summary.preview}")


def show_card(card: "Card") -> None:
    architecture = card.architecture
    show(f"Task: {card.task} (model file format {card.format})")
    show(f"Network: {architecture.network}" + (f" on {architecture.encoder}" if architecture.encoder else ""))
    show(f"Bands: {', '.join(card.band_names)}")
    show(_pixel_size(card.pixel_size))
    if card.threshold:
        show(f"Threshold: {card.threshold:.3f}")
    for key in ("data", "method", "preset", "seed", "imported_from"):
        if key in card.provenance:
            show(f"{key.replace('_', ' ').capitalize()}: {card.provenance[key]}")
    for split, scores in card.scores.items():
        show(f"mIoU on {split}: {share(scores.miou)}")
    show("int8: none" if card.int8_cost is None else f"int8: costs {card.int8_cost:.4f} mIoU on val")
    table(("Class", "Code", "Colour"), [(item.name, item.code, item.color) for item in card.legend.classes])
