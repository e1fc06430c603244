"""`verify`."""

from pathlib import Path

import click

from policies.world import World
from supervisor.output import json_option, print_json, print_lines
from supervisor.roles.bundles import verified_files


@click.command()
@click.argument("directory", metavar="BUNDLE", type=click.Path(path_type=Path))
@json_option
@click.pass_obj
def command(world: World, directory: Path, as_json: bool) -> None:
    """\b
    Example:
      acompose verify ~/.agent-compose/bundles/0a1b2c3d4e5f6a7b
    """
    manifest, files = verified_files(world, world.cwd / directory)
    skills = sum(entry.id.startswith("skill:") for entry in manifest.content)
    if as_json:
        print_json({"role": manifest.role, "skills": skills, "files": len(files)})
    else:
        print_lines(f"verified {manifest.role}: {skills} skills, {len(files)} files")
