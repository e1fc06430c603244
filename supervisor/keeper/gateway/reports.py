"""Telling the user, the audit log and `ps` how a server is doing."""

import contextlib
import re
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING
from urllib.parse import unquote

from policies.mcp.servers import Server
from supervisor.base import audit_log
from supervisor.base.seat_state import SeatState
from supervisor.base.secrets import has_secret_shape, is_plain, is_secret, without_logins

if TYPE_CHECKING:
    from policies.audit import AuditBody, CallOutcome

_MASK = "***"
_SHORTEST_SECRET = 5
_LAST_LINES, _MAX_LAST_WORDS, _MAX_CAUSE, _MAX_TOOL_NAME = 20, 1500, 500, 128
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_DEBUGGERS_ID = re.compile(r"(?<=Debugger listening on )\S+")
_AFTER_A_SCHEME = re.compile(r"""\b(?:bearer|basic|token) +([^\s"']+)""", re.I)
_PASSWORD_IN_A_URL = re.compile(r"://[^\s/:@]*:(\S+)@")
_LABELLED = re.compile(r"""(?<![\w-])([\w-]+)["']? *[=:] *["']?([^\s"'&;,?]+)""")


def without_secrets(text: str, server: Server, env: dict[str, str]) -> str:
    """Servers print their tokens when they fail, and the seat reads what they print."""
    given = [*server.env.values(), *server.headers.values(), server.url or ""]
    given += [value.rpartition(" ")[2] for value in server.headers.values()]
    given += re.findall(r"=([^&#]+)", server.url or "")
    for flag, word in pairwise(("", *server.args)):
        name, _, value = word.partition("=") if "=" in word else (flag, "", word)
        given += [value] if is_secret(name.lstrip("-") or "argument", value) else []
    given += [value for name, value in env.items() if is_secret(name, value)]
    given += [part for value in given for part in _secrets_within(value)]
    for secret in sorted({line for value in given for line in value.splitlines()}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET and not is_plain(secret):
            text = text.replace(secret, _MASK)
    return re.sub(r"\S+", lambda word: _MASK if has_secret_shape("text", word[0]) else word[0], without_logins(text))


def _secrets_within(value: str) -> list[str]:
    """A server takes a header, an address or a connection string apart, and may print the secret alone."""
    parts = [*_AFTER_A_SCHEME.findall(value), *_PASSWORD_IN_A_URL.findall(value)]
    parts += [part for name, part in _LABELLED.findall(value) if is_secret(name, part)]
    return [*parts, *map(unquote, parts)]


def describe_failure(server: Server, env: dict[str, str], cause: str, last_words: str) -> tuple[str, str]:
    """The cause and the end of what the server printed, both fit to show."""
    lines = without_secrets(_DEBUGGERS_ID.sub(_MASK, _COLOURS.sub("", last_words)), server, env).strip().splitlines()
    return without_secrets(cause, server, env)[:_MAX_CAUSE], "\n".join(lines[-_LAST_LINES:])[-_MAX_LAST_WORDS:]


class Reports:
    """The calls and failures of one server, over all the connections to it."""

    def __init__(self, seat: SeatState, server: Server, say: Callable[[str], None]) -> None:
        self._seat, self._server, self._say = seat, server, say
        self._role = seat["plan"]["record"]["role"]
        self._said: set[str] = set()
        self.name = server.name
        self.calls = self.failures = 0
        self.last_failure: str | None = None

    def call(self, tool: object, outcome: "CallOutcome", seconds: float) -> None:
        self.calls += 1
        self._record(
            {
                "event": "mcp-call",
                "role": self._role,
                "server": self.name,
                "tool": tool[:_MAX_TOOL_NAME] if isinstance(tool, str) else "",
                "outcome": outcome,
                "duration_ms": round(seconds * 1000, 2),
            }
        )

    def failure(self, cause: str, last_words: str, *, restarted: bool) -> str:
        """Returns what to tell the model."""
        cause, stderr = describe_failure(self._server, self._seat["env"], cause, last_words)
        self.failures += 1
        self.last_failure = cause
        self._record(
            {
                "event": "mcp-failure",
                "role": self._role,
                "server": self.name,
                "reason": cause,
                "stderr": stderr,
                "restarted": restarted,
            }
        )
        summary = f"{cause}, and is being started again" if restarted else cause
        last_line = f" ({stderr.splitlines()[-1].strip()[-200:]})" if stderr else ""
        self.warn(summary, f"{last_line}; see acompose audit show {self._seat['launch_id'][:8]}")
        return f"The MCP server {self.name} {summary}." + (f" The end of its stderr:\n{stderr}" if stderr else "")

    def warn(self, text: str, detail: str = "") -> None:
        """Each text is said once, since it lands in the middle of the harness's screen."""
        if text not in self._said:
            self._said.add(text)
            self._say(f"warning: the MCP server {self.name} {text}{detail}")

    def _record(self, body: "AuditBody") -> None:
        with contextlib.suppress(OSError):  # a full disk must not stop the tools
            audit_log.record_for(self._seat, body)
