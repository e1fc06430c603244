"""A view of a child's terminal: the program in its tmux window, and `attach`.

tmux runs this by path with `-IS`, in the server's environment, so it imports only the standard library and its like.
"""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/supervisor/dispatch/window.py"))

import os
import select
import signal
import termios
import tty

from supervisor.base.system import write_all
from supervisor.base.terminal import printable, write
from supervisor.dispatch.child_files import Child, ChildFolder
from supervisor.dispatch.child_output import OutputReader
from supervisor.dispatch.outcome import Outcome, outcome_of

_LEAVE_KEY = b"\x1d"  # Ctrl-]
_KEYS_AT_ONCE = 128
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.01, 0.25
# What a full-screen interface switches on: colours, a hidden cursor, pastes, mouse and focus reports, the other screen.
_PLAIN_MODES = "\x1b[m\x1b[?25h\x1b[?2004l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[<u\x1b[?1047l"


def attach(state: str, child_id: str) -> None:
    """Show a child on this terminal and pass it the keys, until it ends or Ctrl-] is pressed."""
    folder = ChildFolder(state, child_id)
    _show(folder, OutputReader(folder.output), _LEAVE_KEY)


def _show(folder: ChildFolder, output: OutputReader, leave_key: bytes | None) -> None:
    modes, size, patience = termios.tcgetattr(0), None, _SHORTEST_SECONDS
    tty.setraw(0, termios.TCSANOW)
    try:
        while True:
            is_running = folder.has_runner()  # asked first, so that no output comes after the last read
            if size != (size := termios.tcgetwinsize(0)) and all(size):
                folder.tell_runner({"kind": "size", "size": size})
            data = output.read()
            write_all(1, data)
            if not (data or is_running):
                return
            patience = _SHORTEST_SECONDS if data else min(patience * 2, _LONGEST_SECONDS)
            if select.select([0], [], [], 0 if data else patience)[0]:
                keys = os.read(0, _KEYS_AT_ONCE)
                if not keys:
                    raise EOFError("the terminal has closed")
                if leave_key and leave_key in keys:
                    return
                folder.tell_runner({"kind": "keys", "keys": keys.hex()})
                patience = _SHORTEST_SECONDS
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, modes)
        write(1, _PLAIN_MODES)


def _ending(outcome: Outcome) -> str:
    if outcome["state"] == "done":
        return "finished"
    if outcome["exit_code"] and outcome["state"] == "failed":
        return f"failed with status {outcome['exit_code']}"
    return f"has ended: {printable(outcome['cause'] or outcome['state'])}"


def _is_resumed(folder: ChildFolder, child: Child) -> bool:
    """Wait until `send` starts the child again. False at Enter, and once the worktree is removed."""
    while child["is_cleaned_up"] or os.path.exists(child["worktree"]):
        if select.select([0], [], [], _LONGEST_SECONDS)[0]:
            break
        if folder.load()["launch_ids"] != child["launch_ids"]:
            return True
    return False


def main(state: str, child_id: str) -> None:
    folder = ChildFolder(state, child_id)
    output = OutputReader(folder.output)
    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    while True:
        try:
            _show(folder, output, None)
        except (SystemExit, EOFError, OSError, termios.error):
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            folder.tell_runner({"kind": "hang-up"})
            return
        child = folder.load()
        ending = _ending(outcome_of(state, child_id))
        write(1, f"\nagent-compose: the child {ending}. Press Enter to close this window.")
        if not _is_resumed(folder, child):
            return
        write(1, "\r\x1b[K")


if __name__ == "__main__":
    main(*sys.argv[1:])
