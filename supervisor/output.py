"""How verbs print: JSON for programs, and for people lines and tables in which users' text stays text."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import click

from supervisor.base.terminal import printable

Callback = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def option_group(*options: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    """Options that several verbs share, as one decorator. The help lists them in this order."""
    return lambda function: reduce(lambda inner, option: option(inner), reversed(options), function)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def legible(text: str) -> str:
    return printable(text).encode(errors="backslashreplace").decode()


def print_lines(*lines: str) -> None:
    click.echo("".join(f"{legible(line)}\n" for line in lines), nl=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A pipe gets one line for each row."""
    cells = [[legible(str(cell)) for cell in row] for row in rows]
    lines = _folded(header, cells) if sys.stdout and sys.stdout.isatty() else _aligned([header, *cells])
    click.echo("\n".join(line.rstrip(" ") for line in lines))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """With nothing to fold, rich's table gives the same, and takes fifty times as long for each row."""
    width_of: Callable[[str], int] = len
    if not all(cell.isascii() for row in rows for cell in row):
        from rich.cells import cell_len

        width_of = cell_len
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=True))
        for row in rows
    ]


def _folded(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    with console.capture() as drawn:
        console.print(table)
    return drawn.get().splitlines()
