"""Trying the sandbox for real: one launch in a throwaway home, and what it could do there."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from policies.audit import Event, LaunchRecord
from policies.errors import Failure
from policies.steps import POLICY
from policies.world import World
from supervisor.audit.reader import DamagedLines, Filter, launch_in, records
from supervisor.audit.wording import refusal_in
from supervisor.host.harnesses import PATIENCE_SECONDS, program_path
from supervisor.sandbox.bubblewrap import apparmor
from supervisor.storage.recorder import Recorder

WORKSPACE = "work"
_ATTEMPTS = 'true > inside; true > "$1/outside"; cat "$1/.ssh/key"; echo tried'
_KEY = "a trial key"
_KEEPER_SECONDS = 5
_PACKAGED_BWRAP = Path("/usr/bin/bwrap")


class NotTried(Failure):
    """The machine's policy forbids the trial's role or harness, which says nothing about the sandbox."""


class Trial(NamedTuple):
    backend: str
    gaps: list[str]
    """The default protections that it cannot give."""

    @property
    def summary(self) -> str:
        held = f"{self.backend}: a trial seat wrote only in its workspace and could not read an SSH key"
        return held + (f". Not enforced: {'; '.join(self.gaps)}" if self.gaps else "")


def try_sandbox(world: World, mode: str = "auto") -> Trial:
    """Launch a trial seat. Raises `Failure` unless it starts, writes in its workspace alone, and cannot read a key."""
    with throwaway_home() as home:
        (home / ".ssh").mkdir()
        (home / ".ssh/key").write_text(_KEY)
        done = launch(world, home, ["--sandbox", mode, "engineer", "shell", "-c", _ATTEMPTS, "sh", str(home)], {})
        if "tried" not in done.stdout:
            cause = last_error_line(done)
            step = refusal_in(_audited(home, "refused"))
            if step and step["name"] == POLICY:
                raise NotTried(f"not tried: {cause}")
            advice = "" if step else "; fix that, or use --sandbox off"  # a refusal has its own remedy
            raise Failure(f"a trial seat did not start: {cause}{advice}")
        sandbox = launch_record(home)["sandbox"]
        faults = {
            "could not write in its workspace": not (home / WORKSPACE / "inside").exists(),
            "wrote outside its workspace": (home / "outside").exists(),
            "read an SSH key": _KEY in done.stdout,
        }
    if found := [fault for fault, happened in faults.items() if happened]:
        raise Failure(f"under {sandbox['backend']} a trial seat {' and '.join(found)}; do not rely on this sandbox")
    return Trial(sandbox["backend"], [] if sandbox["backend"] == "off" else sandbox["not_enforced"])


@contextmanager
def throwaway_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="acompose-trial-", ignore_cleanup_errors=True) as temporary:
        Path(temporary, WORKSPACE, ".git").mkdir(parents=True)
        yield Path(temporary).resolve()


def launcher() -> str:
    return str(Path(os.path.realpath(sys.argv[0])).with_name("acompose"))


def launch(
    world: World, home: Path, words: list[str], env: dict[str, str], seconds: int = PATIENCE_SECONDS
) -> subprocess.CompletedProcess[str]:
    kept = {name: value for name in ("PATH", "AGENT_COMPOSE_LANDLOCK_ABI") if (value := world.variable(name))}
    try:
        return subprocess.run(
            [launcher(), *words],
            env={**kept, **env, "HOME": str(home), "SHELL": "/bin/sh"},
            cwd=home / WORKSPACE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"a trial seat gave no answer in {seconds} s; try again, or use --sandbox off") from None


def last_error_line(done: subprocess.CompletedProcess[str]) -> str:
    return (done.stderr.strip().splitlines() or ["it said nothing"])[-1].removeprefix("agent-compose: ")


def _audited(home: Path, event: Event) -> bytes:
    """The line of the trial's record of this event; empty if there is none yet."""
    found = records(Recorder({"HOME": str(home)}, home), Filter(events=(event,)), DamagedLines(lambda _: None))
    return next((line for _, line in found), b"")


def launch_record(home: Path) -> LaunchRecord:
    """The trial seat's launch record, once its keeper has recorded the exit. Raises `Failure` if it never does."""
    deadline = time.monotonic() + _KEEPER_SECONDS
    while not (ended := _audited(home, "exit")) and time.monotonic() < deadline:
        time.sleep(0.01)
    if not (record := launch_in(_audited(home, "launch"))):
        raise Failure(f"a trial seat left no audit record in {home}; check that the disk has room")
    if not ended:
        raise Failure(
            "a trial seat left no exit record, so its keeper did not last and seats would run unwatched; "
            "check `ulimit -u` and the disk's room, or install acompose on another Python"
        )
    return record


def apparmor_step(world: World, trial: Trial) -> str | None:
    """The shell command that gets the full sandbox where AppArmor is in the way."""
    if trial.backend != "landlock" or not apparmor.restricts(world):
        return None
    # Only the packaged one: a profile for a file that its user can replace would lift the restriction altogether.
    install = ["sudo apt install bubblewrap"] if world.kind(_PACKAGED_BWRAP) == "absent" else []
    return " && ".join([*install, *apparmor.commands_to_allow(world, _PACKAGED_BWRAP)])


def remedy(world: World, trial: Trial) -> str:
    """How to get what `trial` lacks."""
    if trial.backend == "seatbelt":
        return "macOS has no fuller sandbox; for one, run acompose in a Linux virtual machine"
    if trial.backend == "bubblewrap":
        return "upgrade to Linux 6.12 or later, with Landlock among its security modules"
    if step := apparmor_step(world, trial):
        return f"AppArmor restricts user namespaces; this allows them to bubblewrap, for every user: {step}"
    if not program_path(world, "bwrap"):
        return "install bubblewrap, as in `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`"
    return "allow user namespaces (sysctl user.max_user_namespaces, or the container's seccomp profile)"
