import pytest

from tests.rig.ordinary import each_account
from tests.sandbox.probes import set_rules


@each_account
@pytest.mark.parametrize(("mode", "backend"), [("auto", "bubblewrap"), ("landlock", "landlock"), ("off", "off")])
def test_a_seat_is_confined_by_the_chosen_back_end_and_accounted_for(machine, mode, backend):
    key = machine.write("~/.ssh/id", "key")
    script = f"touch inside; touch {machine.home}/outside; cat {key}; exit 3"

    seen = machine.acompose("--sandbox", mode, "engineer", "shell", "-c", script, status=3).stdout

    record = machine.audit("launch")[-1]
    assert (record["sandbox"]["backend"], record["degraded"]) == (backend, [])
    assert machine.path("inside").exists()
    assert (seen == "key", machine.path("~/outside").exists()) == (mode == "off", mode == "off")
    assert machine.ended()["pid"] == record["pid"]


def test_a_standing_grant_does_not_open_a_read_only_roles_workspace(machine):
    set_rules(machine, allow=[str(machine.project)])

    machine.acompose("reviewer", "shell", "-c", "touch written", status=1)

    assert not machine.path("written").exists()


@each_account
def test_a_directory_that_a_seat_shut_is_still_covered_in_the_next(machine):
    set_rules(machine, hide=["certs/key"])
    machine.write("certs/key", "SECRET")
    for _ in range(2):
        machine.acompose("engineer", "shell", "-c", "chmod 0 certs")

    done = machine.acompose("engineer", "shell", "-c", "chmod 700 certs; cat certs/key", status=1)

    assert "SECRET" not in done.stdout


def test_a_disk_that_is_mounted_after_the_launch_is_not_writable(machine):
    machine.inventory()
    disk = machine.path("~/disk")
    disk.mkdir()
    seat = f"touch started; until test -e mounted; do sleep 0.02; done; touch {disk}/written"
    outside = f"""acompose engineer shell -c '{seat}' &
        until test -e started; do sleep 0.02; done
        mount -t tmpfs none {disk} && touch {disk}/own mounted; wait; ls {disk}"""

    done = machine.run("unshare", "-Urm", "--propagation", "shared", "sh", "-c", outside)

    assert machine.audit("launch")[-1]["sandbox"]["backend"] == "bubblewrap"
    assert done.stdout.split() == ["own"]
