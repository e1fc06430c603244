import os
import shutil
import time
from pathlib import Path

import pytest

from supervisor.planner import collection
from supervisor.planner.collection import collect
from tests.rig.composer import world_of
from tests.rig.machine import eventually
from tests.rig.provider import SKILLS, refresh, with_provider
from tests.sandbox.test_layers import UNTIL_ENDED, in_seat, layer_of, running, with_mounts
from tests.sandbox.test_private_home import seat as run_seat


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
    machine.ended()  # or its keeper would be the one to collect, before the edit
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


MB = 1 << 20
FILL = f"head -c {2 * MB} /dev/zero >~/.fetched; head -c {MB} /dev/zero >~/report"


def backdate(top, days):
    for path in (top, *top.rglob("*")):
        os.utime(path, (then := time.time() - days * 86_400, then), follow_symlinks=False)


def test_layers_are_trimmed_least_recently_used_first_and_caches_before_plain_files(machine):
    places = {name: machine.write(f"~/code/{name}/file", "").parent for name in ("busy", "old", "new")}

    def held_after(*flags):
        machine.acompose("gc", *flags)
        found = (path for name in (".fetched", "report") for path in machine.state.glob(f"layers/*/root/**/{name}"))
        return {f"{path.relative_to(machine.state).parts[1][:-11]} {path.name}" for path in found}

    for place in places.values():
        run_seat(machine, FILL, cwd=place)
        machine.ended()
    with running(machine, "true", cwd=places["busy"]):
        listed = machine.json("gc", "--json")
        sizes = [(each["repository"], each["bytes"] // MB, each["saved_bytes"] // MB) for each in listed["layers"]]
        assert sizes == [(str(places[name]), 3, 1) for name in ("busy", "new", "old")]
        assert (listed["total_bytes"] // MB, listed["budget_bytes"]) == (9, 10 << 30)
        assert "~/code/old" in machine.acompose("gc").stdout

        everything = held_after("--budget", "0", "--dry-run")
        assert len(everything) == 6
        assert everything - held_after("--budget", "8M") == {"old .fetched"}
        assert everything - held_after("--budget", "4 MB") == {"old .fetched", "new .fetched"}
        assert held_after("--budget", "1.5m") == {"busy .fetched", "busy report", "new report"}


@pytest.mark.parametrize("size", ["10", "-1G", "much", ""])
def test_a_budget_that_is_no_size_is_refused(machine, size):
    assert "no size" in machine.acompose("gc", f"--budget={size}", status=2).stderr


def test_the_background_run_keeps_to_the_budget_after_a_warm_launch_too(machine):
    budget = {"AGENT_COMPOSE_LAYER_BUDGET": "2M"}
    for _ in range(2):
        run_seat(machine, "true", env=budget)
        machine.ended()
    os.utime(machine.state / "gc.lock", (0, 0))

    run_seat(machine, FILL, env=budget)

    machine.ended()
    assert machine.audit("launch")[-1]["warm"]
    home = layer_of(machine) / f"root{machine.home}"
    eventually(lambda: not (home / ".fetched").exists())
    assert (home / "report").exists()


@pytest.mark.parametrize(("mode", "planted"), [("auto", "~/.planted"), ("landlock", "$XDG_CACHE_HOME/planted")])
def test_a_repositorys_layer_can_be_dropped_but_not_under_a_seat(machine, mode, planted):
    plant, other = f"mkdir -p $(dirname {planted}); touch {planted}; echo kept >~/report", machine.path("~/code/blog")
    run_seat(machine, f"{plant}; true", f"--sandbox={mode}", cwd=other)
    with running(machine, plant, f"--sandbox={mode}"):
        assert "a seat is using" in machine.acompose("gc", "--drop-layer", status=1).stderr
    machine.ended()

    rescued = machine.json("gc", "--drop-layer", "--json")["rescued"]

    assert [Path(path, "report").read_text() for path in rescued] == ["kept\n"] * (mode == "auto")
    run_seat(machine, f"test ! -e {planted} && test ! -e ~/report", f"--sandbox={mode}")
    run_seat(machine, f"test -e {planted}", f"--sandbox={mode}", cwd=other)


def test_a_deleted_repositorys_layer_goes_and_an_unplugged_ones_only_on_request(machine):
    disk, deleted = (machine.write(f"~/{name}/file", "").parent for name in ("disk", "deleted"))
    plugged_in = f"mount -t tmpfs none {disk}; mkdir {disk}/away"
    with_mounts(machine, plugged_in, f"cd {disk}/away; {in_seat('touch ~/.x')}; {UNTIL_ENDED}")
    run_seat(machine, "touch ~/.x", cwd=deleted)
    machine.ended()
    shutil.rmtree(deleted)

    def left():
        return sorted(path.name[:-11] for path in machine.state.glob("layers/*"))

    collect(world_of(machine), unasked=True)
    assert left() == ["away", "deleted"]
    backdate(machine.state / "layers", 15)
    collect(world_of(machine), unasked=True)
    assert left() == ["away"]
    machine.acompose("gc")
    assert left() == []


def test_what_killed_launches_left_goes_and_saved_files_go_after_their_time(machine):
    run_seat(machine, "echo report >/tmp/report")
    launch_id = machine.ended()["launch_id"]
    (old_settings,) = machine.state.glob("settings/*")
    machine.write("~/.vimrc", "set number\n")
    run_seat(machine, "true")
    machine.ended()
    names = (".stage-trial/seats", "seats/killed/tmp", f"layers/{layer_of(machine).name}/seats/killed")
    left = [machine.write(machine.state / name / ".tmp1", "litter") for name in names]
    backdate(machine.state, 29)

    machine.acompose("gc")
    assert [path for path in (*left, old_settings) if path.exists()] == []
    assert "/tmp/report" in machine.acompose("audit", "show", launch_id).stdout
    backdate(machine.state, 31)
    machine.acompose("gc")
    assert "Its saved files are gone." in machine.acompose("audit", "show", launch_id).stdout


def test_a_launch_that_has_not_reached_its_harness_keeps_what_its_plan_names(machine, monkeypatch):
    monkeypatch.setattr(collection, "_LAUNCH_SECONDS", 0)
    with_provider(machine)
    machine.write("~/.oxagen/user.json", {"launch": {"pause": "always"}})
    show = "grep -m1 Step $AGENT_COMPOSE_SESSION_HOME/.agents/skills/skill-0/SKILL.md"
    with machine.terminal("acompose", "--sandbox=off", "engineer", "shell", "-c", show) as seat:
        seat.expect("Enter")
        bundles = set(machine.state.glob("bundles/[0-9a-f]*"))
        machine.write("~/.oxagen/user.json", {"launch": {"pause": "never"}})
        private = set(machine.state.glob("notes/*"))

        collect(world_of(machine))

        assert private and all(path.exists() for path in (*bundles, *private))
        seat.send("\n")
        seat.expect("Step 0.")
