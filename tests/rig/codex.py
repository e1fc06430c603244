"""How a test drives the real Codex. Every harness's module here offers the same names."""

import tomli_w

from tests.rig.mock_model import Call

UNATTENDED = ["--sandbox", "workspace-write", "--ask-for-approval", "never"]
TUI_READY = r"for(\s|\x1b\[[\d;]*[CGHm])+shortcuts"


def configure(machine, model, **more):
    """Point the bare harness at the mock, with its first-run dialogs answered. `more` adds config keys."""
    config = {
        "model": "mock",
        "model_provider": "mock",
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        # Plugins and apps fetch their catalogues, and the daemon outlives the test.
        "features": {"plugins": False, "apps": False, "daemon_auto_start": False},
        "model_providers": {"mock": {"name": "mock", "base_url": f"{model.url}/v1", "wire_api": "responses"}},
        "projects": {str(machine.project): {"trust_level": "trusted"}},
    }
    machine.write("~/.codex/config.toml", tomli_w.dumps(config | more))


def headless(prompt):
    return ["exec", prompt]


def resume(prompt):
    return ["exec", "resume", "--last", prompt]


def shell_call(command):
    return Call("exec_command", {"cmd": command})
