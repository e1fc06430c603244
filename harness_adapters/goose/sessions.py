"""The saved conversation that goose would resume. It restarts that conversation's servers, whatever the flags say."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from harness_adapters.protocol import Arguments
from harness_adapters.shared import carrying
from policies.errors import BadInput, Failure

DATABASE = "sessions.db"

# A switch is given one value here only so that the planner also sees clusters, such as `-qr`.
_SWITCHES = ("-r", "-q", "-s")
_SELECTORS = ("-n", "--name", "--session-id", "--id", "--path")
RESUME_FLAGS = {"--resume": 0} | dict.fromkeys((*_SWITCHES, *_SELECTORS), 1)

_NAMED = "SELECT id, extension_data FROM sessions WHERE id = :wanted OR name = :wanted"
# goose has ordered its list both by the session's own time and by its last message's, so take the first of each.
_LATEST = """
SELECT id, extension_data FROM sessions AS s WHERE session_type = 'user' AND (
    datetime(updated_at) = (SELECT max(datetime(updated_at)) FROM sessions WHERE session_type = 'user')
    OR id = (SELECT session_id FROM messages JOIN sessions ON sessions.id = session_id
             WHERE session_type = 'user' ORDER BY created_timestamp DESC, messages.id DESC LIMIT 1))
"""
_SET_EXTENSIONS = """
UPDATE sessions SET extension_data = json_replace(extension_data, '$."enabled_extensions.v0".extensions', json(?))
WHERE id = ?
"""


class Conversation(NamedTuple):
    id: str
    extensions: list[dict[str, Any]]

    def has(self, name: str) -> bool:
        return any(each.get("name") == name for each in self.extensions)


def resumes(arguments: Arguments) -> bool:
    return arguments.has("--resume", "-r") or "r" in _clustered(arguments)


def _clustered(arguments: Arguments) -> str:
    """The letters that follow a switch in one word, up to the first that takes a value."""
    letters = ""
    for word in arguments.values(*_SWITCHES):
        if not word.startswith("-"):
            letters += word[: len(word) - len(word.lstrip("rqs")) + 1]
    return letters


def candidates(sessions: Path, arguments: Arguments) -> list[Conversation]:
    """Every conversation in the directory `sessions` that these arguments could resume. Not a recorded input."""
    import sqlite3

    if "n" in _clustered(arguments):
        raise BadInput("cannot tell which conversation to resume; write -n apart from other flags")
    database = sessions / DATABASE
    if not database.is_file():
        return []
    named = [Path(value).stem for value in arguments.values("--path")] or arguments.values(*_SELECTORS)
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute(*((_NAMED, {"wanted": named[-1]}) if named else (_LATEST,))).fetchall()
        return [Conversation(str(key), _extensions(saved)) for key, saved in rows]
    except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Failure(f"{database}: cannot tell which servers a resume would start ({error}); start anew") from None


def drop_extension(sessions: Path, conversation: Conversation, name: str) -> None:
    """Take an extension out of a saved conversation, so that goose does not start it on resume."""
    import sqlite3

    kept = json.dumps([each for each in conversation.extensions if each.get("name") != name])
    path = sessions.resolve() / DATABASE
    try:
        with carrying.database(path, is_seats=True, steps=carrying.STEPS_FOR_AN_UPDATE) as connection:
            connection.execute(_SET_EXTENSIONS, (kept, conversation.id))
    except (sqlite3.Error, OSError) as error:
        raise Failure(f"{sessions / DATABASE}: cannot switch {name} off for a resume ({error}); start anew") from None


def _extensions(saved: str | None) -> list[dict[str, Any]]:
    states = json.loads(saved or "{}")
    return [dict(each) for key in states if key.startswith("enabled_extensions") for each in states[key]["extensions"]]
