"""A Codex child where its own sandbox cannot start as it is."""

import pytest

from tests.rig.mac import Mac
from tests.rig.tmux import dispatch

pytestmark = [pytest.mark.harness, pytest.mark.parametrize("name", ["codex"])]


@pytest.fixture
def child_runs(machine, model, rig, tmux):
    def run(command, *flags):
        machine.run("sh", "-c", "echo old > file; git add file; git commit -qm First")
        machine.acompose("agent", "select", "codex")
        model.script.append(rig.shell_call(command))
        return tmux.finish(dispatch(machine, *flags))

    return run


def subject(machine, branch):
    return machine.run("git", "log", "-1", "--format=%s", branch).stdout.strip()


def test_under_landlock_it_commits_to_its_own_branch_alone(machine, child_runs):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "landlock"}}})
    real = machine.path(".git")

    screen = child_runs(f"echo new > file; git commit -am Child; git --git-dir={real} update-ref refs/heads/main task")

    assert (subject(machine, "task"), subject(machine, "main")) == ("Child", "First"), screen
    assert machine.audit("launch")[-1]["sandbox"]["backend"] == "landlock"


def test_under_landlock_a_reviewer_runs_commands(machine, model, child_runs):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "landlock"}}})

    screen = child_runs("echo new > file || git log -1 --format=RAN-%x34%x32", "--role=reviewer")

    assert "RAN-42" in model.heard(), screen


def test_on_macos_it_may_write_its_own_git_directory_alone(machine, child_runs):
    mac = Mac(machine)

    screen = child_runs("echo new > file; git commit -am Child; git rev-parse --git-path index >index-path")

    profile, (worktree,) = mac.profiles()[-1], machine.home.rglob("index-path")
    assert subject(machine, "task") == "Child", screen
    assert profile.writes(worktree.read_text().strip()) and not profile.writes(machine.path(".git/refs/heads/main"))
