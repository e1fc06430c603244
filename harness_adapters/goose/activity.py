"""What goose publishes: its database of conversations, and a log with the errors. See `shared.activity`."""

from typing import TYPE_CHECKING, Any

from harness_adapters.goose.own_conversation import find_conversation, own_logs
from harness_adapters.shared.activity import (
    Session,
    Tally,
    Usage,
    one_line,
    part,
    parts,
    seconds_of,
    text_in,
    token_count,
)
from harness_adapters.shared.carried_files import parsed

if TYPE_CHECKING:
    import sqlite3

_DECLINED = "The user has declined to run this tool"
_MESSAGES = """
SELECT id, role, content_json, metadata_json, CAST(strftime('%s', timestamp) AS INTEGER) FROM messages
WHERE session_id = ? AND created_timestamp >= ? AND id > ? ORDER BY id
"""
_USAGE = """
SELECT used.id, created_timestamp, parent_session_id IS NULL AND NOT is_compaction, model, provider_name,
    used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
FROM usage_ledger AS used JOIN sessions ON sessions.id = session_id
WHERE ? IN (session_id, parent_session_id) AND created_timestamp >= ? AND used.id > ? ORDER BY used.id
"""


def read(session: Session, tally: Tally) -> None:
    data = _directory(session, "data", "XDG_DATA_HOME", "share")
    logs = _directory(session, "state", "XDG_STATE_HOME", "state") + "/logs"
    with session.files.database(f"{data}/sessions/sessions.db") as database:
        if database and (tally.conversation or find_conversation(session, tally, database, logs)):
            database.execute("BEGIN")  # so that messages and usage are of one moment
            _read_usage(tally, database)
            _read_messages(tally, database)
            (mode,) = database.execute(
                "SELECT max(goose_mode) FROM sessions WHERE id = ?", (tally.conversation,)
            ).fetchone()
            # A tool call is saved only with its result, so until then its usage is all that shows of it.
            if tally.own.get("unsaved", 0) > 0 and tally.turn != "idle":
                at = tally.own["used_at"]
                is_asking = mode in ("approve", "smart_approve") and session.processes.may_be_asking(at)
                if is_asking:
                    tally.saw(at, "waiting", "asks about a tool call")
                else:
                    tally.saw(at, "working", tally.loop() or "calls a tool")
    if tally.turn == "idle":
        tally.own["unsaved"] = 0
    if tally.conversation:
        _read_errors(session, tally, logs)


def _directory(session: Session, name: str, variable: str, usual: str) -> str:
    if root := session.env.get("GOOSE_PATH_ROOT"):
        return f"{root}/{name}"
    return (session.env.get(variable) or f"{session.env.get('HOME')}/.local/{usual}") + "/goose"


def _read_usage(tally: Tally, database: "sqlite3.Connection") -> None:
    wanted = tally.conversation, tally.own["since"], tally.own.get("usage", 0)
    for number, at, is_turn, model, provider, *counted in database.execute(_USAGE, wanted):
        whole, output, cached, written = map(token_count, counted)
        counts = max(0, whole - cached - written), output, cached, written
        tally.used(str(number), Usage(one_line(model), one_line(provider), *counts))
        tally.own["usage"], tally.own["used_at"] = _whole(number), _whole(at)
        tally.own["unsaved"] = tally.own.get("unsaved", 0) + bool(is_turn)


def _read_messages(tally: Tally, database: "sqlite3.Connection") -> None:
    wanted = tally.conversation, tally.own["since"], tally.own.get("message", 0)
    for number, role, content, metadata, saved in database.execute(_MESSAGES, wanted):
        tally.own["message"], at = _whole(number), _whole(saved)
        details = parsed(str(metadata).encode())
        tally.own["unsaved"] = tally.own.get("unsaved", 0) - bool(details.get("usage"))
        if details.get("userVisible") is False:
            continue
        blocks = parts(parsed(f'{{"blocks": {content}}}'.encode()).get("blocks"))
        if role == "assistant":
            tally.said(at, text_in(blocks))
            tally.saw(at, "idle")
        elif text_in(blocks):
            tally.prompted(at)
        for block in blocks:
            _take_block(tally, block, at)


def _take_block(tally: Tally, block: dict[str, Any], at: float) -> None:
    if block.get("type") == "toolRequest":
        call = part(block, "toolCall", "value")
        tally.called(at, block.get("id"), call.get("name"), call.get("arguments"))
    elif block.get("type") == "toolResponse":
        tally.answered(at)
        if one_line(text_in(part(block, "toolResult", "value").get("content"))).startswith(_DECLINED):
            tally.was_denied(block.get("id"))


def _read_errors(session: Session, tally: Tally, logs: str) -> None:
    """`goose run` exits with 0 when its model fails, and says so only here."""
    for path in own_logs(session, logs):
        for line in session.files.new_lines(path):
            entry = parsed(line) if b'"ERROR"' in line else {}
            at = seconds_of(entry.get("timestamp"))
            is_ours = part(entry, "span").get("gen_ai.conversation.id") == tally.conversation
            if is_ours and entry.get("target") == "goose::agents::agent" and at >= (tally.last_activity or 0):
                tally.failed(at, one_line(part(entry, "fields").get("message")).removeprefix("Error: "))


def _whole(value: object) -> int:
    return value if isinstance(value, int) else 0
