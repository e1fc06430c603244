"""Calling one of our functions in a new process. The arguments travel as a message, never on a command line.

It is run by path with `-IS`, so no variable or working directory decides what it imports.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/supervisor/dispatch/calls.py"))

from policies.errors import Failure, cause_of
from supervisor.base import channel, system, terminal
from supervisor.base.cpython import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from subprocess import Popen
    from typing import IO, Any, ParamSpec, TypedDict

    P = ParamSpec("P")

    class Call(TypedDict):
        module: str
        function: str
        arguments: Mapping[str, object]

    Job = list[str] | Call


def to(function: "Callable[P, object]", *_: "P.args", **arguments: "P.kwargs") -> "Call":
    """Describe a call. Give every argument by name."""
    return named(function.__module__, function.__name__, arguments)


def named(module: str, function: str, arguments: "Mapping[str, object]") -> "Call":
    """Describe a call to a function that this process should not load."""
    return {"module": module, "function": function, "arguments": arguments}


def nameless(data: bytes, folder: str) -> "IO[bytes]":
    import tempfile

    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (the caller closes it)
    file.write(data)
    file.seek(0)
    return file


def command_for(descriptor: int) -> list[str]:
    """The command that reads a call from this descriptor, which it must inherit, and makes it."""
    return [sys.executable, "-IS", __file__, str(descriptor)]


def start(
    job: "Job", env: dict[str, str], folder: str, pass_fds: "Sequence[int]" = (), **options: "Any"
) -> "Popen[bytes]":
    """Start a command or a call. `folder` is one that no seat can read, and the options are those of `Popen`."""
    import subprocess

    if isinstance(job, list):
        return subprocess.Popen(job, env=env, pass_fds=pass_fds, **options)
    with nameless(channel.frame(job), folder) as call:
        return subprocess.Popen(command_for(call.fileno()), env=env, pass_fds=[call.fileno(), *pass_fds], **options)


def run(job: "Job", env: dict[str, str], folder: str, stdin: int | None = None) -> int:
    return start(job, env, folder, stdin=stdin).wait()


def _main(descriptor: int) -> None:
    import gc
    import site

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C then ends it with no traceback
    call: Call = channel.receive(descriptor)
    if descriptor != 0:
        os.close(descriptor)
    gc.disable()  # collecting during imports costs a seventh of the service's start, which a harness waits for
    system.widen_thread_stacks()
    site.main()
    try:
        module = __import__(call["module"], fromlist=[call["function"]])
        gc.freeze()
        gc.enable()
        getattr(module, call["function"])(**call["arguments"])
    except (Failure, OSError) as error:
        terminal.say(cause_of(error))
        sys.exit(1)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
