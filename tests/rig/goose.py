"""Drive the real goose against the mock model."""

from harness_adapters.goose.adapter import ADAPTER
from tests.rig.mock_model import Call

CONFIG = "~/.config/goose/config.yaml"
UNATTENDED = []  # its default mode runs every tool
TUI_READY = "goose is ready"


def configure(machine, model, **settings):
    run = ADAPTER.mock_run(model.url)
    machine.write(CONFIG, run.text(settings))
    machine.write("~/.config/goose/secrets.yaml", "OPENAI_API_KEY: dummy\n", 0o600)
    machine.env |= run.env


def extension(machine, name):
    """A marker server as config.yaml and recipes write it."""
    marker = machine.marker(name)
    return {"enabled": True, "type": "stdio", "name": name, "cmd": marker["command"], "args": marker["args"]}


def headless(prompt):
    return ["run", "-t", prompt]


def resume(prompt):
    return ["run", "--resume", "-t", prompt]


def shell_call(command):
    return Call("shell", {"command": command})
