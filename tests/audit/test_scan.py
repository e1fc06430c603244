import json
import subprocess

import psutil
import pytest

from supervisor.audit.scan import PIECE_BYTES
from tests.audit.ledger import line

COUNT = 3 * PIECE_BYTES // len(line("1000"))


@pytest.fixture
def long_log(log):
    records = b"".join(line(str(number)) for number in range(COUNT))
    return [log.append(records + b"junk\n" * junk, day) for day, junk in [("2026-03-01", 1), ("2026-03-02", 30)]]


def test_a_long_log_keeps_its_order_its_counts_and_its_line_numbers(machine, long_log):
    done = machine.acompose("audit", "--json")
    summary = machine.json("audit", "summary", "--json")

    assert [int(json.loads(row)["launch_id"]) for row in done.stdout.splitlines()] == [*range(COUNT)] * 2
    assert [row.split(": ")[2] for row in done.stderr.splitlines()[:2]] == [f"{path}:{COUNT + 1}" for path in long_log]
    assert len(done.stderr.splitlines()) == 21
    assert (summary["records"], summary["seats"][0]["launches"], summary["damaged"]) == (2 * COUNT, 2 * COUNT, 31)


def test_no_worker_outlives_a_killed_reader(machine, long_log):
    argv = [machine.bin / "acompose", "audit", "--json"]
    with subprocess.Popen(argv, env=machine.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        reader.stdout.readline()
        workers = psutil.Process(reader.pid).children()
        reader.kill()

        # The streams end only when every process that holds them has.
        _, said = reader.communicate(timeout=60)

    assert workers or psutil.cpu_count() == 1
    assert b"Traceback" not in said
