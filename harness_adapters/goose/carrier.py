"""Carrying a repository's conversations between goose's database and the store of its seats."""

import json
import re
import sqlite3
from pathlib import Path
from typing import Any

from harness_adapters.shared import conversation_rows
from harness_adapters.shared.carrying import Carry
from harness_adapters.shared.conversation_tables import Conversation, Row, Schema

_DATABASE = "sessions/sessions.db"
_SCHEMA = Schema(
    "sessions",
    directory="working_dir",
    created="created_at",
    updated="updated_at",
    versions=("schema_version",),
    references=("parent_session_id",),
)
_EXTENSIONS = "enabled_extensions"
# On resume goose obeys these, and not its settings. A provider can be a program, and a recipe has commands.
_OBEYED = ("recipe_json", "user_recipe_values_json", "schedule_id", "provider_name", "model_config_json", "project_id")


def watched(job: Carry) -> list[Path]:
    return conversation_rows.watched(job.places["data"] / _DATABASE, job.store / _DATABASE)


def carry(job: Carry) -> None:
    rows = conversation_rows.Rows(_SCHEMA, _outward, _inward, _next_key)
    conversation_rows.carry_rows(job, rows, job.places["data"] / _DATABASE, job.store / _DATABASE)


def _next_key(key: str) -> str:
    """goose numbers each day's conversations, so both sides give out the same ids."""
    day, _, number = key.rpartition("_")
    return f"{day}_{int(number) + 1}" if number.isdecimal() else f"{key}_1"


def _inward(
    job: Carry, conversation: Conversation, current: Conversation | None, seats: sqlite3.Connection
) -> Conversation:
    """A saved server's definition may hold another role's secrets, so only its name comes in."""
    from harness_adapters.goose import saved_servers  # it loads the planner's models, which most carries do without

    session = conversation["sessions"][0]
    named = {
        key: state | {"extensions": list(map(saved_servers.by_name, state["extensions"]))}
        for key, state in _extensions(session).items()
    }
    _set_extensions(session, (current and _extensions(current["sessions"][0])) or named)
    return conversation


def _outward(
    job: Carry, conversation: Conversation, current: Conversation | None, users: sqlite3.Connection
) -> Conversation | None:
    """The bare harness resumes it as it was saved there or, if it is new, with the user's own settings."""
    session, earlier = conversation["sessions"][0], current["sessions"][0] if current else {}
    if not re.fullmatch(r"[\w-]+", session["id"]):
        return None
    _set_extensions(session, _extensions(earlier))
    session |= {column: earlier.get(column) for column in _OBEYED if column in session}
    if "goose_mode" in session:  # whether it asks before it runs a tool
        session["goose_mode"] = earlier.get("goose_mode") or _users_mode(job.places["settings"])
    return conversation


def _users_mode(settings: Path) -> str:
    text = settings.read_text(errors="replace") if settings.is_file() else ""
    found = re.search(r"""(?<![\w#])(?<!# )GOOSE_MODE["']?:\s*["']?(\w+)""", text)
    return found[1] if found else "auto"


def _states(session: Row) -> dict[str, Any]:
    return dict(json.loads(session.get("extension_data") or "{}"))


def _extensions(session: Row) -> dict[str, Any]:
    return {key: state for key, state in _states(session).items() if key.startswith(_EXTENSIONS)}


def _set_extensions(session: Row, extensions: dict[str, Any]) -> None:
    others = {key: state for key, state in _states(session).items() if not key.startswith(_EXTENSIONS)}
    session["extension_data"] = json.dumps(others | extensions)
