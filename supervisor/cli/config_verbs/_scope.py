"""What the config verbs share: `--scope`, reading for one answer, and the notes that keep an answer from misleading."""

import gc

import click

from policies.config.layers import FILE_NAMES
from policies.config.resolver import Resolution
from policies.errors import did_you_mean
from policies.world import World
from supervisor.config.files import resolved_config
from supervisor.handoff.terminal import say

scope_option = click.option(
    "--scope",
    type=click.Choice(list(FILE_NAMES), case_sensitive=False),
    default="workspace",
    show_default=True,
    help="The file to write. org is read-only.",
)


def resolved_once(world: World) -> Resolution:
    """For a verb that answers and exits. Searching a large index for cycles would take a tenth of its time."""
    gc.disable()
    resolution = resolved_config(world)
    gc.freeze()  # or the collection at exit would do it
    return resolution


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
