"""`shim`, and the wrapper that it prints to stand on PATH in a harness's place."""

import shlex
import sys
from pathlib import Path

import click

from harness_adapters import HARNESSES, adapter_for
from policies.errors import UsageError
from policies.world import World, expand
from supervisor.base.installation import INSTALL_ROOT
from supervisor.roles.layout_table import layout_named
from supervisor.roles.request import read_request
from supervisor.roles.roster import current_roster


@click.command()
@click.argument("name")
@click.option("--role", help="Launch NAME in this role.")
@click.option("--request", type=click.Path(dir_okay=False), help="Refresh this request, then run NAME.")
@click.option("--layout", help="With --request: the layout. The default is NAME.")
@click.option("--target", help="With --request: where to project. The default is the directory of each call.")
@click.pass_obj
def shim_command(
    world: World, name: str, role: str | None, request: str | None, layout: str | None, target: str | None
) -> None:
    """Save it under that name, executable, ahead of the real one on PATH. Version, login and update
    commands pass straight through it. With neither --role nor --request it converges the host.

    \b
    Examples:
      acompose shim claude --role engineer > ~/bin/claude && chmod +x ~/bin/claude
      acompose shim codex --request ~/team/scribe.kdl > ~/bin/codex && chmod +x ~/bin/codex
    """
    if role and request:
        raise UsageError("give --role or --request, not both")
    if (layout or target) and not request:
        raise UsageError("--layout and --target go with --request")
    if Path(name).name != name:
        raise UsageError(f"NAME is the command that the wrapper stands in for, such as {Path(name).name}")
    if role:
        words = ["launch", current_roster(world).role(role).slug, adapter_for(name).name]
    elif request:
        path = expand(world, request, world.cwd)
        read_request(world, path)
        words = ["compose", str(path), "--layout", layout_named(world, layout or name).name]
        words += [*(["--target", str(expand(world, target, world.cwd))] if target else []), "--", name]
    else:
        words = ["compose", "--", name]
    upkeep = adapter_for(name).upkeep if name in HARNESSES else ("--version",)
    click.echo(wrapper_source(words, upkeep), nl=False)


# Longer interpreter lines are cut short by some kernels.
_MAX_SHEBANG = 127


def wrapper_source(words: list[str], upkeep: tuple[str, ...]) -> str:
    """A script that runs `agent-compose WORDS` and its own arguments, with no shell and no `site` to wait for."""
    shebang = f"#!{sys.executable} -IS"
    if len(shebang) > _MAX_SHEBANG or len(sys.executable.split()) > 1:
        shebang = f"#!/bin/sh\n'''exec' {shlex.quote(sys.executable)} -IS \"$0\" \"$@\"\n' '''"
    return f"""\
{shebang}
# Made by `agent-compose shim`. Keep it on PATH ahead of the real program.
import sys

sys.path.insert(0, {str(INSTALL_ROOT)!a})
try:
    from supervisor.handoff import main
except ImportError:  # an upgrade moved the package
    __import__("site").main()
    from supervisor.handoff import main

main("agent-compose", {words!a} + sys.argv[1:], {upkeep!a})
"""
