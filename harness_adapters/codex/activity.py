"""What Codex publishes: a rollout for each thread, and a lock on those that it has open. See `shared.activity`."""

import re
import time
from collections.abc import Iterator
from typing import Any

from harness_adapters.shared.activity import Session, Tally, Usage, one_line, part, seconds_of, text_in, token_count
from harness_adapters.shared.carried_files import parsed

_THREAD = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_LOCK = re.compile(rf"/thread-writer-locks/({_THREAD})\.lock$")
_ROLLOUT = re.compile(rf"rollout-[\dT-]{{19}}-({_THREAD})[\w-]*\.jsonl")
_REFUSAL = re.compile(r"Rejected\(|rejected by user|rejected: |user (?:cancelled|rejected) MCP tool call")
_QUESTIONS = ("request_user_input", "request_permissions")
# Unless they wait for approval, these start a process or end at once.
_NEED_APPROVAL = ("exec_command", "shell", "shell_command", "apply_patch")
_DAY_SECONDS = 86_400
_FIRST_BYTES = 1 << 20


def read(session: Session, tally: Tally) -> None:
    home = session.env.get("CODEX_HOME") or f"{session.env.get('HOME')}/.codex"
    threads: list[str] = tally.own.setdefault("threads", [])
    session.files.modified(f"{home}/thread-writer-locks")  # so that a new thread is noticed
    for thread in [found[1] for found in map(_LOCK.search, session.processes.open_files()) if found]:
        if thread not in threads:
            session.claim(thread, session.began)
            threads.append(thread)
            tally.saw(session.began, tally.turn or "idle")
    rollouts: dict[str, bool | None] = tally.own.setdefault("rollouts", {})
    for path in _written_rollouts(session, f"{home}/sessions", threads):
        if rollouts.get(path) is None:
            rollouts[path] = _is_main(session, tally, path, threads)
    for path, is_main in rollouts.items():
        for line in session.files.new_lines(path) if is_main is not None else ():
            entry = parsed(line)
            if (at := seconds_of(entry.get("timestamp"))) >= session.began:
                _take(tally, entry, at, bool(is_main))
    # Codex does not save that it asks for approval.
    if (pending := tally.own.get("pending")) and session.processes.may_be_asking(pending["at"]):
        tally.asked(pending["at"], pending["id"])
    elif pending:
        tally.answered(pending["at"])


def _written_rollouts(session: Session, root: str, threads: list[str]) -> Iterator[str]:
    """A rollout lies under the local day on which its thread began, and a thread's id starts with that time."""
    moments = [time.time(), *(int(thread[:13].replace("-", ""), 16) / 1000 for thread in threads)]
    days = {time.strftime("%Y/%m/%d", time.gmtime(at + shift * _DAY_SECONDS)) for at in moments for shift in (-1, 0, 1)}
    folders = [f"{root}/{day}" for day in sorted(days)]
    if session.has_ended and not threads:
        folders = [root]
        for _ in ("year", "month", "day"):
            folders = [f"{folder}/{name}" for folder in folders for name in session.files.modified(folder)]
    for folder in folders:
        for name, at in session.files.modified(folder).items():
            if (found := _ROLLOUT.fullmatch(name)) and (at >= session.began or found[1] in threads):
                yield f"{folder}/{name}"


def _is_main(session: Session, tally: Tally, path: str, threads: list[str]) -> bool | None:
    """False for a subagent's rollout, and None for another run's."""
    first = session.files.start_of(path, _FIRST_BYTES).partition(b"\n")[0]
    meta = part(parsed(first), "payload")
    thread, is_main = one_line(meta.get("id")), not isinstance(meta.get("source"), dict)
    # A run that ended before anybody looked is known only by its directory.
    is_candidate = session.has_ended and not threads and is_main and meta.get("cwd") == session.cwd
    if is_candidate and re.fullmatch(_THREAD, thread) and session.claim(thread, session.began):
        threads.append(thread)
    if thread not in threads and meta.get("session_id") not in threads:
        return None
    if is_main:
        tally.conversation = thread
    return is_main


def _take(tally: Tally, entry: dict[str, Any], at: float, is_main: bool) -> None:
    payload = part(entry, "payload")
    tally.saw(at)
    match entry.get("type"), payload.get("type"):
        case "token_usage_record", _:
            names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
            whole, output, cached, written = (token_count(part(payload, "usage").get(name)) for name in names)
            counts = max(0, whole - cached - written), output, cached, written
            request = f"{one_line(payload.get('response_id'))} {one_line(entry.get('timestamp'))}"
            tally.used(request, Usage(one_line(payload.get("model")), tally.own.get("provider", ""), *counts))
        case "event_msg", "thread_settings_applied":
            tally.own["provider"] = one_line(part(payload, "thread_settings").get("model_provider_id"))
        case "turn_context", _:
            is_users = payload.get("approvals_reviewer") in (None, "user")
            tally.own["may_ask"] = is_users and payload.get("approval_policy") != "never"
        case "response_item", "function_call" | "custom_tool_call":
            name, arguments = payload.get("name"), payload.get("arguments")
            tally.called(at, payload.get("call_id"), name, parsed(str(arguments).encode(errors="replace")))
            if name in _QUESTIONS or (name in _NEED_APPROVAL and tally.own.get("may_ask")):
                tally.own["pending"] = {"id": one_line(payload.get("call_id")), "at": at}
        case "response_item", "function_call_output" | "custom_tool_call_output":
            tally.own["pending"] = None
            tally.answered(at)
            output_text = one_line(payload.get("output"))
            if _REFUSAL.search(output_text) and "Output:" not in output_text:
                tally.was_denied(payload.get("call_id"))
        case "event_msg", kind if is_main:
            _take_event(tally, kind, payload, at)


def _take_event(tally: Tally, kind: object, payload: dict[str, Any], at: float) -> None:
    if kind == "task_started":
        tally.prompted(at)
    elif kind == "item_completed" and part(payload, "item").get("type") == "AgentMessage":
        tally.said(at, text_in(part(payload, "item").get("content")))
    elif kind in ("task_complete", "turn_aborted"):
        tally.own["pending"] = None
        tally.said(at, payload.get("last_agent_message"))
        tally.saw(at, "idle")
        if payload.get("error"):
            tally.failed(at, part(payload, "error").get("message"))
