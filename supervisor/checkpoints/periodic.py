"""A keeper's work in a process of its own: copying linked packs, and a running seat's next checkpoint."""

import os
import sys

from supervisor.checkpoints.history import History
from supervisor.checkpoints.retention import copy_linked, sweep
from supervisor.checkpoints.taking import take


def take_next(path: str) -> None:
    before = History(path)
    if not before.checkpoints:
        return
    copy_linked(before.plan["store"])
    if before.exit:
        return
    take(before.plan, before.launch_id, "periodic", unless=before.checkpoints[-1]["listing"])
    if History(path).dropped > before.dropped:
        sweep(before.plan["store"])


if __name__ == "__main__":
    os.nice(10)
    take_next(sys.argv[1])
