"""`config validate`."""

import click

from policies.errors import Failure
from policies.roles.host_config import host_config_path, load_host_config
from policies.world import World, expand
from supervisor.output import print_lines


@click.command()
@click.argument("file", required=False)
@click.pass_obj
def validate_command(world: World, file: str | None) -> None:
    """`config lint` checks the .oxagen files.

    \b
    Example:
      acompose config validate agent-compose.yaml
    """
    path = expand(world, file, world.cwd) if file else host_config_path(world)
    if load_host_config(world, path) is None:
        raise Failure(f"{path}: no such file; name an existing host config")
    print_lines(f"{path} is valid")
