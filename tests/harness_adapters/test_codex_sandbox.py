"""Codex's own sandbox inside ours: a command runs wherever it would in bare Codex, and gains nothing."""

import re

import pytest

from tests.rig import codex

ATTEMPTS = (
    'echo CAN-run; for place in . /tmp {data}; do touch "$place/made" && rm "$place/made" && echo "CAN-$place"; done'
)


@pytest.fixture
def abilities(machine, model, install):
    """Run a command through Codex and return what it could do."""
    install("codex")
    machine.inventory()
    machine.write("sub/file", "")
    data = machine.write("~/data/file", "").parent

    def run(*argv, **options):
        model.script.append(codex.shell_call(ATTEMPTS.format(data=data)))
        machine.run(*argv, "hi", **options)
        output = [each["output"] for each in model.requests[-1]["body"]["input"] if "output" in each][-1]
        return {each.replace(str(data), "data") for each in re.findall(r"CAN-(\S+)", output)}

    return run


@pytest.mark.harness
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"projects": {}},
        {"projects": {}, "sandbox_mode": "workspace-write", "sandbox_workspace_write": {"network_access": True}},
        {"sandbox_mode": "read-only"},
        {"default_permissions": "mine", "permissions": {"mine": {"extends": ":workspace"}}},
    ],
    ids=["trusted", "untrusted", "writing mode", "reading mode", "own profile"],
)
def test_a_reviewer_can_do_what_bare_codex_can_but_write_the_workspace(machine, model, abilities, settings):
    codex.configure(machine, model, **settings)

    bare = abilities("codex", "exec")

    assert "run" in bare
    assert abilities("acompose", "reviewer", "codex", "exec") == bare - {"."}


@pytest.mark.harness
@pytest.mark.parametrize("flags", [("-c", "sandbox_mode=workspace-write"), ("--approve-for-me",)])
def test_a_reviewer_may_ask_for_the_writing_mode(machine, model, abilities, flags):
    codex.configure(machine, model, sandbox_mode="read-only")

    assert abilities("acompose", "reviewer", "codex", "exec", *flags) == {"run", "/tmp"}


@pytest.mark.harness
def test_a_reviewer_takes_up_a_conversation_in_a_subdirectory(machine, model, abilities):
    codex.configure(machine, model)
    abilities("codex", "exec", cwd=machine.path("sub"))

    found = abilities("acompose", "reviewer", "codex", "exec", "resume", "--last", cwd=machine.path("sub"))

    assert found == {"run", "/tmp"}


@pytest.mark.harness
@pytest.mark.parametrize(("role", "usual"), [("engineer", {"run", ".", "/tmp"}), ("reviewer", {"run", "/tmp"})])
def test_a_writable_root_of_the_users_is_closed_until_it_is_granted(machine, model, abilities, role, usual):
    data = str(machine.path("~/data"))
    codex.configure(machine, model, sandbox_workspace_write={"writable_roots": [data]})

    assert abilities("acompose", role, "codex", "exec") == usual
    assert abilities("acompose", "--allow", data, role, "codex", "exec") == usual | {"data"}


@pytest.mark.harness
def test_a_reviewer_runs_commands_in_the_interface(machine, model, abilities):
    codex.configure(machine, model)
    model.script.append(codex.shell_call("echo RAN-$((6 * 7))"))

    with machine.terminal("acompose", "--no-pause", "reviewer", "codex", "hi") as seat:
        seat.sees("MOCK-OK")

    assert "RAN-42" in model.heard()


@pytest.mark.parametrize(
    ("role", "flags"),
    [
        ("reviewer", ("-s", "workspace-write")),
        ("reviewer", ("-c", "default_permissions=:workspace")),
        ("engineer", ("-s", "workspace-write", "-c", "sandbox_workspace_write.writable_roots=['/usr']")),
    ],
)
def test_flags_with_which_no_command_could_run_are_refused(machine, role, flags):
    machine.probe("codex")
    machine.inventory()

    assert "can run no command" in machine.acompose(role, "codex", *flags, status=1).stderr
