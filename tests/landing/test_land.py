"""`land` with one worktree at a time."""

import shlex
import signal
import subprocess

from tests.rig.machine import eventually


def test_only_a_green_merge_moves_the_base(project, machine):
    """The work is green alone and red with what main has gained, so it is the merge that is tested."""
    work = project.work("fix", {"check.sh": "grep -qx 42 answer && grep -qx one notes || { echo NOT-ONE; exit 3; }\n"})
    project.work("clash", {"notes": "theirs\n"})
    machine.acompose("worktree", "create", "idle")
    machine.write(project.work("untidy", {"new": "x\n"}) / "forgotten", "x\n")
    project.commit_in(machine.project, {"notes": "two\n"})
    before = project.all_there_is()

    found, said = project.land("fix", "clash", "idle", "untidy", status=1)

    assert [each["verdict"] for each in found.values()] == ["failed", "conflict", "empty", "uncommitted"], said
    assert "| NOT-ONE" in said and "ended with status 3" in said and "conflicts with main in notes" in said
    assert "NOT-ONE" in machine.read(found["fix"]["log"])
    assert project.all_there_is() == before

    project.commit_in(work, {"check.sh": 'grep -qx two notes && test -n "$PORT"\n'})
    main, tip = project.git("rev-parse", "main"), project.git("rev-parse", "fix")
    said = machine.acompose("land", "fix", "untidy", "--only-commits", cwd=work).stdout

    assert "Landed fix on main" in said and "Landed untidy on main" in said and "acompose undo" in said
    assert project.git("log", "-1", "--format=%P", "main^").split() == [main, tip]
    assert "two" in machine.read("check.sh") and machine.read("new") and not project.git("status", "--short")
    assert not work.exists() and project.git("branch", "--format=%(refname:short)").split() == ["clash", "idle", "main"]


def test_your_uncommitted_work_is_never_lost(project, machine):
    project.git("config", "merge.autoStash", "true")
    project.work("fix", {"notes": "theirs\n", "new": "theirs\n", ".env": "theirs\n", "answer": "42\n\n"})
    main = project.git("rev-parse", "main")
    project.git("update-index", "--assume-unchanged", "answer")

    for path in ("notes", "new", ".env", "answer"):  # edited, untracked, ignored, and hidden from git status
        was = machine.read(path) if machine.path(path).exists() else None
        machine.write(path, "mine\n")
        _, said = project.land("fix", "--no-gate", status=1)
        assert path in said and machine.read(path) == "mine\n" and project.git("rev-parse", "main") == main
        machine.path(path).unlink() if was is None else machine.write(path, was)

    project.git("update-index", "--no-assume-unchanged", "answer")
    machine.write("check.sh", "staged\n")
    project.git("add", "check.sh")
    machine.write("check.sh", "and edited again\n")
    found, _ = project.land("fix", "--no-gate")

    assert (found["fix"]["verdict"], found["fix"]["fate"], machine.read("notes")) == ("untested", "landed", "theirs\n")
    assert (project.git("show", ":check.sh"), machine.read("check.sh")) == ("staged", "and edited again\n")


def test_nothing_of_the_childs_runs_outside_the_sandbox(project, machine):
    """Your own settings name files of the project, and the child has replaced each of those."""
    outside = machine.home / "ran-outside"
    note = f'#!/bin/sh\necho "$0" 2>/dev/null >>{shlex.quote(str(outside))}\n'
    hooks = (
        "post-checkout",
        "post-merge",
        "pre-merge-commit",
        "commit-msg",
        "reference-transaction",
        "post-index-change",
    )
    files = {f"hooks/{name}": note + "true\n" for name in hooks}
    files |= {"filter.sh": note + 'if [ "$1" = smudge ]; then tr a-z A-Z; else tr A-Z a-z; fi\n', "driver.sh": note}
    files |= {".gitattributes": "*.up filter=own\nlines merge=own\n", "loud.up": "loud\n", "lines": "a\n2\n3\n4\n5\n"}
    gate = "grep -qx LOUD loud.up && ! git update-ref refs/heads/main HEAD~ 2>/dev/null; grep -qx LOUD loud.up\n"
    files |= {"check.sh": note + gate, "bin/git": note + 'exec /usr/bin/git "$@"\n'}
    project.commit_in(machine.project, {"lines": "1\n2\n3\n4\n5\n"})
    project.work("fix", files)
    project.commit_in(machine.project, {"lines": "1\n2\n3\n4\nb\n"})
    main = project.git("rev-parse", "main")
    own = {"core.hooksPath": "hooks", "merge.own.driver": "./driver.sh", "filter.own.required": "true"}
    for key, value in (own | {f"filter.own.{way}": f"./filter.sh {way}" for way in ("clean", "smudge")}).items():
        project.git("config", key, value)

    found, said = project.land("fix", "--yes", env={"PATH": f"{machine.project}/bin:{machine.env['PATH']}"})

    assert not outside.exists(), outside.read_text()
    assert (found["fix"]["verdict"], found["fix"]["fate"]) == ("passed", "landed")
    assert "hooks/post-merge" in found["fix"]["runs_later"] and "filters were not run on loud.up" in said
    assert machine.read("lines") == "a\n2\n3\n4\nb\n" and project.git("rev-parse", "main^") == main


