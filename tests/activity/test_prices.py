import pytest

from harness_adapters.shared.activity import Usage
from supervisor.activity.prices import price_of


@pytest.mark.parametrize(
    ("usage", "dollars_a_million"),
    [
        (Usage("claude-sonnet-4-5", "anthropic", 1, 1, 1, 2, 1), 3 + 15 + 0.3 + 3.75 + 6),
        (Usage("claude-opus-5", "anthropic", 1, 1, speed="standard"), 5 + 25),
        (Usage("claude-opus-5", "anthropic", 1, 1, speed="fast"), 10 + 50),
        (Usage("gpt-4o", "our-gateway", 1, 1), 2.5 + 10),
    ],
)
def test_a_request_costs_its_list_price(usage, dollars_a_million):
    assert price_of(usage) == pytest.approx(dollars_a_million / 1e6)


@pytest.mark.parametrize(("model", "provider"), [("no-such-model", "openai"), ("", ""), ("deepseek-chat", "ollama")])
def test_an_unlisted_or_local_model_has_no_price(model, provider):
    assert price_of(Usage(model, provider, 1, 1)) is None
