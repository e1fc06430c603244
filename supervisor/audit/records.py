"""Shaping audit records."""

import os
import pwd
from pathlib import Path

from policies.libraries import absent, postponed
from supervisor.handoff import audit_log

# They serve structlog's console renderer and its async loggers, and would add a quarter to a cold launch.
with absent("rich"), postponed("asyncio"):
    from structlog.processors import JSONRenderer

_render = JSONRenderer(separators=(",", ":"), default=os.fspath)


def members(**fields: object) -> str:
    """`fields` as the sink takes them: JSON without the outer braces."""
    return str(_render(None, "", fields))[1:-1]


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # containers run under ids that have no name
        return str(os.geteuid())


def record(state: Path, event: str, launch_id: str, pid: int, **fields: object) -> None:
    """Append a record from outside a launch."""
    log = audit_log.open_log(str(state))
    try:
        audit_log.append(log, event, launch_id, pid, user_name(), members(**fields))
    finally:
        os.close(log)
