"""Calling one of our functions in a new process. The arguments travel in a nameless file, never on a command line.

It is run by path with `-IS`, so no variable or working directory decides what it imports.
"""

import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

    Call = tuple[str, str, tuple[Any, ...]]
    """A module, a function in it, and arguments that `marshal` can carry."""
    Job = list[str] | Call


def nameless(data: bytes, folder: str) -> "IO[bytes]":
    import tempfile

    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (the caller closes it)
    file.write(data)
    file.seek(0)
    return file


def command_for(order: "IO[bytes]") -> list[str]:
    """The command that makes the marshalled call in `order`, a file that it must inherit."""
    return [sys.executable, "-IS", __file__, str(order.fileno())]


def run(job: "Job", env: dict[str, str], folder: str, stdin: "IO[bytes] | int | None" = None) -> int:
    """Run a command or make a call, and return its status. `folder` is one that no seat can read."""
    import subprocess

    if isinstance(job, list):
        return subprocess.Popen(job, env=env, stdin=stdin).wait()
    with nameless(marshal.dumps(job), folder) as order:
        process = subprocess.Popen(command_for(order), env=env, stdin=stdin, pass_fds=[order.fileno()])
    return process.wait()


def _main(descriptor: int) -> None:
    import signal
    import site

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C then ends it with no traceback
    with open(descriptor, "rb") as order:
        module, function, arguments = marshal.load(order)
    site.main()
    from policies.errors import Failure, cause_of
    from supervisor.base.terminal import say

    try:
        getattr(__import__(module, fromlist=[function]), function)(*arguments)
    except (Failure, OSError) as error:
        say(cause_of(error))
        sys.exit(1)


if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/supervisor/dispatch/calls.py"))
    _main(int(sys.argv[1]))
