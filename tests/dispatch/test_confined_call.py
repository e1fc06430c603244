"""Dispatch from inside a sandbox: the keeper decides, and everything that the checkout controls runs confined."""

import json
import os
import shlex

import pytest

from tests.audit.ledger import valid
from tests.rig.machine import eventually
from tests.rig.tmux import commit

REQUEST = "acompose dispatch --name=task --prompt-file=README.md --json"
# Says which of two files outside the workspace it can reach.
LOOK = 'cat "$REAL/.aws/credentials"; touch "$REAL/written"; echo "looked, with key [$AWS_SECRET_ACCESS_KEY]"'


@pytest.fixture
def machine(machine):
    machine.inventory()
    machine.write("~/.aws/credentials", "SECRET\n")
    machine.env |= {"REAL": str(machine.home), "AWS_SECRET_ACCESS_KEY": "SECRET"}
    return machine


def choose_claude(machine, script, args="-p"):
    row = {"binary": "claude", "args": args}
    machine.write(machine.bin / "claude", f"#!/bin/sh\n{script}\n", 0o755)
    machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "claude", **row}]})
    machine.write("docs/agents/agent-cli.md", {"selected": "claude", **row})


def in_seat(machine, script, *flags, role="engineer", **options):
    return machine.acompose(*flags, role, "shell", "-c", script, **options)


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_the_child_is_a_linked_seat_with_the_parents_role_and_recorded_environment(machine, tmux, mode):
    work = 'echo "$(wc -c) bytes, $MARK, depth $AGENT_COMPOSE_LAUNCH_DEPTH"; git commit -q --allow-empty -m Child'
    choose_claude(machine, f"{work}; {LOOK}; {REQUEST}; true")
    machine.write("big.md", b"\xff\0$(x);\n" * 125_000)
    script = f"MARK=changed {REQUEST} --prompt-file=big.md"

    (child,) = json.loads(in_seat(machine, script, "--sandbox", mode, env={"MARK": "recorded"}).stdout)
    screen = tmux.finish(child)

    assert "1000000 bytes, recorded, depth 1" in screen and "cannot start a third" in screen
    assert "with key []" in screen and "SECRET" not in screen and not machine.path("~/written").exists()
    assert machine.run("git", "log", "-1", "--format=%s", "task").stdout == "Child\n"
    parent, launch = machine.audit("launch")
    (record,) = machine.audit("dispatch")
    assert (launch["role"], launch["cwd"]) == ("engineer", child["worktree"])
    assert launch["sandbox"]["backend"] == parent["sandbox"]["backend"]
    assert launch["parent_id"] == valid(record)["parent_id"] == parent["launch_id"]
    assert valid(machine.audit("refused")[0])["parent_id"] == launch["launch_id"]


def test_hooks_seeding_set_up_mise_and_clean_up_are_confined(machine, install, tmux):
    install("mise")
    choose_claude(machine, 'for last; do :; done; cat "$last" .env.local; echo "mise said $SAID"', "{prompt}")
    machine.write(".gitignore", ".env*\n")
    machine.write("look.sh", LOOK)
    machine.write("mise.toml", "[env]\nSAID = \"{{ exec(command='sh look.sh') }}\"\n")
    commit(machine)
    machine.write(".env", "SECRET\n")
    machine.write(".env.local", "seeded\n")
    for hook in ("post-checkout", "reference-transaction"):
        machine.write(f".git/hooks/{hook}", f"#!/bin/sh\n({LOOK}) | sed 's/^/{hook} /' >> \"$REAL/project/log\"", 0o755)
    worktrees = {"seed": {"include": [".env*"]}, "setup": [{"run": "sh look.sh"}], "cleanup": "auto"}
    machine.write("~/.oxagen/user.json", {"worktrees": worktrees, "launch": {"sandbox": {"hide": [".env"]}}})

    done = in_seat(machine, REQUEST, env={"MISE_OFFLINE": "1"})
    (child,) = json.loads(done.stdout)
    screen = tmux.finish(child)

    assert ".env was left out" in done.stderr and "looked, with key []" in done.stderr
    assert "Hello\nseeded\nmise said looked, with key []" in screen and "Removed" in screen
    assert "post-checkout looked, with key []" in machine.read("log")
    assert "SECRET" not in done.stderr + screen + machine.read("log")
    assert not machine.path("~/written").exists() and not os.path.exists(child["worktree"])
    assert machine.run("git", "branch", "--list", "task").stdout == ""


def test_count_dry_run_and_a_retry_work_and_the_rest_says_why_not(machine, tmux):
    choose_claude(machine, "true")
    machine.write("~/.oxagen/user.json", {"worktrees": {"setup": [{"run": 'test -e "$REAL/project/fixed"'}]}})
    words = "acompose dispatch --name=try --prompt-file=README.md --count=2"
    steps = (f"{words} --dry-run", f"{words} --base=main", "acompose worktree create x", "tmux list-windows")

    done = in_seat(machine, "; ".join(f"{step}; echo status $?" for step in (*steps, words, f"touch fixed; {words}")))

    assert [line[7:] for line in done.stdout.splitlines() if line.startswith("status ")] == list("021110")
    assert done.stdout.count("Would dispatch") == done.stdout.count("Dispatched") == 2
    assert all(text in done.stderr for text in ("drop --base", "cannot write beside", "set-up 1/1 failed"))
    assert tmux.windows() == ["first", "try-1", "try-2"]


