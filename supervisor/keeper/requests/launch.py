"""Plan a nested launch, and then be its keeper."""

import contextlib
import os
import socket
import struct
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from policies.audit import LaunchEvent
from policies.errors import Failure, UsageError
from policies.steps import StepOutcome, in_phase
from supervisor.base import audit_log, environment, invocation
from supervisor.base.seat_state import Parent, SeatState
from supervisor.handoff.nested import PASSED_VARIABLES
from supervisor.keeper.loop import Keeper, answer
from supervisor.keeper.requests import childs_environment
from supervisor.keeper.startup import open_process
from supervisor.planner.process import fresh_plan
from supervisor.sandbox.bubblewrap import mounts

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation

# The seat may report on the steps that it carries out, and on no others.
_SEATS_STEPS = {step.name for step in in_phase("hand-off") if "planner" not in step.phases}
_SEATS_REFUSALS = {"policy", "sandbox"}
_OUTCOMES: dict[str, StepOutcome] = {outcome: outcome for outcome in get_args(StepOutcome)}
_MAX_REASON = 1000
_LOCAL_PEERPID = 2


def handle(seat: SeatState, line: int, fields: list[str]) -> None:
    pid = _peer(line)
    process = open_process(pid)
    planned: list[SeatState] = []
    answer(line, lambda: _plan(seat, pid, fields, planned))
    for child in planned:
        _NestedKeeper(child, line, process, -1, None).keep()


def _peer(line: int) -> int:
    with socket.socket(fileno=os.dup(line)) as connection:
        if sys.platform == "darwin":
            return connection.getsockopt(0, _LOCAL_PEERPID)
        return int(struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])


def _plan(seat: SeatState, pid: int, fields: list[str], planned: list[SeatState]) -> object:
    kept = seat["plan"]["keeper"]
    assert kept and kept["as_parent"]
    parent = kept["as_parent"]
    cwd, passed, words = fields[0], fields[1 : 1 + len(PASSED_VARIABLES)], fields[1 + len(PASSED_VARIABLES) :]
    parsed = invocation.parse(["launch", *words])
    if not parsed or len(passed) < len(PASSED_VARIABLES):
        raise UsageError("that is no launch; see --help")
    request, args = parsed
    request["parent"] = {**parent, "inside": True}
    try:
        os.chdir(cwd)
    except OSError:
        os.chdir("/")
    if objection := _objection(request, parent):
        _audit_refusal(seat, pid, request, objection)
        raise Failure(f"policy refused the launch: {objection}")
    env = childs_environment(seat) | {
        name: value for name, value in zip(PASSED_VARIABLES, passed, strict=True) if value
    }

    plan, status, launch_id = None, 0, os.urandom(8).hex()
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        os.dup2(stdout.fileno(), 1)
        os.dup2(stderr.fileno(), 2)
        try:
            plan = fresh_plan(request, args, env, launch_id, {})
        except SystemExit as ended:
            status = int(ended.code or 0)
        printed = [os.fsdecode(os.pread(stream, 1 << 20, 0)) for stream in (1, 2)]
    if plan:
        locks = mounts.hold_placeholders(plan["sandbox"]["protections"]) if plan["sandbox"] else []
        own: SeatState = {
            "invocation": request,
            "args": args,
            "env": env,
            "cwd": os.getcwd(),
            "plan": plan,
            "launch_id": launch_id,
            "pid": pid,
            "began_ns": time.time_ns(),
            "token": "",
            "locks": locks,
            "configs": {},
        }
        planned.append(own)
    os.chdir("/")
    return plan, launch_id, status, *printed


def _objection(request: "Invocation", parent: Parent) -> str | None:
    """Why this launch cannot even be planned."""
    if request.keys() & {"repo_scope", "spec_out"}:
        return "--repo-scope and --spec-out do not work inside a sandbox; launch without them"
    if not parent["home"]:
        return "this seat has no session home to hold a nested one; fix runtime-home and launch it again"
    if not Path.cwd().is_relative_to(parent["workspace"]):
        return f"a nested launch must start in its parent's workspace; change to {parent['workspace']}"
    return None


def _audit_refusal(seat: SeatState, pid: int, request: "Invocation", reason: str) -> None:
    """There is no plan to describe, so what the request does not say is the parent's."""
    fixed = seat["plan"]["record"].copy()
    fixed |= {"role": request["role"][:64], "harness": request["harness"][:64], "cwd": os.getcwd()}
    fixed |= {"home": None, "bundle": None, "mcp": {"selected": [], "omitted": []}}
    body = audit_log.refusal_body(fixed, reason, seat["launch_id"])
    with contextlib.suppress(OSError):  # the refusal is what the seat needs to read
        state = environment.state_of(seat["env"])
        audit_log.record(state, os.urandom(8).hex(), pid, seat["plan"]["user"], body)


class _NestedKeeper(Keeper):
    recorded = False

    def obey(self, word: str, fields: list[str], descriptors: list[int]) -> None:
        if word == "audit":
            answer(self.line, lambda: self._record(fields))
        elif word == "replan" and not _SEATS_STEPS.issuperset(fields[::2]):
            raise ValueError("not the seat's step")
        elif word == "entered" and not self._may_send(descriptors):
            raise ValueError("not what this sandbox has")
        elif self.seat["plan"]["keeper"]:
            if word == "launched" and descriptors:
                self.status.terminal = descriptors[0]
            super().obey(word, fields, descriptors)

    def _may_send(self, descriptors: list[int]) -> bool:
        spec = self.seat["plan"]["sandbox"]
        return spec is not None and len(descriptors) == 1 + spec["has_namespaces"] + len(spec["ports"])

    def _record(self, fields: list[str]) -> None:
        if self.recorded:
            return
        plan, env = self.seat["plan"], self.seat["env"]
        steps = plan["steps"]
        for name, outcome, reason in zip(fields[1::3], fields[2::3], fields[3::3], strict=True):
            if outcome in _OUTCOMES and (name in _SEATS_STEPS or (name in _SEATS_REFUSALS and outcome == "refused")):
                steps[name].update({"outcome": _OUTCOMES[outcome], "reason": reason[:_MAX_REASON] or None})
        event: LaunchEvent = "refused" if any(step["outcome"] == "refused" for step in steps.values()) else "launch"
        body = audit_log.launch_body(event, plan["record"], steps, env[environment.LAUNCH_ID], False, self.seat["args"])
        try:
            state = environment.state_of(env)
            audit_log.record(state, self.seat["launch_id"], self.seat["pid"], plan["user"], body)
        except OSError as error:
            raise Failure(f"the audit log cannot be written: {error.strerror}") from None
        self.recorded = True
