"""What is written down when a child is given a turn."""

import os
from typing import TYPE_CHECKING

from policies.errors import cause_of
from supervisor.base import audit_log
from supervisor.base.seat_record import ChangedRecord, hold_record
from supervisor.base.terminal import say
from supervisor.dispatch.child_files import Child, ChildFolder

if TYPE_CHECKING:
    from policies.audit import AuditBody, DispatchBody


def add_turn(state: str, child: Child) -> int:
    """Give the child a turn that has not yet started, and return the hold on its record."""
    launch_id = os.urandom(8).hex() if child["launch_ids"] else child["id"]
    held = hold_record(state, launch_id)
    with ChangedRecord(state, launch_id) as record:
        record["name"], record["parent_id"] = child["name"], child["parent_id"]
        record["role"], record["harness"] = child["role"], child["agent"]
        record["workspace"], record["repository"] = child["worktree"], child["repository"]
        record["awaits_runner"] = True
    child["launch_ids"].append(launch_id)
    ChildFolder(state, child["id"]).save(child)
    return held


def audit_turn(state: str, child: Child, pid: int) -> None:
    body: DispatchBody = {
        "event": "dispatch",
        "name": child["name"],
        "worktree": child["worktree"],
        "branch": child["branch"],
        "agent": child["agent"],
        "role": child["role"],
        "window": child["window"],
        "parent_id": child["parent_id"],
    }
    if len(child["launch_ids"]) > 1:
        body["child_id"] = child["id"]
    audit_or_warn(state, child["launch_ids"][-1], pid, body)


def audit_or_warn(state: str, launch_id: str, pid: int, body: "AuditBody") -> None:
    """A policy that requires the audit also requires a role, whose launch then refuses."""
    try:
        audit_log.record(state, launch_id, pid, audit_log.user_name(), body)
    except OSError as error:
        say(f"warning: the dispatch was not audited: {cause_of(error)}")
