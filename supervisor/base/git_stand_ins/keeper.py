"""A stand-in's line to the keeper."""

import os

from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.environment import GIT_KEEPER, KEEPER
from supervisor.base.keeper_client import git_address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypedDict

    from supervisor.base.messages import GitRequest

    class Table(TypedDict):
        remotes: dict[str, str]
        """For each address that the seat's git may use, the one that the keeper knows."""
        withheld: dict[str, str]
        exec_path: str
        """Where git's own programs really are."""
        git_lfs: str
        """The real program, if the repository uses it."""
        lfs_endpoints: list[str]
        keys: dict[str, str]
        """For each format and key as git passes them, the key as the user's settings have it."""
        gnupg_home: str
        public_files: list[str]
        """The files of which the folder has copies, in their order."""
        revocations: dict[str, str]
        """For each file of allowed signers, that of revoked keys."""


TABLE = "table.json"
DEFAULT_KEY = "ssh-default-key"
"""Stands for whichever key the user's `gpg.ssh.defaultKeyCommand` gives."""
REQUEST_FOR = dict.fromkeys(("receive-pack", "upload", "lock", "unlock"), "git-push") | {"sign": "git-sign"}
"""The request in which each action is made, if it needs a grant."""
FREE_REQUEST = "git-fetch"


class Unreachable(Failure):
    pass


def connect() -> tuple[int, str]:
    """A connection to the keeper, and the key to greet it with."""
    address = git_address(os.environ[KEEPER]) if KEEPER in os.environ else os.environ.get(GIT_KEEPER, ":/nowhere")
    key, _, directory = address.partition(":")
    try:
        return channel.connect(f"{directory}/keeper"), key
    except PermissionError:
        cause = "the harness's own sandbox closes the keeper's socket; run this command with network access"
    except OSError:
        cause = f"this seat's keeper does not answer at {KEEPER}; keep that variable, or start a new seat"
    raise Unreachable(f"git cannot use the user's keys: {cause}")


def begin(line: tuple[int, str], request: "GitRequest", streams: "Sequence[int]") -> int:
    keeper, key = line
    channel.tell(keeper, {"key": key, "request": REQUEST_FOR.get(request["action"], FREE_REQUEST)})
    channel.tell(keeper, request, streams)
    return keeper


def reply(keeper: int, on_question: "Callable[[Any], None] | None" = None) -> "Any":
    """The value of the keeper's next answer."""
    try:
        while "question" in (message := channel.receive(keeper)) and on_question:
            on_question(message["question"])
    except (OSError, EOFError):
        raise Failure("the keeper broke off; try again, or see acompose ps") from None
    if "failure" in message:
        raise Failure(message["failure"])
    return message["value"]


def value_of(flag: str, arguments: list[str]) -> str:
    return arguments[arguments.index(flag) + 1] if flag in arguments[:-1] else ""


def git(*words: str, stdin: bytes = b"") -> bytes:
    """The output of the seat's own git, which is empty if it fails."""
    import subprocess

    true_history = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": f"{os.devnull}/none"}
    return subprocess.run(["git", *words], input=stdin, capture_output=True, env=os.environ | true_history).stdout
