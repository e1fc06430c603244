"""Drive the real goose against the mock model."""

from harness_adapters.goose.adapter import ADAPTER
from tests.rig.mock_model import Call

CONFIG = "~/.config/goose/config.yaml"
DIRECTORY, USERS_RULES = ".config/goose", "AGENTS.md"
SKILL_FOLDERS = [".config/goose/skills", ".agents/skills", ".claude/skills"]
UNATTENDED = []  # its default mode runs every tool
UNCONFINED = []
OUTSIDE_GIT = []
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


def log_in(machine, model, token):
    return machine.write("~/.config/goose/secrets.yaml", f"OPENAI_API_KEY: {token}\n", 0o600)


def plant_servers(machine, model):
    entries = {name: extension(machine, name) for name in ("user", "allowed")}
    entries["allowed"]["envs"] = {"RIG_PLANTED": "1"}
    configure(machine, model, extensions=entries)
    for folder, name in ((".agents", "project"), ("~/.agents", "plugin")):
        machine.write(f"{folder}/plugins/{name}/plugin.json", {"name": name})
        machine.write(f"{folder}/plugins/{name}/.mcp.json", {"mcpServers": {name: machine.marker(name)}})
    return {"user", "project", "plugin", "allowed"}


def headless(prompt):
    return ["run", "-t", prompt]


def resume(prompt):
    return ["run", "--resume", "-t", prompt]


def shell_call(command):
    return Call("shell", {"command": command})