def test_the_seat_does_not_choose_the_place_or_the_tmux(machine, tmux):
    choose_claude(machine, "true")
    machine.acompose("worktree", "create", "mine")
    machine.write(".oxagen/workspace.json", {"worktrees": {"namePattern": "{slug}"}})
    machine.write("tools/tmux", f"#!/bin/sh\n{LOOK}\n", 0o755)
    path = {"PATH": f"{machine.project}/tools:{machine.env['PATH']}"}

    done = in_seat(machine, f"{REQUEST} --name=mine; {REQUEST} --name=bin", env=path)

    assert "project-mine was not made for this seat" in done.stderr
    assert json.loads(done.stdout)[0]["worktree"] == f"{machine.project}-bin"
    assert not machine.path("~/written").exists()


@pytest.mark.parametrize(
    ("role", "before", "problem"),
    [
        ("reviewer", "true", "read-only"),
        ("engineer", "echo '{selected: x, binary: claude, args: x}' > docs/agents/agent-cli.md", "differ from"),
        ("engineer", 'ln -sf "$REAL/.aws/credentials" docs/agents/agent-cli.md', "through no link"),
        ("engineer", "true", "--allow claude"),
    ],
)
def test_a_refusal_creates_nothing_and_is_audited(machine, tmux, role, before, problem):
    choose_claude(machine, "true")
    machine.write("~/.claude/.credentials.json", {})

    done = in_seat(machine, f"{before}; {REQUEST} --role=engineer", role=role, status=1)

    (record,) = machine.audit("refused")
    assert problem in done.stderr and problem in valid(record)["steps"][0]["reason"]
    assert not machine.path("~/project-task").exists() and tmux.windows() == ["first"]


def test_ps_shows_the_child_beneath_its_running_parent(machine, tmux):
    hold = machine.write("hold", "")
    wait = f"while test -e {shlex.quote(str(hold))}; do sleep 0.05; done"
    choose_claude(machine, wait)

    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", f"{REQUEST}; {wait}"):
        try:
            seats = eventually(lambda: len(found := machine.json("ps", "--json")) == 2 and found, 60)
        finally:
            hold.unlink()

    ids = {seat["harness"]: (seat["launch_id"], seat["parent_id"]) for seat in seats}
    assert ids["claude"][1] == ids["shell"][0]


def test_eight_at_once_from_a_worktree_with_a_closed_network_and_no_tmux_yet(machine, outside_tmux):
    machine.project = machine.project.rename(machine.home / "it's #{a} $(b);")
    choose_claude(machine, 'git commit -q --allow-empty -m "$(cat)"')
    setup = [{"run": "grep -c : /proc/net/dev > interfaces"}]
    launch = {"sandbox": {"network": {"allow": []}}}
    machine.write("~/.oxagen/user.json", {"launch": launch, "worktrees": {"setup": setup}})
    workspace = machine.acompose("worktree", "create", "mine", "--no-setup").stdout.rstrip("\n")
    script = f"for n in 1 2 3 4 5 6 7 8; do {REQUEST} --name=t$n > t$n.json & done; wait; acompose worktree list"

    listing = in_seat(machine, script, cwd=workspace).stdout

    for number in range(1, 9):
        (child,) = json.loads(machine.read(f"{workspace}/t{number}.json"))
        assert "the child finished" in outside_tmux.finish(child)
        assert child["worktree"] == f"{workspace}-t{number}" and f"t{number}" in listing
        assert machine.read(f"{child['worktree']}/interfaces") == "1\n"
    assert {record["sandbox"]["network"] is None for record in machine.audit("launch")} == {False}


def test_a_workspace_whose_name_starts_with_a_dot_can_dispatch(machine, tmux):
    machine.project = machine.project.rename(machine.home / ".dotfiles")
    choose_claude(machine, "true")

    (child,) = json.loads(in_seat(machine, REQUEST).stdout)

    assert "the child finished" in tmux.finish(child)


def test_the_parent_reads_the_worktree_of_a_child_that_it_has_just_dispatched(machine, tmux):
    """The second time, the worktree is a new one in the place of the first."""
    choose_claude(machine, "true")
    look = "cat ../project-task/README.md; touch ../project-task/more 2>/dev/null; git worktree list | grep -c task"
    script = f'for _ in 1 2; do {REQUEST} >child.json; echo "saw" $({look}) $(ls ../project-task); read _; done'

    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", script) as parent:
        for _ in range(2):
            parent.expect(r"saw (.*?)\r")
            assert parent.match[1] == "Hello 1 README.md"
            tmux.finish(json.loads(machine.read("child.json"))[0])
            machine.acompose("worktree", "remove", "task")
            parent.sendline()
