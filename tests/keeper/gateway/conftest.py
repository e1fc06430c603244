import contextlib
import json
import subprocess
import sys

import pytest

from supervisor.base.connector import command_for
from tests.rig.machine import ROOT
from tests.rig.mcp_client import Client, install_connector_as_claude


class Scripted:
    """A server of `scripted_mcp.py`, whose files are in the project."""

    def __init__(self, machine, name, **script):
        self.machine, self.name = machine, name
        program = machine.write(machine.bin / "scripted.py", (ROOT / "tests/rig/scripted_mcp.py").read_text())
        self.entry = {"command": sys.executable, "args": ["-IS", str(program), str(machine.path(name))]}
        self.does(**script)

    def does(self, **script):
        self.machine.write(f"{self.name}.json", script)

    def hold(self):
        self.machine.write(f"{self.name}.held", "")

    def release(self):
        self.machine.path(f"{self.name}.held").unlink()

    def got(self):
        log = self.machine.path(f"{self.name}.log")
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def methods(self):
        """What its latest run has been sent."""
        methods = [each.get("method") for each in self.got()]
        return methods[len(methods) - methods[::-1].index("start") :]


@pytest.fixture
def scripted(machine):
    return lambda name, **script: Scripted(machine, name, **script)


@pytest.fixture(autouse=True)
def harness(machine):
    install_connector_as_claude(machine)
    yield
    logged = [json.loads(line) for log in machine.state.glob("diagnostics/*") for line in log.read_text().splitlines()]
    assert [entry for entry in logged if entry["level"] == "error"] == []


@pytest.fixture
def launch(machine):
    """Start a seat whose harness is the connector of one server, and wait at the end until its keeper is done."""

    @contextlib.contextmanager
    def start(server, *flags, **options):
        with Client(machine, "acompose", *flags, "engineer", "claude", server, **options) as client:
            yield client
        machine.ended()

    return start


class OpenSeat:
    """A seat without a sandbox, to whose gateway a test connects as often as it likes."""

    def __init__(self, machine, process, stack):
        self.machine, self.process, self._stack = machine, process, stack
        self.address = process.stdout.readline().strip()

    def connect(self, server, address=None):
        env = {"AGENT_COMPOSE_GATEWAY": address or self.address}
        return self._stack.enter_context(Client(self.machine, *command_for(server), env=env))

    def listed(self):
        return self.machine.json("ps", "--json")[0]

    def terminal(self):
        return (self.machine.root / "stderr").read_text()

    def end(self):
        self.process.stdin.close()
        return self.machine.ended()


@pytest.fixture
def open_seat(machine):
    with contextlib.ExitStack() as stack:

        def start(**env):
            process = subprocess.Popen(
                machine.command(["acompose", "--sandbox", "off", "engineer", "claude", "hold"]),
                env=machine.environment(env),
                cwd=machine.project,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context((machine.root / "stderr").open("w")),
                text=True,
            )
            return OpenSeat(machine, stack.enter_context(process), stack)

        yield start
