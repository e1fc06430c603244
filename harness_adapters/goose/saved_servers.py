"""How a server is saved with a seat's conversation: by a name, which the launch's script turns into a command."""

import re
from typing import Any

from harness_adapters.shared.addresses import is_plain

SCRIPT_VARIABLE = "AGENT_COMPOSE_GOOSE_SERVERS"
SHELL, SOURCE = "/bin/sh", f'. "${SCRIPT_VARIABLE}"'


def accepted_name(name: str) -> str:
    return re.sub(r"[^a-z0-9_-]|^-", "_", name.lower())


def by_name(saved: dict[str, Any]) -> dict[str, Any]:
    """The same extension with no secret in it. It starts the role's server of that name, if there is one."""
    is_direct = is_plain(saved.get("uri") or "") and not (saved.get("headers") or saved.get("envs"))
    if is_direct or saved.get("type") in ("builtin", "platform"):
        return saved
    kept = {key: saved[key] for key in ("name", "timeout", "available_tools") if key in saved}
    words = ["-c", SOURCE, accepted_name(saved["name"])]
    return kept | {"type": "stdio", "description": "", "cmd": SHELL, "args": words, "envs": {}}