def test_a_child_cannot_weaken_the_gate(project, machine):
    """Neither this one, through its commands or its sandbox, nor the next, by landing its config unasked."""
    project.commit_in(machine.project, {"check.sh": "! grep -rq bad cases\n", "cases/one": "good\n"})
    weak = {"commands": {"gate": [{"run": "true"}]}, "launch": {"sandbox": {"hide": ["cases"]}}}
    work = project.work("fix", {".oxagen/workspace.json": weak, "cases/one": "bad\n"})
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "off"}, "harnesses": ["claude"]}})

    found, _ = project.land("fix", cwd=work, status=1)

    assert found["fix"]["verdict"] == "failed"
    assert machine.audit("launch")[-1]["sandbox"]["backend"] == "bubblewrap"

    project.commit_in(work, {"cases/one": "fine\n"})
    before = project.all_there_is()
    found, said = project.land("fix", status=1)

    assert found["fix"]["verdict"] == "passed" and ".oxagen/workspace.json" in said and "--yes" in said
    assert project.all_there_is() == before


def test_a_base_that_moves_during_the_gate_is_tested_again(project, machine):
    """The base is checked out nowhere. The gate waits for a file, so that the test can act meanwhile."""
    project.git("branch", "release")
    waits = "touch waiting; until [ -e go ] || [ -e later ]; do sleep 0.05; done\n"
    project.work("fix", {"check.sh": waits}, "--base", "release")
    project.commit_in(machine.project, {"later": "x\n"})
    scratch, before = machine.home / "project-acompose-landing", project.all_there_is()

    def start():
        command = machine.command(["acompose", "land", "fix"])
        process = subprocess.Popen(command, env=machine.environment(), cwd=machine.project, stderr=subprocess.PIPE)
        eventually((scratch / "waiting").exists)
        return process

    with start() as interrupted:
        interrupted.send_signal(signal.SIGTERM)
    assert interrupted.returncode == 143 and project.all_there_is() == before

    with start() as landing:
        project.git("branch", "--force", "release", "main")
        (scratch / "go").touch()
        said = landing.stderr.read().decode()
    assert landing.returncode == 0 and "tried again" in said, said
    assert project.git("rev-parse", "release^") == project.git("rev-parse", "main")
    assert project.git("show", "release:check.sh") == waits.strip() != machine.read("check.sh").strip()


def test_mistakes_get_one_line(project, machine):
    project.work("fix", {"notes": "two\n"}, "--base", project.git("rev-parse", "HEAD"))

    for words, expected in (
        (["fox"], "did you mean 'fix'"),
        (["fix"], "--into BRANCH"),
        (["fix", "--into", "trunk"], "no branch trunk"),
        (["fix", "--into", "main", "--pick", "other"], "unknown attempt"),
        (["fix", "--into", "main", "--role", "nobody"], "the gate did not start"),
    ):
        assert expected in machine.acompose("land", *words, status=None).stderr.splitlines()[-1]
    assert machine.read("notes") == "one\n"


def test_a_scratch_branch_is_not_brought_back_by_undo_and_one_that_is_left_stops_nothing(project, machine):
    project.work("fix", {"new": "x\n"})
    for name in ("acompose-landing", "acompose-landing-0a1b2c"):
        project.git("branch", name)
    machine.acompose("--sandbox=off", "engineer", "shell", "-c", "git branch -D acompose-landing-0a1b2c; rm notes")
    machine.ended()

    machine.acompose("undo", "--yes")
    project.land("fix")

    assert project.git("branch", "--format=%(refname:short)").split() == ["acompose-landing", "main"]
