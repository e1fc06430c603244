"""From a plan to the harness. Nothing here decides what the planner decides."""

import _signal  # type: ignore[import-not-found]
import os
import time

from supervisor.handoff import audit_log, environment, executable, plans, proof, terminal
from supervisor.handoff.audit_log import quote
from supervisor.handoff.environment import LAUNCH_ID, SENTINEL
from supervisor.handoff.invocation import Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from supervisor.handoff.invocation import Invocation
    from supervisor.handoff.plans import Plan


def start(invocation: "Invocation", args: list[str], upkeep: tuple[str, ...] | None) -> "NoReturn":
    entries = environment.caller_entries()
    env = environment.each_once(entries)
    if upkeep is not None and (env.get(SENTINEL) or (args and args[0] in upkeep)):
        pass_through(invocation.get("command") or invocation["harness"], args, env)
    if invocation["form"] != "role" and env.get(SENTINEL):
        terminal.say("already inside a launch; nothing was refreshed")
        pass_through(invocation["command"], args, env)

    launch = _Launch(invocation, args, environment.outer(env))
    launch.report_planning()
    # Whatever can refuse comes before the card and the pause.
    launch.check_program()
    launch.run_step("selector-environment", lambda: environment.check_selectors(entries))
    launch.run_step("audit", launch.open_log)
    launch.run_step("card", launch.show_card)
    if launch.steps["audit"][0] == "refuse":
        launch.run_step("audit", launch.write_log)
    launch.run_step("launch-pause", launch.pause)
    # Last, so that the record holds every outcome and a launch abandoned at the pause leaves none.
    launch.run_step("audit", launch.write_log)
    launch.become_harness()


def pass_through(command: str, args: list[str], env: dict[str, str]) -> "NoReturn":
    path, env[executable.TRAIL] = executable.find(command, args, env)
    _exec(path, [command, *args], env)


def _exec(path: str, argv: list[str], env: dict[str, str]) -> "NoReturn":
    # Python ignores these two, and an ignored signal stays ignored across exec.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    try:
        os.execve(path, argv, env)
    except OSError as error:
        raise Stop(f"cannot run {path}: {error.strerror}") from None


