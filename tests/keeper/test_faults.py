"""Whatever befalls a keeper, its seat stays protected or is ended with a cause."""

import contextlib
import errno
import json
import os
import resource
import signal
import sys

import jsonschema
import psutil
import pytest

from tests.keeper.test_life import KERNEL_TELLS_STATUS, names
from tests.rig.machine import ROOT, eventually
from tests.sandbox.probes import set_rules

SCHEMA = json.loads((ROOT / "docs/schemas/audit.json").read_text())
CONFIG_IS_PINNED = "test -L .git/config"

LAUNCH = "import sys; from supervisor.handoff import main; main('acompose', sys.argv[1:])"
PYTHON_LACKS_PIDFD = "import os; vars(os).pop('pidfd_open', None)"


def kernel_refuses_pidfd(number):
    load, equals, give = 0x20, 0x15, 0x06
    program = [(load, 0, 0, 0), (equals, 0, 1, 434), (give, 0, 0, 0x50000 | number), (give, 0, 0, 0x7FFF0000)]
    packed = f"b''.join(struct.pack('HBBI', *each) for each in {program})"
    return f"import struct; from supervisor.base import kernel; kernel.install_filter({packed})"


@contextlib.contextmanager
def unable_to_fork(process):
    before = process.rlimit(resource.RLIMIT_NPROC)
    process.rlimit(resource.RLIMIT_NPROC, (1, before[1]))
    yield
    process.rlimit(resource.RLIMIT_NPROC, before)


def keeper_trouble(machine):
    (listed,) = machine.json("ps", "--json")
    return listed["keeper_trouble"]


@pytest.mark.parametrize(
    ("lack", "tells_status"),
    [
        (PYTHON_LACKS_PIDFD, KERNEL_TELLS_STATUS),
        (kernel_refuses_pidfd(errno.ENOSYS), False),
        (kernel_refuses_pidfd(errno.EPERM), False),
    ],
    ids=["python", "ENOSYS", "EPERM"],
)
def test_seats_are_kept_without_pidfd_open(machine, seat, lack, tells_status):
    launcher = [sys.executable, "-I", "-c", f"{lack}; {LAUNCH}"]
    before = names(machine)
    machine.run(*launcher, "--sandbox", "off", "engineer", "shell", "-c", "exit 7", status=7)
    assert machine.ended()["exit_code"] == (7 if tells_status else None)
    running = seat(launcher=launcher)

    machine.run("git", "config", "user.name", "Outside")

    eventually(lambda: running.can(f"{CONFIG_IS_PINNED} && git config user.name | grep -q Outside"))
    assert running.can("acompose engineer shell -c true") and machine.ended()
    assert "ended_because" not in running.end()
    assert names(machine) == before


def test_a_failed_fork_costs_a_request_and_delays_a_restoration_but_ends_no_seat(machine, seat):
    running = seat()

    with unable_to_fork(running.keeper()):
        machine.run("git", "config", "user.name", "Outside")
        assert "cannot restore protections" in eventually(lambda: keeper_trouble(machine))
        assert not running.can("acompose engineer shell -c true")

    eventually(lambda: running.can(CONFIG_IS_PINNED) and not keeper_trouble(machine))
    assert running.can("acompose engineer shell -c true")
    assert "ended_because" not in running.end()
    (fault,) = [entry for entry in running.diagnostics() if entry.get("task") == "restore"]
    assert (fault["part"], fault["reason"]) == ("keeper", os.strerror(errno.EAGAIN))


def test_a_mount_that_fails_is_reported_like_a_failed_fork(machine, seat):
    running = seat()
    keeper = running.keeper()
    before = keeper.rlimit(resource.RLIMIT_NOFILE)
    taken = set(map(int, os.listdir(f"/proc/{keeper.pid}/fd")))
    first_free = min(set(range(len(taken) + 1)) - taken)

    keeper.rlimit(resource.RLIMIT_NOFILE, (first_free + 1, before[1]))  # its child needs several
    machine.run("git", "config", "user.name", "Outside")
    assert "a mount failed: Too many open files" in eventually(lambda: running.status()["trouble"])
    keeper.rlimit(resource.RLIMIT_NOFILE, before)

    eventually(lambda: running.can(CONFIG_IS_PINNED) and not running.status()["trouble"])


def test_a_proxy_that_cannot_start_at_first_ends_no_seat(machine, seat):
    set_rules(machine, network={"allow": ["site.invalid"]})
    running = seat()

    with unable_to_fork(running.keeper()):
        assert running.can("curl -q -s --max-time 0.3 http://other.invalid; test $? = 28")

    assert running.can("curl -q -s http://other.invalid | grep 'the sandbox denied'")


