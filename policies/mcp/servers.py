"""MCP servers as the adapters receive and report them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from policies.mcp.tool_scope import ToolScope

_RELATIVE_PATH = re.compile(r"(--?[\w-]+=|file:)?(\.\.?(?:/.*)?)", re.S)


@dataclass(frozen=True)
class Server:
    """A selected server with its variables expanded, so any value may be a secret. Remote if it has a URL."""

    name: str
    command: str = field(default="", repr=False)
    args: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False
    """The URL speaks the older SSE transport, not streamable HTTP."""


@dataclass(frozen=True)
class SeatServer(Server):
    """What a harness is given: the gateway's connector, a remote server that it logs in to, or the interview's server.

    A local one's command and variables hold no secret.
    """

    passed: tuple[str, ...] = ()
    """The seat's variables that a local one needs."""
    required: bool = False
    """The seat is of no use without it, so a harness that can should wait for it before the first turn."""
    tools: ToolScope | None = None
    """None if it has all its tools. The gateway holds a connector to these, and the harness a remote server."""
    served: Server | None = None
    """The server behind a connector."""


def with_project_paths(args: tuple[str, ...], project: str) -> tuple[str, ...]:
    """Make `.`, `./x` and `../x` absolute, for a server that does not start in the project."""
    found = ((word, _RELATIVE_PATH.fullmatch(word)) for word in args)
    return tuple(f"{path[1] or ''}{os.path.normpath(f'{project}/{path[2]}')}" if path else word for word, path in found)


@dataclass(frozen=True)
class FoundServer:
    """A server that a harness's own configuration defines."""

    name: str
    scope: Literal["user", "project", "plugin"]
    path: Path
    definition: dict[str, Any] = field(repr=False)
    """In the inventory's form, with variable references kept as `${VAR}`."""
    left_behind: tuple[str, ...] = ()
    """The settings of the harness's entry that `definition` has no place for, by name."""
