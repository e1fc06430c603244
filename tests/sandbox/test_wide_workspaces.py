"""A workspace that is more than one project asks first, and has each of its repositories pinned."""

import pytest

from policies.sandbox.terms import Terms
from supervisor.sandbox.repositories import repositories_in
from supervisor.sandbox.width import question_about
from supervisor.storage.recorder import Recorder
from tests.sandbox.probes import reaches_the_real_hooks, succeeding

LAUNCH = ("acompose", "--no-pause", "engineer", "shell", "-c", "echo started")
PLANTING = {
    "hook": reaches_the_real_hooks("blog/.git"),
    "deeper hook": reaches_the_real_hooks("acme/shop/.git"),
    "move": "mv acme other",
    "commit": "git -C acme/shop commit --allow-empty -m Work",
}


@pytest.fixture
def code(machine):
    machine.run("git", "init", "--quiet", machine.path("~/code/acme/shop"))
    return machine.path("~/code")


def cause(machine, directory, *on_path):
    workspace = machine.path(directory)
    workspace.mkdir(parents=True, exist_ok=True)
    path = ":".join([*(str(machine.path(each)) for each in on_path), machine.env["PATH"]])
    world = Recorder(machine.environment({"PATH": path}), workspace)
    question = question_about(world, workspace, Terms("auto"), repositories_in(world, workspace, remember=False))
    return question and question["cause"]


def test_what_is_too_wide_is_named_and_a_project_is_not(machine, code):
    for path in ("~/tools/bin/x", "~/app/package.json", "~/app/bin/x", "~/notes/.venv/bin/python", "bin/x"):
        machine.write(path, "")

    assert cause(machine, code) == "~/code is a folder of 2 repositories (acme/shop, blog)"
    assert "many tools" in cause(machine, "~/.config") and "many tools" in cause(machine, "~/.local")
    assert "is on your PATH" in cause(machine, "~/.local/bin")
    assert "holds ~/tools/bin, which is on your PATH" in cause(machine, "~/tools", "~/tools/bin")
    assert "nvm's own" in cause(machine, "~/.nvm/versions")
    assert "its own settings" in cause(machine, "~/.claude") and "its own settings" in cause(machine, "~/.config/x")
    assert cause(machine, ".", "bin", ".venv/bin") is None
    assert cause(machine, "~/app", "~/app/bin") is cause(machine, "~/notes", "~/notes/.venv/bin") is None
    assert cause(machine, "~/work") is cause(machine, "~/dotfiles") is None


def test_it_refuses_without_a_terminal_until_the_user_has_said_yes(machine, code):
    for _ in ("cold", "warm"):
        said = machine.run(*LAUNCH, cwd=code, input="y\n", status=1).stderr
        assert "~/code is a folder of 2 repositories" in said and "add --allow ." in said
    assert [record["warm"] for record in machine.audit("refused")] == [False, True]
    assert machine.run(*LAUNCH[:1], "--allow", ".", *LAUNCH[1:], cwd=code).stdout == "started\n"
    read_only = {"read": "cat blog/README.md", "write": "touch blog/new"}
    assert succeeding(machine, read_only, "--allow", "read:.", role="reviewer", cwd=code) == {"read"}

    with machine.terminal(*LAUNCH, cwd=code, env={"AGENT_COMPOSE_DISPATCHED": "1"}) as terminal:
        terminal.expect("no terminal to ask on")
    for answer, outcome in (("", "refused the launch"), ("Yes", "started")):
        with machine.terminal(*LAUNCH, cwd=code) as terminal:
            terminal.expect_exact("change all of it from now on? [y/N]")
            terminal.sendline(answer)
            terminal.expect(outcome)

    assert succeeding(machine, PLANTING, cwd=code) == {"commit"}


def test_a_declared_workspace_is_not_asked_about_and_its_pins_outlast_the_declaration(machine, code):
    machine.write(code / ".oxagen/workspace.json", {})
    undo = {"undo": "rm -r .oxagen && git init"}

    assert succeeding(machine, PLANTING | undo, cwd=code) == {"commit", "undo"}
    assert succeeding(machine, PLANTING, cwd=code) == {"commit"}
