"""Carrying a repository's conversations between OpenCode's database and the store of its seats."""

import json
import os
import re
import sqlite3
from pathlib import Path

from harness_adapters.opencode import attachments
from harness_adapters.shared import conversation_rows
from harness_adapters.shared.carrying import Carry
from harness_adapters.shared.conversation_tables import Conversation, Row, Schema, columns_of, insert, quoted, rows_of
from harness_adapters.shared.store_directories import copy_files

_SCHEMA = Schema(
    "session",
    directory="directory",
    created="time_created",
    updated="time_updated",
    versions=("migration", "data_migration", "__drizzle_migrations"),
    parts={"part": "session_id", "event": "aggregate_id", "event_sequence": "aggregate_id"},
    references=("parent_id",),
    unmerged=("event", "event_sequence", "todo"),
)
# Where a conversation is published or run, and prompts that wait to be sent.
_USERS_COLUMNS, _USERS_TABLES = ("share_url", "workspace_id"), ("session_share", "session_input")
# The tables of logins, each with the columns that tell one login from another and those that a refresh changes.
_TOKENS = ("access_token", "refresh_token", "token_expiry")
_LOGINS = {
    "account": (("id", "url"), _TOKENS),
    "control_account": (("email", "url"), _TOKENS),
    "credential": (("id",), ("value",)),
}
_PREFERENCES = r"(kv|model)\.json"
_NO_PROJECT = "global"


def watched(job: Carry) -> list[Path]:
    users = job.places["database"]
    preferences = [job.places["state"] / name for name in ("kv.json", "model.json")]
    return [*conversation_rows.watched(users, job.store / "database" / users.name), *preferences]


def carry(job: Carry) -> None:
    users = job.places["database"]
    copy_files((job.places["state"], ""), (job.store, "state"), _PREFERENCES, if_newer=True)
    rows = conversation_rows.Rows(_SCHEMA, _outward, _inward, afterwards=_carry_logins)
    conversation_rows.carry_rows(job, rows, users, job.store / "database" / users.name)


def _inward(
    job: Carry, conversation: Conversation, current: Conversation | None, seats: sqlite3.Connection
) -> Conversation:
    _add_project(job, conversation["session"][0], seats)
    attachments.copy(job, conversation, job.places["data"], job.store)
    return conversation


def _outward(
    job: Carry, conversation: Conversation, current: Conversation | None, users: sqlite3.Connection
) -> Conversation | None:
    session, earlier = conversation["session"][0], current["session"][0] if current else {}
    if not re.fullmatch(r"[\w-]+", session["id"]) or not _is_our_project(job, session["project_id"], users):
        return None
    session |= {column: earlier.get(column) for column in _USERS_COLUMNS if column in session}
    if "permission" in session:
        session["permission"] = earlier.get("permission") if current else _denials(session["permission"])
    if session.get("revert") and not _is_safe_to_undo(job, json.loads(session["revert"])):
        session["revert"] = None
    kept = {table: rows for table, rows in conversation.items() if table not in _USERS_TABLES}
    known = {part["data"] for part in current["part"]} if current else ()
    kept["part"] = [
        part for part in kept["part"] if part["data"] in known or _is_safe_to_undo(job, json.loads(part["data"]))
    ]
    _add_project(job, session, users)
    attachments.copy(job, kept, job.store, job.places["data"])
    return kept


def _denials(rules: str | None) -> str | None:
    """A conversation's own rules beat the user's, so a seat's may only forbid."""
    return rules and json.dumps([rule for rule in json.loads(rules) if rule["action"] == "deny"], separators=(",", ":"))


def _is_safe_to_undo(job: Carry, record: Row) -> bool:
    """`/undo` passes a record's hash to git, and deletes those of its files that the snapshot lacks."""
    names = [record.get("snapshot"), *([record.get("hash")] if record.get("type") == "patch" else ())]
    files = record.get("files", ()) if record.get("type") == "patch" else ()
    return all(re.fullmatch(r"[0-9a-f]*", name or "") for name in names) and all(map(job.is_ours, files))


def _is_our_project(job: Carry, project: str, users: sqlite3.Connection) -> bool:
    """OpenCode lists conversations by project, which a seat could choose freely. Clones of one remote share theirs."""
    places = [row["worktree"] for row in rows_of(users, "SELECT worktree FROM project WHERE id = ?", project)]
    if project == _NO_PROJECT or not places:
        return bool(re.fullmatch(r"\w+", project))
    for table in (each for each in ("project_directory", "session") if columns_of(users, each)):
        query = f"SELECT DISTINCT directory FROM {table} WHERE project_id = ?"
        places += [row["directory"] for row in rows_of(users, query, project)]
    return any(map(job.is_ours, places))


def _add_project(job: Carry, session: Row, connection: sqlite3.Connection) -> None:
    """A bare one, which OpenCode fills in. The other side's names other clones, or commands to run."""
    project, time = session["project_id"], session["time_created"]
    if not rows_of(connection, "SELECT id FROM project WHERE id = ?", project):
        top = "/" if project == _NO_PROJECT else str(_checkout_around(job, session["directory"]))
        row = {"id": project, "worktree": top, "sandboxes": "[]", "time_created": time, "time_updated": time}
        insert(connection, "project", row)


def _checkout_around(job: Carry, directory: str) -> Path:
    """The main one if there is one, since OpenCode never changes a project's."""
    around = (each for each in job.checkouts if Path(os.path.normpath(directory)).is_relative_to(each))
    return next((each for each in job.checkouts if (each / ".git").is_dir()), None) or next(around)


def _carry_logins(users: sqlite3.Connection, seats: sqlite3.Connection) -> None:
    """Console logins come in. Only a refreshed token of the user's own login goes back."""
    for table, (key, tokens) in _LOGINS.items():
        if all({*key, *tokens, "time_updated"} <= set(columns_of(each, table)) for each in (users, seats)):
            refreshed = rows_of(seats, f"SELECT * FROM {table}")
            known = rows_of(users, f"SELECT * FROM {table}")
            for row in (each for each in refreshed if each not in known):
                changes = ", ".join(f"{name} = :{name}" for name in (*tokens, "time_updated"))
                same = " AND ".join(f"{name} = :{name}" for name in key)
                users.execute(f"UPDATE {table} SET {changes} WHERE {same} AND time_updated < :time_updated", row)
    for table in (*_LOGINS, "account_state"):
        _mirror(table, users, seats)


def _mirror(table: str, users: sqlite3.Connection, seats: sqlite3.Connection) -> None:
    names = ", ".join(quoted(name) for name in columns_of(users, table) if name in columns_of(seats, table))
    query = f"SELECT {names} FROM {table} ORDER BY 1, 2"
    if names and (wanted := rows_of(users, query)) != rows_of(seats, query):
        seats.execute("BEGIN IMMEDIATE")
        with seats:
            seats.execute(f"DELETE FROM {table}")
            for row in wanted:
                insert(seats, table, row)
