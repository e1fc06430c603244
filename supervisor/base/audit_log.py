"""Appending records to the audit log: one whole JSON object a line, under any concurrency."""

import os
import time

from supervisor.base.environment import state_of
from supervisor.base.system import as_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from policies.audit import AuditBody, Header, LaunchBody, LaunchEvent, PlannedFields, StepRecord
    from supervisor.base.seat_state import SeatState


def open_log(state: str) -> int:
    """Open today's log, by the UTC date."""
    path = f"{state}/audit/{time.strftime('%Y-%m-%d', time.gmtime())}.jsonl"
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        return os.open(path, flags, 0o600)
    except FileNotFoundError:
        os.makedirs(state, 0o700, exist_ok=True)
        os.makedirs(f"{state}/audit", 0o700, exist_ok=True)
        return os.open(path, flags, 0o600)


def record(state: str, launch_id: str, pid: int, user: str, body: "AuditBody") -> None:
    """Open the log, append one record and close it."""
    log = open_log(state)
    try:
        append(log, launch_id, pid, user, body)
    finally:
        os.close(log)


def record_for(seat: "SeatState", body: "AuditBody") -> None:
    record(state_of(seat["env"]), seat.get("serves", seat["launch_id"]), seat["pid"], seat["plan"]["user"], body)


def append(log: int, launch_id: str, pid: int, user: str, body: "AuditBody") -> None:
    if "refused" in (body["event"], body.get("action")):
        from supervisor.base.redaction import redacted

        body = redacted(body)
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    header: Header = {
        "v": 1,
        "timestamp": f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{microseconds:06}Z",
        "launch_id": launch_id,
        "pid": pid,
        "user": user,
        "host": os.uname().nodename,
    }
    # Readers filter lines by how they start, so these two keys come first.
    line = f"{as_json({'v': header['v'], 'event': body['event'], **header, **body})}\n".encode()
    # One write to an O_APPEND file is never interleaved with another.
    written = os.write(log, line)
    if written < len(line):
        # The disk is full. Take the fragment back, or it would spoil the next record too.
        end = os.lseek(log, 0, 1)
        if os.fstat(log).st_size == end:
            os.ftruncate(log, end - written)
        raise OSError(28, "No space left on device")


def user_name() -> str:
    import pwd  # a warm launch takes the name from its plan

    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # containers run under ids that have no name
        return str(os.geteuid())


def degraded(steps: "Mapping[str, StepRecord]") -> list[str]:
    return [name for name, step in steps.items() if step["outcome"] == "warned"]


def launch_body(
    event: "LaunchEvent",
    planned: "PlannedFields",
    steps: "Mapping[str, StepRecord]",
    parent_id: str | None,
    warm: bool,
    args: list[str],
) -> "LaunchBody":
    return {
        "event": event,
        **planned,
        "parent_id": parent_id,
        "warm": warm,
        "degraded": degraded(steps),
        "flags": flag_names(args),
        "steps": list(steps.values()),  # last, so that a reader can leave them unparsed
    }


def refusal_body(planned: "PlannedFields", reason: str, parent_id: str | None) -> "LaunchBody":
    """Describe a request that is turned down before it has a plan, as a refusal by the `policy` step."""
    step: StepRecord = {"name": "policy", "class": "refuse", "outcome": "refused", "reason": reason, "duration_ms": 0}
    return launch_body("refused", planned, {"policy": step}, parent_id, False, [])


def flag_names(args: list[str]) -> list[str]:
    """The flags among a harness's arguments, without anything that could be a value or a prompt."""
    names = []
    for word in args[: args.index("--")] if "--" in args else args:
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        if name[:1] == "-" and len(name) <= 40 and name.isascii() and name.replace("-", "").isalpha():
            names.append(name)
    return names
