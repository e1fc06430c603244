import os
from concurrent.futures import ThreadPoolExecutor

import filelock
import pytest

from policies.errors import Failure
from supervisor.base.locks import Lock, take_lock


def test_it_excludes_and_waits_for_the_filelock_of_an_older_version(tmp_path):
    path = tmp_path / "lock"

    with Lock(path), pytest.raises(filelock.Timeout):
        filelock.FileLock(path).acquire(timeout=0)
    with filelock.FileLock(path), pytest.raises(Failure, match="held by another process"), Lock(path, patience=0.02):
        pass


def test_those_who_share_a_directory_keep_out_only_an_exclusive_lock(tmp_path):
    sharers = [os.open(tmp_path, os.O_RDONLY) for _ in range(2)]
    exclusive = Lock(tmp_path, is_directory=True, patience=0)

    assert all(take_lock(each, shared=True) for each in sharers)
    for each in sharers:
        assert not exclusive.acquire()
        os.close(each)
    with exclusive:
        assert os.listdir(tmp_path) == []


def test_holders_that_remove_the_file_still_exclude_each_other(tmp_path):
    def hold(_):
        with Lock(tmp_path / "lock"):
            (tmp_path / "inside").mkdir()
            (tmp_path / "inside").rmdir()
            (tmp_path / "lock").unlink()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hold, range(200)))

    assert os.listdir(tmp_path) == []
