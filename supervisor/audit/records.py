"""Shaping the audit records that are made outside a launch."""

import os
from pathlib import Path

from policies.libraries import absent, postponed
from supervisor.audit.account import user_name
from supervisor.handoff import audit_log

# They serve structlog's console renderer and its async loggers, and take three times as long to import as the rest.
with absent("rich"), postponed("asyncio"):
    from structlog.processors import JSONRenderer

_render = JSONRenderer(separators=(",", ":"), default=os.fspath)


def record(state: Path, event: str, launch_id: str, pid: int, **fields: object) -> None:
    """Append a record from outside a launch."""
    log = audit_log.open_log(str(state))
    try:
        audit_log.append(log, event, launch_id, pid, user_name(), str(_render(None, "", fields))[1:-1])
    finally:
        os.close(log)
