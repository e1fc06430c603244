"""What the config verbs share: `--scope`, and the notes that keep an answer from misleading."""

import click

from policies.config.layers import FILE_NAMES
from policies.config.resolver import Resolution
from policies.errors import did_you_mean
from policies.world import World
from supervisor.base.terminal import say

scope_option = click.option(
    "--scope",
    type=click.Choice(list(FILE_NAMES), case_sensitive=False),
    default="workspace",
    show_default=True,
    help="The file to write. org is read-only.",
)


def note_trust(world: World, dotted: str) -> None:
    """Say so if a launch would not obey the `launch` section as it is written."""
    if dotted.partition(".")[0] == "launch":
        from supervisor.config.policy import launch_policy

        say(*launch_policy(world, remember=False).notices)


def note_near_path(resolution: Resolution, dotted: str) -> None:
    depth = dotted.count(".") + 1
    paths = {".".join(leaf[:depth]) for leaf in resolution.leaves}
    if hint := did_you_mean(dotted, paths):
        say(f"{dotted} is not set{hint}")
