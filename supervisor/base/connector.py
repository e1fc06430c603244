"""What a harness starts in place of an MCP server: it joins its stdin and stdout to the seat's gateway.

It is run by path with `-IS` and imports built-in modules only, since the harness waits for it.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/supervisor/base/connector.py"))

from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.cpython import signal, socket, thread
from supervisor.base.environment import GATEWAY
from supervisor.base.system import write_all

_CHUNK_BYTES = 1 << 18


def command_for(server: str) -> list[str]:
    """The harness must pass AGENT_COMPOSE_GATEWAY on to this command."""
    return [sys.executable, "-IS", __file__, server]


def _copy(source: int, target: int) -> None:
    try:
        while data := os.read(source, _CHUNK_BYTES):
            write_all(target, data)
    except OSError:
        return  # one side has gone, which ends the connection as an end of file does


def _forward_requests(gateway: int) -> None:
    _copy(0, gateway)
    connection = socket.socket(fileno=os.dup(gateway))
    try:
        connection.shutdown(socket.SHUT_WR)  # answers that are on their way still arrive
    except OSError:
        return


def _main(server: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Claude Code ends its servers with it
    key, _, path = os.environ.get(GATEWAY, "").partition(":")
    try:
        gateway = channel.connect(path)
        channel.tell(gateway, {"key": key, "request": server})
    except (OSError, Failure):
        sys.exit(f"agent-compose: no gateway answers at {GATEWAY}; this command works only in a running seat")
    for stream in (0, 1):
        os.set_blocking(stream, True)
    thread.start_new_thread(_forward_requests, (gateway,))
    _copy(gateway, 1)
    os._exit(0)


if __name__ == "__main__":
    _main(sys.argv[1])
