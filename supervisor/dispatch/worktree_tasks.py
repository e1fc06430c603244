"""What is done to a worktree through `calls`, in whatever sandbox and environment the process was given."""

import pickle
from pathlib import Path

from supervisor.base import environment
from supervisor.base.terminal import say
from supervisor.dispatch.preparation import prepare
from supervisor.dispatch.removal import remove
from supervisor.storage.recorder import Recorder


def make_ready(order: bytes) -> None:
    """`order` comes from a keeper, which has more reach than this process."""
    prepare(_world(), *pickle.loads(order))


def clean_up(name: str) -> None:
    say(remove(_world(), name))


def _world() -> Recorder:
    """A seat's home and caches stay switched: yours are read-only there."""
    return Recorder(environment.each_once(environment.caller_entries()), Path.cwd())
