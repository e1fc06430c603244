"""The checkpoints around the removal of a worktree, from which `undo` brings back what it held."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from policies.errors import Failure, cause_of
from supervisor.checkpoints import history
from supervisor.checkpoints.store import Store
from supervisor.checkpoints.taking import scan, take
from supervisor.checkpoints.trees import CheckpointTree
from supervisor.config.policy import launch_policy
from supervisor.dispatch.repository import Repository, Worktree
from supervisor.planner.steps.checkpoints import store_for
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.plans import CheckpointPlan


class Saved(NamedTuple):
    id: str
    left_out: list[str]
    """What was too large to save, by its path from the worktree. Build output is not among it."""


@contextlib.contextmanager
def saved_first(world: Recorder, repository: Repository, worktree: Worktree) -> Iterator[Saved | None]:
    """Yields None if checkpoints are switched off."""
    if not launch_policy(world, remember=False).rules.checkpoints:
        yield None
        return
    plan: CheckpointPlan = {
        "store": store_for(world, repository.root),
        "workspace": str(worktree.path),
        "git": str(repository.common),
        "own_git": str(worktree.gitdir),
        "role": "worktree",
        "harness": history.REMOVAL,
        "placeholders": [],
        "harness_settings": [],
    }
    launch_id, top = os.urandom(8).hex(), f"{worktree.path}/"
    path = history.history_path(plan["store"], launch_id)
    with contextlib.ExitStack() as held:
        try:
            held.callback(os.close, history.begin(plan, launch_id, os.getpid()))
            with Store(plan["store"]) as store:
                listing = scan(store, plan, "before undo")[0]  # the thorough kind, with no limit on time
                store.flush()
                history.append(path, "launch", listing, durable=True)
                unsaved = [
                    each
                    for each, entry in CheckpointTree(store, listing).left_out()
                    if entry[3] not in ("built", "special")
                ]
        except OSError as error:
            raise Failure(f"{worktree.path} was kept: no checkpoint could be taken of it ({cause_of(error)})") from None
        try:
            yield Saved(launch_id[:8], [each.removeprefix(top) for each in unsaved if each.startswith(top)])
        finally:
            take(plan, launch_id, "exit")
