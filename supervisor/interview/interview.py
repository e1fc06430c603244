"""Running the interview as a child, so that its proposals can be reviewed outside the seat when it ends."""

import contextlib
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

import psutil

from harness_adapters.protocol import Adapter
from policies.errors import Failure
from policies.roles.roster import CONFIG_BUILDER
from supervisor.base.terminal import say, write
from supervisor.config import inbox
from supervisor.config.files import config_files
from supervisor.config.policy import launch_policy
from supervisor.host.harnesses import harnesses
from supervisor.interview.review import has_terminal, review
from supervisor.storage.recorder import Recorder

_KEEPERS_SECONDS = 15
# Plain text and the ordinary character set, whatever the harness left on.
_PLAIN_TERMINAL = "\x1b[0m\x1b(B\x0f\x1b[?7h"


def interview(world: Recorder, request: str, harness: str | None, args: Sequence[str]) -> int:
    """Run the interview, review what it proposed, and return the harness's exit status."""
    rules = launch_policy(world, remember=False).rules
    adapter = _chosen(world, harness, rules.harnesses)
    # Without a sandbox the model could write the files itself.
    flags = ["--sandbox", "auto"] if rules.sandbox.mode == "off" else []
    launch = ["launch", *flags, CONFIG_BUILDER, adapter.name, *adapter.opening(_first_message(world, request)), *args]
    pid, status = _run([sys.executable, "-EP", sys.argv[0], *launch], world.env)

    own = [entry for entry in inbox.pending(world) if entry.seat and entry.seat.pid == pid]
    if own and has_terminal() and own[-1].seat and _has_ended(own[-1].seat):
        write(1, _PLAIN_TERMINAL)
        review(world, own)
    if count := len(inbox.pending(world)):
        say(f"{count} proposal{'s wait' if count > 1 else ' waits'} for you; run agent-compose settings --review")
    return status


def _chosen(world: Recorder, name: str | None, allowed: Sequence[str] | None) -> Adapter:
    installed = [each.adapter for each in harnesses(world) if each.path and name in (None, each.adapter.name)]
    if not installed:
        raise Failure(
            f"{name + ' is not' if name else 'no harness is'} installed, and the interview runs in one; "
            "install it, or use agent-compose config init and agent-compose config edit"
        )
    # If policy allows none of them, the launch says so.
    return next((each for each in installed if allowed is None or each.name in allowed), installed[0])


def _first_message(world: Recorder, request: str) -> str:
    """The opening prompt. It is never the request alone, which a harness could take for a flag or a verb."""
    if request.strip():
        return f"Help me with this part of the settings, and no other: {request}"
    if config_files(world).of("workspace").present:
        return "This workspace has settings already. Sum them up, say what is missing, and ask what I want to change."
    return "This workspace has no settings yet. Interview me in a full pass."


def _run(command: list[str], env: dict[str, str]) -> tuple[int, int]:
    # The terminal sends these to the harness too. A handler, unlike SIG_IGN, is not inherited.
    before = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    child = subprocess.Popen(command, env=env)
    before[signal.SIGTERM] = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    status = child.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return child.pid, status if status >= 0 else 128 - status


def _has_ended(seat: inbox.ProposingSeat) -> bool:
    """Wait for the seat's keeper to end. Until then, a process that the seat left could draw over the diff."""
    deadline = time.monotonic() + _KEEPERS_SECONDS
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(seat.keeper_pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True
