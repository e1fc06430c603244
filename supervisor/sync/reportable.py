"""The part of an audit record that leaves a machine. The server keeps no more than this, whatever it is sent."""

import math
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from policies.audit import AuditRecord
from supervisor.base.redaction import redacted

# A field that is not listed is not sent, so a new one stays on the machine until somebody has judged it.
_SENT = {
    *("v", "event", "timestamp", "launch_id", "pid", "user", "host", "role", "harness", "parent_id", "reason"),
    *("version", "policy_digest", "cwd", "workspace", "home", "bundle", "mcp", "sandbox", "warm", "degraded"),
    *("flags", "steps", "exit_code", "signal", "duration_ms", "changed", "changed_complete", "awaiting_trust"),
    *("ended_processes", "ended_because", "over_limit", "changes", "ran_beside", "saved_files", "dollars"),
    *("destination", "port", "server", "tool", "outcome", "restarted", "action", "subject", "details", "grant"),
    *("name", "worktree", "branch", "agent", "window", "child_id", "lost_worktrees"),
}
_MOST_CHARACTERS, _MOST_ENTRIES, _MOST_LEVELS, _LARGEST_NUMBER = 1000, 100, 5, 1e15
# One of these would reverse the page's own words that follow it.
_DIRECTIONS = {code: f"\\u{code:x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
_RECORDS: TypeAdapter[AuditRecord] = TypeAdapter(AuditRecord, config=ConfigDict(defer_build=True))


def reportable(record: dict[str, Any]) -> AuditRecord | None:
    """None if it is no valid record."""
    kept = {key: bounded(value) for key, value in record.items() if key in _SENT}
    if kept.get("event") == "mcp-failure":
        kept["stderr"] = ""  # a server may print anything that it has read
    if kept.get("action") == "sign":
        kept["details"] = []  # they quote the commit
    try:
        valid = _RECORDS.validate_python(kept)
    except ValueError:
        return None
    fit: AuditRecord = redacted(valid)  # a warning may quote a file
    return fit


def bounded(value: Any, level: int = 0) -> Any:
    """A value of a size that fits a request, with text that is UTF-8 and numbers that can be added up."""
    if isinstance(value, str):
        text = value if value.isascii() else value.encode(errors="backslashreplace").decode().translate(_DIRECTIONS)
        return text[:_MOST_CHARACTERS]
    if isinstance(value, list | dict) and level >= _MOST_LEVELS:
        return None
    if isinstance(value, list):
        return [bounded(each, level + 1) for each in value[:_MOST_ENTRIES]]
    if isinstance(value, dict):
        return {bounded(key): bounded(each, level + 1) for key, each in list(value.items())[:_MOST_ENTRIES]}
    if isinstance(value, int | float) and not (abs(value) <= _LARGEST_NUMBER and math.isfinite(value)):
        return 0
    return value
