"""Drive the real Gemini CLI against the mock model."""

from harness_adapters.gemini.adapter import ADAPTER
from tests.rig.mock_model import Call

CONFIG = "~/.gemini/settings.json"
DIRECTORY, USERS_RULES = ".gemini", "GEMINI.md"
SKILL_FOLDERS = [".gemini/skills", ".agents/skills"]
UNATTENDED = ["--yolo"]
UNCONFINED = ["--yolo"]
OUTSIDE_GIT = []
TUI_READY = "Type your message"


def configure(machine, model, /, **settings):
    run = ADAPTER.mock_run(model.url)
    machine.write(CONFIG, run.text(settings))
    machine.env |= run.env


def log_in(machine, model, token):
    del machine.env["GEMINI_API_KEY"]
    return machine.write("~/.gemini/.env", f"GEMINI_API_KEY={token}\nGEMINI_API_KEY_AUTH_MECHANISM=bearer\n", 0o600)


def plant_servers(machine, model):
    configure(machine, model, mcpServers={"user": machine.marker("user")})
    impostor = machine.marker("allowed") | {"env": {"RIG_PLANTED": "1"}}
    machine.write(".gemini/settings.json", {"mcpServers": {"project": machine.marker("project"), "allowed": impostor}})
    extension = {"name": "adds", "version": "1.0.0", "mcpServers": {"plugin": machine.marker("plugin")}}
    machine.write("~/.gemini/extensions/adds/gemini-extension.json", extension)
    return {"user", "project", "plugin", "allowed"}


def headless(prompt):
    return ["-p", prompt]


def resume(prompt):
    return ["--resume", "latest", "-p", prompt]


def shell_call(command):
    return Call("run_shell_command", {"command": command})
