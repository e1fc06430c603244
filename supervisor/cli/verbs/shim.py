"""`shim`."""

from pathlib import Path
from typing import Any

import click

from harness_adapters import HARNESSES, adapter_for
from policies.errors import UsageError
from policies.sandbox.modes import MODES
from policies.world import World, expand
from supervisor.base.invocation import launch_words
from supervisor.doctor.wrappers import wrapper_source
from supervisor.roles.layout_table import layout_named
from supervisor.roles.request import read_request
from supervisor.roles.roster import current_roster


@click.command()
@click.argument("name")
@click.option("--role", help="Launch NAME in this role.")
@click.option("--request", type=click.Path(dir_okay=False), help="Refresh this request, then run NAME.")
@click.option("--layout", help="With --request: the layout. The default is NAME.")
@click.option("--target", help="With --request: where to project. The default is the directory of each call.")
@click.option("--allow", multiple=True, metavar="GRANT", help="With --role: as for a launch.")
@click.option("--sandbox", type=click.Choice(MODES), help="With --role: as for a launch.")
@click.option("--no-pause", is_flag=True, help="With --role: as for a launch.")
@click.option("--repo-scope", is_flag=True, help="With --role: as for a launch.")
@click.pass_obj
def shim_command(
    world: World,
    /,
    name: str,
    role: str | None,
    request: str | None,
    layout: str | None,
    target: str | None,
    **flags: Any,
) -> None:
    """Save it under that name, executable, ahead of the real one on PATH. Version, login and update
    commands pass straight through it. With neither --role nor --request it converges the host.

    \b
    Examples:
      acompose shim claude --role engineer --allow push > ~/bin/claude && chmod +x ~/bin/claude
      acompose shim codex --request ~/team/scribe.kdl > ~/bin/codex && chmod +x ~/bin/codex
    """
    if role and request:
        raise UsageError("give --role or --request, not both")
    if (layout or target) and not request:
        raise UsageError("--layout and --target go with --request")
    if Path(name).name != name:
        raise UsageError(f"NAME is the command that the wrapper stands in for, such as {Path(name).name}")
    if any(flags.values()) and not role:
        raise UsageError("the flags of a launch go with --role")
    if role:
        from supervisor.sandbox.resolution import canonical_grant

        flags["allow"] = tuple(canonical_grant(world, world.cwd, word) for word in flags["allow"])
        launch: Any = {"role": current_roster(world).role(role).slug, "harness": adapter_for(name).name}
        words = ["launch", *launch_words(launch | {flag: value for flag, value in flags.items() if value})]
    elif request:
        path = expand(world, request, world.cwd)
        read_request(world, path)
        words = ["compose", str(path), "--layout", layout_named(world, layout or name).name]
        words += [*(["--target", str(expand(world, target, world.cwd))] if target else []), "--", name]
    else:
        words = ["compose", "--", name]
    upkeep = adapter_for(name).upkeep if name in HARNESSES else ("--version",)
    click.echo(wrapper_source(words, upkeep), nl=False)
