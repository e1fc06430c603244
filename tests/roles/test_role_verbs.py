"""`role`, `catalog` and `overlay`, through the installed command."""

import re

import pytest

from tests.rig.composer import compose, crew, files_in


def test_a_new_role_is_listed_shown_and_composed_at_once(machine):
    machine.acompose("role", "new", "Auditor", "--derives", "reviewer", "--purpose", "Find: #1 faults, 'all'.")

    listed = machine.acompose("role", "list").stdout
    assert re.search(r"auditor +Find: #1 faults, 'all'\. \(read-only", listed)
    assert "engineer" in listed
    shown = machine.json("role", "show", "auditor", "--json")
    assert shown["reach"] == {"workspace": "read"}
    assert shown["skills"] == list(compose(machine, "auditor").skills)
    assert "Give the verdict first" in compose(machine, "auditor").instructions
    assert "workspace: read" in machine.acompose("role", "show", "auditor").stdout


def test_a_new_role_launches_with_what_was_then_written(machine):
    machine.inventory()
    machine.acompose("role", "new", "tester")
    skill = machine.state / "roster/data/role-tester/SKILL.md"
    launch = ("tester", "shell", "-c", 'cat "$AGENT_COMPOSE_SESSION_HOME/.agents/AGENTS.md"')
    assert "Your role: tester" in machine.acompose(*launch).stdout

    skill.write_text(skill.read_text() + "Break it on purpose.\n")

    assert "Break it on purpose." in machine.acompose(*launch).stdout


def test_a_new_role_goes_into_the_package_that_launches_read(machine):
    root = crew(machine, "sectioned")

    machine.acompose("role", "new", "tester")

    assert (root / "data/role-tester/role.yaml").is_file()
    assert compose(machine, "tester").identity.role == "tester"


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (("new", "engineer"), 1, "already exists"),
        (("new", "../up"), 2, "cannot name a role"),
        (("new", "x", "--purpose", "caf\udce9"), 2, "not UTF-8"),
        (("new", "x", "--derives", "reviwer"), 1, "did you mean 'reviewer'"),
        (("show", "enginer"), 1, "did you mean 'engineer'"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(machine, args, status, message):
    (line,) = machine.acompose("role", *args, status=status).stderr.splitlines()

    assert message in line
    assert not files_in(machine.state)


def test_the_catalog_is_what_aterm_reads(machine):
    root = crew(machine)
    (machine.state / "agent-compose.yaml").unlink()

    catalog = machine.json("catalog", "roles", "--person-source", root, "--json")

    assert catalog["format"] == "agent-compose.catalog.v1"
    scribe, editor = catalog["items"]
    assert scribe["identity"] == {"name": "Wren", "alternates": ["Jenny"]}
    assert scribe["seats"][1] == {"key": "codex", "harness": "codex", "name": "Finch", "tier": "frontier"}
    assert (scribe["slug"], scribe["personalities"], scribe["archived"]) == ("scribe", ["calm"], False)
    assert [seat["harness"] for seat in editor["seats"]] == ["claude", "codex", "goose", "opencode", "gemini", "pi"]
    assert re.fullmatch("#[0-9a-f]{6}", editor["favorite_color"])


def test_the_overlay_is_what_aterm_reads(machine):
    crew(machine)

    overlay = machine.json("overlay", "--role", "docs", "--seat", "codex", "--json")

    expected = {
        "format": "agent-compose.overlay.v1",
        "schema_version": 1,
        "person": "crew",
        "role": "docs",
        "expression": "available",
        "annotation": "Finch (Scribe)",
        "favorite_color": "#4fa3c7",
        "outro": {"clean": "Filed.", "failure": "Unfiled."},
    }
    assert expected.items() <= overlay.items()
    assert (overlay["seat"]["harness"], overlay["seat"]["name"]) == ("codex", "Finch")
    assert overlay["personalities"][0]["emblem"] == {"names": ["buoy"], "emoji": "🛟"}
    assert "did you mean 'codex'" in machine.acompose("overlay", "--role", "docs", "--seat", "codx", status=1).stderr
