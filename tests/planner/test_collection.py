import os
import shutil
from pathlib import Path

from supervisor.planner.collection import collect
from tests.rig.composer import world_of
from tests.rig.machine import eventually
from tests.rig.provider import SKILLS, refresh, with_provider


def last(machine, key):
    return Path(machine.audit("launch")[-1][key])


def test_only_what_nothing_uses_is_removed(machine):
    with_provider(machine)
    machine.acompose(*refresh(machine, "true"))
    projected = last(machine, "bundle")
    machine.acompose("engineer", "shell", "-c", "true")
    outdated = last(machine, "bundle")
    machine.skill(SKILLS, "skill-0", "Edited.")
    for _ in range(2):
        machine.acompose("engineer", "shell", "-c", "true")

    assert str(outdated) in machine.json("gc", "--dry-run", "--json")["removed"]
    assert outdated.exists()
    machine.acompose("gc")

    machine.acompose("engineer", "shell", "-c", "true")
    assert set(machine.state.glob("bundles/[0-9a-f]*")) == {projected, last(machine, "bundle")}
    assert machine.audit("launch")[-1]["warm"]


def test_a_live_seat_keeps_its_home_and_bundle(machine):
    with_provider(machine)
    workspace = machine.path("~/gone")
    workspace.mkdir()
    with machine.terminal(
        "acompose", "--no-pause", "engineer", "shell", "-c", "echo UP; read x", cwd=workspace
    ) as seat:
        seat.expect("UP")
        home, bundle = last(machine, "home"), last(machine, "bundle")
        shutil.rmtree(workspace)
        machine.skill(SKILLS, "skill-0", "Edited.")

        machine.acompose("gc")
        assert (home / ".agents/skills/skill-0/SKILL.md").is_file()
        seat.sendline()
        seat.read()

    machine.acompose("gc")
    assert (home.exists(), bundle.exists()) == (False, False)
    assert machine.path("~/.gitconfig").is_file()


def test_audit_logs_go_only_on_request(machine):
    old = machine.write("~/.agent-compose/audit/2020-01-01.jsonl", "")
    machine.acompose("engineer", "shell", "-c", "true")

    machine.acompose("gc")
    assert old.exists()
    machine.acompose("gc", "--keep-audit-days", "30")

    assert not old.exists()
    assert len(machine.audit("launch")) == 1


def test_a_cold_launch_collects_now_and_then(machine):
    with_provider(machine)
    machine.acompose("engineer", "shell", "-c", "true")
    outdated = last(machine, "bundle")
    for path in (outdated, machine.state / "gc.lock"):
        os.utime(path, (0, 0))
    machine.skill(SKILLS, "skill-0", "Edited.")

    machine.acompose("engineer", "shell", "-c", "true")

    eventually(lambda: not outdated.exists())
    assert last(machine, "bundle").exists()


def test_a_bundle_whose_path_was_printed_goes_only_on_request_and_once_no_seat_names_it(machine):
    bundle = Path(machine.json("bundle", "materialize", "--role", "writer", "--harness", "claude")["bundle"])
    os.utime(bundle, (0, 0))

    collect(world_of(machine), unasked=True)
    machine.acompose("gc", env={"AGENT_COMPOSE_SESSION_BUNDLE": bundle})
    machine.acompose("verify", bundle)

    assert machine.json("gc", "--json")["removed"] == [str(bundle)]


def test_a_home_that_holds_a_seats_own_file_stays(machine):
    workspace = machine.write("~/gone/file", "").parent
    machine.acompose("engineer", "shell", "-c", "echo precious > $AGENT_COMPOSE_SESSION_HOME/report.md", cwd=workspace)
    machine.ended()
    shutil.rmtree(workspace)

    machine.acompose("gc")

    assert (last(machine, "home") / "report.md").read_text() == "precious\n"
