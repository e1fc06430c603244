"""How a keeper tells the user about its seat: on the seat's terminal, and in a file that `ps` reads."""

import os
import select

from supervisor.base.channel import encode
from supervisor.base.environment import LAUNCH_ID, state_of
from supervisor.base.keeper_client import remove_keeper_files, status_path
from supervisor.base.locks import take_lock
from supervisor.base.terminal import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from supervisor.base.messages import SeatLabel, StatusRecord
    from supervisor.base.seat_state import SeatState

_TERMINAL_PATIENCE_MILLISECONDS = 200
_LOCAL_MODES = 3


class Status:
    """None of this may stop a keeper, so a full disk or a closed terminal only loses the words."""

    def __init__(self, seat: "SeatState", terminal: int) -> None:
        self._state, self._launch_id = state_of(seat["env"]), seat["launch_id"]
        self._file: int | None = None
        self._record: StatusRecord = {"keeper_pid": os.getpid(), "service_pid": None, "trouble": None}
        self._label = _label(seat)
        env = seat["env"]
        self._has_users_screen = env.get("TERM", "") not in ("", "dumb") and "AGENT_COMPOSE_DISPATCHED" not in env
        self.terminal = terminal
        """A descriptor, or -1."""

    def publish(self) -> None:
        """Make the file. It is locked for as long as the keeper or its standby lives."""
        path = status_path(self._state, self._launch_id)
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        self._file = os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        take_lock(self._file)
        self._write()
        os.rename(f"{path}.new", path)

    def update(self, trouble: str | None, service_pid: int | None) -> None:
        record: StatusRecord = {"keeper_pid": os.getpid(), "service_pid": service_pid, "trouble": trouble}
        if trouble != self._record["trouble"]:
            self.say(f"warning: this seat's keeper {trouble}" if trouble else "this seat's keeper has caught up")
        if record != self._record:
            self._record = record
            self._write()

    def _write(self) -> None:
        """Write in place, since the lock is on this very file. The padding covers a longer record."""
        try:
            if self._file is not None:
                os.pwrite(
                    self._file, encode({**self._record, "seat": self._label}).ljust(os.fstat(self._file).st_size), 0
                )
        except OSError:
            pass

    def say(self, text: str) -> None:
        if self.terminal == -1:
            return
        newline = "\r\n" if os.isatty(self.terminal) else "\n"  # the harness may have made the terminal raw
        self._show(f"{newline}{_line(text)}{newline}")

    def say_after_end(self, text: str) -> None:
        """The user's shell does not wait for a keeper, so its prompt may be there already. That stays the last line."""
        if self._has_users_screen and (drawn := _above_prompt(self.terminal, _line(text))):
            self._show(drawn)
        else:
            self.say(text)

    def _show(self, text: str) -> None:
        try:
            if select.select([], [self.terminal], [], _TERMINAL_PATIENCE_MILLISECONDS / 1000)[1]:
                os.write(self.terminal, os.fsencode(text))
        except (OSError, ValueError):
            pass

    def withdraw(self) -> None:
        remove_keeper_files(self._state, self._launch_id)

    def close_terminal(self) -> None:
        if self.terminal != -1:
            os.closerange(self.terminal, self.terminal + 1)  # it ignores a terminal's errors


def _line(text: str) -> str:
    return f"agent-compose: {printable(text)}"


def _above_prompt(terminal: int, line: str) -> str | None:
    """What inserts the line above the cursor's, if a line editor is reading the terminal and the line fits on it."""
    if not os.isatty(terminal):
        return None
    import termios

    try:
        is_edited = not termios.tcgetattr(terminal)[_LOCAL_MODES] & termios.ICANON
        columns, height = os.get_terminal_size(terminal)
    except (OSError, termios.error):
        return None
    width = sum(1 if each.isascii() else 2 for each in line)  # a guess that is too wide only leaves a gap
    if not (is_edited and columns) or (rows := -(-width // columns)) >= height:
        return None
    # Scroll until there is room below, push the prompt down into it, and put the cursor back in the prompt.
    room = "\x1bD" * rows + f"\x1b[{rows}A"
    return f"{room}\x1b7\x1b[{rows}L\r{line}\x1b8\x1b[{rows}B"


def _label(seat: "SeatState") -> "SeatLabel | None":
    record, reach = seat["plan"]["record"], seat["plan"]["reach"]
    if not reach:
        return None
    return {
        "launch_id": seat["launch_id"],
        "parent_id": seat["env"].get(LAUNCH_ID) if "parent" in seat["invocation"] else None,
        "began_ns": seat["began_ns"],
        "role": record["role"],
        "harness": record["harness"],
        "workspace": reach["workspace"],
        "repository": reach["repository"],
        "backend": record["sandbox"]["backend"],
        "grants": list(reach["grants"]),
    }
