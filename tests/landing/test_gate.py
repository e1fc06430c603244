"""What the gate finds in its scratch worktree, and how it ends."""

import subprocess

import pytest

from supervisor.base.record_lookup import unsettled_records
from tests.rig.machine import eventually


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_the_gate_has_what_a_child_has_and_can_move_no_branch(project, machine, mode):
    machine.write(".env", "seeded\n")
    machine.write("deps/library", "linked\n")
    gate = [
        {"run": "touch serving; exec sleep 600", "background": True},
        {"run": "until [ -e serving ]; do sleep 0.05; done; cat .env deps/library built && git status"},
        {"run": "git update-ref -d refs/heads/other; git branch junk; git commit -qm Junk --allow-empty; touch left"},
    ]
    worktrees = {"seed": {"include": [".env"]}, "link": ["deps"], "setup": [{"run": "touch built"}]}
    project.work("fix", {"notes": "two\n"})
    project.configure(commands={"gate": gate, "test": [{"run": "false"}]}, worktrees=worktrees)
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": mode}}})
    project.git("branch", "other")
    tip = project.git("rev-parse", "fix")

    project.land("fix")

    assert project.git("for-each-ref", "--format=%(refname:short)").split() == ["main", "other"]
    assert project.git("rev-parse", "main") == tip and machine.read("deps/library") == "linked\n"
    assert machine.audit("launch")[-1]["sandbox"]["backend"] == {"auto": "bubblewrap"}.get(mode, mode)


def test_large_and_encrypted_files_land_readable(project, machine, install):
    install("git-lfs", "git-crypt")
    machine.run("git", "lfs", "install", "--local")
    machine.run("git-crypt", "init")
    attributes = "*.bin filter=lfs diff=lfs merge=lfs -text\nsecret filter=git-crypt\n"
    project.commit_in(
        machine.project, {".gitattributes": attributes, "check.sh": "grep -q big a.bin && grep -q hush secret"}
    )
    project.work("fix", {"a.bin": "big\n", "secret": "hush\n"})

    _, said = project.land("fix")

    assert (machine.read("a.bin"), machine.read("secret")) == ("big\n", "hush\n") and "warning" not in said
    assert "sha256" in project.git("cat-file", "blob", "main:a.bin") and not project.git("status", "--short")


def test_a_hung_gate_is_stopped_and_a_killed_land_is_cleared_up(project, machine):
    project.work("fix", {"check.sh": "touch hung; sleep 600\n"})
    before, hung = project.all_there_is(), machine.home / "project-acompose-landing/hung"
    command = machine.command(["acompose", "land", "fix", "--minutes=1"])
    with subprocess.Popen(command, env=machine.environment(), cwd=machine.project) as killed:
        eventually(lambda: hung.exists() and unsettled_records(str(machine.state)))
        killed.kill()

    found, said = project.land("fix", "--minutes=0.01", status=1)

    assert found["fix"]["verdict"] == "failed" and not unsettled_records(str(machine.state)), said
    assert "launch.limits.minutes" in found["fix"]["problem"] and project.all_there_is() == before
