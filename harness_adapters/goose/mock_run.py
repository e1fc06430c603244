"""How goose runs against a mock model."""

from harness_adapters.shared.loose_tables import Table
from harness_adapters.shared.mock_runs import MockRun


def mock_run(url: str) -> MockRun:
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
