"""Writing to the caller's streams, any of which may be closed."""

import os
import sys

from supervisor.base.system import encode, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

_CONTROLS = dict.fromkeys([*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], " ")


def printable(text: str) -> str:
    """One line of text with nothing that a terminal would obey."""
    return text.translate(_CONTROLS)


def write(descriptor: int, text: str) -> None:
    # A stream that was closed at start has no file object, and its number may now be a file of ours.
    if (sys.__stdout__ if descriptor == 1 else sys.__stderr__) is None:
        return
    write_all(descriptor, encode(text))


def say(*lines: str) -> None:
    """Tell the user on stderr. A stream that cannot be written does not stop a launch."""
    try:
        write(2, "".join([f"agent-compose: {printable(line)}\n" for line in lines]))
    except OSError:
        pass


def color_depth(env: dict[str, str]) -> "Literal['none', '256', 'true']":
    if env.get("NO_COLOR") or env.get("TERM") == "dumb":
        return "none"
    return "true" if env.get("COLORTERM") in ("truecolor", "24bit") else "256"


def wait_for_enter() -> None:
    write(1, "Press Enter to continue")
    read_line()


def read_line() -> bytes:
    line = b""
    # A byte at a time, so that what is typed after the newline is left for the harness.
    while (byte := os.read(0, 1)) not in (b"\n", b"\r"):
        if not byte:
            write(1, "\n")
            raise EOFError("input ended before Enter was pressed")
        line += byte
    return line


def signal_degraded(steps: list[str], under_tmux: bool) -> None:
    """Tell aterm. tmux drops sequences that it does not know unless they are wrapped."""
    sequence = f"\x1b]7750;agent-compose;degraded={','.join(steps)}\x07"
    try:
        write(1, f"\x1bPtmux;\x1b{sequence}\x1b\\{sequence}" if under_tmux else sequence)
    except OSError:
        pass
