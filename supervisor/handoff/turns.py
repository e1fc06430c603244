"""Identical launches that find a stale plan together let one of them plan. Dozens of planners starve each other."""

import os

from supervisor.base.locks import take_lock

# Waiting only ever saves work, so a launch gives up on a planner that is stuck.
_PATIENCE_SECONDS = 10


def take_or_wait(folder: str) -> tuple[int | None, bool]:
    """Lock the folder for a launch's plans.

    Returns a descriptor to close once the plan is stored, and whether another launch has planned meanwhile instead.
    """
    try:
        for path in (os.path.dirname(folder), folder):
            try:
                os.mkdir(path, 0o700)
            except FileExistsError:
                pass
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return None, False
    try:
        if take_lock(lock):
            return lock, False
        another_planned = take_lock(lock, patience=_PATIENCE_SECONDS)
    except OSError:  # a file system without locks
        another_planned = False
    os.close(lock)
    return None, another_planned
