"""What pi publishes: a log for each conversation. See `shared.activity`."""

from typing import Any

from harness_adapters.pi.carrier import CONVERSATIONS, folder_for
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

MARK = "agent-compose"
MARKS_VARIABLE = "AGENT_COMPOSE_PI_MARKS"
"""Set if pi has our extension, which writes the launch's id into the log before each prompt."""


def read(session: Session, tally: Tally) -> None:
    directory = session.env.get("PI_CODING_AGENT_DIR") or f"{session.env.get('HOME')}/.pi/agent"
    folder = session.env.get("PI_CODING_AGENT_SESSION_DIR") or f"{directory}/{CONVERSATIONS}/{folder_for(session.cwd)}"
    written, logs = session.files.modified(folder), tally.own.setdefault("logs", {})
    for name in sorted((each for each in written if each.endswith(".jsonl")), key=written.__getitem__):
        # Without the extension it is a bare child, which has its directory to itself.
        log = {"conversation": "", "is_ours": not session.env.get(MARKS_VARIABLE)}
        if written[name] >= session.began:
            _read_log(session, tally, f"{folder}/{name}", logs.setdefault(name, log))
    if not tally.turn:  # or its silence would be taken for a dialog
        tally.saw(session.began, "idle")


def _read_log(session: Session, tally: Tally, path: str, log: dict[str, Any]) -> None:
    for entry in map(parsed, session.files.new_lines(path)):
        if entry.get("type") == "session":
            log["conversation"] = one_line(entry.get("id"))
        elif (at := seconds_of(entry.get("timestamp"))) < session.began:
            continue
        elif entry.get("customType") == MARK:
            log["is_ours"] = part(entry, "data").get("launch") == session.env.get("AGENT_COMPOSE_LAUNCH_ID")
        elif log["is_ours"]:
            tally.conversation = log["conversation"] or None
            _note(tally, entry, at)


def _note(tally: Tally, entry: dict[str, Any], at: float) -> None:
    message = part(entry, "message")
    counts = [token_count(part(message, "usage").get(kind)) for kind in ("input", "output", "cacheRead", "cacheWrite")]
    if message.get("role") == "user":
        tally.prompted(at)
    elif message.get("role") == "assistant":
        model, provider = one_line(message.get("model")), one_line(message.get("provider"))
        tally.used(f"{tally.conversation} {one_line(entry.get('id'))}", Usage._make((model, provider, *counts, 0, "")))
        tally.said(at, text_in(message.get("content")))
        for call in (each for each in parts(message.get("content")) if each.get("type") == "toolCall"):
            tally.called(at, call.get("id"), call.get("name"), call.get("arguments"))
        if message.get("stopReason") == "error":
            tally.failed(at, message.get("errorMessage"))
        elif message.get("stopReason") != "toolUse":
            tally.saw(at, "idle")
