"""Which of the conversations in goose's database is a seat's. Nothing there names the process that holds one."""

import json
import os
import time
from typing import TYPE_CHECKING, NamedTuple

from harness_adapters.shared.activity import Session, Tally, one_line, part, parts, seconds_of
from harness_adapters.shared.carried_files import parsed

if TYPE_CHECKING:
    import sqlite3

_PATIENCE_SECONDS = 20
_REQUEST_BYTES = 4 << 20
_LOG_BYTES = 1 << 18
_START_SECONDS = 60
_BEGUN = "Headless session started"
_MADE = """
SELECT id FROM sessions WHERE working_dir = ? AND parent_session_id IS NULL
AND CAST(strftime('%s', created_at) AS INTEGER) BETWEEN ? AND ? ORDER BY rowid LIMIT 100
"""
_RESUMED = """
SELECT id FROM sessions WHERE working_dir = :cwd AND parent_session_id IS NULL
AND CAST(strftime('%s', created_at) AS INTEGER) < :since
AND EXISTS (SELECT 1 FROM messages WHERE session_id = sessions.id AND created_timestamp >= :since) LIMIT 100
"""
_FIRST_MESSAGES = (
    "SELECT content_json FROM messages WHERE session_id = ? AND created_timestamp >= ? ORDER BY id LIMIT 20"
)
_LAST_PROMPT = """
SELECT session_id, messages.id, created_timestamp FROM messages JOIN sessions ON sessions.id = session_id
WHERE working_dir = ? AND parent_session_id IS NULL AND created_timestamp >= ? AND role = 'user'
AND content_json LIKE '[{"type":"text"%' AND metadata_json NOT LIKE '%"userVisible":false%'
ORDER BY messages.id DESC LIMIT 1
"""
# Each answer has one row of usage.
_EARLIER_USAGE = """
SELECT max(id) FROM (
    SELECT id FROM usage_ledger WHERE session_id = :id AND created_timestamp = :second ORDER BY id LIMIT (
        SELECT count(*) FROM messages WHERE session_id = :id AND created_timestamp = :second AND id < :prompt
        AND metadata_json LIKE '%"usage":{%'))
"""
_HAS_SPENT = "SELECT 1 FROM usage_ledger WHERE session_id = ? AND created_timestamp BETWEEN ? AND ? LIMIT 1"


class _Candidate(NamedTuple):
    id: str
    since: int
    """The second from which its messages would be this seat's, or 0 if it is new."""


def find_conversation(session: Session, tally: Tally, database: "sqlite3.Connection", logs: str) -> bool:
    """goose makes a conversation as it starts. Its times are whole seconds, so a rival's may fit just as well."""
    second, since = int(session.began), session.first_own_second()
    made = database.execute(_MADE, (session.cwd, second, second + _START_SECONDS)).fetchall()
    resumed = database.execute(_RESUMED, {"cwd": session.cwd, "since": since}).fetchall()
    candidates = [_Candidate(one_line(each), 0) for (each,) in made]
    candidates += [_Candidate(one_line(each), since) for (each,) in resumed]
    if since > second and _resumed_at_once(session, tally, database, logs):
        return True
    if not candidates:
        return False
    requests = _open_requests(session, logs)
    scores = {each: _messages_in(requests, database, each) for each in candidates}
    best, *others = candidates = sorted(candidates, key=lambda each: -scores[each])
    is_sure = scores[best] > max(map(scores.__getitem__, others), default=0)
    if not (is_sure or session.has_ended) and session.has_rival() and not _is_overdue(session, database, candidates):
        tally.saw(session.began, "working" if requests else tally.turn or "idle")
        return False
    for each in candidates:
        if session.claim(each.id, session.began) if each.since else session.claim(f"made {each.id}", second):
            session.claim(each.id, session.began)
            tally.conversation, tally.own["since"] = each.id, each.since
            tally.saw(session.began, "idle")
            return True
    return False


def _resumed_at_once(session: Session, tally: Tally, database: "sqlite3.Connection", logs: str) -> bool:
    """Take up a conversation whose prompt came in the very second in which an earlier seat ended.

    The database cannot tell that prompt from the earlier seat's, but the log has exact times.
    """
    second = int(session.began)
    for key, prompt, sent in database.execute(_LAST_PROMPT, (session.cwd, second)).fetchall():
        starts = (parsed(line) for path in own_logs(session, logs) for line in _first_lines(session, path))
        times = (seconds_of(each.get("timestamp")) for each in starts if part(each, "fields").get("message") == _BEGUN)
        if sent != second or not isinstance(prompt, int) or not any(session.began <= at < second + 1 for at in times):
            return False
        if not session.has_rival() and session.claim(key := one_line(key), session.began):
            (usage,) = database.execute(_EARLIER_USAGE, {"id": key, "second": second, "prompt": prompt}).fetchone()
            tally.conversation = key
            tally.own |= {"since": second, "message": prompt - 1, "usage": usage if isinstance(usage, int) else 0}
            tally.saw(session.began, "idle")
            return True
    return False


def own_logs(session: Session, logs: str) -> list[str]:
    """Those that were written since the seat began. Several runs can share one."""
    days = [f"{logs}/cli/{day}" for day in sorted(session.files.modified(f"{logs}/cli"))[-2:]]
    return [f"{day}/{name}" for day in days for name, at in session.files.modified(day).items() if at >= session.began]


def _first_lines(session: Session, path: str) -> list[bytes]:
    return session.files.start_of(path, _LOG_BYTES).splitlines()


def _open_requests(session: Session, logs: str) -> bytes:
    """goose logs each request to the model in a file of its own, which it keeps open until it has the answer."""
    session.files.modified(logs)  # so that the next one is noticed
    names = {name for name in map(os.path.basename, session.processes.open_files()) if name.startswith("llm_request.")}
    return b"".join(session.files.start_of(f"{logs}/{name}", _REQUEST_BYTES) for name in sorted(names)[:3])


def _messages_in(requests: bytes, database: "sqlite3.Connection", candidate: _Candidate) -> int:
    """How many of its texts and its tool calls' ids the requests hold."""
    rows = database.execute(_FIRST_MESSAGES, candidate).fetchall() if requests else []
    blocks = [block for (content,) in rows for block in parts(parsed(f'{{"all": {content}}}'.encode()).get("all"))]
    texts = {text.strip() for block in blocks if isinstance(text := block.get("text") or block.get("id"), str)}
    # goose adds this to every conversation of one directory and minute.
    telling = [text for text in texts if text and not text.startswith("<turn-context>")]
    return sum(json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace") in requests for text in telling)


def _is_overdue(session: Session, database: "sqlite3.Connection", candidates: list[_Candidate]) -> bool:
    """What a seat spends must come to count towards its limit, even if only a guess tells whose it is."""
    span = int(session.began), time.time() - _PATIENCE_SECONDS
    return any(database.execute(_HAS_SPENT, (each.id, *span)).fetchone() for each in candidates)
