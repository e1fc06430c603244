"""What is kept for how long."""

import json
import os

import pytest

from supervisor.checkpoints.history import KEPT_PERIODIC, History, append, begin, history_path
from tests.rig.workspaces import seat_runs

pytestmark = pytest.mark.empty_home


def test_gc_drops_old_seats_and_then_the_oldest_and_spares_running_ones_and_conversations(machine, seat):
    launches = []
    for _ in range(3):
        machine.write("data", os.urandom(1 << 20))
        launches.append(seat_runs(machine, "rm data", "--sandbox=off")["launch_id"])
    expired = next(machine.state.glob(f"checkpoints/*/seats/{launches[0]}"))
    first, *rest = expired.read_text().split("\n")
    expired.write_text("\n".join([first, *(json.dumps(json.loads(line) | {"time_ns": 1}) for line in rest)]))
    talk = machine.write(machine.state / "conversations/project/claude/a.jsonl", "x" * 50_000)

    def left(*flags):
        report = machine.json("gc", "--json", *flags)
        assert report["conversations_bytes"] >= 50_000 and talk.exists()
        large = [each for each in machine.state.glob("checkpoints/*/objects/*") if each.stat().st_size == 1 << 20]
        return {each.name for each in machine.state.glob("checkpoints/*/seats/*")}, len(large)

    assert left("--checkpoint-budget=0", "--dry-run") == (set(launches), 3)
    assert left() == (set(launches[1:]), 2)
    assert left("--checkpoint-budget=1.5M") == ({launches[2]}, 1)
    machine.acompose("undo", "--yes")
    running = seat()
    assert running.can("rm data")
    assert left("--checkpoint-budget=0") == ({running.record["launch_id"]}, 1)
    machine.acompose("undo", "--yes")
    assert machine.path("data").stat().st_size == 1 << 20
    running.end()


def test_a_history_keeps_its_ends_and_its_latest_and_survives_half_a_line(tmp_path):
    os.close(begin({"store": str(tmp_path / "store")}, "id", 1))
    path = history_path(str(tmp_path / "store"), "id")
    for kind in ("launch", *["periodic"] * (KEPT_PERIODIC + 2)):
        append(path, kind, "listing")
    with open(path, "a") as file:
        file.write('\n{"kind":"peri')
    append(path, "exit", "listing")

    assert [each["number"] for each in History(path).checkpoints] == [0, *range(3, KEPT_PERIODIC + 4)]
