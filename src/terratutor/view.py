"""How a result is shown: tables and sentences, alike in a terminal and in a notebook."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple


class Table(NamedTuple):
    """The first column names a row, and the others hold figures."""

    titles: Sequence[str]
    rows: Sequence[Sequence[object]]


View = Iterator[Table | str]


class Viewable:
    def view(self) -> View:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return "\n".join(f"<p>{escape(part)}</p>" if isinstance(part, str) else _html(part) for part in self.view())


def share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def on_pixel_size(metres: float | None) -> str:
    return f"Pixel size: {metres:g} m" if metres else "Pixel size: unknown, so images are taken as they are"


def _html(table: Table) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        aligned = zip(("left", *["right"] * len(cells)), cells, strict=False)
        return "".join(f'<{tag} style="text-align: {side}">{escape(str(cell))}</{tag}>' for side, cell in aligned)

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in table.rows)
    return f"<table><thead><tr>{row('th', table.titles)}</tr></thead><tbody>{body}</tbody></table>"
