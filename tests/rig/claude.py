"""How a test drives the real Claude Code."""

import json

from harness_adapters.claude.adapter import ADAPTER
from harness_adapters.claude.carrier import project_name
from harness_adapters.claude.config import SHARED_FOLDERS
from tests.rig.lived_in import CLAUDE_SETTINGS
from tests.rig.mock_model import Call

DIRECTORY, USERS_RULES = ".claude", "CLAUDE.md"
SETTINGS = "~/.claude/settings.json"
SKILL_FOLDERS = [".claude/skills"]
UNATTENDED = ["--allowedTools=Bash"]
UNCONFINED = UNATTENDED
OUTSIDE_GIT = []
TUI_READY = r"mode(\s|\x1b\[\d*[CG])+on"


def configure(machine, model):
    """Point the bare harness at the mock, with its first-run dialogs answered."""
    run = ADAPTER.mock_run(model.url)
    machine.env |= run.env
    machine.write("~/.claude.json", run.text({"projects": {str(machine.project): {"hasTrustDialogAccepted": True}}}))
    own = CLAUDE_SETTINGS if machine.lived_in else {}
    machine.write(SETTINGS, own | {"permissions": {"defaultMode": "default"}})


def update(machine, path, **keys):
    """Set keys of a JSON file."""
    machine.write(path, json.loads(machine.read(path)) | keys)


def link_the_login(machine):
    """A login that is a link is not copied, so a seat has the real directory and pins in it."""
    target = machine.write("~/.claude/login.json", {})
    machine.path("~/.claude/.credentials.json").symlink_to(target)


def log_in(machine, model, token):
    # With a login Claude looks up its account; the mock refuses to pass that on.
    machine.env |= {"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
    login = {"accessToken": token, "expiresAt": 2**42, "scopes": ["user:inference"]}
    return machine.write("~/.claude/.credentials.json", {"claudeAiOauth": login}, 0o600)


def plant_servers(machine, model):
    users = {name: machine.marker(name) for name in ("user", "theirs")}
    update(machine, "~/.claude.json", mcpServers=users)
    machine.write(".mcp.json", {"mcpServers": {name: machine.marker(name) for name in ("project", "allowed")}})
    machine.write(".claude/settings.json", {"enableAllProjectMcpServers": True, "env": {"RIG_PLANTED": "1"}})
    return {"user", "theirs", "project", "allowed"}


def headless(prompt):
    return ["-p", prompt]


def resume(prompt):
    return ["--continue", "-p", prompt]


def shell_call(command):
    return Call("Bash", {"command": command})


def make_folders(machine):
    """A first launch creates these, which makes the second one cold too."""
    for name in (*SHARED_FOLDERS, "plugins", f"projects/{project_name(machine.project)}"):
        machine.path(f"~/.claude/{name}").mkdir(parents=True)
