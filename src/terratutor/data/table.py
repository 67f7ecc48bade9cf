"""CSV tables, as spreadsheets save them and as spreadsheets can safely open them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from terratutor.data.spec_file import read_limited
from terratutor.errors import InputError
from terratutor.outputs import write_text

MAX_BYTES = 64 << 20
_HEADER = re.compile(r"^[,;\t]*[^,;\t\r\n]+[,;\t]+ *[^,;\s][^\r\n]*", re.MULTILINE)
"""The first line with two filled cells. A title above it has one."""


class Row(NamedTuple):
    place: str
    """The file and the line, for messages."""
    cells: dict[str, str]
    """By their columns' titles, in lower case."""
    commas: bool = False
    """Whether they stand between its cells, so that one in a number may mark thousands."""

    def number(self, title: str) -> float:
        """With a decimal point or a decimal comma."""
        ambiguous = self.commas and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", self.cells[title])
        try:
            value = math.nan if ambiguous else float(self.cells[title].replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(
                f"{self.place}: {title} is '{self.cells[title][:40]}'. Give a number, with no thousands separator."
            )
        return value


def read_table(path: Path) -> list[Row]:
    """A table with a row of titles, and commas, semicolons or tabs between its cells. Empty rows are left out."""
    try:
        text = read_limited(path, MAX_BYTES, "Split it.").decode("utf-8-sig")
        header = _HEADER.search(text, 0, 100_000)
        start, separator = (header.start(), max(",;\t", key=header[0].count)) if header else (0, ",")
        above = text.count("\n", 0, start)
        reader = csv.reader(
            io.StringIO(text[start:], newline=""), delimiter=separator, skipinitialspace=True, strict=True
        )
        lines = [
            (above + reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()
        ]
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path} is not CSV text in UTF-8. Save it as 'CSV UTF-8'.") from None
    if len(lines) < 2:
        raise InputError(f"{path} has no rows. Give a row of titles, and one row for each item under it.")
    titles, rows = [title.casefold() for title in lines[0][1]], []
    if len(set(filter(None, titles))) < sum(map(bool, titles)):
        raise InputError(f"{path} has two columns of one title. Rename one.")
    for number, cells in lines[1:]:
        if any(cells[len(titles) :]):
            raise InputError(
                f"{path}, line {number} has {len(cells)} cells under {len(titles)} titles. "
                f"Put quotes around a cell that holds '{separator}'."
            )
        padded = cells + [""] * len(titles)
        rows.append(Row(f"{path}, line {number}", dict(zip(titles, padded, strict=False)), separator == ","))
    return rows


def write_table(path: Path, titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None is an empty cell. Give numbers as numbers: text that starts like a formula is marked as text."""
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in (titles, *rows))
    write_text(path, text.getvalue())


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
