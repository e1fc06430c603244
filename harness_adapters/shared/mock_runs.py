"""How each harness runs one prompt against a mock model, with no login, no dialog and no other traffic."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import tomli_w

Table = dict[str, Any]
KEY = "dummy-key-for-the-mock-model"


class MockRun(NamedTuple):
    env: dict[str, str]
    config: str
    """The file in the home that holds `settings`."""
    settings: Table
    args: tuple[str, ...]
    """A prompt follows these."""
    own_server: Callable[[list[str]], Table]
    """The settings that make the bare harness start this command as an MCP server."""

    def text(self, more: Table) -> str:
        return (tomli_w.dumps if self.config.endswith(".toml") else json.dumps)(self.settings | more)


def _claude(url: str) -> MockRun:
    answered = {
        "hasCompletedOnboarding": True,
        "hasSeenAutoDefaultNudge": True,
        "hasResetAutoModeOptInForDefaultOffer": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
    }
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return MockRun(env, ".claude.json", answered, ("-p",), lambda words: {"mcpServers": _own(words)})


def _codex(url: str) -> MockRun:
    settings = {
        "model": "mock",
        "model_provider": "mock",
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        # Plugins and apps fetch their catalogues, and the daemon outlives the run.
        "features": {"plugins": False, "apps": False, "daemon_auto_start": False},
        "model_providers": {"mock": {"name": "mock", "base_url": f"{url}/v1", "wire_api": "responses"}},
    }
    return MockRun({}, ".codex/config.toml", settings, ("exec",), lambda words: {"mcp_servers": _own(words)})


def _own(words: list[str]) -> Table:
    return {"own": {"command": words[0], "args": words[1:]}}


def _goose(url: str) -> MockRun:
    def own(words: list[str]) -> Table:
        server = {"enabled": True, "type": "stdio", "name": "own", "cmd": words[0], "args": words[1:]}
        return {"extensions": {"own": server}}

    settings = {
        "GOOSE_PROVIDER": "openai",
        "GOOSE_MODEL": "gpt-4o",
        "OPENAI_HOST": url,
        "GOOSE_TELEMETRY_ENABLED": False,
    }
    env = {"GOOSE_DISABLE_KEYRING": "1", "GOOSE_TELEMETRY_OFF": "1"}
    return MockRun(env, ".config/goose/config.yaml", settings, ("run", "-t"), own)


def _opencode(url: str) -> MockRun:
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


MOCK_RUNS = {"claude": _claude, "codex": _codex, "goose": _goose, "opencode": _opencode}
