"""Records for times, hosts and processes that a real launch cannot give a test."""

import json
import os
from datetime import UTC, datetime

import jsonschema

from policies.audit import json_schema, timestamp_of
from policies.steps import STARTUP


def valid(record):
    jsonschema.validate(record, json_schema())
    return record


def steps(**changes):
    """`changes` maps a step's name, with `_` for `-`, to the fields that differ."""
    plain = {"outcome": "ok", "reason": None, "duration_ms": 0.0}
    return [
        {"name": step.name, "class": step.step_class, **plain, **changes.get(step.name.replace("-", "_"), {})}
        for step in STARTUP
    ]


LAUNCH = {
    "version": "0.1.0",
    "policy_digest": "0" * 24,
    "role": "engineer",
    "harness": "claude",
    "cwd": "/src/shop",
    "workspace": "/src/shop",
    "home": None,
    "bundle": None,
    "mcp": {"selected": [], "omitted": []},
    "sandbox": {"backend": "off"},
    "parent_id": None,
    "warm": False,
    "degraded": [],
    "flags": [],
    "steps": steps(),
}
FIELDS = {
    "launch": LAUNCH,
    "refused": LAUNCH | {"steps": steps(policy={"outcome": "refused", "reason": "not allowed"})},
    "exit": {
        "role": "engineer",
        "harness": "claude",
        "exit_code": 0,
        "signal": None,
        "duration_ms": 90_000,
        "changed": [],
        "changed_complete": True,
        "ended_processes": 0,
    },
    "git": {"role": "engineer", "action": "push", "subject": "ssh://forge/app", "details": []},
    "network-denied": {"role": "engineer", "destination": "example.com", "port": 443, "reason": "not listed"},
    "mcp-call": {"role": "engineer", "server": "wiki", "tool": "search", "outcome": "ok", "duration_ms": 2.0},
    "mcp-failure": {"role": "engineer", "server": "wiki", "reason": "ended", "stderr": "", "restarted": True},
    "grant": {"role": "engineer", "action": "allowed", "grant": "/data"},
    "dispatch": {
        "name": "fix",
        "worktree": "/src/fix",
        "branch": "fix",
        "agent": "claude",
        "role": None,
        "window": "@1",
        "parent_id": None,
    },
}


def line(launch_id, event="launch", at=None, **fields):
    """A record as the sink spells it. `at` is a time or its ISO form."""
    moment = datetime.fromisoformat(at) if isinstance(at, str) else at or datetime.now(UTC)
    envelope = {"v": 1, "event": event, "timestamp": timestamp_of(moment), "launch_id": launch_id}
    envelope |= {"pid": 1 << 30, "user": "ada", "host": os.uname().nodename}
    return json.dumps(envelope | FIELDS[event] | fields, separators=(",", ":")).encode() + b"\n"


class Ledger:
    def __init__(self, state):
        self.directory = state / "audit"

    def append(self, data, day=None):
        self.directory.mkdir(parents=True, exist_ok=True)
        path = self.directory / f"{day or datetime.now(UTC).date()}.jsonl"
        with path.open("ab") as file:
            file.write(data)
        return path

    def add(self, *args, day=None, **fields):
        data = line(*args, **fields)
        return self.append(data, day or json.loads(data)["timestamp"][:10])
