"""What OpenCode publishes: its database of conversations, and a log that all its runs share. See `shared.activity`."""

import json
import os
import re
import time
from typing import TYPE_CHECKING, Any

from harness_adapters.shared.activity import Session, Tally, Usage, one_line, part, seconds_of, token_count
from harness_adapters.shared.carried_files import parsed

if TYPE_CHECKING:
    import sqlite3

_LOGGED = re.compile(r"timestamp=(\S+) level=\w+ run=(\w+) (.*)")
_SESSION = re.compile(r" session\.id=(\w+)")
_DIRECTORY = re.compile(r' directory=("(?>[^"\\]|\\.)*+"|\S+)')
_REFUSALS = ("The user rejected permission", "The user has specified a rule")
_MAX_SESSIONS = 500
_MAX_RUNS = 20
_PATIENCE_SECONDS = 20
_IN_DIRECTORY = """
SELECT id FROM session WHERE directory = ? AND parent_id IS NULL AND time_updated >= ? ORDER BY time_updated LIMIT 100
"""
# Each row is a message or one of its parts. A message that is finished comes after its parts.
_CHANGED = """
WITH ours AS (
    SELECT id, parent_id IS NULL AS is_main FROM session
    WHERE id IN (SELECT value FROM json_each(:ids)) OR parent_id IN (SELECT value FROM json_each(:ids)))
SELECT message.time_created AS made, 1 AS rank, message.id AS id, message.time_updated AS at,
    ours.id, is_main, message.data, NULL
FROM message JOIN ours ON ours.id = message.session_id WHERE made >= :began AND at >= :since
UNION ALL
SELECT message.time_created, 0, part.id, part.time_updated, ours.id, is_main, message.data, part.data
FROM part JOIN ours ON ours.id = part.session_id JOIN message ON message.id = part.message_id
WHERE message.time_created >= :began AND part.time_updated >= :since
ORDER BY made, rank, id
"""


def read(session: Session, tally: Tally) -> None:
    data = f"{session.env.get('XDG_DATA_HOME') or session.env.get('HOME', '') + '/.local/share'}/opencode"
    sessions: list[str] = tally.own.setdefault("sessions", [])
    _read_log(session, tally, f"{data}/log/opencode.log")
    with session.files.database(os.path.join(data, session.env.get("OPENCODE_DB") or "opencode.db")) as database:
        if database and not (tally.own["runs"] or sessions) and _must_guess(session):
            found = database.execute(_IN_DIRECTORY, (session.cwd, session.began * 1000)).fetchall()
            sessions += next(([one_line(each)] for (each,) in found if session.claim(str(each), session.began)), [])
        if database and sessions:
            _read_rows(session, tally, database)
    # An answer is not logged, but the tool's row then changes.
    if tally.turn == "working" and tally.own.get("asked", 0) > tally.own.get("tool_changed", 0):
        tally.asked(tally.own["asked"])


def _read_log(session: Session, tally: Tally, path: str) -> None:
    """The seat's runs are those whose lines its own processes wrote last.

    Where that cannot be told, it is the first that began after the seat did, in its directory, and is no other seat's.
    """
    own, earlier, runs = tally.own, tally.own.setdefault("earlier", {}), tally.own.setdefault("runs", [])
    offsets = [] if own["sessions"] else session.processes.written_up_to(os.path.basename(path))
    for found in (_logged(session.files.line_before(path, offset)) for offset in offsets or ()):
        if found and found[2] not in runs and len(runs) < _MAX_RUNS:
            session.claim(found[2], session.began)
            runs.append(found[2])
    if not runs and offsets is not None:
        session.files.start_of(path, 0)  # so that its first line is noticed
        return
    for found in filter(None, map(_logged, session.files.new_lines(path))):
        at, run, text = seconds_of(found[1]), found[2], found[3]
        if not runs and at < session.began:
            earlier[run] = True
        elif not runs and run not in earlier and _directory_in(text) == session.cwd:
            runs += [run] * session.claim(run, session.began)
        if run not in runs:
            continue
        earlier.clear()
        if (named := _SESSION.search(text)) and named[1] not in own["sessions"]:
            own["sessions"][:] = [*own["sessions"][-_MAX_SESSIONS:], named[1]]
            session.claim(named[1], session.began)
        elif text.startswith("message=asking "):
            own["asked"] = at
        elif tally.turn is None and _directory_in(text):
            tally.saw(at, "idle")


