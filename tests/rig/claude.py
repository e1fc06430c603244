"""How a test drives the real Claude Code. Every harness's module here offers the same names."""

from harness_adapters.claude.adapter import ADAPTER
from harness_adapters.claude.config import SHARED_FOLDERS
from tests.rig.lived_in import CLAUDE_SETTINGS
from tests.rig.mock_model import Call

UNATTENDED = ["--allowedTools=Bash"]
TUI_READY = r"mode(\s|\x1b\[\d*[CG])+on"


def configure(machine, model):
    """Point the bare harness at the mock, with its first-run dialogs answered."""
    run = ADAPTER.mock_run(model.url)
    machine.env |= run.env
    machine.write("~/.claude.json", run.text({"projects": {str(machine.project): {"hasTrustDialogAccepted": True}}}))
    own = CLAUDE_SETTINGS if machine.lived_in else {}
    machine.write("~/.claude/settings.json", own | {"permissions": {"defaultMode": "default"}})


def headless(prompt):
    return ["-p", prompt]


def resume(prompt):
    return ["--continue", "-p", prompt]


def shell_call(command):
    return Call("Bash", {"command": command})


def make_folders(machine):
    """A first launch creates these, which makes the second one cold too."""
    for name in (*SHARED_FOLDERS, "plugins"):
        machine.path(f"~/.claude/{name}").mkdir(parents=True)
