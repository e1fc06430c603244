"""A launch from inside a sandbox. The parent's keeper plans it, audits it and keeps it."""

import sys

from policies.errors import Failure
from supervisor.base import channel, terminal
from supervisor.base.environment import GIT_KEEPER, KEEPER
from supervisor.base.invocation import launch_words
from supervisor.base.keeper_client import PASSED_VARIABLES, git_address, open_request
from supervisor.base.messages import LaunchReply, LaunchRequest
from supervisor.base.plans import working_directory
from supervisor.handoff.attempt import Attempt
from supervisor.keeper.startup import find_terminal


class NestedAttempt(Attempt):
    def obtain_plan(self) -> None:
        if self.invocation["form"] != "role":
            raise Failure("nothing can be refreshed from inside a sandbox; run the command by itself")
        self.keeper = open_request(self.env[KEEPER], "launch")
        variables = {name: self.env.get(name, "") for name in PASSED_VARIABLES}
        words = [*launch_words(self.invocation), *self.args]
        request: LaunchRequest = {"cwd": working_directory(), "variables": variables, "words": words}
        reply: LaunchReply = channel.ask(self.keeper, request)
        terminal.write(1, reply["stdout"])
        terminal.write(2, reply["stderr"])
        if reply["plan"] is None:
            sys.exit(reply["exit_status"])
        self.launch_id = reply["launch_id"]
        self.adopt(reply["plan"])

    def seat_directory(self) -> str:
        return f"{self.env[KEEPER].partition(':')[2]}/nested-{self.launch_id}"

    def gateway_path(self) -> str:
        if not self.sandbox:
            return f"{self.seat_directory()}.gateway"
        # With namespaces its directory is its parent's, and may be read-only, but the one above is its own.
        return f"{self.sandbox.seat_directory}{'-' if self.sandbox.spec['has_namespaces'] else '/'}gateway"

    def begin_checkpoint(self) -> None:
        """The parent's keeper has taken it."""

    def open_log(self) -> None:
        """The log is read-only here."""

    def write_log(self, event: str = "launch") -> None:
        assert self.keeper is not None
        outcomes: dict[str, str] = {name: step["outcome"] for name, step in self.steps.items()}
        reasons = {name: step["reason"] or "" for name, step in self.steps.items()}
        channel.ask(self.keeper, {"kind": "audit", "outcomes": outcomes, "reasons": reasons})

    def final_command(self) -> tuple[str, list[str], dict[str, str]]:
        path, argv, env = super().final_command()
        return path, argv, env | {GIT_KEEPER: git_address(self.env[KEEPER])}

    def report_launch(self, keeper: int) -> None:
        """This keeper is no fork of ours, so it has not inherited the terminal."""
        channel.tell(keeper, {"kind": "launched"}, [] if (stream := find_terminal()) == -1 else [stream])
