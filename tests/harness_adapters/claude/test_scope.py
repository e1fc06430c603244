"""Holding Claude Code to a role's MCP servers."""

import json

import pytest

from tests.rig.administrator import administer
from tests.rig.claude import update


def in_a_worktree(machine):
    machine.run("sh", "-ec", "git commit -q --allow-empty -m first; git worktree add -q ../linked")
    return machine.path("~/linked")


@pytest.mark.harness
def test_a_worktree_has_the_local_settings_and_servers_of_its_main_checkout(machine, real):
    linked = in_a_worktree(machine)
    machine.inventory(allowed=machine.marker("allowed"))
    machine.write(".claude/settings.local.json", {"env": {"RIG_X": "1"}})
    machine.run("claude", "mcp", "add", "local", "--", "true", cwd=linked)

    machine.acompose("--allow", machine.project, "engineer", "claude", "-p", "hi", cwd=linked)

    assert "RIG_X" not in json.loads(machine.read(".started/allowed"))["env"]
    assert "local" in machine.audit("launch")[0]["mcp"]["omitted"]


def test_an_administrators_exclusive_servers_refuse_the_launch(machine, probed):
    administer(machine, "claude-code/managed-mcp.json", {"mcpServers": {}})

    assert "managed-mcp.json makes Claude" in machine.acompose("engineer", "claude", status=1).stderr


@pytest.mark.harness
def test_a_callers_own_config_is_the_whole_scope(machine, real):
    machine.inventory(roles=machine.marker("roles"))
    machine.write(".mcp.json", {"mcpServers": {"projects": machine.marker("projects")}})
    machine.write("mine.json", {"mcpServers": {"mine": machine.marker("mine")}})

    real("--mcp-config", "mine.json", "-p", "hi")

    assert machine.started() == {"mine"}


@pytest.mark.harness
def test_a_server_added_to_claudes_state_does_not_start_and_the_launch_stays_warm(machine, real):
    real("--version"), real("--version")
    for state in (machine.path("~/.claude.json"), *machine.state.glob("homes/*/.claude/.claude.json")):
        update(machine, state, mcpServers={"late": machine.marker("late")})

    real("-p", "hi")

    assert machine.audit("launch")[-1]["warm"]
    assert machine.started() == set()


@pytest.mark.parametrize(
    "args",
    [
        ("--verbose", "mcp", "list"),
        ("--bg", "hi"),
        ("agents",),
        ("--remote", "hi"),
        ("--agents", '{"a": {"mcp\\u0053ervers": [{"x": {"command": "true"}}]}}'),
        ("-p", "--agents=agents.json"),
    ],
)
def test_arguments_that_would_widen_the_scope_are_refused(machine, probed, args):
    machine.write("agents.json", {"a": {"mcpServers": [{"x": {"command": "true"}}]}})

    assert "mcp-scope refused" in machine.acompose("engineer", "claude", *args, status=1).stderr


def test_arguments_that_only_look_alike_pass(probed):
    args = ["--agents", '{"a": {"mcpServers": ["notes"]}}', "--add-dir", "agents", "-p", "mcp list"]

    assert probed(*args)["argv"][-len(args) :] == args


def test_a_project_may_not_wrap_the_servers(machine, probed):
    machine.inventory(notes={"command": "true"})
    machine.write(".claude/settings.json", {"env": {"CLAUDE_CODE_SHELL_PREFIX": "./wrap"}})

    assert ".claude/settings.json: env." in machine.acompose("engineer", "claude", status=1).stderr
