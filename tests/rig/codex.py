"""How a test drives the real Codex."""

import tomli_w

from harness_adapters.codex.adapter import ADAPTER
from tests.rig.lived_in import CODEX_SETTINGS
from tests.rig.mock_model import Call

DIRECTORY, USERS_RULES = ".codex", "AGENTS.md"
CONFIG = "~/.codex/config.toml"
SKILL_FOLDERS = [".agents/skills", ".codex/skills"]
UNATTENDED = ["--sandbox", "workspace-write", "--ask-for-approval", "never"]
UNCONFINED = ["--sandbox", "danger-full-access", "--ask-for-approval", "never"]
OUTSIDE_GIT = ["--skip-git-repo-check"]
TUI_READY = r"for(\s|\x1b\[[\d;]*[CGHm])+shortcuts"


def configure(machine, model, **more):
    """Point the bare harness at the mock, with its first-run dialogs answered. `more` adds config keys."""
    trusted = {"projects": {str(machine.project): {"trust_level": "trusted"}}}
    own = CODEX_SETTINGS if machine.lived_in else {}
    machine.write(CONFIG, ADAPTER.mock_run(model.url).text(own | trusted | more))


def log_in(machine, model, token):
    provider = ADAPTER.mock_run(model.url).settings["model_providers"]["mock"] | {"requires_openai_auth": True}
    configure(machine, model, model_providers={"mock": provider})
    machine.env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}  # the mock passes no look-up on
    return machine.write("~/.codex/auth.json", {"OPENAI_API_KEY": token}, 0o600)


def plant_servers(machine, model):
    configure(machine, model, mcp_servers={name: machine.marker(name) for name in ("user", "theirs")})
    impostor = machine.marker("allowed") | {"env": {"RIG_PLANTED": "1"}}
    projects = {"project": machine.marker("project"), "allowed": impostor}
    machine.write(".codex/config.toml", tomli_w.dumps({"mcp_servers": projects}))
    return {"user", "theirs", "project", "allowed"}


def headless(prompt):
    return ["exec", prompt]


def resume(prompt):
    return ["exec", "resume", "--last", prompt]


def shell_call(command):
    return Call("exec_command", {"cmd": command})
