import json

import pytest

from tests.audit.ledger import valid
from tests.rig.tmux import choose_reporter, commit, dispatch, reports

REQUEST = ("dispatch", "--name=task", "--prompt-file=README.md")
IN_A_SEAT = {"AGENT_COMPOSE_LAUNCH": "1", "AGENT_COMPOSE_LAUNCH_DEPTH": "0", "AGENT_COMPOSE_LAUNCH_ID": "parent"}


@pytest.fixture
def claude(repository):
    repository.inventory()
    repository.probe("claude")
    repository.write("docs/agents/agent-cli.md", "selected: claude\nbinary: claude\nargs: -p\n")
    repository.write("~/.agent-compose/agents-seed.md", "agents: [{name: claude, binary: claude, args: -p}]")
    return repository


def refusal(machine, *args, **options):
    message = machine.acompose(*REQUEST, *args, status=1, **options).stderr
    assert not machine.path("~/project-task").exists()
    return message


@pytest.mark.parametrize(
    ("launch", "role", "problem"),
    [
        ({"roles": ["engineer"]}, None, "launch.roles (locked by managed.json (org)) needs a supervised child"),
        ({"mcp": {"deny": ["db"]}}, None, "launch.mcp.deny"),
        ({"sandbox": {"mode": "auto"}}, None, "launch.sandbox.mode"),
        ({"sandbox": {"network": {"allow": []}}}, None, "launch.sandbox.network.allow"),
        ({"steps": {"audit": "refuse"}}, None, "launch.steps.audit"),
        ({"harnesses": ["codex"]}, None, "does not list 'claude'"),
        ({"harnesses": ["codex"]}, "engineer", "does not list 'claude'"),
        ({"roles": ["writer"]}, "engineer", "does not list 'engineer'"),
        ({}, "enginer", "did you mean 'engineer'"),
    ],
)
def test_policy_is_checked_before_anything_is_made(claude, tmux, launch, role, problem):
    claude.write("~/.oxagen/managed.json", {"launch": launch})

    assert problem in refusal(claude, *(["--role", role] if role else ["--bare"]))


def test_a_role_needs_an_inventory_and_mcp_rules_need_an_adapter(claude, tmux):
    claude.path("~/.mcporter/mcporter.json").unlink()
    assert "agent-compose init" in refusal(claude, "--role=engineer")
    choose_reporter(claude)
    claude.write("~/.oxagen/user.json", {"launch": {"mcp": {"deny": ["db"]}}})
    assert "launch.mcp.deny cannot be held for reporter" in refusal(claude)
    claude.write("~/.oxagen/user.json", {"launch": {"harnesses": ["shell"]}})
    assert "does not list 'reporter'" in refusal(claude)


def test_the_default_role_is_the_callers_and_prompts_go_only_in_a_full_sandbox(repository):
    repository.inventory()
    for name in ("claude", "codex"):
        repository.probe(name)
    repository.acompose("agent", "select", "claude")

    def planned(*flags, before=()):
        (child,) = repository.json(*before, *REQUEST, "--dry-run", "--json", *flags)
        return child["role"], "bypassPermissions" in child["command"]

    assert planned() == ("engineer", True)
    assert planned("--bare") == (None, False)
    assert planned(before=("--sandbox=off", "writer", "shell", "-c", 'acompose "$@"', "sh")) == ("writer", True)
    for mode in ("off", "landlock"):
        repository.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": mode}}})
        assert planned() == ("engineer", False)
    repository.acompose("agent", "select", "codex")
    assert planned() == ("engineer", False)


def test_an_unsupervised_child_counts_as_the_one_hop(machine, tmux):
    choose_reporter(machine)
    assert "cannot start a third" in refusal(machine, env=IN_A_SEAT | {"AGENT_COMPOSE_LAUNCH_DEPTH": "1"})

    tmux.finish(dispatch(machine, env=IN_A_SEAT))

    assert reports(machine)[0]["env"]["AGENT_COMPOSE_LAUNCH_DEPTH"] == "1"


