"""The stand-ins' entry point, run by path with `-IS`: `main.py FOLDER NAME ARGUMENT...`."""

import os
import sys

if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/supervisor/base/git_stand_ins/main.py"))

from policies.errors import Failure, cause_of
from supervisor.base import channel, terminal
from supervisor.base.cpython import signal
from supervisor.base.git_stand_ins.keeper import TABLE

_FATAL = 128


def _run(folder: str, name: str, arguments: list[str]) -> int:
    with open(f"{folder}/{TABLE}", "rb") as file:
        table = channel.decode(file.read())
    if name == "lfs":
        from supervisor.base.git_stand_ins import lfs

        return lfs.transfer(*arguments)
    if name == "git-lfs":
        from supervisor.base.git_stand_ins import lfs_locks

        return lfs_locks.run(table, arguments)
    if name.startswith("sign-"):
        from supervisor.base.git_stand_ins import signing

        return signing.run(folder, table, name.removeprefix("sign-"), arguments)
    from supervisor.base.git_stand_ins import transport

    return transport.ssh(table, arguments) if name == "ssh" else transport.http(table, name, arguments)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):  # as in the programs that we stand in for
        signal.signal(number, signal.SIG_DFL)
    try:
        os._exit(_run(sys.argv[1], sys.argv[2], sys.argv[3:]))
    except (Failure, OSError) as error:
        terminal.say(cause_of(error))
        os._exit(_FATAL)
