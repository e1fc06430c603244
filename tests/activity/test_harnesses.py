"""Each real harness's true state, report and tokens reach its seat's record."""

import json
import os
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from harness_adapters.goose import activity as goose_activity
from harness_adapters.shared.activity import Session, Tally, seconds_of
from supervisor.activity.seat_files import SeatFiles
from supervisor.activity.seat_processes import SeatProcesses
from tests.rig.harnesses import AGENTS
from tests.rig.machine import eventually
from tests.rig.mock_model import Call, Reply, as_json
from tests.rig.tmux import commit, dispatch

pytestmark = pytest.mark.harness

# What the mock says of each request, in the words of each API. Only Anthropic's has writes to the cache.
USAGES = {
    '{"input_tokens": 1, "output_tokens": 1}': {
        "input_tokens": 700,
        "output_tokens": 50,
        "cache_read_input_tokens": 300,
        "cache_creation_input_tokens": 2000,
        "cache_creation": {"ephemeral_5m_input_tokens": 1500, "ephemeral_1h_input_tokens": 500},
    },
    '{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}': {
        "input_tokens": 1000,
        "input_tokens_details": {"cached_tokens": 300},
        "output_tokens": 50,
        "total_tokens": 1050,
    },
    '{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}': {
        "prompt_tokens": 1000,
        "prompt_tokens_details": {"cached_tokens": 300},
        "completion_tokens": 50,
        "total_tokens": 1050,
    },
    '{"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}': {
        "promptTokenCount": 1000,
        "cachedContentTokenCount": 300,
        "candidatesTokenCount": 30,
        "thoughtsTokenCount": 20,
        "totalTokenCount": 1050,
    },
}
COMMAND = "touch begun; while [ ! -e go ]; do sleep 0.1; done"


def tokens(name, requests):
    each = {"input": 700, "output": 50, "cache_read": 300, "cache_write": 2000 * (name == "claude")}
    return {kind: count * requests for kind, count in each.items()}


@pytest.fixture
def awake(model):
    """The model counts tokens as a real one does, and answers only while the returned event is set."""
    answer, is_awake = model.answer, threading.Event()

    def counted(path, body):
        is_awake.wait(60)
        reply = answer(path, body)
        text = reply.text
        for usual, usage in USAGES.items():
            text = text.replace(usual, json.dumps(usage))
        return Reply(reply.content_type, text, reply.status)

    model.answer = counted
    is_awake.set()
    yield is_awake
    is_awake.set()


def press_enter_until(seat, condition):
    """A harness takes an Enter that comes at once after text, or after a dialog opens, for no answer."""
    presses = []

    def pressed():
        if not presses or time.monotonic() - presses[-1] > 0.5:
            presses.append(time.monotonic())
            seat.send("\r")
        seat.drain()
        return condition()

    eventually(pressed, 60)


def asking(name, rig, machine, model):
    """Make the harness ask before it runs `COMMAND`. Returns the arguments of its interface, and the call."""
    if name == "codex":
        escalated = {"cmd": COMMAND, "sandbox_permissions": "require_escalated", "justification": "To write."}
        return ["--ask-for-approval", "on-request", "--sandbox", "read-only"], Call("exec_command", escalated)
    if name in ("goose", "opencode"):
        rig.configure(
            machine, model, **{"GOOSE_MODE": "approve"} if name == "goose" else {"permission": {"bash": "ask"}}
        )
    return [], rig.shell_call(COMMAND)


@pytest.mark.parametrize("name", AGENTS)
def test_a_seat_shows_each_state_and_its_record_outlasts_its_terminal(machine, model, rig, name, awake, latest):
    args, call = asking(name, rig, machine, model)
    model.script.append(call)
    with machine.terminal("acompose", "--no-pause", "engineer", name, *args) as seat:
        seat.expect(rig.TUI_READY)
        latest(seat, state="idle", tokens=None)

        awake.clear()
        seat.send("hello")
        seat.sees("hello")
        if name == "goose":  # it would keep a second Enter for its dialog
            seat.send("\r")
        else:
            press_enter_until(seat, lambda: "hello" in model.heard())
        latest(seat, state="working", activity="got a message")

        awake.set()
        if name != "pi":  # it never asks
            assert "asks about" in latest(seat, state="waiting")["activity"]
            assert " is waiting, " in machine.acompose("ps").stdout

            seat.sees("(?i)proceed|allow")
        press_enter_until(seat, machine.path("begun").exists)
        latest(seat, state="working")

        machine.write("go", "")
        latest(seat, state="idle", report="MOCK-OK", tokens=tokens(name, 2))

        seat.ptyproc.fileobj.close()  # as a window does
        record = latest(is_settled=True)

    assert (record["state"], record["report"], record["denied"]) == ("stopped", "MOCK-OK", [])
    assert "terminal was closed" in record["cause"]
    assert (record["tokens"], record["changes"]["added"]) == (tokens(name, 2), 2)
    # gpt-4o costs $2.50 for a million tokens in, $1.25 from the cache and $10 out. The mock's own models have no price.
    if name == "gemini":
        assert record["dollars"] > 0
    elif name != "claude":
        assert record["dollars"] == (
            pytest.approx(2 * (700 * 2.5 + 300 * 1.25 + 50 * 10) / 1e6) if name == "goose" else None
        )


