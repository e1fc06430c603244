"""How a test drives the real Codex. Every harness's module here offers the same names."""

from harness_adapters.codex.adapter import ADAPTER
from tests.rig.lived_in import CODEX_SETTINGS
from tests.rig.mock_model import Call

UNATTENDED = ["--sandbox", "workspace-write", "--ask-for-approval", "never"]
TUI_READY = r"for(\s|\x1b\[[\d;]*[CGHm])+shortcuts"


def configure(machine, model, **more):
    """Point the bare harness at the mock, with its first-run dialogs answered. `more` adds config keys."""
    trusted = {"projects": {str(machine.project): {"trust_level": "trusted"}}}
    own = CODEX_SETTINGS if machine.lived_in else {}
    machine.write("~/.codex/config.toml", ADAPTER.mock_run(model.url).text(own | trusted | more))


def headless(prompt):
    return ["exec", prompt]


def resume(prompt):
    return ["exec", "resume", "--last", prompt]


def shell_call(command):
    return Call("exec_command", {"cmd": command})


def hold_replies(model, until):
    """Codex does not wait for a server that is slow to start, and would be gone before it connects."""
    answer = model.answer

    def held(path, body):
        if path.endswith("/responses"):
            until.wait(60)
        return answer(path, body)

    model.answer = held
