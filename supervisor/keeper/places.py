"""Noticing that a seat's workspace has moved. Its protections are kept by path, so they cannot follow."""

import os

from supervisor.base.system import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.plans import Plan


class Places:
    """A sandboxed seat's workspace, and each other writable directory with a protection in it, such as a git one."""

    def __init__(self, plan: "Plan") -> None:
        self._opened: dict[str, int] = {}
        spec, reach = plan["sandbox"], plan["reach"]
        if not (spec and reach):
            return
        for path in {reach["workspace"], *spec["fixed"]}:
            try:
                self._opened[os.path.realpath(path)] = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            except OSError:
                continue

    def moved(self) -> str | None:
        """The former path of one that is now somewhere else. One that was deleted has nothing left to protect."""
        for path, directory in self._opened.items():
            try:
                status = os.fstat(directory)
                if status.st_nlink and not (os.path.samestat(status, os.stat(path)) and os.path.realpath(path) == path):
                    return path
            except ABSENT:
                return path
            except OSError:
                continue
        return None

    def now(self, path: str) -> str:
        """Where something in one of these directories is at present."""
        for former, directory in self._opened.items():
            if f"{path}/".startswith(f"{former}/"):
                try:
                    os.fchdir(directory)
                    return os.getcwd() + path.removeprefix(former)
                except OSError:
                    break
                finally:
                    os.chdir("/")
        return path
