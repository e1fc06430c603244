"""One launch on its way from a plan to an exec. Nothing here decides what the planner decides."""

import os
import time

from policies.errors import Failure, cause_of
from supervisor.base import audit_log, environment, executable, plans, terminal
from supervisor.base.environment import GATEWAY, KEEPER, LAUNCH_ID
from supervisor.base.system import digest, encode, reap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from policies.audit import LaunchEvent
    from policies.steps import StepOutcome
    from supervisor.base.invocation import Invocation
    from supervisor.base.plans import Plan
    from supervisor.handoff.checkpoint import LaunchCheckpoint
    from supervisor.sandbox.entry import Sandbox

# Another launch's plan may be for other arguments, or one that cannot be stored.
_MAX_WAITS = 4


class Attempt:
    def __init__(self, invocation: "Invocation", args: list[str], env: dict[str, str], launch_id: str = "") -> None:
        self.invocation = invocation
        self.args = args
        self.env = env
        self.launch_id = launch_id or os.urandom(8).hex()
        self.warm = False
        self.log: int | None = None
        self.card_memory: int | None = None
        self.exit_notice = ""
        self.checkpoint: LaunchCheckpoint | None = None
        self.sandbox: Sandbox | None = None
        self.keeper: int | None = None
        """The channel to the keeper."""
        self.keepers_parent = 0
        self.token = ""
        self.token_variables: dict[str, str] = {}
        self.failed_here: dict[str, str] = {}
        if invocation["form"] == "role":  # a refresh's bundle is held by its projection
            from supervisor.base.locks import announce_launch

            announce_launch(environment.state_of(env))
        self.obtain_plan()
        self.steps = self.plan["steps"]

    def obtain_plan(self) -> None:
        turn = None
        for _ in range(_MAX_WAITS):
            if stored := plans.stored_plan(self.invocation, self.args, self.env):
                if team := stored["team"]:
                    from supervisor.base.team_upkeep import is_overdue

                    if is_overdue(team):
                        break  # the planner refuses it
                self.warm = True
                return self.adopt(stored)
            from supervisor.handoff.turns import take_or_wait

            turn, another_planned = take_or_wait(plans.folder_for(self.invocation, self.env))
            if not another_planned:
                break
        self.adopt(self._plan_afresh())
        if turn is not None:
            os.close(turn)
        return None

    def adopt(self, plan: "Plan") -> None:
        self.plan = plan
        self.argv = [*self.args[: plan["args_at"]], *plan["args"], *self.args[plan["args_at"] :]]

    def report_planning(self) -> None:
        terminal.say(*self.plan["notices"])
        try:
            self._stop_if_refused()
        except Failure:
            # No keeper will report this refusal, and a newer policy may lift it.
            if self.plan["team"] and KEEPER not in self.env and "dry_run" not in self.invocation:
                from supervisor.base.team_upkeep import start_upkeep

                start_upkeep(self.plan, self.env, in_any_case=True)
            raise

    def _stop_if_refused(self) -> None:
        for name, step in self.plan["steps"].items():
            if step["outcome"] == "refused":
                self.refuse(name, step["reason"] or "")

    def ask_if_too_wide(self) -> None:
        if question := self.plan["question"]:
            from supervisor.handoff.consent import objection_to

            try:
                objection = objection_to(question, self.env)
            except (OSError, EOFError) as error:
                objection = f"{question['cause']}, and no answer was stored ({cause_of(error)}); {question['remedy']}"
            if objection:
                self.refuse("sandbox", objection)

    def begin_checkpoint(self) -> None:
        if plan := self.plan["checkpoints"]:
            from supervisor.handoff.checkpoint import LaunchCheckpoint

            self.checkpoint = LaunchCheckpoint(plan, self.launch_id)

    def await_checkpoint(self) -> bool:
        if self.checkpoint:
            terminal.say(*self.checkpoint.wait())
        return bool(self.plan["checkpoints"])

    def release_checkpoint(self) -> None:
        if self.checkpoint:
            if self.steps["launch-pause"]["outcome"] != "skipped":  # the user may have gone on editing meanwhile
                self.run_step("checkpoint", self.checkpoint.again)
            self.checkpoint.release()

    def find_program(self) -> None:
        """Find the harness, and start building the sandbox that must show it."""
        try:
            self.program, self.trail = executable.find(self.plan["binary"], self.argv, self.env)
            if spec := self.plan["sandbox"]:
                from supervisor.sandbox.entry import sandbox_for

                self.sandbox = sandbox_for(spec)(spec)
        except Failure as failure:
            self.refuse("policy", cause_of(failure))

    def run_step(self, name: str, action: "Callable[[], bool | None]") -> None:
        """Run one of the hand-off's steps. An action that returns False had nothing to do."""
        step = self.steps[name]
        if step["outcome"] == "warned" or (step["outcome"] == "skipped" and step["class"] == "warn"):
            return
        began = time.perf_counter()
        outcome: StepOutcome
        try:
            outcome, reason = "skipped" if action() is False else "ok", ""
        except (OSError, EOFError, Failure) as error:
            outcome, reason = "warned", cause_of(error)
        milliseconds = round(step["duration_ms"] + (time.perf_counter() - began) * 1000, 2)
        step.update({"outcome": outcome, "reason": reason or None, "duration_ms": milliseconds})
        if outcome == "warned":
            if step["class"] == "refuse":
                self.refuse(name, f"{reason}; fix that and launch again, or see agent-compose doctor")
            self.failed_here[name] = reason
            terminal.say(f"warning: {name} did not load: {reason}")

    def refuse(self, step: str, reason: str) -> "NoReturn":
        self.steps[step].update({"outcome": "refused", "reason": reason})
        for other in self.steps.values():
            if other["outcome"] == "pending":
                other["outcome"] = "cancelled"
        if "dry_run" not in self.invocation:
            try:
                self.open_log()
                self.write_log("refused")
            except (OSError, Failure):
                pass  # the refusal is what the user needs to read
        raise Failure(f"{step} refused the launch: {reason}")

    def open_log(self) -> None:
        if self.log is None:
            self.log = audit_log.open_log(environment.state_of(self.env))

    def write_log(self, event: "LaunchEvent" = "launch") -> None:
        log, self.log = self.log, None
        if log is not None:
            parent_id = self.env.get(LAUNCH_ID)
            body = audit_log.launch_body(event, self.plan["record"], self.steps, parent_id, self.warm, self.args)
            try:
                audit_log.append(log, self.launch_id, os.getpid(), self.plan["user"], body)
            finally:
                os.close(log)

    def carry_conversations(self) -> bool:
        if not self.warm or not self.plan["conversations"]:  # the planner has just done it
            return False
        from supervisor.base.conversations import carry_all

        return carry_all(self.plan["conversations"])

    def confine(self) -> bool:
        if not self.plan["keeper"]:
            return False
        from supervisor.base import channel
        from supervisor.keeper.startup import new_seat, start_keeper

        if self.sandbox:
            self.sandbox.prepare(self.seat_directory())
            if self.plan["conversations"] and self.keeper is None:  # a nested seat's parent holds them
                from supervisor.base.conversations import hold_databases

                self.sandbox.locks = [*self.sandbox.locks, *hold_databases(self.plan["conversations"])]
        if self.keeper is None:
            self.token = os.urandom(16).hex()
            held = [*(self.checkpoint.held if self.checkpoint else ()), *self._open_private_git()]
            seat = new_seat(self.invocation, self.args, self.env, self.plan, self.launch_id, self.token)
            if self.plan["limits"]:
                from supervisor.keeper.limits import cgroup

                if (own := cgroup.own_cgroup()) and (made := cgroup.make(own, self.launch_id, self.plan["limits"])):
                    seat["cgroup"] = made
            self.keeper, self.keepers_parent = start_keeper(seat, self.sandbox, held)
            if "cgroup" in seat:  # only now, so that the keeper stays outside it
                cgroup.join(seat["cgroup"])
        if not self.sandbox:
            return False
        if (reach := self.plan["reach"]) and reach["tokens"]:
            from supervisor.keeper.seat_authority import arrange_tokens

            parent = None if self.token else self.env[LAUNCH_ID]  # a nested seat cannot write our state
            self.token_variables = arrange_tokens(self.env, reach, self.launch_id, self.keeper, parent)
        try:
            descriptors = self.sandbox.enter()
        except (OSError, Failure):
            if self.warm:
                channel.tell(self.keeper, {"kind": "plan-failed"})
            raise
        channel.tell(self.keeper, {"kind": "entered"}, descriptors)
        if self.token:  # made here, so that it listens before the seat runs
            channel.tell(self.keeper, {"kind": "listening"}, [channel.listen(f"{self.sandbox.seat_directory}/keeper")])
        return True

    def _open_private_git(self) -> list[int]:
        """Returns what the keeper is to hold."""
        spec, reach = self.plan["sandbox"], self.plan["reach"]
        if not (spec and reach and reach["private_git"]):
            return []
        from supervisor.sandbox.private_git.opening import open_private

        return [open_private(reach, self.env, is_mounted=spec["has_namespaces"])]

    def seat_directory(self) -> str:
        return environment.seat_directory(self.env, self.launch_id)

    def _is_watched(self) -> bool:
        """Whether somebody would see a card. A child's output is kept, and may be its report."""
        return bool(self.plan["cards"]) and os.isatty(1) and not self.env.get("AGENT_COMPOSE_DISPATCHED")

    def show_card(self) -> bool:
        if not self._is_watched():
            return False
        from supervisor.base.seat_variables import card_with_count

        terminal.write(1, card_with_count(self.plan["cards"][terminal.color_depth(self.env)], self.env, self.plan))
        terminal.write(1, self.exit_notice)
        return True

    def open_card_memory(self) -> None:
        if self._is_watched():
            try:
                self.card_memory = os.open(self.plan["card_seen"], os.O_RDWR | os.O_CREAT, 0o600)
                if os.access(self.plan["exit_notice"], os.W_OK):
                    from supervisor.checkpoints.notices import take_notice

                    self.exit_notice = take_notice(self.plan["exit_notice"])
            except OSError:
                pass  # it only means one more pause

    def pause(self) -> bool:
        declined = "no_pause" in self.invocation or self.env.get("AGENT_COMPOSE_NO_PAUSE") == "1"
        if self.env.get("AGENT_COMPOSE_DISPATCHED") or (declined and not self.plan["pause_locked"]):
            return False
        if self.plan["pause"] == "never" or not (os.isatty(0) and os.isatty(1)):
            return False
        # A gap of the machine is there at every launch, so like the card it is news only once.
        failed = {name: self.steps[name]["reason"] or "" for name in audit_log.degraded(self.steps)}
        gaps = failed.pop("sandbox-hardening", "")
        shown = [self.plan["cards"].get("none", ""), *filter(None, gaps.split("; "))]
        marks = [digest(encode(each)).encode() for each in shown]
        is_new = self.card_memory is None or not {*marks} <= {*os.read(self.card_memory, 1 << 16).split()}
        if self.plan["pause"] == "changed" and not (is_new or self.exit_notice or failed):
            return False
        terminal.wait_for_enter()
        if is_new and self.card_memory is not None:
            os.ftruncate(self.card_memory, os.pwrite(self.card_memory, b" ".join(marks), 0))
        return True

    def final_command(self) -> tuple[str, list[str], dict[str, str]]:
        if self.failed_here:
            # The model must hear of these too, and only the planner knows how each harness is told.
            self.adopt(self.replan())
            self._stop_if_refused()
        env = environment.for_seat(self.env, self.plan, self.launch_id) | self.token_variables
        path, env[executable.TRAIL] = self.program, self.trail
        argv = [self.plan["binary"], *self.argv]
        if through := self.invocation.get("through"):
            path, argv = through[0], [*through, path, *self.argv]
        if self.sandbox:
            path, argv = self.sandbox.command(path, argv, env)
            if self.token:
                env[KEEPER] = f"{self.token}:{self.sandbox.seat_directory}"
        if self.keeper is not None:
            if plans.gateway_of(self.plan):
                env[GATEWAY] = self.open_gateway(self.keeper)
            self.report_launch(self.keeper)
        if self.checkpoint:
            self.checkpoint.reap()
        if (degraded := audit_log.degraded(self.steps)) and os.isatty(1):
            terminal.signal_degraded(degraded, bool(env.get("TMUX")))
        return path, argv, env

    def open_gateway(self, keeper: int) -> str:
        """Give the keeper a socket that listens before the harness runs. Returns its key and path."""
        from supervisor.base import channel

        key = os.urandom(16).hex()
        try:
            path = self.gateway_path()
            channel.tell(keeper, {"kind": "serving", "key": key}, [channel.listen(path)])
        except OSError as error:
            raise Failure(f"cannot serve the role's MCP servers: {cause_of(error)}; see agent-compose doctor") from None
        return f"{key}:{path}"

    def gateway_path(self) -> str:
        if self.sandbox:
            return f"{self.sandbox.seat_directory}/gateway"
        from supervisor.base.keeper_client import control_path

        path = control_path(environment.state_of(self.env), self.launch_id, "gateway")
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        return path

    def report_launch(self, keeper: int) -> None:
        from supervisor.base import channel

        reap(self.keepers_parent)  # first, so that the channel is closed if the keeper could not be forked
        channel.tell(keeper, {"kind": "launched"})

    def replan(self) -> "Plan":
        if self.sandbox and self.keeper is not None:
            from supervisor.base import channel

            plan: Plan = channel.ask(self.keeper, {"kind": "replan", "failed": self.failed_here})
            return plan
        return self._plan_afresh()

    def _plan_afresh(self) -> "Plan":
        from supervisor.planner.process import fresh_plan

        return fresh_plan(self.invocation, self.args, self.env, self.launch_id, self.failed_here)
