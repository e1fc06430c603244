"""`project` and `unproject`."""

from pathlib import Path
from typing import Literal

import click

from policies.errors import Failure
from policies.roles.composition import CORE
from policies.roles.host_config import host_config_path, load_host_config
from policies.world import World
from supervisor.output import print_lines
from supervisor.roles.bundles import open_bundle
from supervisor.roles.layout_table import layout_named
from supervisor.roles.projection import project, unproject
from supervisor.roles.roster import choose_person


@click.command()
@click.argument("directory", metavar="BUNDLE", type=click.Path(path_type=Path))
@click.option("--layout", required=True, metavar="NAME", help="Whose load points to use, such as claude or codex.")
@click.option(
    "--scope", type=click.Choice(["repo", "home"]), default="repo", show_default=True, help="What kind of place DIR is."
)
@click.option(
    "--target",
    type=click.Path(path_type=Path),
    default=".",
    show_default=True,
    metavar="DIR",
    help="Where to put the files.",
)
@click.pass_obj
def project_command(world: World, directory: Path, layout: str, scope: Literal["repo", "home"], target: Path) -> None:
    """\b
    Example:
      acompose project ~/.agent-compose/bundles/0a1b2c3d4e5f6a7b --layout claude
    """
    bundle = open_bundle(world, directory)
    if CORE in bundle.sources and choose_person(world, load_host_config(world)).external_only:
        policy = f"{host_config_path(world)} is external-only"
        raise Failure(f"{directory} holds {CORE} content and {policy}; compose the role again")
    count = project(world, bundle, layout_named(world, layout), scope, target)
    print_lines(
        f"projected {count} files of {bundle.identity.role} into {world.cwd / target} ({layout}, {scope} scope)"
    )


@click.command()
@click.argument("directory", type=click.Path(path_type=Path), default=".")
@click.pass_obj
def unproject_command(world: World, directory: Path) -> None:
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