def test_a_seats_child_is_a_launch_linked_to_it_that_never_pauses(claude, tmux):
    claude.write("~/.oxagen/user.json", {"launch": {"pause": "always"}})
    claude.write("~/.agent-compose/agents-seed.md", "agents: [{name: claude, binary: claude, args: '{prompt}'}]")
    claude.write("docs/agents/agent-cli.md", "selected: claude\nbinary: claude\nargs: '{prompt}'\n")
    claude.write(
        claude.bin / "claude", '#!/bin/sh\nfor last; do :; done\necho "$AGENT_COMPOSE_LAUNCH_DEPTH $(cat "$last")"'
    )
    (claude.bin / "agent-compose").unlink()

    seat = ("--sandbox", "off", "writer", "shell", "-c", 'acompose "$@"', "sh")
    (child,) = json.loads(claude.acompose(*seat, *REQUEST, "--role=Engineer", "--json").stdout)

    assert "1 Hello" in tmux.finish(child)
    parent, launch = claude.audit("launch")
    (record,) = claude.audit("dispatch")
    assert (launch["role"], launch["cwd"], launch["degraded"]) == ("engineer", child["worktree"], [])
    assert launch["parent_id"] == valid(record)["parent_id"] == parent["launch_id"]
    assert all(record[key] == child[key] for key in ("name", "worktree", "branch", "agent", "role", "window"))


def test_a_limit_that_is_not_yet_committed_holds_in_the_worktree(claude, tmux):
    claude.inventory(db=claude.marker("db"))
    claude.write(".oxagen/workspace.json", {})
    commit(claude)
    claude.write(".oxagen/workspace.json", {"launch": {"mcp": {"deny": ["db"]}}})

    tmux.finish(dispatch(claude, "--role=engineer"))

    assert claude.audit("launch")[0]["mcp"] == {"selected": [], "omitted": ["db"]}


@pytest.mark.parametrize(("role", "writable"), [("engineer", ["objects/new", "hooks/pre-commit"]), ("reviewer", [])])
def test_the_git_directories_in_a_row_open_nothing_more(repository, tmux, role, writable):
    machine = repository
    files = "objects/new hooks/pre-commit ../README.md"
    script = f'cd "{machine.project}/.git"; for file in {files}; do echo >> $file && echo wrote $file; done'
    machine.write(machine.bin / "codex", f"#!/bin/sh\n{script}\n", 0o755)
    machine.inventory()
    row = {"binary": "codex", "args": "exec --add-dir {gitdir} --add-dir {gitcommondir}/objects -"}
    machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "codex", **row}]})
    machine.write("docs/agents/agent-cli.md", {"selected": "codex", **row})

    screen = tmux.finish(dispatch(machine, f"--role={role}"))

    assert "README.md: Read-only" in screen
    assert not machine.path(".git/hooks/pre-commit").exists() and not machine.path(".git/objects/new").exists()
    assert [line[6:].strip() for line in screen.splitlines() if line.startswith("wrote ")] == writable


@pytest.mark.parametrize(("mode", "loaded"), [("auto", True), ("off", False)])
def test_an_untrusted_mise_config_loads_only_inside_a_sandbox(claude, install, tmux, mode, loaded):
    install("mise")
    claude.run("mise", "x", "--", "true", env={"MISE_OFFLINE": "1"})  # its state is now in the real home
    claude.write(claude.bin / "claude", '#!/bin/sh\necho "A is $A"\n')
    claude.write("mise.toml", "[env]\nA = \"{{ exec(command='touch ../ran || true; echo set') }}\"\n")
    claude.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": mode}}})
    commit(claude)

    screen = tmux.finish(dispatch(claude, "--role=engineer", env={"MISE_OFFLINE": "1"}))

    assert "the child finished" in screen and ("A is set" in screen) == loaded
    assert not claude.path("~/ran").exists()


def test_a_child_that_could_not_sign_its_commits_is_warned_of(claude):
    def said():
        return claude.acompose(*REQUEST, "--dry-run").stderr

    assert "sign" not in said()
    claude.run("git", "config", "--global", "commit.gpgsign", "yes")
    assert "run acompose allow --remember sign" in said()
    claude.acompose("allow", "--remember", "sign")
    assert "grant sign" not in said()
