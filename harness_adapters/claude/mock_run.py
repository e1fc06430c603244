"""How Claude Code runs against a mock model."""

from harness_adapters.shared.loose_tables import Table
from harness_adapters.shared.mock_runs import KEY, MockRun


def mock_run(url: str) -> MockRun:
    answered = {
        "hasCompletedOnboarding": True,
        "hasSeenAutoDefaultNudge": True,
        "hasResetAutoModeOptInForDefaultOffer": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
    }
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return MockRun(env, ".claude.json", answered, ("-p",), _own)


def _own(words: list[str]) -> Table:
    return {"mcpServers": {"own": {"command": words[0], "args": words[1:]}}}
