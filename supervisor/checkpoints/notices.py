"""The line that a seat's end leaves for the next card in its workspace."""

import os

from supervisor.base.system import decode, digest, encode, read_regular, write_all

_SHOWN = 3


def notice_path(state: str, workspace: str) -> str:
    return f"{state}/cards/{digest(encode(workspace))}.notice"


def leave_notice(path: str, line: str) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        write_all(file, encode(f"{line}\n"))
    finally:
        os.close(file)


def take_notice(path: str) -> str:
    """The latest lines, ready for a terminal. Each is given once."""
    lines = decode(read_regular(path, 1 << 24) or b"").split("\n")[:-1]
    os.unlink(path)
    return "".join([f"! {line}\n" for line in lines[-_SHOWN:]])


def withdraw_notice(path: str, short_id: str) -> None:
    """Take out the line of a seat that has been undone."""
    try:
        lines = decode(read_regular(path, 1 << 24) or b"").split("\n")[:-1]
        os.unlink(path)
    except FileNotFoundError:
        return
    for line in lines:
        if not line.startswith(f"seat {short_id} "):
            leave_notice(path, line)
