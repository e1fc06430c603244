import pytest

from policies.config.layers import layer_of
from supervisor.config.reach_check import reach_mistakes

ROLE = "~/.agent-compose/roster/roles/auditor.yaml"


@pytest.mark.parametrize("path", [" .env", "$HOME/secrets", "*.{pem,key}", "\u201c.env\u201d"])
def test_a_hide_that_would_match_nothing_is_a_mistake(path):
    (mistake,) = reach_mistakes({"hide": [".env", "~/my notes/*.pem", "a/{x}", path]}, "f: reach")

    assert mistake.startswith(f"f: reach.hide: {path!r}")


def test_set_rejects_a_mistyped_grant_and_writes_nothing(machine):
    result = machine.acompose("config", "set", "launch.sandbox.allow", '["GH", "codex", "~/x", "dokcer"]', status=1)

    assert "launch.sandbox.allow: unknown grant 'dokcer' (did you mean 'docker'?)" in result.stderr
    assert not machine.path(".oxagen").exists()


def test_lint_names_each_mistake_and_they_can_be_mended_one_by_one(machine):
    machine.write(".oxagen/workspace.json", '{launch: {sandbox: {allow: ["shh"], network: {allow: ["https://a.b"]}}}}')

    grant, domain = machine.acompose("config", "lint", status=1).stdout.splitlines()
    machine.acompose("config", "set", "launch.sandbox.allow", '["ssh"]')

    assert "unknown grant 'shh'" in grant
    assert "workspace.json: launch.sandbox.network.allow: 'https://a.b' is no network entry" in domain
    assert machine.acompose("config", "lint", status=1).stdout.splitlines() == [domain]


@pytest.mark.parametrize(
    ("reach", "message"),
    [
        ("allow: [shh]", "auditor.yaml: reach.allow: unknown grant 'shh'"),
        ("network:\n    allow:\n      # - example.org", "auditor.yaml: reach: network.allow needs domains"),
    ],
)
def test_a_role_with_a_mistaken_reach_names_its_file_and_does_not_start(machine, reach, message):
    machine.write("~/.agent-compose/roster/person.yaml", "person: mine")
    machine.write(ROLE, f"role: auditor\npurpose: Check.\nreach:\n  {reach}\n")

    assert message in machine.acompose("auditor", "shell", "-c", "true", status=1).stderr


def test_a_lock_on_launch_holds_in_any_letter_case():
    document = {"locked": ["Launch.MCP.callerscope "], "launch": {"mcp": {"callerScope": False}}}

    assert layer_of("user", document).locks(("launch", "mcp", "callerScope"))
