import json
from functools import reduce

import pytest

from policies.config.layers import layer_of
from policies.errors import BadInput
from policies.sandbox.terms import check_grant
from supervisor.config.limit_checks import limit_mistakes, reach_mistakes

ROLE = "~/.agent-compose/roster/roles/auditor.yaml"


@pytest.mark.parametrize("path", [" .env", "$HOME/secrets", "*.{pem,key}", "\u201c.env\u201d"])
def test_a_hide_that_would_match_nothing_is_a_mistake(path):
    (mistake,) = reach_mistakes({"hide": [".env", "~/my[ ]notes/*.pem", "a/{x}", path]}, "f: reach")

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


def launch(key, entries):
    return reduce(lambda value, name: {name: value}, reversed(["launch", *key.split(".")]), entries)


@pytest.mark.parametrize(
    "typed", ["A B", "A,B", "A, B,", "A; B", "A|B", "[A, B]", '["A", "B"]', "'A' 'B'", "- A\n- B", "{A,B}", '"A B"']
)
@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("roles", ["engineer", "writer"]),
        ("harnesses", ["claude", "codex"]),
        ("mcp.deny", ["prod-*", "staging-*"]),
        ("sandbox.hide", [".env", "~/.x/*.pem"]),
        ("sandbox.allow", ["~/data", "gh"]),
        ("sandbox.network.allow", ["a.test", "*.b.test:443"]),
    ],
)
def test_a_list_typed_into_one_entry_is_answered_with_its_right_spelling(key, names, typed):
    (mistake,) = limit_mistakes(launch(key, [typed.replace("A", names[0]).replace("B", names[1])]), "f")

    assert mistake.startswith(f"f: launch.{key}: ") and f"write {json.dumps(names)}" in mistake
    assert not list(limit_mistakes(launch(key, names), "f"))


@pytest.mark.parametrize(
    ("key", "entry", "advice"),
    [
        *(("mcp.deny", each, 'write ["prod-*"]') for each in ('"prod-*"', "- prod-*", "[prod-*]", "\u200bprod-*")),
        ("mcp.deny", "", "is empty"),
        ("harnesses", "cluade", "did you mean 'claude'"),
        ("harnesses", "Claude", "did you mean 'claude'"),
        ("roles", "eng*", "in full"),
        ("sandbox.hide", "~/my notes", '"~/my[ ]notes" if it is one name'),
        ("sandbox.hide", "~/my\\ notes", '"~/my[ ]notes" if it is one name'),
        ("sandbox.hide", "${HOME}/x", 'write ["~/x"]'),
        ("sandbox.hide", "!.env.example", "no exceptions"),
        *(("sandbox.network.allow", each, "0 to 255") for each in ("10.0.0.256", "10.0.0", "010.0.0.1")),
        ("sandbox.network.allow", "https://a.test/x", 'write ["a.test"]'),
        ("sandbox.network.allow", ".a.test", 'write ["*.a.test"]'),
        ("sandbox.allow", "net:10.0.0.256", "0 to 255"),
        ("sandbox.allow", "https://a.test", "net:a.test"),
        ("sandbox.allow", "~/data/*", "no pattern"),
        ("sandbox.allow", "read:~/data/*", "no pattern"),
        ("sandbox.allow", "read:$HOME/data", "only ~/ is expanded"),
        ("sandbox.allow", "env:A, env:B", 'write ["env:A", "env:B"]'),
        *(("sandbox.allow", each, "one variable's name") for each in ("env:", "env:$A", "env:A=b", "env:A_*")),
        ("sandbox.allow", "$A_TOKEN", "write env:A_TOKEN"),
        ("sandbox.allow", "Read:~/data", "lower case"),
        ("sandbox.hide", "$A, $B", 'write ["$A", "$B"]'),
        ("sandbox.hide", "env:A", "write $A"),
    ],
)
def test_an_entry_that_matches_nothing_is_a_mistake(key, entry, advice):
    (mistake,) = limit_mistakes(launch(key, [entry]), "f")

    assert advice in mistake


