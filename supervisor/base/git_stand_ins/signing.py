"""The stand-in for gpg, gpgsm and ssh-keygen. With a key that is not the user's, it runs the real program."""

import contextlib
import os
import re
from typing import TYPE_CHECKING, NoReturn

from policies.errors import Failure, cause_of
from policies.git_access.signing import PROGRAMS, keys_of_program
from supervisor.base.git_stand_ins import keeper
from supervisor.base.git_stand_ins.keeper import value_of

if TYPE_CHECKING:
    from supervisor.base.git_stand_ins.keeper import Table

_MAX_KEY_BYTES = 1 << 14
_FIRST_GIT_TO_SHOW_ERRORS = [2, 42]


def run(folder: str, table: "Table", kind: str, arguments: list[str]) -> int:
    if kind == "ssh":
        if arguments[:2] == ["-Y", "sign"] and (key := _users_ssh_key(table, value_of("-f", arguments))) is not None:
            with open(arguments[-1], "rb") as payload, open(f"{arguments[-1]}.sig", "wb") as signature:
                return _ask("sign", key, kind, [payload.fileno(), signature.fileno(), 2])
        arguments = _with_public_copies(folder, table, arguments)
    elif os.environ.get("GNUPGHOME", "") in ("", table["gnupg_home"]):
        if (key := table["keys"].get(f"{kind} {value_of('-bsau', arguments)}")) is not None:
            try:
                return _ask("sign", key, kind, [0, 1, 2])
            except Failure as failure:
                _tell_past_old_git(failure)
                raise
        if kind == "openpgp" and (path := value_of("--verify", arguments)):
            with open(path, errors="replace") as file:
                return _ask("verify", file.read(), kind, [0, 1, 2])
    return _run_real_program(folder, kind, arguments)


def _run_real_program(folder: str, kind: str, arguments: list[str]) -> NoReturn:
    pattern = "|".join(map(re.escape, keys_of_program(kind)))
    listed = os.fsdecode(keeper.git("config", "--type=path", "--get-regexp", f"^({pattern})$")).splitlines()
    users = [line.partition(" ")[2] for line in listed if os.path.dirname(folder) not in line]
    program = users[-1] if users else PROGRAMS[kind]
    os.execvp(program, [program, *arguments])


def _users_ssh_key(table: "Table", path: str) -> str | None:
    """git passes the key's file, or one that it made for a literal key."""
    passed = [path]
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        passed.append(file.read(_MAX_KEY_BYTES).strip())
    return next((table["keys"][f"ssh {each}"] for each in passed if f"ssh {each}" in table["keys"]), None)


def _with_public_copies(folder: str, table: "Table", arguments: list[str]) -> list[str]:
    # git leaves out a file of revoked keys that it cannot see.
    revoked = table["revocations"].get(value_of("-f", arguments))
    if arguments[:2] == ["-Y", "verify"] and revoked in table["public_files"] and "-r" not in arguments:
        arguments = [*arguments, "-r", revoked]
    copies = {path: f"{folder}/public-{number}" for number, path in enumerate(table["public_files"])}
    return [each if os.access(each, os.R_OK) else copies.get(each, each) for each in arguments]


def _ask(action: str, subject: str, kind: str, streams: list[int]) -> int:
    request = {"action": action, "subject": subject, "protocol": kind}
    status: int = keeper.reply(keeper.begin(keeper.connect(), request, streams))  # type: ignore[arg-type]
    return status


def _tell_past_old_git(failure: Failure) -> None:
    """An older git swallows what gpg says, so write where git itself does."""
    if [*map(int, re.findall(rb"\d+", keeper.git("version"))[:2])] < _FIRST_GIT_TO_SHOW_ERRORS:
        for place in (f"/proc/{os.getppid()}/fd/2", "/dev/tty"):
            with contextlib.suppress(OSError), open(place, "a") as stream:
                print(f"agent-compose: {cause_of(failure)}", file=stream)
                return
