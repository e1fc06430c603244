"""How Codex runs against a mock model."""

from harness_adapters.shared.loose_tables import Table
from harness_adapters.shared.mock_runs import MockRun


def mock_run(url: str) -> MockRun:
    settings = {
        "model": "mock",
        "model_provider": "mock",
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        # Plugins and apps fetch their catalogues, and the daemon outlives the run.
        "features": {"plugins": False, "apps": False, "daemon_auto_start": False},
        "model_providers": {"mock": {"name": "mock", "base_url": f"{url}/v1", "wire_api": "responses"}},
    }
    return MockRun({}, ".codex/config.toml", settings, ("exec",), _own)


def _own(words: list[str]) -> Table:
    return {"mcp_servers": {"own": {"command": words[0], "args": words[1:]}}}
