"""Results on standard output."""

from typing import TYPE_CHECKING

from terratutor.cli.terminal import say
from terratutor.view import Table, Viewable

if TYPE_CHECKING:
    from pydantic import BaseModel


def show(result: Viewable) -> None:
    for part in result.view():
        if isinstance(part, Table):
            _print_table(part)
        else:
            print(part)


def show_json(result: "BaseModel") -> None:
    print(result.model_dump_json(indent=2))
    for note in getattr(result, "notes", ()):
        say(note)


def _print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid

    columns = (Column(t, justify="right" if at else "left", overflow="fold") for at, t in enumerate(table.titles))
    grid = Grid(*columns, box=box.SIMPLE_HEAD)
    for row in table.rows:
        grid.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    console.print(grid)