@pytest.mark.parametrize(
    ("key", "entries"),
    [
        ("harnesses", ["gemini", "shell"]),
        ("roles", ["Engineer", "only-elsewhere"]),
        ("mcp.deny", ["PROD", "*", "my[ ]server", "db[12]", "[ab]x[cd]"]),
        ("sandbox.hide", ["bob's", "a[,]b", "-x", "[Ss]ecrets/", "**/*.pem", "données", "$A_TOKEN"]),
        ("sandbox.allow", ["~/My Documents/a, b", "GH", "net:[::1]:80", "../x", "read:~", "read:~/My Notes", "env:A"]),
        ("sandbox.network.allow", ["*", "Example.COM.", "10.0.0.1:80", "[::1]", "::1", "1password.com"]),
    ],
)
def test_entries_that_can_match_pass(world, key, entries):
    assert not list(limit_mistakes(launch(key, entries), "f", world()))


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("mcp.deny", '["prod-* staging-*"]', 'write ["prod-*", "staging-*"]'),
        ("sandbox.hide", ".env .env.local", 'write [".env", ".env.local"]'),
        ("roles", '["enginer"]', "did you mean 'engineer'"),
    ],
)
def test_set_refuses_a_limit_that_matches_nothing(machine, key, value, advice):
    assert advice in machine.acompose("config", "set", f"launch.{key}", value, status=1).stderr
    assert not machine.path(".oxagen").exists()


def test_stored_mistakes_fail_closed_and_lint_names_them(machine):
    files = [".env", ".env.local", "my notes", "your notes", "a.pem", "b.key"]
    for name in (*files, "open"):
        machine.write(name, f"{name}\n")
    machine.inventory(**{name: machine.marker(name) for name in ("prod-db", "staging-db", "notes")})
    hide = [".env .env.local", "my notes", "your[ ]notes"]
    machine.write("~/.oxagen/user.json", {"launch": {"mcp": {"deny": ["prod-* staging-*"]}, "sandbox": {"hide": hide}}})
    machine.write("~/.agent-compose/roster/person.yaml", "person: mine")
    machine.write(ROLE, "role: auditor\npurpose: Check.\nreach:\n  hide: ['*.pem, *.key']\n")

    seat = machine.acompose("auditor", "shell", "-c", 'cat "$@"; true', "sh", *files, "open")
    omitted = machine.json("mcp", "list", "--role", "auditor", "--json")["omitted"]
    problems = machine.json("config", "lint", "--json", status=1)["problems"]

    assert seat.stdout == "open\n"
    assert 'write [".env", ".env.local"]' in seat.stderr and 'write ["*.pem", "*.key"]' in seat.stderr
    assert [each["name"] for each in omitted] == ["prod-db", "staging-db"]
    assert len(problems) == 4 and "auditor.yaml: reach.hide" in problems[-1]


def test_a_stored_hide_that_cannot_be_read_refuses_until_it_is_mended(machine):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"hide": ["$SECRETS/x"]}}})

    assert "starts with a variable" in machine.acompose("engineer", "shell", "-c", "true", status=1).stderr
    machine.acompose("config", "set", "launch.sandbox.hide", '["~/x"]', "--scope", "user")
    machine.acompose("engineer", "shell", "-c", "true")


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("https://me:password@Site.invalid/page", "net:site.invalid"),
        ("http://localhost:8080", "net:localhost:8080"),
        ("site.invalid", "net:site.invalid"),
        ("localhost:5432", "net:localhost:5432"),
        ("@pypi", "net:@pypi"),
        ("3000", "port:3000"),
    ],
)
def test_a_host_or_port_without_its_prefix_is_told_the_word(word, meant):
    with pytest.raises(BadInput) as refusal:
        check_grant(word, ())

    assert f"write {meant}" in str(refusal.value) and "password" not in str(refusal.value)
