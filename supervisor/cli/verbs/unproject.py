"""`unproject`."""

from pathlib import Path

import click

from policies.world import World
from supervisor.output import print_lines
from supervisor.roles.projection import unproject


@click.command()
@click.argument("directory", type=click.Path(path_type=Path), default=".")
@click.pass_obj
def command(world: World, directory: Path) -> None:
    """Your edits to those files are saved aside.

    \b
    Example:
      acompose unproject
    """
    target = world.cwd / directory
    count, saved = unproject(world, target)
    print_lines(
        f"removed {count} files from {target}", *(f"a local edit was saved as {target / path}" for path in saved)
    )