# With no terminal, Gemini offers the model no tool that it would ask about, and logs no failed request.
@pytest.mark.parametrize("name", ["claude", "codex", "goose", "opencode", "pi"])
def test_a_denied_call_is_kept_and_a_failed_request_fails_the_resumed_seat(machine, model, rig, name, awake, latest):
    if name == "goose":  # with no terminal it cannot ask
        machine.write(
            "~/.config/goose/permission.yaml",
            {"user": {"always_allow": [], "ask_before": [], "never_allow": ["shell"]}},
        )
        rig.configure(machine, model, GOOSE_MODE="approve")
        model.script.append(rig.shell_call(COMMAND))
    elif name == "pi":  # it denies nothing
        model.script.append(rig.shell_call("true"))
    else:
        model.script.append(asking(name, rig, machine, model)[1])
    machine.acompose("engineer", name, *rig.headless("Do it."))
    first = latest(is_settled=True)

    requests = 1 if name == "opencode" else 2  # it stops at a refusal
    assert (first["state"], first["tokens"]) == ("done", tokens(name, requests))
    assert [call.partition(": ")[2] for call in first["denied"]] == [COMMAND] * (name != "pi")

    model.answer = lambda *_: as_json({"error": {"type": "invalid_request_error", "message": "No such model."}}, 400)
    machine.acompose("engineer", name, *rig.resume("Again."), env={"GOOSE_PROVIDER_SKIP_BACKOFF": "true"}, status=None)
    second = latest(launch_id=machine.ended()["launch_id"], is_settled=True)

    assert (second["state"], second["tokens"], second["report"], second["denied"]) == ("failed", None, None, [])
    assert "No such model." in second["cause"]
    assert second["conversation"] == first["conversation"] is not None


