"""Asking the keeper for something, from inside a sandbox."""

import os
import time

from policies.errors import Failure
from supervisor.base.cpython import socket
from supervisor.base.environment import KEEPER
from supervisor.keeper.startup import KeeperClient

# The keeper starts listening just after the seat does.
_TRIES = 400


def connect(address: str, request: str) -> KeeperClient:
    """`address` is the value of AGENT_COMPOSE_KEEPER. `ask` on the result sends the request's fields."""
    token, _, directory = address.partition(":")
    here = os.open(".", os.O_RDONLY)
    try:
        os.chdir(directory)  # a socket's whole path may be too long
        for _ in range(_TRIES):
            connection = socket.socket(socket.AF_UNIX)
            if connection.connect_ex("keeper") == 0:
                keeper = KeeperClient(connection.detach())
                keeper.tell(token, request)
                return keeper
            connection.close()
            time.sleep(0.005)
    except OSError:
        pass
    finally:
        os.fchdir(here)
        os.close(here)
    raise Failure(f"this seat's keeper does not answer at {KEEPER}; start a new seat")
