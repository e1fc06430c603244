"""Identical launches that find a stale plan together let one of them plan. Dozens of planners starve each other."""

import os
import time

from supervisor.base.system import checksum

# Waiting only ever saves work, so a launch gives up on a planner that is stuck.
_PATIENCE_SECONDS = 10


def take_or_wait(state: str, shelf: str) -> tuple[int | None, bool]:
    """A descriptor to close once the plan is stored, and whether another launch has planned meanwhile instead."""
    try:
        lock = os.open(f"{state}/planning.lock", os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK | os.O_NOFOLLOW, 0o600)
    except OSError:
        return None, False
    deadline, waited = time.monotonic() + _PATIENCE_SECONDS, False
    while time.monotonic() < deadline:
        try:
            os.lseek(lock, int(checksum(os.fsencode(shelf))[:7], 16), os.SEEK_SET)  # one byte for each shelf
            os.lockf(lock, os.F_TLOCK, 1)
        except (BlockingIOError, PermissionError):
            waited = True
            time.sleep(0.02)
            continue
        except OSError:
            break
        if not waited:
            return lock, False
        os.close(lock)
        return None, True
    os.close(lock)
    return None, False
