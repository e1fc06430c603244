"""Drive the real OpenCode against the mock model."""

from harness_adapters.opencode.adapter import ADAPTER
from tests.rig.mock_model import Call

CONFIG = "~/.config/opencode/opencode.json"
UNATTENDED = []  # its default rules let the shell tool run
TUI_READY = "Ask anything"


def configure(machine, model, /, **settings):
    run = ADAPTER.mock_run(model.url)
    machine.write(CONFIG, run.text(settings))
    machine.env |= run.env


def server(machine, name):
    """A marker server as opencode.json writes it."""
    marker = machine.marker(name)
    return {"type": "local", "command": [marker["command"], *marker["args"]]}


def headless(prompt):
    return ["run", "--title", "test", prompt]  # a title saves the request that would make one up


def resume(prompt):
    return ["run", "--continue", prompt]


def shell_call(command):
    return Call("bash", {"command": command, "description": "Run a command"})
