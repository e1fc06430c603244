"""Seats that go over a usage limit, on the real kernel."""

import os
import shlex
import sys

import psutil
import pytest

from supervisor.base.record_lookup import read_record
from supervisor.keeper.limits import cgroup
from tests.rig.machine import eventually

PYTHON = f"{shlex.quote(sys.executable)} -IS -c"
# Each leaves the harness's process tree and ignores SIGTERM.
ORPHAN = "(setsid sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 600' &)"
HOG = f"""({PYTHON} 'import time; held = b"x" * (150 << 20); time.sleep(600)' &)"""


def record_of(machine, launch_id=None):
    launch_id = launch_id or machine.audit("launch")[-1]["launch_id"]
    return eventually(
        lambda: (record := read_record(str(machine.state), launch_id)) and record["is_settled"] and record
    )


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("flags", "script", "key"),
    [
        ("--idle-minutes 0.02", "true", "idleMinutes"),
        ("--memory 100M", HOG, "memory"),
        ("--processes 6", f"for each in 1 2 3 4 5 6; do {ORPHAN}; done", "processes"),
        ("--processes 6 --sandbox off", f"for each in 1 2 3 4 5 6; do {ORPHAN}; done", "processes"),
        ("--tmp 2M", 'mkdir "$TMPDIR/deep"; head -c 3000000 /dev/urandom >"$TMPDIR/deep/.tmpfile"', "tmp"),
    ],
)
def test_a_seat_over_a_limit_is_stopped_with_its_work_checkpointed(machine, flags, script, key):
    script = f"echo precious >work; {ORPHAN}; {script}; sleep 600"

    done = machine.acompose(*flags.split(), "engineer", "shell", "-c", f"exec >/dev/null 2>&1; {script}", status=None)

    record = record_of(machine)
    assert done.returncode and record["state"] == "over-limit" and f"(launch.limits.{key})" in record["cause"]
    assert machine.ended()["ended_because"] == record["cause"]
    assert not any(is_alive(int(pid)) for pid in machine.read("pids").split())
    assert "+precious" in machine.acompose("changes", "--patch").stdout and machine.read("work") == "precious\n"


def test_a_seat_within_its_limits_is_left_alone(machine):
    """Five processes share 60M, which counts once. Computing is activity. A file with many names counts once."""
    forks = """import os, time
held, until = b"x" * (60 << 20), time.monotonic() + 2.5
for _ in range(4):
    if not os.fork():
        time.sleep(2), os._exit(0)
while time.monotonic() < until: pass"""
    links = "head -c 1000000 /dev/urandom >/tmp/a; for name in b c d; do ln /tmp/a /tmp/$name; done"
    limits = {"minutes": 5, "idleMinutes": 0.025, "dollars": 1, "memory": "150M", "processes": 8, "tmp": "2M"}
    machine.write("~/.oxagen/user.json", {"launch": {"limits": limits}})

    machine.acompose("engineer", "shell", "-c", f"{links}; {PYTHON} {shlex.quote(forks)}")

    assert record_of(machine)["state"] == "done" and not list(machine.state.glob("diagnostics/*"))


def test_limits_outlast_a_killed_keeper_and_pass_to_a_nested_seat(machine, started):
    running = started("--processes", "12")
    assert running.can("head -c 3145728 /dev/urandom >/tmp/big")
    assert " 3 MB " in machine.acompose("ps").stdout and machine.json("ps", "--json")[0]["tmp_bytes"] >> 20 == 3
    assert not running.can("acompose --processes 13 reviewer shell -c true")
    assert running.can("unset AGENT_COMPOSE_LIMITS; acompose reviewer shell -c 'echo $AGENT_COMPOSE_LIMITS' | grep =12")

    psutil.Process(running.status()["keeper_pid"]).kill()
    print("for each in $(seq 15); do sleep 600 & done", file=running.process.stdin, flush=True)

    assert record_of(machine, running.record["launch_id"])["state"] == "over-limit"


def test_a_command_without_a_role_or_a_sandbox_is_held_too(machine):
    machine.write("~/.oxagen/managed.json", {"launch": {"limits": {"minutes": 0.01}}})

    machine.acompose("compose", "--", "sleep", "600", status=-15)

    assert "launch.limits.minutes" in machine.ended()["ended_because"]
    refused = machine.acompose("--spec-out", "spec.json", "engineer", "shell", status=1)
    assert "launch.limits.minutes cannot be held" in refused.stderr


def test_the_terminal_is_told_why_and_how_to_go_on(machine):
    with machine.terminal("acompose", "--no-pause", "--minutes=0.01", "engineer", "shell", "-c", "sleep 600; :") as tty:
        tty.expect("it ran for 0.01 minutes")
        tty.expect("resume the conversation")


def test_a_cgroup_is_made_only_where_that_sheds_nothing(tmp_path):
    """Plain directories stand for the kernel's here, so this shows what is written and not what the kernel does."""
    own, limits = tmp_path / "terminal.scope", {"memory": 1 << 30, "processes": 10}
    own.mkdir()
    (own / "pids.max").write_text("1000\n")
    (own / "memory.max").write_text("max\n")

    assert cgroup.make(str(own), "a", limits) is None
    (tmp_path / "cgroup.subtree_control").write_text("cpu memory pids\n")
    assert cgroup.make(str(own), "a", {"minutes": 1}) is None
    assert cgroup.make(str(tmp_path / "ci.service"), "a", limits) is None
    made = tmp_path / os.path.basename(cgroup.make(str(own), "a", limits))
    (own / "memory.max").write_text("4096\n")
    assert cgroup.make(str(own), "b", limits) is None

    assert {path.name: path.read_text() for path in made.iterdir()} == {"memory.max": str(1 << 30), "pids.max": "1000"}
    (made / "memory.events").write_text("low 0\nhigh 0\nmax 25\noom 0\noom_kill 0\n")
    assert cgroup.limit_hit(str(made)) is None  # reaching the bound only reclaims the cache
    (made / "memory.events").write_text("low 0\nhigh 0\nmax 25\noom 1\noom_kill 1\n")
    assert cgroup.limit_hit(str(made)) == "memory"
