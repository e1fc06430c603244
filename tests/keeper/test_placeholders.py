import glob
import os
import resource
import subprocess
import sys

import pytest

from tests.rig.machine import eventually

MAKE_ONE = """import resource, sys
from supervisor.sandbox.bubblewrap.mounts import make_placeholders
resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
make_placeholders([{"operation": "pin", "path": sys.argv[1], "absent": b"{}\\n"}])
"""


def submodule(machine, name):
    """The least that counts as a submodule's git directory."""
    machine.write(f".git/modules/{name}/HEAD", "ref: refs/heads/main\n")
    return machine.write(f".git/modules/{name}/config", "[core]\n").parent


def test_a_placeholder_that_does_not_fit_is_an_error_and_leaves_nothing(tmp_path):
    done = subprocess.run([sys.executable, "-Bc", MAKE_ONE, tmp_path / "settings.json"], capture_output=True, text=True)

    assert "File too large" in done.stderr
    assert os.listdir(tmp_path) == []


def test_more_submodules_than_descriptors_are_all_protected_and_left_clean(machine):
    modules = [submodule(machine, f"vendor/m{number}") for number in range(1100)]
    script = """cd .git/modules/vendor; count=0
        for m in *; do
            test -L $m/config && test -d $m/hooks/.settings || exit
            echo /elsewhere > $m/commondir; count=$((count + 1))
            # From here on the keeper is watching, and hears of each.
            while [ $count = 1 -a -e $m/commondir ]; do sleep 0.05; done
        done 2>/dev/null; echo $count"""

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    assert machine.acompose("engineer", "shell", "-c", script, preexec_fn=limit).stdout == "1100\n"

    machine.ended()
    left = {name.partition("-")[0] for module in modules for name in os.listdir(module)}
    assert left == {"HEAD", "config", "commondir.removed"}


def test_seats_in_a_repository_and_in_its_submodule_leave_placeholders_to_the_last(machine, seat):
    add = "git -c protocol.file.allow=always submodule -q add ../library"
    machine.run("sh", "-ec", f"git commit -q --allow-empty -m First; git clone -q . ../library; {add} a; {add} b")
    machine.run("rm", "-r", ".git/modules/a/hooks")
    repository = machine.project
    outer = seat()
    machine.project = repository / "a"
    inner = seat()
    held = repository / ".git/modules/a/hooks"
    before = held.stat().st_ctime_ns

    outer.end()
    assert held.stat().st_ctime_ns == before and inner.can(f"test -d {held}/.settings")
    inner.end()

    assert not held.exists()


@pytest.mark.parametrize("shutting", ["500 .git/modules/lib", "0 .git/modules/lib .git/modules .git"])
def test_a_commondir_is_set_aside_although_the_seat_shut_the_way_to_it(machine, seat, shutting):
    """The stopped keeper lets the seat shut the directories in time."""
    module = submodule(machine, "lib")
    running = seat()
    keeper = running.keeper()

    keeper.suspend()
    made = running.can(f"echo ../planted > .git/modules/lib/commondir && chmod {shutting}")
    keeper.resume()

    assert made and eventually(lambda: glob.glob(f"{module}/commondir.removed-*"))
