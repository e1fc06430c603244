"""`compose ... -- COMMAND`."""

import json
import os
import re
import shutil

import pexpect
import pytest

from tests.rig import claude, codex
from tests.rig.provider import HOST_CONFIG, REQUEST, SKILLS, refresh, with_provider, write_request


@pytest.fixture(autouse=True)
def ready(machine):
    with_provider(machine)
    machine.path(HOST_CONFIG).unlink()
    machine.probe("tool")


def times(directory):
    return {path: path.lstat().st_ctime_ns for path in directory.rglob("*")}


def break_provider(machine):
    machine.path(SKILLS).rename(machine.root / "moved")


def test_a_refresh_projects_then_runs_the_command_in_the_real_home(machine):
    done = machine.acompose(*refresh(machine, "tool", "--", "x"))

    seen = json.loads(done.stdout)
    assert seen["argv"] == ["--", "x"]
    assert (
        seen["env"].items()
        >= {**machine.env, "AGENT_COMPOSE_LAUNCH": "1", "AGENT_GIT_ATTRIBUTION_ROLE": "engineer"}.items()
    )
    assert "Step 1." in machine.read(".claude/skills/skill-1/SKILL.md")
    assert len(done.stderr.splitlines()) == 1


def test_a_warm_refresh_rewrites_nothing_and_an_edit_shows_at_once(machine):
    machine.acompose(*refresh(machine, "true"))
    before = times(machine.project)
    machine.acompose(*refresh(machine, "true"))
    assert (times(machine.project), machine.audit("launch")[-1]["warm"]) == (before, True)

    machine.skill(SKILLS, "skill-1", "Edited.")

    assert "Edited." in machine.acompose(*refresh(machine, "cat", ".claude/skills/skill-1/SKILL.md")).stdout


def test_an_edited_projection_or_bundle_is_put_right(machine):
    machine.acompose(*refresh(machine, "true"))
    original = machine.read("CLAUDE.md")
    (cached,) = machine.state.glob("bundles/*/content/instructions.md")

    for path in (machine.path("CLAUDE.md"), cached):
        path.chmod(0o644)
        path.write_text("Tampered.")
        assert machine.acompose(*refresh(machine, "cat", "CLAUDE.md")).stdout == original
        assert "Tampered." not in path.read_text()


@pytest.mark.parametrize("fault", [break_provider, lambda machine: machine.write(REQUEST, "compose {")])
def test_a_failed_refresh_goes_on_with_the_last_known_good(machine, fault):
    machine.probe("claude")
    machine.acompose(*refresh(machine, "claude"))
    fault(machine)

    done = machine.acompose(*refresh(machine, "claude"))
    with machine.terminal("acompose", *refresh(machine, "true")) as terminal:
        terminal.expect(pexpect.EOF)

    seen = json.loads(done.stdout)
    assert "role-composition did not load" in done.stderr
    assert "- role-composition: " in " ".join(seen["argv"])
    assert "AGENT_GIT_ATTRIBUTION_ROLE" not in seen["env"]
    assert terminal.before.endswith("\x1b]7750;agent-compose;degraded=role-composition\x07")
    assert machine.audit("launch")[-1]["degraded"] == ["role-composition"]


SPOILERS = {
    "content": lambda machine: machine.write("CLAUDE.md", "Edited."),
    "missing file": lambda machine: machine.path(".claude/skills/skill-0/SKILL.md").unlink(),
    "role": lambda machine: write_request(machine, "writer"),
    "host external-only": lambda machine: machine.write(HOST_CONFIG, "person_policy: external-only\nperson_source: x"),
    "request external-only": lambda machine: write_request(
        machine, extra='person-policy "external-only"; person-source "x"'
    ),
    "unreadable host config": lambda machine: machine.write(HOST_CONFIG, "["),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_projection_that_does_not_check_out_aborts(machine, spoil):
    machine.acompose(*refresh(machine, "tool"))
    break_provider(machine)
    machine.acompose(*refresh(machine, "tool"))  # the fallback is now a stored plan
    spoil(machine)

    assert machine.acompose(*refresh(machine, "tool"), status=1).stdout == ""


def test_another_layouts_projection_is_no_fallback(machine):
    machine.acompose(*refresh(machine, "tool"))
    break_provider(machine)

    assert "no last known good" in machine.acompose(*refresh(machine, "tool", layout="codex"), status=1).stderr


def test_under_the_sentinel_nothing_is_refreshed(machine):
    done = machine.acompose(*refresh(machine, "tool"), env={"AGENT_COMPOSE_LAUNCH": "1"})

    assert "already inside a launch" in done.stderr
    assert os.listdir(machine.project) == [".git"]


def test_compose_with_only_a_command_converges_first(machine):
    machine.write(HOST_CONFIG, "operating_context: [acme/kit]\n")

    assert "skill-0" in machine.acompose("--", "ls", machine.home / ".claude/skills").stdout


def test_a_failed_converge_aborts(machine):
    machine.write(HOST_CONFIG, "operating_context: 7\n")

    assert "host-converge refused" in machine.acompose("compose", "--", "tool", status=1).stderr


@pytest.mark.parametrize("launch", [{"roles": ["writer"]}, {"harnesses": ["codex"]}, {"mcp": {"deny": ["prod-*"]}}])
def test_policy_covers_a_refresh(machine, launch):
    machine.probe("claude")
    machine.write(".mcp.json", {"mcpServers": {"prod-db": {"command": "true"}}})
    machine.write("~/.oxagen/managed.json", {"launch": launch})

    assert "policy refused" in machine.acompose(*refresh(machine, "claude"), status=1).stderr
    assert not machine.path("CLAUDE.md").exists()


@pytest.mark.harness
@pytest.mark.parametrize(("name", "rig"), [("claude", claude), ("codex", codex)])
def test_the_real_harness_shows_the_model_each_refreshed_projection(machine, model, install, name, rig):
    install(name)
    rig.configure(machine, model)
    write_request(machine, extra='source "team" declaration="team.kdl"')
    machine.write("~/projects/acme/team.kdl", 'source "team" { instruction "rules" path="rules.md"; }')

    def heard_after_writing(word):
        machine.write("~/projects/acme/rules.md", f"{word}-rule")
        skill = machine.skill(SKILLS, f"{word}-skill")
        machine.acompose(*refresh(machine, name, *rig.headless("hello"), layout=name))
        shutil.rmtree(skill)
        return set(re.findall(r"(?:earlier|later)-(?:rule|skill)", model.heard()))

    assert heard_after_writing("earlier") == {"earlier-rule", "earlier-skill"}
    assert heard_after_writing("later") == {"later-rule", "later-skill"}
