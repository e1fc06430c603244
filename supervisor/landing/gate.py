"""Running the project's gate in a scratch worktree. It is a seat like a child: sandboxed, and kept to its branch."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from policies.config.schema import Command
from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.locks import take_lock
from supervisor.base.record_lookup import read_record
from supervisor.base.seat_record import ChangedRecord
from supervisor.config.files import resolved_config
from supervisor.config.policy import launch_policy
from supervisor.dispatch import calls
from supervisor.dispatch.child_files import private_folder
from supervisor.dispatch.child_plan import runner_in_seat
from supervisor.dispatch.git import environment_in
from supervisor.dispatch.ports import port_variables
from supervisor.dispatch.worktree_plan import WorktreePlan
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.invocation import Invocation
    from supervisor.base.seat_record import SeatRecord

_EACH_IN_TURN = 'for command; do printf "$ %s\\n" "$command"; /bin/sh -c "$command" || exit; done'
_KEPT_BYTES = 1 << 20
_POLL_SECONDS = 0.02


class GateResult(NamedTuple):
    failure: str | None
    output: bytes


def gate_commands(world: Recorder, checkout: Path) -> list[str]:
    """Set-up and then the gate, as the config in `checkout` has them. Empty if it names no gate and no test."""
    config = resolved_config(Recorder(world.env, checkout)).config
    gate = config.commands.gate or config.commands.test
    return [_script(command) for command in (*config.worktrees.setup, *gate)] if gate else []


def _script(command: Command) -> str:
    return f"({command.run}\n) &" if command.background else command.run


def run_gate(
    world: Recorder, scratch: WorktreePlan, commands: Sequence[str], seat: "Invocation", title: str
) -> GateResult:
    """`seat` has the role and the flags, and `title` is for `ps`. It returns once all of the gate has ended."""
    mode = launch_policy(Recorder(world.env, scratch.path), remember=False).rules.sandbox.mode
    invocation: Invocation = {
        **seat,
        "harness": "shell",
        "agent": "/bin/sh",
        "branch": scratch.branch,
        "sandbox": "auto" if mode in (None, "off") else mode,
        "through": runner_in_seat(world),
        "gate": True,
    }
    launch_id, folder = os.urandom(8).hex(), str(private_folder(world.state))
    arguments = {"invocation": invocation, "args": ["-c", _EACH_IN_TURN, "gate", *commands], "launch_id": launch_id}
    message = channel.frame(calls.named("supervisor.handoff.sequence", "start", arguments))
    with calls.nameless(message, folder) as call, _log(f"{folder}/gate-{launch_id}") as (writer, reader):
        process = subprocess.Popen(
            calls.command_for(call.fileno()),
            cwd=scratch.path,
            env=environment_in(world, scratch.path) | port_variables(world, scratch.path),
            stdin=subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            pass_fds=[call.fileno()],
            start_new_session=True,  # it gets no terminal
        )
        writer.close()
        try:
            status = process.wait()
        finally:
            with contextlib.suppress(OSError):  # all of it after Ctrl-C, and else the commands in the background
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            record = _final_record(str(world.state), launch_id, reader.fileno())
        reader.seek(max(0, os.fstat(reader.fileno()).st_size - _KEPT_BYTES))
        output = reader.read(_KEPT_BYTES)
    if record is None:
        reason = output.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("agent-compose: ")
        raise Failure(f"nothing was changed, as the gate did not start: {reason}")
    with contextlib.suppress(OSError), ChangedRecord(str(world.state), launch_id) as stored:
        stored["harness"], stored["report"] = "gate", title
    if record["mark"]:
        return GateResult(f"was stopped, as {record['cause']}", output)
    ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return GateResult(ending if status else None, output)


@contextlib.contextmanager
def _log(path: str) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """A writer and a reader of a file with no name. It is locked for as long as any process has the writer."""
    with open(path, "ab") as writer, open(path, "rb") as reader:
        os.unlink(path)
        take_lock(writer.fileno())
        yield writer, reader


def _final_record(state: str, launch_id: str, log: int) -> "SeatRecord | None":
    """None for a refused launch. A quick gate ends before its keeper has made the record, but that has the log."""
    while True:
        has_no_writer = take_lock(log, shared=True)
        record = read_record(state, launch_id)
        if record["is_settled"] if record else has_no_writer:
            return record
        time.sleep(_POLL_SECONDS)