@pytest.mark.parametrize(
    ("mode", "name"), [("auto", "SIGTERM"), ("auto", "SIGHUP"), ("landlock", "SIGINT"), ("off", "SIGTERM")]
)
def test_a_keeper_that_is_told_to_stop_ends_its_seat_says_why_and_cleans_up(machine, keepers, mode, name):
    before = names(machine)
    launch = ["acompose", "--no-pause", "--sandbox", mode, "engineer", "shell", "-c", "echo UP; read x"]

    with machine.terminal(*launch) as terminal:
        terminal.expect("UP")
        keepers.on_duty().send_signal(signal.Signals[name])
        terminal.expect(f"ending this seat: its keeper received {name}")
        terminal.wait()

    record = machine.ended()
    jsonschema.validate(record, SCHEMA)
    assert record["ended_because"] == f"its keeper received {name}"
    assert record["ended_because"] in machine.acompose("audit", "show", record["launch_id"]).stdout
    eventually(lambda: not keepers())
    assert names(machine) == before and not list(machine.state.glob("running/*.keeper"))


def test_a_nested_seats_keeper_ends_that_seat_alone(machine, keepers):
    nested = "acompose --no-pause engineer shell -c 'echo UP; read x'; echo OUTER $?; read x"

    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", nested) as terminal:
        terminal.expect("UP")
        eventually(lambda: len(list(machine.state.glob("running/*.keeper"))) == 2)
        (status,) = machine.state.glob(f"running/{machine.audit('launch')[-1]['launch_id']}.keeper")
        next(each for each in keepers() if str(status) in [file.path for file in each.open_files()]).terminate()
        terminal.expect("its keeper received SIGTERM")
        terminal.expect("OUTER 143")


def test_a_seat_that_ignores_the_request_to_end_is_killed(machine, keepers):
    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", "trap '' TERM; echo UP; read x") as seat:
        seat.expect("UP")
        keepers.on_duty().terminate()

        assert machine.ended()["ended_because"]
        assert not seat.isalive() and seat.signalstatus == signal.SIGKILL


def test_a_killed_keeper_is_replaced_every_time_and_so_is_its_standby(machine, seat):
    before = names(machine)
    running = seat()

    for victim in ("keeper", "standby", "keeper"):
        keeper = running.keeper()
        killed = keeper if victim == "keeper" else keeper.children()[0]
        killed.kill()
        eventually(lambda: killed not in running.keepers())  # noqa: B023
    machine.run("git", "config", "user.name", "Outside")

    eventually(lambda: running.can(f"{CONFIG_IS_PINNED} && git config user.name | grep -q Outside"))
    assert running.can("acompose engineer shell -c true") and machine.ended()
    assert keeper_trouble(machine) is None
    assert "ended_because" not in running.end()
    eventually(lambda: not running.keepers())
    assert names(machine) == before and len(machine.audit("exit")) == 2


def test_a_standby_that_takes_over_catches_up_and_withdraws_the_warning(machine, seat):
    running = seat()
    keeper = running.keeper()
    keeper.rlimit(resource.RLIMIT_NPROC, (1, 1))
    machine.run("git", "config", "user.name", "Outside")
    eventually(lambda: keeper_trouble(machine))

    keeper.kill()

    eventually(lambda: running.can(CONFIG_IS_PINNED) and not keeper_trouble(machine))


def kill_both(keeper):
    both = [keeper, *keeper.children()]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for process in both:
            action(process)


def test_a_seat_that_loses_keeper_and_standby_together_is_hung_up(seat):
    running = seat(launcher=("env", "--default-signal=HUP", "acompose"))  # the suite may run under nohup

    kill_both(running.keeper())

    assert running.process.wait(30) == -signal.SIGHUP


def test_ps_names_a_seat_that_goes_on_without_a_keeper(machine, seat):
    running = seat("--sandbox", "landlock")
    assert keeper_trouble(machine) is None

    kill_both(running.keeper())

    assert "is gone" in eventually(lambda: keeper_trouble(machine))
    assert f"the keeper of {running.record['launch_id'][:8]} is gone" in machine.acompose("ps").stdout
    running.process.communicate()
    machine.acompose("ps")
    assert not list(machine.state.glob("running/*.keeper"))


@pytest.mark.parametrize(("mode", "leaves_link"), [("auto", False), ("auto", True), ("landlock", False)])
def test_a_seat_whose_workspace_moves_is_ended_and_cleaned_up_after_there(machine, seat, mode, leaves_link):
    moved = machine.home / "moved"
    before = {path.relative_to(machine.project) for path in machine.project.rglob("*")}
    running = seat("--sandbox", mode)
    assert running.can("git init -q --template= sub; git -C sub config alias.a b") and running.keeper()

    machine.project.rename(moved)
    if leaves_link:
        machine.project.symlink_to(moved)

    record = machine.ended()
    assert running.process.wait(30) == -signal.SIGTERM
    assert f"{machine.project} was moved" in record["ended_because"]
    assert record["awaiting_trust"] == [f"{moved}/sub/.git/config: alias.a"]
    assert {path.relative_to(moved) for path in moved.rglob("*") if not path.is_relative_to(moved / "sub")} == before


def test_a_seat_in_a_linked_worktree_is_ended_when_the_repository_moves(machine, seat):
    machine.run("sh", "-c", "git commit --allow-empty -m first; git worktree add ../linked")
    main, machine.project = machine.project, machine.path("~/linked")
    seat().keeper()

    main.rename(machine.home / "moved")

    assert f"{main}/.git was moved" in machine.ended()["ended_because"]
