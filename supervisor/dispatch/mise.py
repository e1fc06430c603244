"""Keeping `mise x` from loading an untrusted config. Left alone, it trusts a checkout's and runs its templates."""

from dataclasses import replace
from pathlib import Path

from supervisor.base.terminal import say
from supervisor.config.trust import is_trusted, mise_files
from supervisor.dispatch.child_plan import ChildPlan
from supervisor.storage.recorder import Recorder

_IGNORED = "MISE_IGNORED_CONFIG_PATHS"


def without_untrusted_config(world: Recorder, child: ChildPlan) -> ChildPlan:
    """Make mise ignore the worktree's config unless it is trusted. The branch's may differ from the checkout's."""
    worktree = child.worktree.path
    if Path(child.command[0]).name != "mise":
        return child
    files = mise_files(world, worktree)
    if not files or is_trusted(world, "mise", files) or child.is_confined():
        return child
    say(f"mise will not load {', '.join(files)}: not trusted; review with `agent-compose trust`, or add --role ROLE")
    # The variable is a list with colons between, and each entry covers all that is beneath it.
    ignored = next(place for place in (worktree, *worktree.parents) if ":" not in str(place))
    return replace(child, env=child.env | {_IGNORED: ":".join(filter(None, (child.env.get(_IGNORED), str(ignored))))})
