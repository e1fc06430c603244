import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.rig.machine import eventually
from tests.rig.tmux import Tmux


class Keepers:
    def __init__(self, machine):
        self.machine = machine

    def __call__(self):
        """The keeper and its children: they alone watch this machine from the top directory."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.cwd() == "/" and process.environ().get("HOME") == str(self.machine.home):
                    found.append(process)
        return found

    def on_duty(self):
        """The keeper of the only seat, once it is idle and has its standby, which holds the same status file."""

        def idle_keeper():
            with contextlib.suppress(psutil.Error, ValueError):
                found = self()
                keeper, standby = sorted(found, key=lambda each: each.parent() in found)
                holds_status = any(file.path.endswith(".keeper") for file in standby.open_files())
                if holds_status and standby.parent() == keeper and {each.status() for each in found} == {"sleeping"}:
                    return keeper
            return None

        return eventually(idle_keeper)


@pytest.fixture
def keepers(machine):
    return Keepers(machine)


class Seat:
    """A running shell seat that takes one command at a time."""

    def __init__(self, machine, launcher, flags, harness, env):
        command = machine.command([*launcher, *flags, "engineer", harness, "-c", "sh"])
        self.machine = machine
        self.keepers = Keepers(machine)
        self.keeper = self.keepers.on_duty
        self.process = subprocess.Popen(
            command,
            env=machine.environment({"R": machine.home, **env}),
            cwd=machine.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.can("true")
        self.record = machine.audit("launch")[-1]
        self.short_id = self.record["launch_id"][:8]

    def can(self, command):
        print(f"( {command}\n) </dev/null >/dev/null 2>&1; echo $?", file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline()) == 0

    def status(self):
        return json.loads(self.machine.read(self.machine.state / f"running/{self.record['launch_id']}.keeper"))

    def service(self):
        return psutil.Process(eventually(lambda: self.status()["service_pid"]))

    def diagnostics(self):
        return self.machine.json("audit", "show", self.record["launch_id"], "--json")["diagnostics"]

    def end(self):
        self.process.stdin.close()
        self.process.wait()
        return self.machine.ended(self.record["launch_id"])


@pytest.fixture
def seat(machine):
    with contextlib.ExitStack() as running:

        def start(*flags, harness="shell", launcher=("acompose",), **env):
            started = Seat(machine, launcher, flags, harness, env)
            running.enter_context(started.process)
            return started

        yield start
    logged = [json.loads(line) for log in machine.state.glob("diagnostics/*") for line in log.read_text().splitlines()]
    assert [entry for entry in logged if entry["level"] == "error"] == []


@pytest.fixture
def started(machine, seat):
    """Start a seat, and wait until `allow` can find it."""

    def start(*flags, **options):
        running = seat(*flags, **options)
        eventually((machine.state / f"running/{running.record['launch_id']}.keeper").exists)
        return running

    return start


@pytest.fixture
def tmux(machine, install):
    install("tmux")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        server = Tmux(machine, Path(directory))
        server.enter()
        yield server
        server.end()
