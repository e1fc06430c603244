"""Shaping audit records."""

import os
import pwd
import sys
from pathlib import Path

from supervisor.handoff import audit_log

# structlog's console renderer imports rich if it can, which is a sixth of a cold launch and of no use for JSON.
_rich_is_loaded = "rich" in sys.modules
sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
try:
    from structlog.processors import JSONRenderer
finally:
    if not _rich_is_loaded:
        del sys.modules["rich"]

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
