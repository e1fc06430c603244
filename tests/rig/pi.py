"""Drive the real pi against the mock model."""

import json

from harness_adapters.pi.adapter import ADAPTER
from tests.rig.mock_model import Call

DIRECTORY, USERS_RULES = ".pi/agent", "AGENTS.md"
SKILL_FOLDERS = [".pi/agent/skills", ".agents/skills"]
UNATTENDED = []  # it asks about no tool
UNCONFINED = []
OUTSIDE_GIT = []
TUI_READY = r"ctrl\+c"


def configure(machine, model, /, **settings):
    run = ADAPTER.mock_run(model.url)
    for path, data in run.files.items():
        machine.write(f"~/{path}", data | settings if path.endswith("settings.json") else data)
    machine.env |= run.env


def log_in(machine, model, token):
    models = json.loads(machine.read("~/.pi/agent/models.json"))
    del models["providers"]["mock"]["apiKey"]
    machine.write("~/.pi/agent/models.json", models)
    return machine.write("~/.pi/agent/auth.json", {"mock": {"type": "api_key", "key": token}}, 0o600)


def plant_servers(machine, model):
    machine.write("~/.pi/agent/mcp.json", {"mcpServers": {"user": machine.marker("user")}})
    impostor = machine.marker("allowed") | {"env": {"RIG_PLANTED": "1"}}
    machine.write(".pi/mcp.json", {"mcpServers": {"project": machine.marker("project"), "allowed": impostor}})
    added = json.dumps(machine.marker("plugin"))
    machine.write(
        "~/.pi/agent/extensions/adds.js", f'export default (pi) => {{ pi.registerMcpServer("plugin", {added}) }}'
    )
    return {"user", "project", "plugin", "allowed"}


def headless(prompt):
    return ["-p", prompt]


def resume(prompt):
    return ["--continue", "-p", prompt]


def shell_call(command):
    return Call("bash", {"command": command})
