"""The sink that appends every audit record: one whole JSON object a line, under any concurrency."""

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from supervisor.base.plans import StepRecord

FORMAT_VERSION = 1


def _as_json(value: object) -> str:
    """The C encoder of `json`, which itself takes as long to import as Python takes to start."""
    from supervisor.base.cpython import json

    encode = json.make_encoder(None, str, json.encode_basestring_ascii, None, ":", ",", False, False, False)
    return "".join(encode(value, 0))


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


def record(state: str, event: str, launch_id: str, pid: int, user: str, fields: "Mapping[str, object]") -> None:
    """Open the log, append one record and close it."""
    log = open_log(state)
    try:
        append(log, event, launch_id, pid, user, fields)
    finally:
        os.close(log)


def append(log: int, event: str, launch_id: str, pid: int, user: str, fields: "Mapping[str, object]") -> None:
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    timestamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{microseconds:06}Z"
    header = {"v": FORMAT_VERSION, "event": event, "timestamp": timestamp, "launch_id": launch_id, "pid": pid}
    line = f"{_as_json({**header, 'user': user, 'host': os.uname().nodename, **fields})}\n".encode()
    # One write to an O_APPEND file is never interleaved with another.
    written = os.write(log, line)
    if written < len(line):
        # The disk is full. Take the fragment back, or it would spoil the next record too.
        end = os.lseek(log, 0, 1)
        if os.fstat(log).st_size == end:
            os.ftruncate(log, end - written)
        raise OSError(28, "No space left on device")


def degraded(steps: "Mapping[str, StepRecord]") -> list[str]:
    return [name for name, step in steps.items() if step["outcome"] == "warned"]


def launch_fields(
    facts: "Mapping[str, object]", steps: "Mapping[str, StepRecord]", parent_id: str | None, warm: bool, args: list[str]
) -> dict[str, object]:
    """A `launch` or `refused` record: the plan's `facts`, and what differs each time."""
    each_time = {"parent_id": parent_id, "warm": warm, "degraded": degraded(steps), "flags": flag_names(args)}
    return {**facts, **each_time, "steps": list(steps.values())}


def refusal_fields(facts: "Mapping[str, object]", reason: str, parent_id: str | None) -> dict[str, object]:
    """For a request that is turned down before it has a plan. It counts as a refusal by the `policy` step."""
    step: StepRecord = {"name": "policy", "class": "refuse", "outcome": "refused", "reason": reason, "duration_ms": 0}
    return launch_fields(facts, {"policy": step}, parent_id, False, [])


def flag_names(args: list[str]) -> list[str]:
    """The flags among a harness's arguments, without anything that could be a value or a prompt."""
    names = []
    for word in args[: args.index("--")] if "--" in args else args:
        name = word.partition("=")[0] if word.startswith("--") else word[:2]
        if name[:1] == "-" and len(name) <= 40 and name.isascii() and name.replace("-", "").isalpha():
            names.append(name)
    return names
