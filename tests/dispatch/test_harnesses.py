"""The table's own rows, against the real harnesses."""

import json
from importlib import import_module

import pytest

from tests.rig.harnesses import AGENTS
from tests.rig.tmux import dispatch

pytestmark = [pytest.mark.harness, pytest.mark.parametrize("harness", AGENTS)]
PROMPT = "Commit it. $(echo PROMPT-MARK) #{pane_id};"


@pytest.mark.parametrize("how", ["bare", "supervised", "from a seat"])
def test_the_prompt_arrives_and_the_child_commits(machine, model, install, tmux, harness, how):
    install(harness, "make")
    rig = import_module(f"tests.rig.{harness}")
    rig.configure(machine, model)
    machine.inventory()
    machine.acompose("agent", "select", harness)
    machine.write("new.txt", "New\n")
    machine.write(".oxagen/workspace.json", {"worktrees": {"seed": {"include": ["new.txt"]}}})
    machine.write("Makefile", "test:\n\t@echo TESTS-$$((6*7))\n")
    machine.run("sh", "-c", "git add Makefile; git commit -qm Tests")
    work = "git add new.txt && git commit -m 'By the child'"
    model.script.append(rig.shell_call(work if how == "bare" else f"make test && {work}"))

    if how == "from a seat":
        machine.acompose("engineer", harness, "--version")  # as on a machine where it has run before
        request = "acompose dispatch --name=task --prompt-file=- --json"
        seat = machine.acompose("--allow", harness, "engineer", "shell", "-c", request, input=PROMPT)
        (child,) = json.loads(seat.stdout)
    else:
        child = dispatch(machine, *["--bare"] * (how == "bare"), prompt=PROMPT)
    screen = tmux.finish(child)

    heard = model.heard()
    assert "the child finished" in screen, screen
    assert PROMPT in heard
    assert ("Forge" in heard) == ("TESTS-42" in heard) == (how != "bare")
    may_commit = (how, harness) != ("bare", "gemini")  # outside a full sandbox its row allows only edits
    subject = machine.run("git", "log", "-1", "--format=%s", "task").stdout
    assert subject == ("By the child\n" if may_commit else "Tests\n"), screen
    assert machine.json("wait", "--json")[0]["report"] == "MOCK-OK"

    if how == "supervised" or (how == "bare" and harness == "goose"):
        (outcome,) = machine.json("send", "task", "--wait", "--json", "--", "--And FURTHER-MARK")
        assert outcome["report"] == "MOCK-OK"
        assert any(PROMPT in heard and "--And FURTHER-MARK" in heard for heard in map(json.dumps, model.requests))


def test_a_child_with_a_read_only_workspace_runs_commands(machine, model, install, tmux, harness):
    install(harness)
    rig = import_module(f"tests.rig.{harness}")
    rig.configure(machine, model)
    machine.inventory()
    machine.acompose("agent", "select", harness)
    model.script.append(rig.shell_call("git log -1 --format=RAN-%x34%x32"))

    screen = tmux.finish(dispatch(machine, "--role=reviewer"))

    assert "RAN-42" in model.heard(), screen
