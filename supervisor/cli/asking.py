"""`ask`, from inside a seat. It imports built-in modules only."""

import os
import time

from policies.errors import Failure, UsageError
from supervisor.base import channel, environment
from supervisor.base.keeper_client import ASK_PIPE, MAX_ASK_BYTES, MAX_WHY, reply_name, status_path, token_script_name
from supervisor.base.live_record import read_summary
from supervisor.base.terminal import printable, write
from supervisor.sandbox.bubblewrap.mounts import SEAT_DIRECTORY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Literal, TypeVar

    from supervisor.base.messages import AskReply, AskRequest

    T = TypeVar("T")

_PATIENCE_SECONDS = 60
_PIPE_PATIENCE_SECONDS = 10
_POLL_SECONDS = 0.01
_WAITING_POLL_SECONDS = 0.03


def from_here(word: str, env: dict[str, str]) -> str:
    """A grant, with any path in it made absolute: the keeper does not know where it was typed."""
    prefix = "read:" if word.startswith("read:") else ""
    path = word.removeprefix(prefix)
    if path == "~" or path.startswith("~/"):
        return prefix + os.path.normpath(f"{environment.home_of(env)}/{path[2:]}")
    is_path = prefix or path.startswith(".") or "/" in path.partition(":")[0]
    return prefix + os.path.abspath(path) if is_path and path[:1] not in ("", "$", "~") else word


def ask(word: str, why: str, waits: bool) -> int:
    """Returns the exit status: 0 if it is open, or was filed and is not waited for."""
    env = environment.of_user()
    if not why.strip():
        raise UsageError("--why needs a reason, which the user will read")
    reply = put(env, "ask", from_here(word, env), why[:MAX_WHY])
    if reply["outcome"] == "refused":
        raise Failure(reply["text"])
    write(1, f"{printable(reply['text'])}\n")
    if reply["outcome"] == "open" or not waits:
        return _say_how_to_use(env, reply["grant"]) if reply["outcome"] == "open" else 0
    state, launch_id, grant = environment.state_of(env), reply["launch_id"], reply["grant"]
    while (summary := read_summary(state, launch_id)) and grant in summary["waiting"]:
        time.sleep(_WAITING_POLL_SECONDS)
    if summary is None:
        is_there = os.path.exists(status_path(state, launch_id))
        raise Failure("the answer cannot be seen from here; try the work again later" if is_there else "the seat ended")
    if refusal := summary["refusals"].get(grant):
        raise Failure(f"{grant} stays closed: {refusal}")
    write(1, f"{printable(grant)} is open now\n")
    return _say_how_to_use(env, grant)


def _say_how_to_use(env: dict[str, str], grant: str) -> int:
    if os.path.exists(script := f"{keepers_directory(env)}/{token_script_name(grant)}"):
        write(1, f"{how_to_use(script)}\n")
    return 0


def how_to_use(script: str) -> str:
    return f"start each command that needs this login with: . '{script}' &&"


def keepers_directory(env: dict[str, str]) -> str:
    """A nested seat has no keeper's address, and shares its parent's directory."""
    directory = env.get(environment.KEEPER, "").partition(":")[2] or SEAT_DIRECTORY
    if not env.get(environment.LAUNCH_ID) or not os.path.isdir(directory):
        raise Failure("there is no sandbox's keeper to ask here; outside a seat, use acompose allow")
    return directory


def put(env: dict[str, str], kind: "Literal['ask', 'paste']", word: str = "", why: str = "") -> "AskReply":
    directory, name = keepers_directory(env), os.urandom(8).hex()
    request: AskRequest = {"id": name, "kind": kind, "word": word, "why": why}
    # The first newline ends whatever another writer has left unfinished.
    if len(line := b"\n" + channel.encode(request) + b"\n") > MAX_ASK_BYTES:
        raise UsageError("that request is too long; shorten it")
    pipe = _once_there(lambda: os.open(f"{directory}/{ASK_PIPE}", os.O_WRONLY | os.O_NONBLOCK), _PIPE_PATIENCE_SECONDS)
    try:
        _once_there(lambda: os.write(pipe, line), _PATIENCE_SECONDS)
    finally:
        os.close(pipe)
    with open(
        _once_there(lambda: os.open(f"{directory}/{reply_name(name)}", os.O_RDONLY), _PATIENCE_SECONDS), "rb"
    ) as file:
        reply: AskReply = channel.decode(file.read())
        return reply


def _once_there(attempt: "Callable[[], T]", seconds: float) -> "T":
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except OSError as error:
            if not isinstance(error, FileNotFoundError | BlockingIOError) or time.monotonic() > deadline:
                raise Failure("this seat's keeper does not answer; tell the user what you need") from None
        time.sleep(_POLL_SECONDS)
