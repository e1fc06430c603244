"""What a seat saved in its home or a temporary directory can be found afterwards."""

import json
from pathlib import Path

import pytest

from tests.rig.harnesses import AGENTS, driver
from tests.sandbox.test_layers import UNTIL_ENDED, in_seat, kill_keeper, running, state_on_an_overlay, with_mounts
from tests.sandbox.test_private_home import seat

LITTER = "mkdir -p $TMPDIR/claude-7/p/s/tasks; echo litter | tee $TMPDIR/.tmpAb12 >$TMPDIR/claude-7/p/s/tasks/1.output"
SAVE = (
    f"{LITTER}; mkdir -p ~/out ~/.tool ~/go $TMPDIR/claude-7/p/s/scratchpad; echo state | tee ~/.tool/f >~/go/f; "
    "echo home >~/out/report; echo tmp >/tmp/a; echo var >/var/tmp/b; echo pad >/tmp/claude-7/p/s/scratchpad/c"
)


def saved(machine, launch_id):
    places = machine.json("audit", "show", launch_id, "--json")["saved"]
    paths = [Path(path) for place in places for path in place["files"]]
    return sorted(each.read_text().strip() for path in paths for each in (path, *path.glob("*")) if each.is_file())


@pytest.mark.parametrize("role", ["engineer", "reviewer"])
def test_audit_show_says_where_they_are_whatever_later_seats_do(machine, role):
    seat(machine, SAVE, role=role)
    record = machine.ended()
    seat(machine, f"{LITTER}; ! grep -rsx tmp /tmp ~/.agent-compose/seats && rm -rf ~/out")
    assert "saved_files" not in machine.ended()

    assert saved(machine, record["launch_id"]) == ["home", "pad", "tmp", "var"]
    (own,) = machine.state.glob("seats/*")
    assert sum(path.is_file() for path in own.rglob("*")) == record["saved_files"] == 4
    shown = machine.acompose("audit", "show", record["launch_id"]).stdout
    assert f"  {own}/tmp/a\n" in shown
    assert "saved 4 files" in shown


def test_they_are_found_after_the_keeper_was_killed(machine):
    with running(machine, SAVE, role="reviewer") as process:
        kill_keeper(machine, process)
    launch_id = machine.audit("launch")[-1]["launch_id"]

    assert saved(machine, launch_id) == ["home", "pad", "tmp", "var"]
    machine.acompose("gc")
    assert saved(machine, launch_id) == ["home", "pad", "tmp", "var"]
    assert list(machine.state.glob("layers/*/seats/*")) == []


def test_under_landlock_they_stay_where_the_seat_put_them(machine):
    path = seat(machine, f"{LITTER}; echo tmp >$TMPDIR/a; echo $TMPDIR/a", "--sandbox=landlock").strip()

    assert machine.json("audit", "show", machine.ended()["launch_id"], "--json")["saved"][0]["files"] == [path]
    assert Path(path).read_text() == "tmp\n"


def test_without_overlays_the_seat_says_so_and_they_are_kept(machine):
    show = "acompose audit show --json $(acompose audit -n 1 | tail -1 | cut -d' ' -f4)"

    shown = json.loads(with_mounts(machine, state_on_an_overlay(machine), f"{in_seat(SAVE)}; {UNTIL_ENDED}; {show}"))

    assert "caches start empty" in " ".join(shown["records"][0]["sandbox"]["not_enforced"])
    assert sorted(Path(path).name for path in shown["saved"][0]["files"]) == ["a", "b", "c", "report"]


@pytest.mark.harness
@pytest.mark.parametrize("name", AGENTS)
def test_a_harnesss_own_litter_is_not_among_them(machine, model, install, name):
    install(name)
    rig = driver(name)
    rig.configure(machine, model)
    machine.inventory()
    model.script.append(rig.shell_call("echo report >/tmp/report"))

    machine.acompose("engineer", name, *rig.UNATTENDED, *rig.headless("Write a report."))

    launch_id = machine.ended()["launch_id"]
    places = machine.json("audit", "show", launch_id, "--json")["saved"]
    assert [path for place in places for path in place["files"]] == [f"{machine.state}/seats/{launch_id}/tmp/report"]


def test_edits_to_the_users_settings_and_scripts_are_among_them(machine):
    machine.write("~/.bashrc", "# mine\n")
    machine.write("~/.config/git/ignore", "*.o\n")
    machine.write("~/.inputrc", "# untouched\n")
    script = machine.write("~/bin/deploy", "#!/bin/sh\n", 0o755)
    edits = "echo '# more' | tee -a ~/.bashrc ~/.config/git/ignore ~/bin/deploy; touch ~/.inputrc; echo new >~/bin/new"

    seat(machine, edits, env={"PATH": f"{script.parent}:{machine.env['PATH']}"})

    assert saved(machine, machine.ended()["launch_id"]) == ["# mine\n# more", "#!/bin/sh\n# more", "*.o\n# more"]
    assert script.read_text() == "#!/bin/sh\n"


def test_why_knows_a_file_that_an_earlier_seat_saved(machine):
    seat(machine, "echo report >~/report.md")
    machine.ended()

    def why(path):
        return machine.json("why", path, "--role", "engineer", "--json")

    assert (why("~/report.md")["access"], why("~/report.md")["remedy"]) == ("in the layer", "")
    assert why("~/other.md")["access"] == why("~")["access"] == "absent"


def test_a_nested_seats_temporary_files_are_kept_with_its_parents(machine):
    child = in_seat(f"test ! -e /tmp/parents && {LITTER}; echo child >/tmp/a")
    seat(machine, f"echo parent >/tmp/parents; {child}")

    record = machine.ended(machine.audit("launch")[0]["launch_id"])
    assert saved(machine, record["launch_id"]) == ["child", "parent"]


def test_the_terminal_is_told_of_them_at_exit(machine):
    # The shell stays, as a user's does, until the keeper has spoken.
    with machine.terminal("sh", "-c", f"{in_seat(SAVE, '--no-pause')}; read line") as terminal:
        terminal.expect(r"saved 4 files in its own home or /tmp; see acompose audit show (\w+)\s")

        assert machine.ended()["launch_id"].startswith(terminal.match[1])
