"""What `gc` finds among the git stores."""

import os
import time
from pathlib import Path

from supervisor.sandbox.git_store.store import folder_in, unused_in


def test_what_a_seat_removes_during_the_search_is_passed_over(tmp_path):
    folder = Path(folder_in(str(tmp_path)))
    folders = [folder / f"child-{number}" for number in range(3)]
    for each in folders:
        each.mkdir(parents=True)
        os.utime(each, (time.time() - 100,) * 2)
    search = unused_in(str(tmp_path), 10)
    first = Path(next(search))
    removed, kept = (each for each in folders if each != first)

    removed.rmdir()

    assert list(search) == [str(kept)]
