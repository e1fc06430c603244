"""Seats' records: how each kind of end shows, what `ps` and `audit summary` print, and what outlasts a keeper."""

import json
import os
import signal
import time

import psutil
import pytest

from supervisor.base.seat_record import ChangedRecord, hold_record, mark, record_path
from tests.rig.machine import eventually

DAY = 86_400


def past_seat(machine, launch_id, days_ago=0, **fields):
    began = time.time() - days_ago * DAY
    usual = {"role": "engineer", "harness": "claude", "pid": 1, "exit_code": 0, "is_settled": True}
    place = {"workspace": str(machine.project), "repository": str(machine.project)}
    with ChangedRecord(str(machine.state), launch_id) as record:
        record.update(usual | place | {"began": began, "ended": began + 75} | fields)


def spent(dollars):
    return {"tokens": {"input": 10_000, "output": 2000, "cache_read": 0, "cache_write": 0}, "dollars": dollars}


def rows(machine):
    return {line.split()[0]: line for line in machine.acompose("ps", "--all").stdout.splitlines()[1:]}


def test_each_kind_of_end_has_its_state_and_cause(machine, latest):
    endings = {
        "echo new > file": ("done", None),
        "exit 3": ("failed", "exit 3"),
        "kill -KILL $$": ("failed", "it was killed by signal 9"),
        "kill -TERM $$": ("stopped", "it was told to end (SIGTERM)"),
    }
    for script in endings:
        machine.acompose("engineer", "shell", "-c", script, status=None)
        latest(launch_id=machine.ended()["launch_id"], is_settled=True)

    records = machine.json("ps", "--all", "--json")

    if machine.audit("exit")[1]["exit_code"] is None:
        pytest.skip("this kernel tells only a parent how a process ended")
    assert [(each["state"], each["cause"]) for each in records] == list(endings.values())
    assert [each["launch_id"] for each in records] == [each["launch_id"] for each in machine.audit("launch")]
    assert (records[0]["changes"]["added"], records[0]["repository"]) == (1, str(machine.project))
    assert (records[0]["tokens"], records[0]["dollars"]) == (None, None)
    assert " +1 " in rows(machine)[records[0]["launch_id"][:8]]


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_a_record_outlasts_a_killed_keeper(machine, latest, mode):
    with machine.terminal("acompose", "--no-pause", "--sandbox", mode, "engineer", "shell", "-c", "sleep 100") as seat:
        launch_id = latest(seat, state="working")["launch_id"]
        keeper = psutil.Process(eventually(lambda: machine.json("ps", "--json")[0]["keeper_pid"]))
        both = [keeper, *eventually(keeper.children)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in both:
                process.send_signal(number)

        if mode == "off":  # it goes on without its keeper
            eventually(lambda: machine.json("ps", "--json")[0]["keeper_trouble"])
            assert machine.json("ps", launch_id, "--json")["state"] == "working"

    assert "its keeper was gone" in latest(state="failed", is_settled=True)["cause"]
    assert " failed " in rows(machine)[launch_id[:8]]


def test_a_seat_that_asks_for_a_grant_waits_and_cannot_read_records(machine, latest):
    past_seat(machine, "earlier", 1, report="Another project's secret.")
    machine.write("~/data/file", "")
    script = "cat ~/.agent-compose/secrets/records/*; acompose ps --all; acompose ask ~/data --why x --wait; sleep 100"
    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", script) as seat:
        assert "secret." not in seat.sees("cannot read seats' records")
        assert "asks for " in latest(seat, state="waiting")["activity"]

        machine.acompose("allow", "~/data")

        latest(seat, state="working")


def test_a_child_whose_harness_has_not_begun_its_task_is_not_idle(machine):
    running = {"ended": None, "exit_code": None, "turn": "idle"}
    past_seat(machine, "starting", name="task", **running)
    past_seat(machine, "resting", name="other", activity="All done.", **running)
    past_seat(machine, "yours", **running)

    assert [each["state"] for each in machine.json("ps", "--all", "--json")] == ["working", "idle", "idle"]


def test_ps_lists_and_finds_past_seats_and_keeps_their_words_text(machine):
    assert machine.acompose("ps", "--all").stdout == "no seat has run\n"
    past_seat(machine, "aaa1", 3, name="task", report="First.")
    past_seat(
        machine,
        "aaa2",
        2,
        name="task",
        report="All \x1b[2Jdone.\n\n\tSee \ud800 it.",
        denied=["Bash: rm"],
        **spent(1.5),
    )
    past_seat(machine, "bbb1", 1, name="task", repository="/elsewhere", **spent(None))
    machine.write(record_path(str(machine.state), "damaged"), '{"workspace"')

    listed = rows(machine)
    shown = machine.acompose("ps", "task").stdout

    assert list(listed) == ["aaa1", "aaa2", "bbb1"]
    assert " ".join(listed["aaa2"].split()[3:13]) == "task engineer claude done 1m15s 12k $1.50 - 1 ~/project"
    assert " unknown " in listed["bbb1"]
    assert "\x1b" not in listed["aaa2"] + shown
    assert shown.endswith("denied        Bash: rm\n\nAll  [2Jdone.\n\n    See \\ud800 it.\n")
    assert machine.json("ps", "BB", "--json")["launch_id"] == "bbb1"
    assert "several seats fit" in machine.acompose("ps", "aaa", status=2).stderr
    assert "no seat has the name or id 'x'" in machine.acompose("ps", "x", status=1).stderr

    past_seat(machine, "aaa1", 3, exit_code=4)
    os.unlink(record_path(str(machine.state), "bbb1"))
    assert {key: " failed " in line for key, line in rows(machine).items()} == {"aaa1": True, "aaa2": False}

    machine.acompose("gc", "--keep-audit-days", "2")
    assert list(rows(machine)) == ["aaa2"]


def test_a_silent_seat_is_idle_a_queued_one_is_listed_and_the_first_cause_stands(machine):
    state, running = str(machine.state), {"ended": None, "exit_code": None, "is_settled": False}
    held = [hold_record(state, launch_id) for launch_id in ("hung", "queued")]
    past_seat(machine, "hung", 1, turn="working", last_activity=time.time() - 600, activity="Bash: make", **running)
    past_seat(machine, "queued", name="later", pid=None, **running)

    listed = machine.acompose("ps").stdout

    assert "hung is idle, 10m0" in listed and "ago: silent since Bash: make" in listed
    assert "queued (later) is queued" in listed
    assert [mark(state, "hung", "over-limit", "too long"), mark(state, "hung", "stopped", "asked")] == [True, False]
    for descriptor in held:
        os.close(descriptor)
    assert [each["state"] for each in machine.json("ps", "--all", "--json")] == ["over-limit", "failed"]


def test_the_summary_adds_up_known_costs_and_counts_unknown_ones(machine):
    past_seat(machine, "a", 0, **spent(1.25))
    past_seat(machine, "b", 0, role="writer", repository="/elsewhere", **spent(None))
    past_seat(machine, "c", 5, **spent(2))
    past_seat(machine, "d", 0)

    cost = machine.json("audit", "summary", "--json")["cost"]
    printed = machine.acompose("audit", "summary").stdout

    assert (cost["seats"], cost["tokens"], cost["dollars"], cost["unknown"]) == (3, 36_000, 3.25, 1)
    assert [(each["role"], each["dollars"], each["unknown"]) for each in cost["by_role"]] == [
        ("engineer", 3.25, 0),
        ("writer", 0, 1),
    ]
    assert [each["seats"] for each in cost["by_repository"]] == [1, 2]
    assert [each["dollars"] for each in cost["by_day"]] == [2, 1.25]
    assert "Cost at list prices: $3.25 and 1 unknown" in printed
    assert "$0.00" not in printed
    assert machine.json("audit", "summary", "--json", "--since=2d", "--role=engineer")["cost"]["dollars"] == 1.25


def test_watching_as_json_prints_each_change(machine):
    past_seat(machine, "first")
    past_seat(machine, "old", 2)
    assert "needs a terminal" in machine.acompose("ps", "--watch", status=2).stderr

    with machine.terminal("acompose", "ps", "--watch", "--json") as watcher:
        assert json.loads(watcher.readline())["launch_id"] == "first"
        past_seat(machine, "second", exit_code=1)
        assert json.loads(watcher.readline())["state"] == "failed"
