"""What Claude Code publishes: a status file for each process, and transcripts. See `shared.activity`."""

from typing import Any

from harness_adapters.claude.carrier import MAX_PROJECT_NAME, project_name
from harness_adapters.shared.activity import Session, Tally, Turn, Usage, one_line, part, parts, seconds_of, token_count
from harness_adapters.shared.carried_files import parsed

_TURNS: dict[str, Turn] = {"busy": "working", "waiting": "waiting", "idle": "idle"}
_MAX_STATUS_BYTES = 1 << 16
_TRANSCRIPT = ".jsonl"


def read(session: Session, tally: Tally) -> None:
    directory = session.env.get("CLAUDE_CONFIG_DIR") or f"{session.env.get('HOME')}/.claude"
    status, held = _status(session, directory), tally.own.setdefault("conversations", [])
    folders = _project_folders(session, f"{directory}/projects")
    if current := one_line(status.get("sessionId")):
        if current not in held:  # it changes with /clear and /resume
            session.claim(current, session.began)
            held.append(current)
        tally.conversation = current
    elif not held and session.has_ended and (left := _left_behind(session, folders)):
        held.append(left)
        tally.conversation = left
    for path in [f"{folder}/{conversation}" for conversation in held for folder in folders]:
        written = session.files.modified(f"{path}/subagents")
        for name in [each for each in written if each.endswith(_TRANSCRIPT) and written[each] >= session.began]:
            _read_transcript(session, tally, f"{path}/subagents/{name}")
        _read_transcript(session, tally, path + _TRANSCRIPT)
    turn, at = _TURNS.get(one_line(status.get("status"))), seconds_of(status.get("statusUpdatedAt"))
    if status.get("entrypoint") != "cli":  # only the interface keeps it up to date
        tally.turn = tally.turn or ("working" if status else None)
    elif turn == "waiting" and status.get("waitingFor") == "permission prompt":
        tally.asked(at)
    elif turn == "working":
        tally.answered(at)
    else:
        tally.saw(at, turn, one_line(status.get("waitingFor")))


def _status(session: Session, directory: str) -> dict[str, Any]:
    """A wrapper that does not exec makes Claude a child of the seat's process."""
    names = session.files.modified(f"{directory}/sessions")
    for pid in [session.pid] if f"{session.pid}.json" in names or not names else session.processes.near():
        if names.get(f"{pid}.json", 0) >= session.began:
            return parsed(session.files.start_of(f"{directory}/sessions/{pid}.json", _MAX_STATUS_BYTES))
    return {}


def _project_folders(session: Session, projects: str) -> list[str]:
    name = project_name(session.cwd)
    is_cut = len(name) == MAX_PROJECT_NAME
    names = [each for each in session.files.modified(projects) if each.startswith(name)] if is_cut else [name]
    return [f"{projects}/{each}" for each in names]


def _left_behind(session: Session, folders: list[str]) -> str | None:
    """The conversation of a run that ended, and so removed its status file, before anybody looked."""
    written = {name: at for folder in folders for name, at in session.files.modified(folder).items()}
    names = [name for name, at in written.items() if name.endswith(_TRANSCRIPT) and at >= session.began]
    latest_first = [name.removesuffix(_TRANSCRIPT) for name in sorted(names, key=lambda name: -written[name])]
    return next((each for each in latest_first if session.claim(each, session.began)), None)


def _read_transcript(session: Session, tally: Tally, path: str) -> None:
    for line in session.files.new_lines(path):
        entry = parsed(line)
        if (at := seconds_of(entry.get("timestamp"))) < session.began:
            continue
        if entry.get("type") == "assistant":
            _from_the_model(tally, entry, at)
        elif entry.get("type") == "user":
            _to_the_model(tally, entry, at)


def _from_the_model(tally: Tally, entry: dict[str, Any], at: float) -> None:
    """Each block of a message has a line of its own, and each repeats the usage so far."""
    message, usage = part(entry, "message"), part(entry, "message", "usage")
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    counts = [*map(usage.get, names), part(usage, "cache_creation").get("ephemeral_1h_input_tokens")]
    model, speed = one_line(message.get("model")), one_line(usage.get("speed"))
    tally.used(message.get("id"), Usage._make((model, "anthropic", *map(token_count, counts), speed)))
    tally.saw(at)
    is_main = not entry.get("isSidechain")
    for block in parts(message.get("content")):
        if block.get("type") == "tool_use":
            tally.called(at, block.get("id"), block.get("name"), block.get("input"))
        elif is_main and entry.get("isApiErrorMessage"):
            tally.failed(at, block.get("text"))
        elif is_main and message.get("model") != "<synthetic>":
            tally.said(at, block.get("text"))
    if is_main and message.get("stop_reason") in ("end_turn", "refusal"):
        tally.saw(at, "idle")


def _to_the_model(tally: Tally, entry: dict[str, Any], at: float) -> None:
    results = [each for each in parts(part(entry, "message").get("content")) if each.get("type") == "tool_result"]
    for result in results:
        tally.answered(at)
        if entry.get("toolDenialKind"):
            tally.was_denied(result.get("tool_use_id"))
    if not results and entry.get("promptSource") and not entry.get("isSidechain"):
        tally.prompted(at)
