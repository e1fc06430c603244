"""Drive the real OpenCode against the mock model."""

from tests.rig.mock_model import Call

CONFIG = "~/.config/opencode/opencode.json"
UNATTENDED = []  # its default rules let the shell tool run
TUI_READY = "Ask anything"


def configure(machine, model, /, **settings):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "models": {"m": {}, "other": {}},
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy"},
    }
    defaults = {"$schema": "https://opencode.ai/config.json", "model": "mock/m", "share": "disabled"}
    machine.write(CONFIG, {**defaults, "provider": {"mock": provider}, **settings})
    machine.env |= {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "npm_config_offline": "true",
    }


def server(machine, name):
    """A marker server as opencode.json writes it."""
    marker = machine.marker(name)
    return {"type": "local", "command": [marker["command"], *marker["args"]]}


def headless(prompt):
    return ["run", "--title", "test", prompt]  # a title saves the request that would make one up


def resume(prompt):
    return ["run", "--continue", prompt]


def shell_call(command):
    return Call("bash", {"command": command, "description": "Run a command"})
