"""A running seat changes nothing about how git behaves outside it, and cannot send git elsewhere."""

import os

import pytest

from supervisor.base.system import PLACEHOLDER_NS
from tests.rig.git_layouts import LAYOUTS, each_layout, git_outside_unchanged
from tests.rig.machine import eventually


@each_layout
def test_git_outside_answers_as_before_although_the_seat_tried_to_redirect_it(machine, layout):
    with git_outside_unchanged(machine, layout) as (terminal, top):
        asked = ("git", "rev-parse", "--path-format=absolute", "--git-common-dir")
        common = top / machine.run(*asked, cwd=top / LAYOUTS[layout].workspace).stdout.strip()

        terminal.sendline(f"echo ../planted > {common}/commondir; echo tried $?")
        terminal.expect("tried 0")

        (aside,) = eventually(lambda: list(common.glob("commondir.removed-*")))
        assert aside.read_text() == "../planted\n"


def test_a_seat_that_keeps_making_a_commondir_is_ended(machine):
    planting = "while :; do echo ../planted > .git/commondir; sleep .01; done"

    machine.acompose("engineer", "shell", "-c", planting, status=None)

    assert "was made a second time" in str(machine.ended())
    assert not machine.path(".git/commondir").exists()


def test_a_commondir_made_as_the_seat_ends_is_set_aside_and_named(machine):
    # It arrives in one step. If the keeper came between two, the second would make it again and end the seat.
    machine.acompose("engineer", "shell", "-c", "echo x > new; touch -d @946684802 new; mv new .git/commondir; exit 0")

    machine.ended()
    assert not machine.path(".git/commondir").exists()

    machine.acompose("engineer", "shell", "-c", "echo ../planted > .git/commondir")

    (named,) = machine.ended()["changed"]
    assert machine.read(named) == "../planted\n" and not machine.path(".git/commondir").exists()


def test_a_commondir_of_the_users_own_is_pinned_and_kept(machine):
    machine.run("sh", "-ec", "git commit -q --allow-empty -m First; mkdir -p ../other/.git; cp .git/HEAD ../other/.git")
    pointer = machine.write("~/other/.git/commondir", "../../project/.git\n")

    machine.acompose("engineer", "shell", "-c", "! echo x > .git/commondir", cwd=machine.path("~/other"))

    machine.ended()
    assert pointer.read_text() == "../../project/.git\n"


@pytest.mark.parametrize("dated", [True, False])
def test_a_placeholder_that_an_older_release_left_or_that_was_copied_is_gone_after_a_seat(machine, dated):
    left = machine.write(".git/commondir", "./\n")
    if dated:
        os.utime(left, ns=(PLACEHOLDER_NS, PLACEHOLDER_NS))

    machine.acompose("engineer", "shell", "-c", "true")

    machine.ended()
    assert not left.exists()
