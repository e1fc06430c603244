"""From a task to a tested merge, with no tmux and no terminal."""

import os
import re

import psutil
import pytest

from tests.rig.machine import eventually

# It runs its prompt as a script. A further message is kept, and makes it mend the answer.
AGENT = """#!/bin/sh
if [ "$2" = again ]; then cp "$1" told; echo 42 >answer; else sh "$1"; fi
git add --all && git commit --quiet --message "By $AGENT_COMPOSE_CHILD"
"""
TASK = """echo "$PORT $AGENT_COMPOSE_PORTS" >ports
case $AGENT_COMPOSE_CHILD in *-1) echo 41 >answer ;; *-2) echo two >>notes ;; *-3) echo 43 >answer; seq 5 >more ;; esac
"""


@pytest.fixture
def dispatch(project, machine):
    machine.write(machine.bin / "scripted", AGENT, 0o755)
    row = {"binary": "scripted", "args": "{prompt}"}
    machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "scripted", "resume": ["again"], **row}]})
    project.commit_in(machine.project, {"docs/agents/agent-cli.md": {"selected": "scripted", **row}})

    def start(task, *flags):
        return machine.json("dispatch", "--name=task", "--prompt-file=-", "--wait", "--json", *flags, input=task)

    return start


def processes_of(machine):
    def is_there(process):
        try:
            return process.pid != os.getpid() and process.environ().get("HOME") == str(machine.home)
        except psutil.Error:
            return False

    return list(filter(is_there, psutil.process_iter()))


def test_three_attempts_land_the_green_one_and_leave_nothing(project, machine, dispatch):
    tmux_was_run = machine.root / "tmux-was-run"
    machine.write(machine.bin / "tmux", f"#!/bin/sh\ntouch {tmux_was_run}; exit 1\n", 0o755)

    children = dispatch(TASK, "--count=3")
    ports = [project.git("show", f"task-{number}:ports") for number in (1, 2, 3)]
    green, loser = project.git("rev-parse", "task-2"), project.git("rev-parse", "task-3")
    said = machine.acompose("land", "task").stdout

    assert [child["state"] for child in children] == ["done"] * 3
    ranges = [range(int(first), int(last) + 1) for _, first, last in (re.split("[ -]", each) for each in ports)]
    assert len({port for each in ranges for port in each}) == 30
    assert [each.split()[0] for each in ports] == [str(each.start) for each in ranges]
    assert [line.split()[:7] for line in said.splitlines()[:4]] == [
        ["NAME", "STATE", "TESTS", "COMMITS", "FILES", "LINES", "TIME"],
        ["task-1", "done", "failed", "1", "2", "+2", "-1"],
        ["task-2", "done", "passed", "1", "2", "+2", "-0"],
        ["task-3", "done", "failed", "1", "3", "+7", "-1"],
    ]
    assert project.git("for-each-ref", "--format=%(refname) %(objectname)") == f"refs/heads/main {green}"
    assert machine.read("notes") == "one\ntwo\n" and not project.git("status", "--short", "--ignored")
    assert list(machine.home.glob("project*")) == [machine.project] and not machine.path(".git/worktrees").exists()
    eventually(lambda: not processes_of(machine))
    assert machine.json("ps", "--json") == [] and not list(machine.state.glob("seats/*")) and not tmux_was_run.exists()

    undo = re.findall(r"acompose undo \w+", said)[-1]
    machine.run(*undo.split(), "--yes")
    assert project.git("rev-parse", "task-3") == loser and project.git("rev-parse", "main") == green


def test_a_red_child_is_sent_back_and_then_lands(project, machine, dispatch):
    dispatch("echo 41 >answer")
    bare = ("dispatch", "--name=bare", "--prompt-file=-", "--bare", "--minutes=5")
    assert "launch.limits.minutes needs a supervised child" in machine.acompose(*bare, input="x", status=1).stderr

    found, _ = project.land("task", "--send-back", status=1)
    machine.acompose("wait", "task")
    landed, _ = project.land("task")

    assert (found["task"]["fate"], landed["task"]["fate"]) == ("sent-back", "landed")
    assert "fails the gate" in machine.read("told") and "the answer is 41" in machine.read("told")


def test_the_user_picks_among_green_attempts(project, machine, dispatch):
    dispatch('seq "${AGENT_COMPOSE_CHILD#*-}" >more', "--count=2")
    before = project.all_there_is()

    _, said = project.land("task", "--no-gate", status=1)
    assert "--pick" in said and project.all_there_is() == before

    with machine.terminal("acompose", "land", "task", "--no-gate") as terminal:
        terminal.expect("Land which attempt")
        terminal.sendline("2")
        terminal.expect("Landed task-2")
        assert terminal.wait() == 0
    assert machine.read("more") == "1\n2\n" and project.git("branch", "--format=%(refname:short)") == "main"


def test_only_the_picked_attempt_is_tested_and_not_while_your_work_is_in_its_way(project, machine, dispatch):
    dispatch('seq "${AGENT_COMPOSE_CHILD#*-}" >more', "--count=2")
    machine.write("more", "mine\n")
    _, said = project.land("task", "--pick=task-2", status=1)
    assert "uncommitted work in files that would land (more)" in said and "testing" not in said

    machine.path("more").unlink()
    dispatch("touch other", "--name=damaged")
    machine.path(".git/worktrees/project-damaged/commondir").unlink()
    found, _ = project.land("task", "--pick=task-2", "--keep")

    assert [(each["verdict"], each["added"]) for each in found.values()] == [(None, 1), ("passed", 2)]
    gates = [each["report"] for each in machine.json("ps", "--all", "--json") if each["harness"] == "gate"]
    assert gates == ["The gate for task-2, merged into main"]
    assert machine.acompose("worktree", "remove", "--force", "task").stdout.count("Removed") == 2
    assert "choose another name" in machine.acompose("worktree", "create", "acompose-landing", status=1).stderr
