"""MCP servers as the adapters receive and report them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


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
    required: bool = False
    """The seat is of no use without it, so a harness that can should wait for it before the first turn."""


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