@pytest.mark.parametrize("name", ["claude"])
def test_claudes_tokens_and_cost_agree_with_ccusage_in_every_kind_of_seat(machine, model, rig, awake, install, latest):
    install("ccusage")
    for mode in ("auto", "landlock", "off"):
        task = {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"}
        model.script += [Call("Agent", task | {"run_in_background": False}), *[rig.shell_call("true")] * 3]
        flags = ("--model", "claude-sonnet-4-5", "--allowedTools=Bash")
        machine.acompose("--sandbox", mode, "engineer", "claude", *flags, *rig.headless("Do it."))
        latest(launch_id=machine.ended()["launch_id"], is_settled=True)

    records = machine.json("ps", "--all", "--json")
    theirs = json.loads(machine.run("ccusage", "claude", "session", "--json", "--offline").stdout)

    assert [record["tokens"] for record in records] == [tokens("claude", 6)] * 3
    kinds = {"input": "input", "output": "output", "cache_read": "cacheRead", "cache_write": "cacheCreation"}
    ours = {kind: sum(record["tokens"][kind] for record in records) for kind in kinds}
    assert ours == {kind: theirs["totals"][f"{name}Tokens"] for kind, name in kinds.items()}
    assert machine.json("audit", "summary", "--json")["cost"]["dollars"] == pytest.approx(theirs["totals"]["totalCost"])


@pytest.mark.parametrize("name", ["claude"])
def test_children_that_loop_hang_and_overspend_show_it(machine, model, rig, awake, latest):
    commit(machine)
    machine.acompose("agent", "select", "claude")
    model.script += [*[rig.shell_call("true")] * 3, rig.shell_call("sleep 100")]
    try:
        # Each request costs about a cent and a half.
        dispatch(machine, "--no-window", "--dollars=0.04", "--", "--model=claude-sonnet-4-5", name="spender")
        spender = latest(name="spender", is_settled=True)
        assert (spender["state"], spender["dollars"] > 0.04) == ("over-limit", True)

        model.script[:] = [
            *[rig.shell_call("test ! -e stuck || sleep 100; test -e twice && touch stuck; touch twice")] * 3
        ]
        dispatch(machine, "--no-window", "--bare", "--", "--allowedTools=Bash", name="looper")
        eventually(lambda: "3 times in a row, Bash: test" in (latest(name="looper")["activity"] or ""), 60)
        latest(name="looper", state="working", tokens=tokens("claude", 3))
    finally:
        machine.acompose("stop", "--all", status=None)

    assert latest(name="looper", is_settled=True)["state"] == "stopped"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_seat_waits_at_its_first_dialog_and_takes_no_neighbours_conversation(
    machine, model, rig, name, awake, latest
):
    machine.project = machine.project.rename(machine.path("~/not-trusted"))
    with machine.terminal("acompose", "--no-pause", "engineer", name) as idler:
        idler.sees("Trust this folder")
        assert "before it begins" in latest(idler, state="waiting")["activity"]
        if name == "claude":
            idler.send("\x1b[B")
            idler.sees("\u276f Yes")
        press_enter_until(idler, lambda: latest()["state"] == "idle")

        machine.acompose("engineer", name, *rig.headless("Do it."))
        worker = latest(idler, launch_id=machine.ended()["launch_id"], is_settled=True)

    assert latest(index=0, is_settled=True)["tokens"] is None
    assert worker["tokens"] == tokens(name, 1)


@pytest.mark.parametrize("name", ["goose", "opencode"])
def test_a_seat_that_is_overtaken_as_it_starts_keeps_its_own_conversation(machine, model, rig, name, latest):
    real = (machine.bin / name).readlink()
    (machine.bin / name).unlink()
    held = f'#!/bin/sh\ncase $* in *SLOW*) until [ -e go ]; do sleep 0.05; done; esac; exec {real} "$@"\n'
    machine.write(machine.bin / name, held, 0o755)
    answer = model.answer

    def echoed(path, body):
        reply, word = answer(path, body), "SLOW" if "SLOW-TASK" in json.dumps(body) else "QUICK"
        if body.get("tools"):
            machine.write("go", "")
            latest(index=word == "QUICK", activity="got a message")
        return Reply(reply.content_type, reply.text.replace("MOCK-OK", word))

    model.answer = echoed
    with machine.terminal("acompose", "--no-pause", "engineer", name, *rig.headless("SLOW-TASK")) as slow:
        latest(slow, state="working")
        machine.acompose("engineer", name, *rig.headless("QUICK-TASK"))
        slow.read()
        reports = [latest(index=index, is_settled=True)["report"] for index in (0, 1)]

    assert reports == ["SLOW", "QUICK"]


@pytest.mark.parametrize("name", ["goose"])
@pytest.mark.parametrize("has_resumed", [True, False])
def test_a_goose_seat_that_begins_in_the_second_of_the_last_ones_end_has_its_own_turn(
    machine, model, rig, awake, has_resumed
):
    machine.run("goose", *rig.headless("Do it."))
    began = time.time()
    if has_resumed:
        model.script.append(rig.shell_call("true"))
        machine.run("goose", *rig.resume("Again."))
    # Only a quiet machine is this quick, so all that goose has dated is moved into one second.
    second = int(began)
    with closing(sqlite3.connect(machine.path("~/.local/share/goose/sessions/sessions.db"))) as database:
        for table in ("messages", "usage_ledger"):
            database.execute(f"UPDATE {table} SET created_timestamp = ?", (second,))
        database.executescript("UPDATE sessions SET created_at = '2020-01-01 00:00:00'")
    for log in machine.home.glob(".local/state/goose/logs/cli/*/*"):
        entries = [json.loads(line) for line in log.read_text().splitlines()]
        for entry in entries:
            entry["timestamp"] = (second + (0.9 if seconds_of(entry["timestamp"]) > began else 0.1)) * 1000
        log.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
        os.utime(log, (second + 1, second + 1))
    seat = machine.environment(), str(machine.project), 0, second + 0.5, True, SeatFiles({"/": "/"}, {})
    session = Session(*seat, SeatProcesses(None), lambda *_: True, lambda: second + 1, lambda: False)

    goose_activity.read(session, tally := Tally())

    assert (tally.report, len(tally.requests)) == (("MOCK-OK", 2) if has_resumed else (None, 0))


@pytest.mark.parametrize("name", ["goose"])
def test_a_loop_shows_while_goose_is_in_a_call_that_it_has_not_saved(machine, model, rig, awake, latest):
    commit(machine)
    model.script += [*[rig.shell_call("true")] * 3, rig.shell_call("sleep 100")]
    try:
        dispatch(machine, "--no-window", "--agent=goose")
        latest(state="working", activity="3 times in a row, shell: true", tokens=tokens("goose", 4))
    finally:
        machine.acompose("stop", "--all", status=None)


@pytest.mark.parametrize("name", ["gemini", "pi"])
def test_an_idle_seat_takes_no_neighbours_conversation(machine, model, rig, name, awake, latest):
    with machine.terminal("acompose", "--no-pause", "engineer", name) as idler:
        idler.expect(rig.TUI_READY)
        latest(idler, state="idle")

        machine.acompose("engineer", name, *rig.headless("Do it."))
        worker = latest(idler, launch_id=machine.ended()["launch_id"], is_settled=True)

    assert latest(index=0, is_settled=True)["tokens"] is None
    assert (worker["tokens"], worker["report"]) == (tokens(name, 1), "MOCK-OK")
