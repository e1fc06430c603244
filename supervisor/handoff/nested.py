"""A launch from inside a sandbox. The parent's keeper plans it, audits it and keeps it."""

import sys
from typing import Any

from policies.errors import Failure
from supervisor.base import terminal
from supervisor.base.environment import KEEPER
from supervisor.base.invocation import LAUNCH_FLAGS
from supervisor.base.keeper_client import connect
from supervisor.base.plans import working_directory
from supervisor.handoff.attempt import Attempt

# These choose what the child is told and how much is printed. They open nothing.
PASSED_VARIABLES = ("AGENT_COMPOSE_MODEL_TIER", "AGENT_COMPOSE_VERBOSE")


class NestedAttempt(Attempt):
    def obtain_plan(self) -> None:
        if self.invocation["form"] != "role":
            raise Failure("nothing can be refreshed from inside a sandbox; run the command by itself")
        self.keeper = connect(self.env[KEEPER], "launch")
        passed = [self.env.get(name, "") for name in PASSED_VARIABLES]
        reply: Any = self.keeper.ask(working_directory(), *passed, *self._command_line())
        plan, self.launch_id, status, stdout, stderr = reply
        terminal.write(1, stdout)
        terminal.write(2, stderr)
        if plan is None:
            sys.exit(status)
        self.adopt(plan)

    def _command_line(self) -> list[str]:
        words = []
        for flag, takes_value in LAUNCH_FLAGS.items():
            given: Any = self.invocation.get(flag[2:].replace("-", "_"), ())
            values = given if isinstance(given, tuple) else (given,)
            words += [f"{flag}={value}" if takes_value else flag for value in values]
        return [*words, self.invocation["role"], self.invocation["harness"], *self.args]

    def seat_directory(self) -> str:
        return f"{self.env[KEEPER].partition(':')[2]}/nested-{self.launch_id}"

    def open_log(self) -> None:
        """The log is read-only here."""

    def write_log(self, event: str = "launch") -> None:
        assert self.keeper
        reports = [(name, step["outcome"], step["reason"] or "") for name, step in self.steps.items()]
        self.keeper.ask("audit", event, *[field for report in reports for field in report])
