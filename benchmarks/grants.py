"""From Enter on `allow` until it returns, when the seat can use the grant."""

import json
import subprocess
import time

import psutil

from benchmarks.bench import Row
from benchmarks.sandbox import with_credentials
from tests.rig.machine import eventually

# 100 ms, where the floor takes 10.
TARGET = 10
FIRST_TURN_SECONDS = 8
SEAT = 'while read -r line; do sh -c "$line" >/dev/null 2>&1; echo $?; done'


def rows(bench):
    yield from attended_rows(bench)
    yield from unattended_rows(bench)


def attended_rows(bench):
    """The user has seen a write fail, and the seat has asked for nothing. Each round is a new seat's first grant."""
    machine, seats = with_credentials(bench.machine()), []
    data = machine.write("~/data/file", "").parent

    def launch():
        while seats:
            seats.pop().close()
            machine.ended()
        seats.append(machine.terminal(bench.commands / "acompose", "--no-pause", "engineer", "shell", "-c", "sh"))
        time.sleep(FIRST_TURN_SECONDS)

    def can_write():
        seats[0].sendline(f"touch {data}/x")
        return eventually((data / "x").exists)

    allow = bench.acompose(machine, "allow", data, before=launch)
    yield Row(
        "allow, unasked, user at the seat", allow, bench.floor(machine), "floor", TARGET, rounds=5, check=can_write
    )
    seats.pop().close()


def unattended_rows(bench):
    machine = with_credentials(bench.machine())
    data = machine.write("~/data/file", "").parent
    command = [bench.commands / "acompose", "engineer", "shell", "-c", SEAT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=machine.environment(), cwd=machine.project, **pipes) as seat:
        (status,) = eventually(lambda: list(machine.state.glob("running/*.keeper")))

        def can(line):
            print(line, file=seat.stdin, flush=True)
            return seat.stdout.readline() == "0\n"

        def service_pid():
            return json.loads(status.read_text())["service_pid"]

        def close():
            machine.acompose("allow", "--revoke", data, status=None)
            assert not can(f"cat {data}/file")

        def close_and_ask():
            close()
            assert can(f"acompose ask {data} --why benchmark")

        def close_and_end_the_service():
            close()
            psutil.Process(eventually(service_pid)).kill()
            eventually(lambda: not service_pid())

        for name, before, target in (
            ("allow, after the seat has asked", close_and_ask, TARGET),
            ("allow, unasked, idle seat", close_and_end_the_service, None),
        ):
            allow = bench.acompose(machine, "allow", data, before=before)
            yield Row(
                name, allow, bench.floor(machine), "floor", target, rounds=20, check=lambda: can(f"touch {data}/x")
            )
    machine.all_ended()
