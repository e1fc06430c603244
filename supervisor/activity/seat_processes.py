"""What a seat's processes tell of its harness. See `harness_adapters.shared.activity.Processes`."""

import contextlib
import os
import sys
import termios
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from policies import IS_MACOS

if TYPE_CHECKING:
    import psutil

_GRACE_SECONDS = 0.5
_SAMPLE_SECONDS = 0.2
_LOCAL_MODES = 3  # their place in what `tcgetattr` returns
# The harness, and the shim or wrapper that may stand above it.
_NEAR_GENERATIONS = 3


class SeatProcesses:
    def __init__(self, pid: int | None) -> None:
        """`pid` is None once the seat has ended."""
        self._pid = pid
        self.must_look_again = False
        """An answer may change without any file doing so."""

    def _generations(self, most: int) -> "list[psutil.Process]":
        if self._pid is None:
            return []
        import psutil

        found: list[psutil.Process] = []
        with contextlib.suppress(psutil.Error):
            depths = {self._pid: 1}
            found.append(top := psutil.Process(self._pid))
            for process in top.children(recursive=True):  # each comes after its parent
                with contextlib.suppress(psutil.Error):
                    depths[process.pid] = depths.get(process.ppid(), most) + 1
                    found += [process] if depths[process.pid] <= most else []
        return found

    def near(self) -> list[int]:
        return [process.pid for process in self._generations(_NEAR_GENERATIONS)]

    def open_files(self) -> list[str]:
        if not IS_MACOS:
            return [path for _, _, path in self._descriptors()]
        paths = []
        for process in self._generations(_NEAR_GENERATIONS):
            with contextlib.suppress(Exception):  # it may end meanwhile
                paths += [each.path for each in process.open_files()]
        return paths

    def _descriptors(self) -> Iterator[tuple[int, str, str]]:
        """Each one's process, number and path. psutil leaves out a file whose path exists only inside the sandbox."""
        for pid in self.near():
            with contextlib.suppress(OSError):
                for number in os.listdir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(OSError):
                        yield pid, number, os.readlink(f"/proc/{pid}/fd/{number}")

    def written_up_to(self, name: str) -> list[int] | None:
        if self._pid is None or IS_MACOS:
            return None
        offsets = []
        for pid, number, path in self._descriptors():
            if os.path.basename(path) == name:
                with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/fdinfo/{number}") as details:
                    offsets.append(int(details.readline().split()[1]))  # the first line is `pos: N`
        return list(filter(None, offsets))

    def may_be_asking(self, moment: float) -> bool:
        if self._pid is None:
            return False
        self.must_look_again = True
        if time.time() - moment <= _GRACE_SECONDS or self._takes_keys() is False:
            return False
        return all(began < moment for began in self._beginnings())

    def _takes_keys(self) -> bool | None:
        """Whether its terminal passes on single keys, and not lines. None if it has no terminal."""
        import psutil

        with contextlib.suppress(psutil.Error, OSError, termios.error):
            if self._pid is not None and (path := psutil.Process(self._pid).terminal()):
                with open(os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb", 0) as terminal:
                    return not termios.tcgetattr(terminal)[_LOCAL_MODES] & termios.ICANON
        return None

    def rests_at_terminal(self) -> bool:
        """Whether the harness takes single keys from a terminal, and does nothing else for a moment."""
        import psutil

        if not self._takes_keys():
            return False
        self.must_look_again = True
        with contextlib.suppress(psutil.Error):
            processes = self._generations(_NEAR_GENERATIONS)
            before = sum(sum(each.cpu_times()[:2]) for each in processes)
            time.sleep(_SAMPLE_SECONDS)
            return sum(sum(each.cpu_times()[:2]) for each in processes) - before < _SAMPLE_SECONDS / 8
        return False

    def _beginnings(self) -> list[float]:
        """Linux tells psutil the time of boot in whole seconds, and so every start would be up to a second early."""
        import psutil

        early = 0 if IS_MACOS else time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
        beginnings = []
        for process in self._generations(sys.maxsize)[1:]:
            with contextlib.suppress(psutil.Error):
                beginnings.append(process.create_time() + early + 0.01)  # it counts in hundredths
        return beginnings
