"""How OpenCode runs against a mock model."""

from harness_adapters.shared.loose_tables import Table
from harness_adapters.shared.mock_runs import KEY, MockRun


def mock_run(url: str) -> MockRun:
    def own(words: list[str]) -> Table:
        return {"mcp": {"own": {"type": "local", "command": words}}}

    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "models": {"m": {}, "other": {}},
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
    }
    settings = {
        "$schema": "https://opencode.ai/config.json",
        "model": "mock/m",
        "share": "disabled",
        "provider": {"mock": provider},
    }
    env = {
        f"OPENCODE_DISABLE_{each}": "1" for each in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    }
    args = ("run", "--title", "test")  # a title saves the request that would make one up
    return MockRun(env | {"npm_config_offline": "true"}, ".config/opencode/opencode.json", settings, args, own)
