"""From a command line to the harness, top to bottom."""

import os

from policies.errors import Failure
from supervisor.base import environment, executable, terminal
from supervisor.base.cpython import signal
from supervisor.base.environment import KEEPER, SENTINEL
from supervisor.handoff.attempt import Attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from supervisor.base.invocation import Invocation

_CALLERS_SIGCHLD = signal.getsignal(signal.SIGCHLD)


def hear_from_children() -> None:
    """Where the caller ignores SIGCHLD, every child seems to succeed, and bubblewrap waits for ever."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def start(
    invocation: "Invocation", args: list[str], upkeep: tuple[str, ...] | None = None, launch_id: str = ""
) -> "NoReturn":
    """A dispatch gives the `launch_id`, so that its own records and the launch's have the same one."""
    entries = environment.caller_entries()
    env = environment.each_once(entries)
    if upkeep is not None and (env.get(SENTINEL) or (args and args[0] in upkeep)):
        pass_through(invocation.get("command") or invocation["harness"], args, env)
    if invocation["form"] != "role" and env.get(SENTINEL):
        terminal.say("already inside a launch; nothing was refreshed")
        pass_through(invocation["command"], args, env)

    if env.get(KEEPER):
        from supervisor.handoff.nested import NestedAttempt

        attempt: Attempt = NestedAttempt(invocation, args, environment.outer(env))
    else:
        attempt = Attempt(invocation, args, environment.outer(env), launch_id)
    attempt.report_planning()
    attempt.ask_if_too_wide()
    attempt.begin_checkpoint()
    attempt.find_program()
    # Once confined, this process can no longer open our state.
    attempt.run_step("audit", attempt.open_log)
    attempt.open_card_memory()
    work: dict[str, Callable[[], bool | None]] = {
        "selector-environment": lambda: environment.check_selectors(entries),
        "new-conversations": attempt.carry_conversations,
        "sandbox": attempt.confine,
        "checkpoint": attempt.await_checkpoint,
        "card": attempt.show_card,
        "launch-pause": attempt.pause,
        "audit": attempt.write_log,
    }
    for name in attempt.plan["before_exec"]:
        attempt.run_step(name, work[name])
        if name == "launch-pause":
            attempt.release_checkpoint()
    _exec(*attempt.final_command())


def pass_through(command: str, args: list[str], env: dict[str, str]) -> "NoReturn":
    path, env[executable.TRAIL] = executable.find(command, args, env)
    _exec(path, [command, *args], env)


def _exec(path: str, argv: list[str], env: dict[str, str]) -> "NoReturn":
    # Python ignores these two, and an ignored signal stays ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, _CALLERS_SIGCHLD)
    try:
        os.execve(path, argv, env)
    except OSError as error:
        raise Failure(f"cannot run {path}: {error.strerror}") from None
