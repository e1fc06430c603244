"""The process that a launch leaves behind on a joined machine: it pulls if that is due, and sends the reports."""

import os

from supervisor.base import environment
from supervisor.base.locks import FOREVER, Lock


def main() -> None:
    """One runs at a time, and one more may wait. That one does the work of all that were started while it waited."""
    folder = f"{environment.state_of(dict(os.environ))}/team"
    queue = Lock(f"{folder}/upkeep-queue.lock", patience=0)
    if os.path.isdir(folder) and queue.acquire():
        with Lock(f"{folder}/upkeep.lock", patience=FOREVER):
            queue.release()
            from supervisor.storage.recorder import Recorder  # those that have no turn end without loading a library
            from supervisor.sync.freshness import keep_up

            keep_up(Recorder.of_caller().unrecorded())


if __name__ == "__main__":
    main()
