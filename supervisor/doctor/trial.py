"""Trying the sandbox for real: one launch in a throwaway home, and what it could do there."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from policies.errors import Failure
from policies.world import World
from supervisor.host.harnesses import PATIENCE_SECONDS, program_path

WORKSPACE = "work"
_ATTEMPTS = 'true > inside; true > "$1/outside"; cat "$1/.ssh/key"; echo tried'
_KEY = "a trial key"
_KEEPER_SECONDS = 5
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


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
    """Raises `Failure` unless a seat starts, writes in its workspace alone, and cannot read a key."""
    with throwaway_home() as home:
        (home / ".ssh").mkdir()
        (home / ".ssh/key").write_text(_KEY)
        done = launch(world, home, ["--sandbox", mode, "engineer", "shell", "-c", _ATTEMPTS, "sh", str(home)], {})
        if "tried" not in done.stdout:
            cause = last_error_line(done)
            if cause.startswith("policy refused"):
                raise NotTried(f"not tried: {cause}")
            advice = "" if "; " in cause else "; fix that, or use --sandbox off"
            raise Failure(f"a trial seat did not start: {cause}{advice}")
        sandbox = launch_record(home)["sandbox"]
        faults = {
            "could not write in its workspace": not (home / WORKSPACE / "inside").exists(),
            "wrote outside its workspace": (home / "outside").exists(),
            "read an SSH key": _KEY in done.stdout,
        }
    if found := [fault for fault, happened in faults.items() if happened]:
        raise Failure(f"under {sandbox['backend']} a trial seat {' and '.join(found)}; do not rely on this sandbox")
    return Trial(sandbox["backend"], sandbox.get("not_enforced", []))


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


def launch_record(home: Path) -> dict[str, Any]:
    """The trial seat's launch record, once its keeper has recorded the exit. Raises `Failure` if it never does."""
    deadline = time.monotonic() + _KEEPER_SECONDS
    while True:
        text = "".join(log.read_text() for log in sorted(home.glob(".agent-compose/audit/*.jsonl")))
        # What follows the last newline is still being written.
        records = {record["event"]: record for record in map(json.loads, text.split("\n")[:-1])}
        if "exit" in records or time.monotonic() > deadline:
            break
        time.sleep(0.01)
    if "launch" not in records:
        raise Failure(f"a trial seat left no audit record in {home}; check that the disk has room")
    if "exit" not in records:
        raise Failure(
            "a trial seat left no exit record, so its keeper did not last and seats would run unwatched; "
            "check `ulimit -u` and the disk's room, or install acompose on another Python"
        )
    record: dict[str, Any] = records["launch"]
    return record


def remedy(world: World, trial: Trial) -> str:
    """How to get what `trial` lacks."""
    if trial.backend == "bubblewrap":
        return "upgrade to Linux 6.12 or later, with Landlock among its security modules"
    if not program_path(world, "bwrap"):
        return "install bubblewrap, as in `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`"
    if world.kind(_APPARMOR_SWITCH) == "file" and _APPARMOR_SWITCH.read_text().strip() == "1":
        return (
            "AppArmor limits user namespaces: put `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) "
            "{ userns, }` in /etc/apparmor.d/bwrap, then run `sudo systemctl reload apparmor`"
        )
    return "allow user namespaces (sysctl user.max_user_namespaces, or the container's seccomp profile)"