class _Launch:
    def __init__(self, invocation: "Invocation", args: list[str], env: dict[str, str]) -> None:
        self.invocation = invocation
        self.args = args
        self.env = env
        self.launch_id = os.urandom(8).hex()
        self.log: int | None = None
        self.failed_here: dict[str, str] = {}
        stored = plans.stored_plan(invocation, args, env)
        self.warm = stored is not None
        self._adopt(stored or plans.fresh_plan(invocation, args, env, {}))
        self.steps = {step[0]: step[1:] for step in self.plan["steps"]}

    def _adopt(self, plan: "Plan") -> None:
        self.plan = plan
        self.argv = [*self.args[: plan["args_at"]], *plan["args"], *self.args[plan["args_at"] :]]

    def report_planning(self) -> None:
        terminal.say(*self.plan["notices"])
        for name, (_, outcome, reason, _) in self.steps.items():
            if outcome == "refused":
                self.refuse(name, reason)

    def check_program(self) -> None:
        try:
            self.program = executable.find(self.plan["binary"], self.argv, self.env)
        except Stop as stop:
            self.refuse("policy", stop.message)

    def run_step(self, name: str, action: "Callable[[], bool | None]") -> None:
        """Run one of the hand-off's steps. An action that returns False had nothing to do."""
        step_class, outcome, _, milliseconds = self.steps[name]
        if outcome not in ("pending", "ok"):
            return
        began = time.perf_counter()
        try:
            outcome, reason = "skipped" if action() is False else "ok", ""
        except (OSError, EOFError, Stop) as error:
            from policies.errors import cause_of

            outcome, reason = "warned", error.message if isinstance(error, Stop) else cause_of(error)
        self.steps[name] = (step_class, outcome, reason, milliseconds + (time.perf_counter() - began) * 1000)
        if outcome == "warned":
            if step_class == "refuse":
                self.refuse(name, f"{reason}; policy requires this step, so fix that and launch again")
            self.failed_here[name] = reason
            terminal.say(f"warning: {name} did not load: {reason}")

    def refuse(self, step: str, reason: str) -> "NoReturn":
        for name, (step_class, outcome, _, milliseconds) in self.steps.items():
            if name == step:
                self.steps[name] = (step_class, "refused", reason, milliseconds)
            elif outcome == "pending":
                self.steps[name] = (step_class, "cancelled", "", 0)
        if "dry_run" not in self.invocation:
            try:
                self.open_log()
                self.write_log("refused")
            except OSError:
                pass  # the refusal is what the user needs to read
        raise Stop(f"{step} refused the launch: {reason}")

    def degraded(self) -> list[str]:
        return [name for name, step in self.steps.items() if step[1] == "warned"]

    def open_log(self) -> None:
        self.log = audit_log.open_log(environment.state_of(self.env))

    def write_log(self, event: str = "launch") -> None:
        log, self.log = self.log, None
        if log is None:
            return
        steps = [
            f'{{"name":"{name}","class":"{step_class}","outcome":"{outcome}",'
            f'"reason":{quote(reason or None)},"duration_ms":{milliseconds:.2f}}}'
            for name, (step_class, outcome, reason, milliseconds) in self.steps.items()
        ]
        members = (
            f'{self.plan["record"]},"parent_id":{quote(self.env.get(LAUNCH_ID))},'
            f'"warm":{"true" if self.warm else "false"},"degraded":[{",".join(map(quote, self.degraded()))}],'
            f'"flags":[{",".join(map(quote, audit_log.flag_names(self.args)))}],"steps":[{",".join(steps)}]'
        )
        try:
            audit_log.append(log, event, self.launch_id, os.getpid(), self.plan["user"], members)
        finally:
            os.close(log)

    def show_card(self) -> bool:
        if not self.plan["cards"] or not os.isatty(1):
            return False
        terminal.write(1, self.plan["cards"][terminal.color_depth(self.env)])
        return True

    def pause(self) -> bool:
        declined = "no_pause" in self.invocation or self.env.get("AGENT_COMPOSE_NO_PAUSE") == "1"
        if self.env.get("AGENT_COMPOSE_DISPATCHED") or (declined and not self.plan["pause_locked"]):
            return False
        if self.plan["pause"] == "never" or not (os.isatty(0) and os.isatty(1)):
            return False
        card = proof.digest(os.fsencode(self.plan["cards"].get("none", "")))
        card_is_new = plans.unpack(self.plan["card_seen"]) != card
        if self.plan["pause"] == "changed" and not card_is_new and not self.degraded():
            return False
        terminal.wait_for_enter()
        if card_is_new and self.plan["cards"]:
            try:
                with open(self.plan["card_seen"], "wb") as file:
                    file.write(plans.pack(card))
            except OSError:
                pass  # it only means one more pause
        return True

    def become_harness(self) -> "NoReturn":
        if self.failed_here:
            # The model must hear of these too, and only the planner knows how each harness is told.
            self._adopt(plans.fresh_plan(self.invocation, self.args, self.env, self.failed_here))
            for name, _, outcome, reason, _ in self.plan["steps"]:
                if outcome == "refused":
                    self.refuse(name, reason)
            self.check_program()
        env = self.env.copy()
        environment.switch(env, self.plan["switch"])
        for name, value in self.plan["assign"].items():
            env.pop(name, None)
            if value is not None:
                env[name] = value
        env[LAUNCH_ID] = self.launch_id
        path, env[executable.TRAIL] = self.program
        if self.degraded() and os.isatty(1):
            terminal.signal_degraded(self.degraded(), bool(env.get("TMUX")))
        _exec(path, [self.plan["binary"], *self.argv], env)
