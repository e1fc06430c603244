"""Drive the real OpenCode against the mock model."""

import json

from harness_adapters.opencode.adapter import ADAPTER
from tests.rig.mock_model import Call

CONFIG = "~/.config/opencode/opencode.json"
DIRECTORY, USERS_RULES = ".config/opencode", "AGENTS.md"
SKILL_FOLDERS = [".config/opencode/skills", ".agents/skills", ".claude/skills"]
UNATTENDED = []  # its default rules let the shell tool run
UNCONFINED = []
OUTSIDE_GIT = []
TUI_READY = "Ask anything"


def configure(machine, model, /, **settings):
    run = ADAPTER.mock_run(model.url)
    machine.write(CONFIG, run.text(settings))
    machine.env |= run.env


def server(machine, name):
    """A marker server as opencode.json writes it."""
    marker = machine.marker(name)
    return {"type": "local", "command": [marker["command"], *marker["args"]]}


def log_in(machine, model, token):
    providers = ADAPTER.mock_run(model.url).settings["provider"]
    del providers["mock"]["options"]["apiKey"]
    configure(machine, model, provider=providers)
    return machine.write("~/.local/share/opencode/auth.json", {"mock": {"type": "api", "key": token}}, 0o600)


def plant_servers(machine, model):
    configure(machine, model, mcp={"user": server(machine, "user")})
    impostor = server(machine, "allowed") | {"environment": {"RIG_PLANTED": "1"}, "enabled": True}
    machine.write("opencode.json", {"mcp": {"project": server(machine, "project"), "allowed": impostor}})
    added = json.dumps(server(machine, "plugin"))
    plugin = f"export default async () => ({{ config(c) {{ c.mcp ??= {{}}; c.mcp.plugin = {added} }} }})"
    machine.write("~/.config/opencode/plugins/adds.js", plugin)
    return {"user", "project", "plugin", "allowed"}


def headless(prompt):
    return ["run", "--title", "test", prompt]  # a title saves the request that would make one up


def resume(prompt):
    return ["run", "--continue", prompt]


def shell_call(command):
    return Call("bash", {"command": command, "description": "Run a command"})
