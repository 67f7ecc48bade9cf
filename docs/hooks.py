"""Fills in the reference of the commands and functions as MkDocs builds, so that it cannot go stale."""

import inspect
import re
import textwrap

import typer
from typer.cli import get_docs_for_click

import terratutor
from terratutor.cli.main import app


def commands():
    group = typer.main.get_command(app)
    pages = (
        get_docs_for_click(obj=command, ctx=typer.Context(command), indent=1, name=name, call_prefix="terratutor")
        for name, command in group.commands.items()
    )
    return re.sub(r"^\* `--help`.*\n", "", "\n".join(pages), flags=re.MULTILINE)


def functions():
    sections = []
    for name in terratutor.__all__:
        item = getattr(terratutor, name)
        if item is not terratutor.InputError:
            own = inspect.signature(item)
            bare = own.replace(
                parameters=[parameter.replace(annotation=own.empty) for parameter in own.parameters.values()],
                return_annotation=own.empty,
            )
            call = "\n".join(textwrap.wrap(f"{name}{bare}", 80, subsequent_indent="    "))
            sections.append(f"### {name}\n\n```python\n{call}\n```\n\n{inspect.getdoc(item)}\n")
    return "\n".join(sections)


def on_page_markdown(markdown, **_):
    return re.sub(r"<!-- (commands|functions) -->", lambda match: globals()[match[1]](), markdown)
