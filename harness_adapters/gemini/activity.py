"""What Gemini CLI publishes: a log for each conversation. See `shared.activity`."""

import os
import time
from typing import Any

from harness_adapters.gemini.carrier import CONVERSATIONS, OWNER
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

_FIRST_BYTES = 4096
_OPENING_BYTES = 1 << 20
_CLAIM_SECONDS = 5
_LOG = ".jsonl"
# It writes the same status for a call that is running and one that it asks about. Only a command shows which.
_SHELL = "run_shell_command"


def read(session: Session, tally: Tally) -> None:
    chats, held = _chats(session, tally), tally.own.setdefault("logs", {})
    written = session.files.modified(chats) if chats else {}
    for name in sorted(written, key=written.__getitem__):
        if name.endswith(_LOG) and name not in held and written[name] >= session.began:
            conversation = _may_be_ours(session, f"{chats}/{name}", has_one=bool(held))
            if conversation and session.claim(conversation, session.began):
                held[name] = conversation
    for name, conversation in held.items():
        for log in session.files.modified(f"{chats}/{conversation}"):
            _read_log(session, tally, f"{chats}/{conversation}/{log}", None)
        _read_log(session, tally, f"{chats}/{name}", conversation)
    if held and not tally.turn:
        tally.saw(session.began, "idle")
    if (pending := tally.own.get("command")) and session.processes.may_be_asking(pending[1]):
        tally.asked(pending[1], pending[0])
    elif tally.turn == "waiting":
        tally.answered(tally.last_activity or session.began)


def _chats(session: Session, tally: Tally) -> str | None:
    if "chats" not in tally.own:
        top = f"{_home(session)}/.gemini/{CONVERSATIONS}"
        for name in session.files.modified(top):
            if os.fsdecode(session.files.start_of(f"{top}/{name}/{OWNER}", _FIRST_BYTES)).strip() == session.cwd:
                tally.own["chats"] = f"{top}/{name}/chats"
    return tally.own.get("chats")


def _may_be_ours(session: Session, path: str, has_one: bool) -> str | None:
    """The conversation's id, unless another program in this directory is likely to have it.

    Gemini opens a log as it starts, and another at `/clear` or `/resume`. A new one names the home that it runs from.
    """
    header, context, *_ = map(parsed, [*session.files.start_of(path, _OPENING_BYTES).split(b"\n", 2)[:2], b""])
    if (started := seconds_of(header.get("startTime"))) >= session.began:
        if f"{_home(session)}/.gemini/" not in text_in(context.get("content")):
            return None
        if has_one and not session.has_ended and time.time() - started < _CLAIM_SECONDS:
            return None  # a seat that has just started takes it first
    return one_line(header.get("sessionId"))


def _home(session: Session) -> str | None:
    return session.env.get("GEMINI_CLI_HOME") or session.env.get("HOME")


def _read_log(session: Session, tally: Tally, path: str, conversation: str | None) -> None:
    """A subagent's log has no `conversation`. A message is written again, whole, at each change."""
    for line in session.files.new_lines(path):
        entry = parsed(line)
        if (at := seconds_of(entry.get("timestamp"))) < session.began:
            continue
        content = entry.get("content")
        text = content if isinstance(content, str) else text_in(content)
        if entry.get("type") == "gemini":
            _from_the_model(tally, entry, at, text if conversation else "")
        elif conversation and entry.get("type") == "error":
            tally.failed(at, text)
        elif conversation and entry.get("type") == "user" and text and not text.startswith("<session_context>"):
            tally.conversation = conversation
            tally.prompted(at)


def _from_the_model(tally: Tally, entry: dict[str, Any], at: float, text: str) -> None:
    counts = {kind: token_count(count) for kind, count in part(entry, "tokens").items()}
    cached, output = counts.get("cached", 0), counts.get("output", 0) + counts.get("thoughts", 0)
    fresh = max(counts.get("input", 0) - cached, 0) + counts.get("tool", 0)
    tally.used(entry.get("id"), Usage(one_line(entry.get("model")), "google", fresh, output, cached))
    tally.said(at, text)
    tally.own["command"] = None
    for call in (calls := parts(entry.get("toolCalls"))):
        tally.called(at, call.get("id"), call.get("name"), call.get("args"))
        if call.get("status") == "scheduled" and call.get("name") == _SHELL:
            tally.own["command"] = [one_line(call.get("id")), at]
        elif call.get("status") == "cancelled":
            tally.was_denied(call.get("id"))
    if text and not calls:
        tally.saw(at, "idle")
