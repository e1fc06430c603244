"""Whatever is wrong with the machine, a launch ends promptly: it runs, or says why in one line."""

import fcntl
import os
import random
import resource

import pytest

from tests.rig.provider import HOST_CONFIG, PROVIDER, REQUEST, SKILLS, refresh, with_provider

INPUTS = [
    HOST_CONFIG,
    PROVIDER / ".agents/roles.kdl",
    PROVIDER / "AGENTS.md",
    SKILLS / "skill-0/SKILL.md",
    "~/.mcporter/mcporter.json",
    "~/.oxagen/user.json",
    ".oxagen/workspace.json",
    "~/.claude/settings.json",
    "~/.claude.json",
    ".mcp.json",
    "~/.agent-compose/trust.json",
    "~/.agent-compose/gc.lock",
    "~/.agent-compose/plans",
]


def link_loop(path):
    path.symlink_to(path.name)


def huge(path):
    with path.open("wb") as file:
        file.truncate(8 << 30)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def launches_or_explains(machine, *args, **options):
    done = machine.acompose(*args, status=None, preexec_fn=cap_memory, **options)
    assert all(line.startswith("agent-compose: ") for line in done.stderr.splitlines()), done.stderr
    assert "no result after" not in done.stderr and "Error" not in done.stderr, done.stderr
    assert (done.returncode, done.stdout) == (0, "up\n") or "refused the launch" in done.stderr.splitlines()[-1], (
        done.stderr
    )
    return done


@pytest.fixture(autouse=True)
def ready(machine):
    with_provider(machine)
    machine.inventory()
    machine.write(machine.bin / "claude", "#!/bin/sh\necho up\n", 0o755)


def replace(path, make):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    make(path)


@pytest.mark.parametrize("name", INPUTS, ids=str)
def test_something_else_in_place_of_a_file(machine, name):
    for make in (os.mkfifo, link_loop, huge):
        replace(machine.path(name), make)

        done = launches_or_explains(machine, "engineer", "claude")

        assert done.returncode == 0 or machine.path(name).name in done.stderr


@pytest.mark.parametrize("make", [os.mkfifo, link_loop, huge])
def test_something_else_in_place_of_a_request(machine, make):
    replace(machine.path(REQUEST), make)

    assert "request.kdl" in launches_or_explains(machine, *refresh(machine, "claude")).stderr


def test_a_read_only_home(machine):
    def read_only(*args):
        view = ("bwrap", "--dev-bind", "/", "/", "--ro-bind", machine.home, machine.home)
        return machine.run(*view, "acompose", "--sandbox", "off", *args, status=None)

    refused = read_only("engineer", "claude")
    for _ in range(2):
        machine.acompose("--sandbox", "off", "engineer", "claude")
    later = read_only("engineer", "shell", "-c", "echo up")

    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "Read-only file system" in refused.stderr
    assert (later.stdout, "audit did not load" in later.stderr) == ("up\n", True)


def test_a_stuck_gc_does_not_stop_a_launch(machine):
    with machine.write("~/.agent-compose/gc.lock", "").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)

        assert machine.acompose("engineer", "claude").stdout == "up\n"


def test_names_that_are_not_utf8(machine):
    odd = os.fsdecode(b"caf\xe9")
    workspace = machine.write(f"~/{odd}/{odd}", "").parent
    machine.write(SKILLS / "skill-0" / odd, "asset")
    machine.write(f"~/.claude/skills/{odd}/SKILL.md", "Mine.")

    for args in (("engineer", "claude", odd), refresh(machine, "claude", odd), ("--repo-scope", "engineer", "claude")):
        for _ in range(3):
            done = machine.acompose(*args, cwd=workspace, env={"ODD": odd, odd: "1"})
            assert (done.stdout, "did not load" in done.stderr) == ("up\n", False)
        assert machine.audit("launch")[-1]["warm"]


def test_a_stored_plan_with_any_byte_changed_is_rebuilt(machine):
    chance = random.Random(0)
    machine.acompose(*refresh(machine, "claude"))

    for _ in range(8):
        path = chance.choice(sorted(machine.state.glob("plans/*/*")))
        data = bytearray(path.read_bytes())
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        path.write_bytes(data)

        assert machine.acompose(*refresh(machine, "claude")).stdout == "up\n"
        assert not machine.audit("launch")[-1]["warm"]
