"""In Claude Code and Codex, one directory holds their settings and the conversations that seats share."""

import json

import pytest

from harness_adapters import adapter_for
from tests.rig.harnesses import driver

pytestmark = pytest.mark.harness


@pytest.fixture(params=["claude", "codex"])
def name(request):
    return request.param


@pytest.fixture
def rig(name, machine, model, install):
    install(name)
    rig = driver(name)
    rig.configure(machine, model)
    machine.inventory()
    return rig


def test_conversations_pass_between_the_bare_harness_and_seats_which_are_warm_by_the_third(machine, model, name, rig):
    machine.acompose("engineer", name, *rig.headless("OLDEST"))
    machine.run(name, *rig.headless("BARE"))
    machine.acompose("engineer", name, *rig.resume("SEAT"))
    assert "OLDEST" not in json.dumps(model.requests[-1])
    assert "BARE" in json.dumps(model.requests[-1])

    machine.acompose("engineer", name, "--model", "another", *rig.headless("SECOND"))
    machine.acompose("engineer", name, *rig.headless("NEWEST"))
    assert machine.audit("launch")[-1]["warm"]

    machine.acompose("gc")
    machine.run(name, *rig.resume("again"))
    assert "NEWEST" in json.dumps(model.requests[-1])


def test_the_interface_asks_nothing_again_and_its_third_launch_is_warm(machine, model, name, rig):
    machine.inventory(allowed=machine.marker("allowed"))
    rig.plant_servers(machine, model)

    for _ in range(3):
        with machine.terminal("acompose", "--no-pause", "engineer", name, "hi") as seat:
            seat.expect("MOCK-OK")

    assert machine.audit("launch")[-1]["warm"]
    assert machine.started() <= {"allowed"}


def test_the_users_own_directory_is_honoured(machine, model, name, rig):
    own = machine.path(f"~/.{name}").rename(machine.home / "own")  # its links into ~/dotfiles are relative
    machine.env[{"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}[name]] = str(own)
    machine.write(own / adapter_for(name).layout.repo.instructions, "USERS-TEXT")

    machine.acompose("engineer", name, *rig.headless("hi"))

    assert "USERS-TEXT" in model.heard()
    assert any(own.rglob("*.jsonl"))
    assert not machine.path(f"~/.{name}").exists()
