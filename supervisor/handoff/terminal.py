"""Writing to the caller's streams, any of which may be closed."""

import os
import sys

_CONTROLS = dict.fromkeys([*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], " ")


def printable(text: str) -> str:
    """One line of text with nothing that a terminal would obey."""
    return text.translate(_CONTROLS)


def write(descriptor: int, text: str) -> None:
    # A stream that was closed at start has no file object, and its number may now be a file of ours.
    if (sys.__stdout__ if descriptor == 1 else sys.__stderr__) is None:
        return
    data = os.fsencode(text)
    while data:
        data = data[os.write(descriptor, data) :]


def say(*lines: str) -> None:
    """Tell the user on stderr. A stream that cannot be written does not stop a launch."""
    try:
        write(2, "".join([f"agent-compose: {printable(line)}\n" for line in lines]))
    except OSError:
        pass
