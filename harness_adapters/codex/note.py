"""Telling Codex's model about a degraded launch."""

import contextlib
import hashlib
import json
import shlex

from harness_adapters.codex import admin, config
from harness_adapters.codex.home import seat_directory
from harness_adapters.codex.overrides import callers_settings, override
from harness_adapters.protocol import Seat
from policies.errors import BadInput

_HOOK_KEY = "/<session-flags>/config.toml:session_start:0:0"


def note_arguments(seat: Seat, note: str) -> tuple[str, ...]:
    own = _users_instructions(seat)
    args: tuple[str, ...] = override("developer_instructions", f"{own}\n\n{note}" if own else note)
    if seat.staged and seat.home:
        return args  # the status section of AGENTS.md reaches the conversations that this flag does not
    # A resumed conversation keeps its first developer instructions, and the caller's own flag replaces ours.
    is_replaced = ("developer_instructions",) in callers_settings(seat.arguments)
    return (*args, *_hook(note, "startup|resume" if is_replaced else "resume"))


def _users_instructions(seat: Seat) -> object:
    """What our flag would otherwise replace."""
    world, home = seat.world, seat_directory(seat)
    with contextlib.suppress(BadInput, OSError):
        layers = admin.around(world, config.user_layers(world, home, seat.arguments))
        directories = config.project_directories(world, config.working_directory(world, seat.arguments), layers)
        if config.is_trusted(world, directories, layers):
            layers += config.project_layers(world, directories, home)
        return config.last_value(layers, "developer_instructions")
    return None


def _hook(note: str, matcher: str) -> tuple[str, ...]:
    """A hook that prints the note. Codex runs a hook only if it is given the digest of its normal form."""
    handler = {"type": "command", "command": shlex.join(["printf", "%s", note]), "timeout": 10, "async": False}
    group = {"matcher": matcher, "hooks": [handler]}
    normal = json.dumps(
        group | {"event_name": "session_start"}, sort_keys=True, separators=(",", ":"), ensure_ascii=False
    )
    digest = hashlib.sha256(normal.encode(errors="replace")).hexdigest()
    return override("hooks", {"SessionStart": [group], "state": {_HOOK_KEY: {"trusted_hash": f"sha256:{digest}"}}})
