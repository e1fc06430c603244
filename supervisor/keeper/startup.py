"""Starting a seat's keeper."""

import os
import stat
import sys
import time

from policies import IS_MACOS
from supervisor.base.cpython import signal
from supervisor.base.plans import gateway_of, working_directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from supervisor.base.invocation import Invocation
    from supervisor.base.plans import Plan
    from supervisor.base.seat_state import SeatState
    from supervisor.sandbox.entry import Sandbox

STOP_SIGNALS: dict[int, str] = {signal.SIGHUP: "SIGHUP", signal.SIGINT: "SIGINT", signal.SIGTERM: "SIGTERM"}


def new_seat(
    invocation: "Invocation", args: list[str], env: dict[str, str], plan: "Plan", launch_id: str, token: str = ""
) -> "SeatState":
    """Describe a seat that begins now, in this process."""
    return {
        "invocation": invocation,
        "args": args,
        "env": env,
        "cwd": working_directory(),
        "plan": plan,
        "launch_id": launch_id,
        "pid": os.getpid(),
        "began_ns": time.time_ns(),
        "token": token,
        "locks": [],
    }


def start_keeper(seat: "SeatState", sandbox: "Sandbox | None", held: "Sequence[int]" = ()) -> tuple[int, int]:
    """Return a channel to a new keeper, and a child to reap before the exec.

    That child forks the keeper and ends, so that the keeper is no child of the harness. The keeper keeps the
    descriptors in `held` open.
    """
    if sandbox:
        seat["locks"] = sandbox.locks
    if sandbox or gateway_of(seat["plan"]):
        from supervisor.base.cpython import socket

        theirs, ours = (end.detach() for end in socket.socketpair())
    else:
        theirs, ours = os.pipe()  # an unconfined launch has nothing to ask
    # Opened before the fork: later the PID might already be another process's.
    handle, is_pidfd = open_process(seat["pid"])
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until the keeper can act on them
            kept = _close_all_but([*held, theirs, handle, find_terminal(), *seat["locks"]])
            theirs, handle, terminal, *seat["locks"] = kept[len(held) :]
            places = None
            if sandbox:  # opened before the seat runs, so that no move is missed
                from supervisor.keeper.places import Places

                places = Places(seat["plan"])
            if os.fork() == 0:
                import select

                first_message = select.poll()
                first_message.register(theirs, select.POLLIN)
                if not IS_MACOS:  # there the status is told only to one who was watching before the end
                    first_message.poll()  # until then there is nothing to do, and the launch needs the processor
                from supervisor.keeper.seat_process import SeatProcess

                process = SeatProcess(seat["pid"], handle, is_pidfd)
                from supervisor.keeper.loop import Keeper

                Keeper(seat, theirs, process, terminal, places).keep()
        finally:
            os._exit(0)
    os.close(theirs)
    return ours, child


def open_process(pid: int) -> tuple[int, bool]:
    """A descriptor that goes on meaning this process when its PID is reused, and whether it is a pidfd.

    Old kernels and some containers refuse a pidfd, and then it is the process's `stat` file. macOS has neither.
    """
    if IS_MACOS:
        return -1, False
    try:
        if hasattr(os, "pidfd_open"):  # it saves loading `kernel`, but a Python built for older systems lacks it
            return os.pidfd_open(pid), True
        from supervisor.base import kernel

        return kernel.call("syscall", kernel.PIDFD_OPEN, pid, 0), True
    except OSError:
        return os.open(f"/proc/{pid}/stat", os.O_RDONLY), False


def find_terminal() -> int:
    """The stream on which the keeper may speak, or -1. Never a pipe, whose reader would wait for the keeper."""
    for stream in (2, 1, 0):
        if os.isatty(stream):
            return stream
    try:
        return 2 if sys.__stderr__ and stat.S_ISREG(os.fstat(2).st_mode) else -1
    except OSError:
        return -1


def _close_all_but(wanted: list[int]) -> list[int]:
    """Return the wanted descriptors' new numbers. A pipe left open would keep `$(acompose ...)` waiting."""
    kept = []
    for descriptor in wanted:
        while 0 <= descriptor < 3:  # the caller had closed a standard stream
            descriptor = os.dup(descriptor)
        kept.append(descriptor)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    os.set_inheritable(nowhere, True)  # it may itself be a standard stream
    for name in os.listdir("/dev/fd"):
        if int(name) > 2 and int(name) not in kept:
            os.closerange(int(name), int(name) + 1)  # the listing's own descriptor is closed already
    os.chdir("/")
    return kept
