"""An adapter cannot leave out what bounds reach, and other harnesses' launches need only its declaration."""

import sys

import pytest

from harness_adapters import HARNESSES, adapter_for, footprint_of_other
from harness_adapters.protocol import Adapter, Arguments
from policies.errors import Failure
from supervisor.doctor.verification import faults
from tests.rig.composer import world_of

BOUNDS = ("belongings", "footprint", "scope", "grammar", "own_servers", "personal", "home_setup", "with_note")
GOOSE = "~/.config/goose/config.yaml"
CODEX_PROVIDER = 'model_provider = "gate"\n[model_providers.gate]\n'
# Settings that name a secret or a place, with the variables that are set.
SETTINGS = [
    ("claude", {"~/.claude/settings.json": {"env": {"ANTHROPIC_API_KEY": "key"}}}, {}),
    ("claude", {"~/.claude/settings.json": r'{"env": {"\u0041NTHROPIC_API_KEY": "key"}}'}, {}),
    ("claude", {"~/.claude/settings.json": {"autoMemoryDirectory": "~/notes"}}, {}),
    ("codex", {"~/.codex/config.toml": CODEX_PROVIDER + 'env_key = "GATE"'}, {"GATE": "key"}),
    ("codex", {"~/.codex/config.toml": CODEX_PROVIDER + 'env_http_headers.A = "GATE"'}, {"GATE": "key"}),
    ("codex", {"~/.codex/config.toml": 'sqlite_home = "~/db"'}, {}),
    ("goose", {GOOSE: "GOOSE_PROVIDER: cerebras"}, {"CEREBRAS_API_KEY": "key"}),
    (
        "goose",
        {GOOSE: "GOOSE_PROVIDER: gate", "~/.config/goose/custom_providers/gate.json": {"api_key_env": "GATE"}},
        {"GATE": "key"},
    ),
    ("opencode", {"~/.opencode/opencode.json": {"provider": {"groq": {"options": {"apiKey": "key"}}}}}, {}),
    ("opencode", {"~/.config/opencode/opencode.jsonc": "{broken"}, {}),
]


@pytest.mark.parametrize("omitted", BOUNDS)
def test_an_adapter_that_omits_a_bound_cannot_load(omitted):
    members = {name: getattr(type(adapter_for("shell")), name) for name in BOUNDS}
    type("Whole", (Adapter,), members)()
    del members[omitted]

    with pytest.raises(TypeError, match=omitted):
        type("Partial", (Adapter,), members)()


def test_verifying_an_adapter_with_no_mock_run_says_what_it_lacks(machine):
    with pytest.raises(Failure, match="mock_run"):
        faults(world_of(machine), adapter_for("shell"))


@pytest.mark.parametrize(("name", "files", "env"), [*((name, {}, {}) for name in HARNESSES), *SETTINGS])
def test_other_seats_lose_every_secret_that_the_adapter_knows_of(machine, name, files, env):
    for path, content in files.items():
        machine.write(path, content)
    world = world_of(machine, **env)

    own, closed = adapter_for(name).footprint(world, Arguments()), footprint_of_other(world, name, is_granted=False)

    assert {*own.logins, *own.server_secrets} <= {*closed.logins, *closed.server_secrets}
    assert set(own.writable) <= set(closed.writable)
    assert {*own.variables, *env} <= set(closed.variables)
    assert own.project_settings == closed.project_settings


def test_a_cold_launch_imports_only_the_declarations_of_other_harnesses(machine):
    machine.write(machine.bin / "claude", "#!/bin/sh\n", 0o755)
    machine.write("~/rules/AGENTS.md", "A rule.")
    machine.write("~/.agent-compose/agent-compose.yaml", {"sources": ["~/rules/AGENTS.md"]})
    machine.inventory()

    log = machine.run(sys.executable, "-v", machine.bin / "acompose", "engineer", "claude").stderr

    imported = [line.split("'")[1].split(".") for line in log.splitlines() if line.startswith("import 'harness_ada")]
    others = {parts[2] for parts in imported if len(parts) == 3 and parts[1] in {*HARNESSES} - {"claude", "shell"}}
    assert others == {"declaration"}
