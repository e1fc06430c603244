"""Asking a running seat's keeper for something: from inside through the seat's socket, from outside through control."""

import os
import select

from policies.errors import BadInput, Failure
from supervisor.base import channel
from supervisor.base.environment import KEEPER
from supervisor.base.system import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from supervisor.base.messages import ControlRequest, DispatchRequest, ServiceStatus

# A nested launch may set these. They choose what the child is told and how much is printed, and open nothing.
PASSED_VARIABLES = ("AGENT_COMPOSE_MODEL_TIER", "AGENT_COMPOSE_VERBOSE")
TRUST_FILES = ("all.pem", "node.pem", "wgetrc")
_MAX_PROMPT_BYTES = 8 << 20
_CONTROL_PATIENCE_SECONDS = 2
# In the seat's directory. A pipe takes a write of this size whole.
ASK_PIPE, IMAGE_FILE, MAX_ASK_BYTES = "asks", "clipboard.png", 4096
MAX_WHY = 300


def reply_name(ask_id: str) -> str:
    return f"reply-{ask_id}"


def status_path(state: str, launch_id: str) -> str:
    return f"{state}/running/{launch_id}.keeper"


def summary_path(state: str, launch_id: str) -> str:
    return f"{state}/running/{launch_id}.summary"


def control_path(state: str, launch_id: str, suffix: str) -> str:
    """A seat's control `socket`, or the `key` to it.

    Under Landlock a seat can connect to any socket, but on no back end can it read a file in this folder.
    """
    return f"{state}/secrets/control/{launch_id}.{suffix}"


def token_script_name(grant: str) -> str:
    """In the seat's directory: what sets the variables for a grant with stand-ins that came after the launch."""
    return f"use-{grant}.sh"


def trust_path(state: str, launch_id: str, kind: str) -> str:
    """One of `TRUST_FILES`: all that a seat with tokens trusts, what Node adds to its own, and settings for wget."""
    return f"{state}/authorities/{launch_id}.{kind}"


def keeper_files(state: str, launch_id: str) -> list[str]:
    control = [control_path(state, launch_id, suffix) for suffix in ("gateway", "socket", "key", "live", "authority")]
    control += [trust_path(state, launch_id, kind) for kind in TRUST_FILES]
    return [*control, summary_path(state, launch_id), status_path(state, launch_id)]


def remove_keeper_files(state: str, launch_id: str) -> None:
    for path in keeper_files(state, launch_id):
        try:
            os.unlink(path)
        except OSError:
            continue


def git_address(address: str) -> str:
    """An address whose key is good only for git's requests. A nested seat gets that of its parent's keeper."""
    token, colon, directory = address.partition(":")
    return f"{digest(os.fsencode(token))}{colon}{directory}"


def open_request(address: str, request: str) -> int:
    """Return a channel on which to ask. `address` is the value of AGENT_COMPOSE_KEEPER."""
    token, _, directory = address.partition(":")
    try:
        keeper = channel.connect(f"{directory}/keeper")
    except OSError:
        raise Failure(f"this seat's keeper does not answer at {KEEPER}; start a new seat") from None
    channel.tell(keeper, {"key": token, "request": request})
    return keeper


def dispatch(address: str, request: "DispatchRequest") -> "Any":
    """Have the keeper dispatch a child, and return the child's report."""
    _check_size(request["prompt"])
    return channel.ask(open_request(address, "dispatch"), request, [2])


def control_children(address: str, request: "ControlRequest") -> "Any":
    """Have the keeper act on this seat's own children, and return their outcomes."""
    _check_size(request["text"])
    return channel.ask(open_request(address, "children"), request, [1, 2])


def _check_size(prompt: bytes) -> None:
    if len(prompt) > _MAX_PROMPT_BYTES:
        raise BadInput(f"inside a sandbox a prompt holds at most {_MAX_PROMPT_BYTES:,} bytes; shorten it")


def open_control(state: str, launch_id: str, request: str) -> int:
    """Return a channel to a seat's service. A caller in a sandbox gets OSError."""
    with open(control_path(state, launch_id, "key")) as file:
        key = file.read()
    control = channel.connect(control_path(state, launch_id, "socket"), _CONTROL_PATIENCE_SECONDS)
    channel.tell(control, {"key": key, "request": request})
    return control


def service_status(state: str, launch_id: str) -> "ServiceStatus | None":
    """None for a caller in a sandbox, and if the service does not answer in time."""
    try:
        with open(open_control(state, launch_id, "status")) as control:
            answered = select.select([control], [], [], _CONTROL_PATIENCE_SECONDS)[0]
            return channel.receive(control.fileno())["value"] if answered else None
    except (OSError, EOFError, Failure):
        return None
