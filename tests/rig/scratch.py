"""The directory that holds all tests' homes. A run makes a million files, and removing them last would take minutes."""

import collections
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

# Removing mostly waits for the disk.
_REMOVERS = 16
# A test need not wait for its seats' keepers, which work a little longer.
_GRACE_SECONDS = 15


class Scratch:
    """A plugin. It removes the home of each test that a worker has finished, while later tests run."""

    def __init__(self):
        self.directory = tempfile.TemporaryDirectory(prefix="acompose-", dir="/var/tmp", ignore_cleanup_errors=True)
        self._finished = collections.deque()
        self._removers = ThreadPoolExecutor(_REMOVERS)

    def pytest_runtest_logreport(self, report):
        # Without workers this is the tests' own process, in which some count children and descriptors.
        if hasattr(report, "worker_id") and report.when == "teardown" and (path := getattr(report, "tmp_path", None)):
            self._finished.append((time.monotonic(), path))
            self._remove(before=time.monotonic() - _GRACE_SECONDS)

    def _remove(self, before):
        while self._finished and self._finished[0][0] <= before:
            _, path = self._finished.popleft()
            self._removers.submit(subprocess.run, ["rm", "-rf", path], stdin=subprocess.DEVNULL, capture_output=True)

    def cleanup(self):
        self._remove(before=time.monotonic())
        self._removers.shutdown()
        self.directory.cleanup()  # also what `rm` could not enter
