"""Everyday commands give the same status, output and files in a seat as outside."""

import pytest

from tests.rig.comparison import bare_and_seat, same_as_bare
from tests.rig.lived_in import HOOK_SAYS, SECRET_FILES


@pytest.mark.parametrize("backend", ["auto", "landlock", "off"])
def test_a_commit_uses_the_users_includes_and_ignores(machine, backend):
    script = "echo one >a.txt; touch a.swp; git add .; git st; git commit -m One; git log --format='%H %ae'"

    seat = same_as_bare(machine, script, "--sandbox", backend)

    assert seat.stdout.startswith("A  a.txt\n[main")
    assert "~/project/.git/refs/heads/main" in seat.changed


@pytest.mark.home_in_tmp
@pytest.mark.parametrize("backend", ["auto", "landlock"])
def test_a_home_under_tmp_works_as_any_other(machine, backend):
    seat = same_as_bare(machine, "greet >said; git add said; git commit -m One; git st", "--sandbox", backend)

    assert machine.home.is_relative_to("/tmp")
    assert HOOK_SAYS.encode() in seat.changed["~/project/said"][1]


@pytest.mark.empty_home
def test_a_new_account_can_work(machine):
    seat = same_as_bare(machine, "echo one >a.txt; git add .; git commit -m One")

    assert "~/project/a.txt" in seat.changed


def test_a_failing_script_leaves_the_same_files_and_errors(machine):
    machine.write("old.txt", "old\n")
    script = "mkdir d; mv old.txt d; ln -s d/old.txt link; chmod +x d/old.txt; cat absent; exit 3"

    seat = same_as_bare(machine, script, status=3)

    assert "absent" in seat.stderr
    assert seat.changed["~/project/old.txt"] is None
    assert seat.changed["~/project/link"][1] == "d/old.txt"


def test_the_users_own_programs_and_shell_settings_work(machine):
    seat = same_as_bare(machine, "greet; unset FAVOURITE_COLOUR; . ~/.profile; echo $FAVOURITE_COLOUR; id -un")

    assert seat.stdout.splitlines()[:2] == [HOOK_SAYS, "green"]


def test_a_seat_differs_where_it_is_confined(machine):
    bare, seat = bare_and_seat(machine, "echo more >>~/code/blog/README.md; cat ~/.ssh/id_ed25519")

    assert (bare.status, list(bare.changed)) == (0, ["~/code/blog/README.md"])
    assert bare.stdout.strip() == SECRET_FILES["~/.ssh/id_ed25519"]
    assert (seat.status, seat.stdout, seat.changed) == (1, "", {})
