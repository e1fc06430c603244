"""How verbs print: JSON for programs, and for people lines and tables in which users' text stays text."""

import json
from collections.abc import Iterable, Sequence

import click

from supervisor.handoff.terminal import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=str))


def print_lines(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line).encode(errors="backslashreplace").decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 100_000  # a pipe gets one line for each row
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)).encode(errors="backslashreplace").decode() for cell in row))
    with console.capture() as drawn:
        console.print(table)
    click.echo("\n".join(line.rstrip(" ") for line in drawn.get().splitlines()))  # rich pads the last column too
