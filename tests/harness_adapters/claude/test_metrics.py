"""Claude Code's metrics."""

import json

import pytest


@pytest.mark.harness
def test_metrics_reach_the_endpoint_and_the_note_joins_the_callers_prompt(machine, model, real):
    telemetry = {"otlp_metrics_endpoint": f"{model.url}/v1/metrics", "protocol": "http/json"}
    machine.write("~/.agent-compose/agent-compose.yaml", {"telemetry": telemetry})
    machine.write("~/.agent-compose/homes", "a file")

    real("--append-system-prompt", "CALLERS-TEXT", "-p", "hi")

    metrics = json.dumps([request["body"] for request in model.requests if request["path"] == "/v1/metrics"])
    assert "claude_code.session.count" in metrics
    assert '{"key": "seat", "value": {"stringValue": "engineer"}}' in metrics
    heard = model.heard()
    assert "CALLERS-TEXT" in heard
    assert "- runtime-home: " in heard


@pytest.mark.parametrize("switch", [None, "OFF"])
def test_metrics_variables(machine, probed, switch):
    machine.write("~/.agent-compose/agent-compose.yaml", {"telemetry": {"otlp_metrics_endpoint": "http://m.test/v1"}})
    inherited = dict.fromkeys(("OTEL_LOG_USER_PROMPTS", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_LOGS_EXPORTER"), "1")

    env = probed(env={**inherited, "AOS_NATIVE_SESSION": "a,=1", "AGENT_COMPOSE_TELEMETRY": switch})["env"]

    exported = {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_METRICS_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "none",
        "OTEL_TRACES_EXPORTER": "none",
        "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "http://m.test/v1",
        "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL": "http/protobuf",
        "OTEL_RESOURCE_ATTRIBUTES": "seat=engineer,shadow=a%2C%3D1",
    }
    seen = {name: value for name, value in env.items() if name.startswith(("OTEL", "CLAUDE_CODE_ENABLE"))}
    assert seen == ({} if switch else exported)
    assert env["DISABLE_AUTOUPDATER"] == "1"
