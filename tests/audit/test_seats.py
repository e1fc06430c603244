import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from supervisor.audit.seats import live_seats
from tests.audit.ledger import line

BUSY = "import sys; held = b'x' * (60 << 20); print('up', flush=True)\nwhile True: pass"


@pytest.fixture
def start():
    started = []

    def start(**env):
        started.append(subprocess.Popen(["/bin/sleep", "120"], env=env))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def live(world):
    return [seat.launch_id for seat in live_seats(world)]


def test_a_real_seat_is_listed_with_its_whole_tree_until_it_ends(machine):
    script = machine.write("busy.py", BUSY)
    with machine.terminal(
        "acompose", "--no-pause", "writer", "shell", "-c", f"{sys.executable} {script}; true"
    ) as seat:
        seat.expect("up\r\n")
        (found,) = machine.json("ps", "--json")
        row = machine.acompose("ps").stdout.splitlines()[1].split()
        seat.sendintr()

    assert (found["pid"], found["workspace"], found["processes"]) == (seat.pid, str(machine.project), 2)
    assert found["memory_bytes"] > 60 << 20
    assert found["cpu_seconds"] > 0
    assert (row[2:4], row[-1]) == (["writer", "shell"], "~/project")
    assert machine.acompose("ps").stdout == "no seat is running\n"


@pytest.mark.parametrize("mode", ["auto", "landlock"] if sys.platform == "linux" else ["auto"])
def test_a_sandboxed_seat_sees_itself_and_the_others(machine, log, start, mode):
    log.add("outside", pid=start().pid)
    script = "acompose ps >/dev/null && ls ${TMPDIR:-/tmp}/agent-compose-running-* >/dev/null && acompose ps --json"

    seats = machine.json("--sandbox", mode, "engineer", "shell", "-c", script)

    assert seats[1]["sandbox"] != "off"
    assert all(seat["memory_bytes"] for seat in seats)
    assert [seat["launch_id"] for seat in seats] == [launch["launch_id"] for launch in machine.audit("launch")]
    assert "saved_files" not in machine.ended()


def test_children_stand_beneath_their_parent(machine, log, start):
    for name, parent in [("top", None), ("orphan", "gone"), ("child", "top"), ("grand", "child")]:
        log.add(name, pid=start().pid, parent_id=parent, degraded=["person"] * (name == "child"))

    rows = machine.acompose("ps").stdout.splitlines()[1:]

    assert [row[:10].rstrip() for row in rows] == ["top", "`-child", "  `-grand", "orphan"]
    assert ["person" in row for row in rows] == [False, True, False, False]


def test_a_pid_alone_does_not_make_a_seat(world, log, start):
    log.add("live", pid=start().pid)
    log.add("reused", pid=start().pid, at=datetime.now(UTC) - timedelta(seconds=5))
    log.add("rebooted", pid=start().pid, at="2020-01-01T00:00Z")
    log.add("elsewhere", pid=start().pid, host="another-host")
    log.add("refused", "refused", pid=start().pid)
    log.add("exited", pid=(exited := start()).pid)
    log.add("exited", "exit", pid=exited.pid)
    log.add("zombie", pid=(zombie := start()).pid)
    zombie.kill()
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)

    assert live(world) == live(world) == ["live"]


def test_a_seat_outlives_a_jump_of_the_clock_and_weeks_of_records(world, log, start):
    process = start(AGENT_COMPOSE_LAUNCH_ID="old")
    log.add("old", pid=process.pid, at=datetime.now(UTC) - timedelta(weeks=5))
    log.append(line("ended") * 100)

    assert [round(seat.age_seconds / 86_400) for seat in live_seats(world)] == [35]
    assert live(world) == ["old"]


def test_a_process_that_launches_again_is_one_seat(world, log, start):
    pid = start().pid
    log.add("before", pid=pid)
    assert live(world) == ["before"]

    log.append(line("cut")[:300] + line("after", pid=pid))

    assert live(world) == live(world) == ["after"]


@pytest.mark.parametrize("state_is_writable", [True, False])
def test_what_was_read_is_not_read_again(machine, world, log, start, state_is_writable):
    pid = start().pid
    hidden = line("planted", pid=pid)
    path = log.append(b" " * (len(hidden) - 1) + b"\n" + line("ended") * 10)
    if not state_is_writable:
        machine.write(machine.state / "running", "in the way, for root too")
    assert live(world) == []

    with path.open("r+b") as file:
        file.write(hidden)

    assert live(world) == []
    (index,) = [*machine.state.glob("running/*"), *machine.root.glob("tmp/*")]
    index.write_text("damaged")
    assert live(world) == ["planted"]


def test_a_replaced_log_is_read_afresh(world, log, start):
    log.append(line("ended") * 3)
    assert live(world) == []

    shutil.rmtree(log.directory)
    log.append(line("new", pid=start().pid) + line("ended") * 3)

    assert live(world) == ["new"]
