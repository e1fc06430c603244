"""Listing ten thousand past seats."""

import json
import os
import random
import time

from benchmarks.audit import Limit
from benchmarks.launch import ROLE
from supervisor.base.seat_record import record_path, records_folder, stored_record
from tests.rig.machine import eventually

SEATS = 10_000
DAYS = 100


def fill(machine, count):
    """Copy a real seat's record, with the reports and costs that children have."""
    machine.acompose(*ROLE)
    state, chance, launch_id = str(machine.state), random.Random(0), machine.ended()["launch_id"]
    eventually(lambda: stored_record(state, launch_id)["is_settled"])
    real = stored_record(state, launch_id)
    for number in range(count - 1):
        began = time.time() - chance.uniform(0, DAYS * 86_400)
        record = real | {
            "launch_id": chance.randbytes(8).hex(),
            "name": f"issue-{number}",
            "began": began,
            "ended": began + chance.uniform(1, 3600),
            "report": "I changed the parser and the tests pass.\n" * 40,
            "tokens": {name: chance.randrange(10**6) for name in ("input", "output", "cache_read", "cache_write")},
            "dollars": chance.uniform(0, 20),
        }
        machine.write(record_path(state, record["launch_id"]), json.dumps(record))


def rows(bench):
    machine = bench.machine()
    fill(machine, SEATS)

    def lists_all(out):
        return out.count("\n") == SEATS + 1

    def forget():
        os.unlink(f"{records_folder(str(machine.state))}/rows")

    machine.acompose("ps", "--all")
    yield Limit(f"ps --all, {SEATS:,} past seats", bench.acompose(machine, "ps", "--all"), lists_all, seconds=0.3)
    yield Limit("ps --all, first time", bench.acompose(machine, "ps", "--all", before=forget), lists_all, seconds=2)
