"""`--dry-run`, `--spec-out` and `whoami`."""

import json
import os
from pathlib import Path

import pytest

from supervisor.base.environment import SEAT
from tests.rig.provider import HOST_CONFIG, with_provider


@pytest.fixture(autouse=True)
def ready(machine):
    machine.inventory(notes=machine.marker("notes"), wiki=machine.marker("wiki", "writer"))
    machine.probe("claude")


def test_a_dry_run_shows_what_the_launch_then_does(machine):
    shown = machine.json("--dry-run", "--json", "engineer", "claude")
    assert machine.audit() == []
    assert not (machine.state / "homes").exists()

    seen = machine.json("engineer", "claude")

    assert shown["argv"] == ["claude", *seen["argv"]]
    assert shown["mcp"] == {"selected": ["notes"], "omitted": ["wiki"]}
    # The seat's description is named by its content, and only a real launch lays out the servers' sandboxes.
    assert os.path.dirname(shown["env_set"].pop(SEAT)) == os.path.dirname(seen["env"][SEAT])
    assert seen["env"].items() >= shown["env_set"].items()


def test_a_dry_run_leaves_the_workspace_and_the_home_alone(machine):
    with_provider(machine)

    shown = machine.acompose("--dry-run", "--repo-scope", "engineer", "claude").stdout

    assert "agent-compose mcp tag wiki engineer" in shown
    assert os.listdir(machine.project) == [".git"]
    assert [path.name for path in machine.path("~/.claude").iterdir()] == ["settings.json"]


def test_a_spec_for_a_prepared_home(machine):
    home = machine.root / "prepared"
    home.mkdir()
    machine.write(HOST_CONFIG, "nope: 1\n")

    done = machine.acompose("--spec-out=spec.json", "engineer", "claude", env={"AGENT_COMPOSE_RUNTIME_HOME": home})

    spec = json.loads(machine.read("spec.json"))
    assert done.stdout == ""
    assert (spec["format"], spec["harness"], spec["runtime_home"]) == (
        "agent-compose.launch-spec.v1",
        "claude",
        str(home),
    )
    assert json.loads(Path(spec["bundle_dir"], "manifest.json").read_text())["role"] == "engineer"
    assert spec["env_set"]["AGENT_COMPOSE_SESSION_BUNDLE"] == spec["bundle_dir"]
    assert "AGENT_COMPOSE_RUNTIME_HOME" in spec["env_unset"]
    assert "person" in spec["degraded"]
    assert spec["projected"] == len([path for path in (home / ".claude").rglob("*") if path.is_file()])


def test_a_spec_for_a_staged_home_carries_its_variables(machine):
    machine.acompose("--spec-out", "spec.json", "engineer", "claude")

    spec = json.loads(machine.read("spec.json"))
    assert "HOME" not in spec["env_set"] and not spec["runtime_home"]
    assert Path(spec["env_set"]["CLAUDE_CONFIG_DIR"], "CLAUDE.md").is_file()


def test_no_composition_means_no_spec(machine):
    machine.acompose(
        "--spec-out", "spec.json", "engineer", "claude", env={"AGENT_COMPOSE_MODEL_TIER": "tiny"}, status=1
    )

    assert not machine.path("spec.json").exists()


def test_a_seat_knows_who_it_is(machine):
    script = "agent-compose whoami; acompose statusline; acompose statusline --subagent"

    *rows, line, subagent = machine.acompose(
        "reviewer", "shell", "-c", script, input='{"tasks": [{"id": "t"}]}'
    ).stdout.splitlines()

    assert rows[0].split() == ["role", "reviewer"]
    assert "Reviewer" in line
    assert json.loads(subagent) == {"id": "t", "content": line}
    assert "not inside a seat" in machine.acompose("whoami", status=1).stderr


def test_a_seat_started_from_a_spec_still_finds_the_real_policy(machine):
    machine.write("~/.oxagen/managed.json", {"launch": {"roles": ["engineer"]}})
    home = machine.write("~/prepared/file", "").parent
    machine.acompose("--spec-out", "spec.json", "engineer", "claude", env={"AGENT_COMPOSE_RUNTIME_HOME": home})
    env = json.loads(machine.read("spec.json"))["env_set"] | {"HOME": home}

    assert "policy refused" in machine.acompose("operator", "claude", env=env, status=1).stderr
