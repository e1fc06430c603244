"""`statusline`."""

import json
import sys

import click

from policies.world import World
from supervisor.handoff.terminal import printable
from supervisor.launch.description import current_seat


@click.command()
@click.option("--subagent", is_flag=True, help="Read Claude Code's subagent rows on stdin and label each one.")
@click.option("--color", is_flag=True, help="Use the role's colour, also when piped.")
@click.pass_obj
def command(world: World, subagent: bool, color: bool) -> None:
    """Print this seat's name for a status bar. Outside a seat, print nothing.

    \b
    Example:
      acompose statusline --color
    """
    seat = current_seat(world)
    name = seat["name"] if seat else world.variable("AGENT_GIT_ATTRIBUTION_ROLE")
    if not name:
        return
    label = printable(name)
    if color and seat and seat["color"] and not world.variable("NO_COLOR"):
        red, green, blue = bytes.fromhex(seat["color"][1:])
        label = click.style(label, fg=(red, green, blue))
    if seat and seat["degraded"]:
        label += f" (degraded: {', '.join(seat['degraded'])})"
    if not subagent:
        click.echo(label, color=True)
        return
    try:
        tasks = [(task["id"], task.get("description") or "") for task in json.load(sys.stdin)["tasks"]]
    except (ValueError, LookupError, TypeError):
        raise click.UsageError('--subagent reads {"tasks": [{"id": ...}]} on stdin') from None
    for task_id, description in tasks:
        click.echo(json.dumps({"id": task_id, "content": f"{label} {printable(str(description))}".rstrip()}))
