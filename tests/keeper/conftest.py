import contextlib
import subprocess

import psutil
import pytest


class Seat:
    """A running shell seat that takes one command at a time."""

    def __init__(self, machine, flags, harness, env):
        command = machine.command(["acompose", *flags, "engineer", harness, "-c", "sh"])
        self.machine = machine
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

    def can(self, command):
        print(f"( {command}\n) </dev/null >/dev/null 2>&1; echo $?", file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline()) == 0

    def keepers(self):
        """The keeper and its children: they alone watch this machine from the top directory."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.cwd() == "/" and process.environ().get("HOME") == str(self.machine.home):
                    found.append(process)
        return found

    def end(self):
        self.process.stdin.close()
        self.process.wait()
        return self.machine.ended(self.record["launch_id"])


@pytest.fixture
def seat(machine):
    with contextlib.ExitStack() as running:

        def start(*flags, harness="shell", **env):
            started = Seat(machine, flags, harness, env)
            running.enter_context(started.process)
            return started

        yield start
    report = machine.state / "keeper-error.txt"
    assert not report.exists(), report.read_text()