def _logged(line: bytes) -> "re.Match[str] | None":
    return _LOGGED.match(line[:4096].decode(errors="replace"))


def _must_guess(session: Session) -> bool:
    """Its log may be off. Beside a rival, a conversation in its directory may as well be that one's."""
    return session.has_ended or time.time() - session.began > _PATIENCE_SECONDS or not session.has_rival()


def _directory_in(text: str) -> object:
    written = found[1] if (found := _DIRECTORY.search(text)) else ""
    return parsed(f'{{"text": {written}}}'.encode()).get("text") if written.startswith('"') else written


def _read_rows(session: Session, tally: Tally, database: "sqlite3.Connection") -> None:
    own = tally.own
    wanted = {"ids": json.dumps(own["sessions"]), "began": session.began * 1000, "since": own.get("since", 0)}
    for made, _, key, changed, conversation, is_main, message, piece in database.execute(_CHANGED, wanted):
        at, details = seconds_of(changed), parsed(str(message).encode())
        own["since"] = max(own.get("since", 0), int(at * 1000))
        if is_main:
            tally.conversation = one_line(conversation)
        if details.get("role") == "user":
            # A prompt's row changes again after the turn.
            if is_main and seconds_of(made) > own.get("prompted", 0):
                own["prompted"], own["rejected"] = seconds_of(made), False
                tally.prompted(seconds_of(made))
        elif piece is None:
            _take_message(tally, key, details, at, is_main and seconds_of(made) >= own.get("prompted", 0))
        else:
            _take_part(tally, parsed(str(piece).encode()), at, is_main)


def _take_message(tally: Tally, key: object, message: dict[str, Any], at: float, is_latest: bool) -> None:
    tokens, cache = part(message, "tokens"), part(message, "tokens", "cache")
    output = token_count(tokens.get("output")) + token_count(tokens.get("reasoning"))
    counts = token_count(tokens.get("input")), output, token_count(cache.get("read")), token_count(cache.get("write"))
    tally.used(key, Usage(one_line(message.get("modelID")), one_line(message.get("providerID")), *counts))
    error = part(message, "error")
    goes_on = message.get("finish") == "tool-calls" and not tally.own.get("rejected")
    if not is_latest:
        tally.saw(at)
    elif error and error.get("name") != "MessageAbortedError":
        tally.failed(at, part(error, "data").get("message") or error.get("name"))
    elif error or (part(message, "time").get("completed") and not goes_on):
        tally.saw(at, "idle")
    elif tally.turn != "waiting":
        tally.saw(at, "working")


def _take_part(tally: Tally, piece: dict[str, Any], at: float, is_main: bool) -> None:
    if piece.get("type") == "text" and is_main:
        tally.said(at, piece.get("text"))
    elif piece.get("type") == "tool" and (state := part(piece, "state")).get("status") != "pending":
        tally.called(at, piece.get("callID"), piece.get("tool"), state.get("input"))
        if at > tally.own.get("tool_changed", 0) and (state.get("status") != "running" or "metadata" in state):
            tally.own["tool_changed"] = at
            tally.answered(at)
        if (refusal := one_line(state.get("error"))).startswith(_REFUSALS):
            tally.was_denied(piece.get("callID"))
            # A plain no from the user ends the turn.
            tally.own["rejected"] = refusal.startswith(_REFUSALS[0]) and at > tally.own.get("prompted", 0)
