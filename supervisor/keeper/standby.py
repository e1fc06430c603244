"""What answers for a keeper that is killed: a sleeping copy that takes over, and behind that the kernel."""

import os

from supervisor.base.cpython import signal


def fork_with_line() -> tuple[int, int]:
    """Fork. Each side gets fork's result, and a descriptor that becomes readable when the other side has gone."""
    from supervisor.base.cpython import socket

    ours, theirs = socket.socketpair()
    try:
        child = os.fork()
        return child, (ours if child else theirs).detach()
    finally:
        ours.close()
        theirs.close()


def hang_up_when_abandoned(pid: int) -> None:
    """Have Linux send SIGHUP to `pid` once this process and its standby are both gone.

    They alone hold this pipe. When one end of a pipe closes, the kernel signals the owner of the other (O_ASYNC in
    fcntl(2)). Both ends are set up, since either may close first.
    """
    import fcntl

    for end in os.pipe():
        fcntl.fcntl(end, fcntl.F_SETOWN, pid)
        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGHUP)
        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
