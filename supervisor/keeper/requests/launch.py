"""Plan a nested launch, and then be its keeper."""

import contextlib
import os
import socket
import struct
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from policies import IS_MACOS
from policies.audit import LaunchEvent
from policies.errors import Failure, UsageError
from policies.steps import StepOutcome, in_phase
from supervisor.base import audit_log, channel, environment, invocation, macos
from supervisor.base.keeper_client import PASSED_VARIABLES
from supervisor.base.messages import LaunchReply, LaunchRequest, Replan, Serving, StepReports, TokensArranged, checked
from supervisor.base.redaction import is_name
from supervisor.base.seat_state import Parent, SeatState
from supervisor.keeper.checkpoints import take_for_nested
from supervisor.keeper.loop import Keeper
from supervisor.keeper.requests import as_parent, childs_environment
from supervisor.keeper.seat_process import SeatProcess
from supervisor.keeper.startup import new_seat, open_process
from supervisor.planner.process import fresh_plan
from supervisor.sandbox.bubblewrap import mounts

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation

# The seat may report on the steps that it carries out, and on no others.
_SEATS_STEPS = {step.name for step in in_phase("hand-off") if "planner" not in step.phases} - {"checkpoint"}
_SEATS_REFUSALS = {"policy", "sandbox"}
_OUTCOMES: dict[str, StepOutcome] = {outcome: outcome for outcome in get_args(StepOutcome)}
_MAX_REASON = 1000


def handle(seat: SeatState, asker: int, message: object, _: list[int]) -> None:
    pid = _peer(asker)
    process = SeatProcess(pid, *open_process(pid))
    planned: list[SeatState] = []
    channel.answer(asker, lambda: _plan(seat, pid, checked(message, LaunchRequest), planned))
    for child in planned:
        _NestedKeeper(child, asker, process, -1, None).keep()


def _peer(asker: int) -> int:
    with socket.socket(fileno=os.dup(asker)) as connection:
        if IS_MACOS:
            return macos.peer_pid(connection)
        return int(struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])


def _plan(seat: SeatState, pid: int, asked: LaunchRequest, planned: list[SeatState]) -> LaunchReply:
    parent, parsed = as_parent(seat), invocation.parse(["launch", *asked["words"]])
    if not parsed:
        raise UsageError("that is no launch; see --help")
    request, args = parsed
    request["parent"] = {**parent, "inside": True}
    try:
        os.chdir(asked["cwd"])
    except OSError:
        os.chdir("/")
    if objection := _objection(request, parent):
        _audit_refusal(seat, pid, request, objection)
        raise Failure(f"policy refused the launch: {objection}")
    passed = {name: value for name in PASSED_VARIABLES if (value := asked["variables"].get(name))}
    env = childs_environment(seat) | passed

    plan, status, launch_id = None, 0, os.urandom(8).hex()
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        os.dup2(stdout.fileno(), 1)
        os.dup2(stderr.fileno(), 2)
        try:
            plan = fresh_plan(request, args, env, launch_id, {})
        except SystemExit as ended:
            status = int(ended.code or 0)
        out, err = (os.fsdecode(os.pread(stream, 1 << 20, 0)) for stream in (1, 2))
    if plan:
        take_for_nested(plan, launch_id, pid)
        locks = mounts.hold_placeholders(plan["sandbox"]["protections"]) if plan["sandbox"] else []
        planned.append({**new_seat(request, args, env, plan, launch_id), "pid": pid, "locks": locks})
    os.chdir("/")
    return {"plan": plan, "launch_id": launch_id, "exit_status": status, "stdout": out, "stderr": err}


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
    role, harness = (word[:64] if is_name(word) else "unknown" for word in (request["role"], request["harness"]))
    fixed |= {"role": role, "harness": harness, "cwd": os.getcwd()}
    fixed |= {"home": None, "bundle": None, "mcp": {"selected": [], "omitted": []}}
    body = audit_log.refusal_body(fixed, reason, seat["launch_id"])
    with contextlib.suppress(OSError):  # the refusal is what the seat needs to read
        state = environment.state_of(seat["env"])
        audit_log.record(state, os.urandom(8).hex(), pid, seat["plan"]["user"], body)


class _NestedKeeper(Keeper):
    recorded = False

    def obey(self, message: Any, descriptors: list[int]) -> None:
        """Obey only what a nested hand-off has reason to send. It runs inside the parent seat."""
        match message:
            case {"kind": "audit"}:
                channel.answer(self.hand_off, lambda: self._record(checked(message, StepReports)))
                return
            case {"kind": "confirm"}:
                super().obey(message, [])
                return
            case {"kind": "replan"} if _SEATS_STEPS.issuperset(checked(message, Replan)["failed"]):
                pass
            case {"kind": "tokens"} if (
                checked(message, TokensArranged)["authority"] == self.seat["env"][environment.LAUNCH_ID]
            ):
                pass
            case {"kind": "entered"} if self._may_send(descriptors):
                pass
            case {"kind": "serving"} if len(descriptors) == 1:
                checked(message, Serving)
            case {"kind": "launched"}:
                self.status.terminal = descriptors[0] if descriptors else -1
            case _:
                raise Failure("not a nested launch's message")
        if self.seat["plan"]["keeper"]:
            super().obey(message, descriptors)

    def _may_send(self, descriptors: list[int]) -> bool:
        spec = self.seat["plan"]["sandbox"]
        return spec is not None and len(descriptors) == 1 + spec["has_namespaces"] + len(spec["ports"])

    def _record(self, reports: StepReports) -> None:
        if self.recorded:
            return
        plan, env = self.seat["plan"], self.seat["env"]
        steps = plan["steps"]
        for name, outcome in reports["outcomes"].items():
            reason = reports["reasons"].get(name, "")
            if outcome in _OUTCOMES and (name in _SEATS_STEPS or (name in _SEATS_REFUSALS and outcome == "refused")):
                steps[name].update({"outcome": _OUTCOMES[outcome], "reason": reason[:_MAX_REASON] or None})
        event: LaunchEvent = "refused" if any(step["outcome"] == "refused" for step in steps.values()) else "launch"
        body = audit_log.launch_body(event, plan["record"], steps, env[environment.LAUNCH_ID], False, self.seat["args"])
        try:
            audit_log.record_for(self.seat, body)
        except OSError as error:
            raise Failure(f"the audit log cannot be written: {error.strerror}") from None
        self.recorded = True
