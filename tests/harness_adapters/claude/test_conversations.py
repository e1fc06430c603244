"""Resuming and naming Claude Code's conversations."""

import json
import shutil

import pytest

from tests.rig import claude


@pytest.mark.harness
def test_the_first_conversation_of_a_new_user_can_be_resumed(machine, model, real):
    shutil.rmtree(machine.path("~/.claude"))
    real("-p", "EARLIER-TEXT")
    model.heard()

    real(*claude.resume("again"))

    assert "EARLIER-TEXT" in model.heard()


def titles(machine):
    """The names that each conversation has been given."""
    files = machine.home.glob(".claude/projects/*/*.jsonl")
    logs = [[json.loads(line) for line in file.read_text().splitlines()] for file in files]
    return [{each["customTitle"] for each in log if each["type"] == "custom-title"} for log in logs]


@pytest.mark.harness
@pytest.mark.parametrize("session", [None, "ab12"])
def test_a_conversation_keeps_its_name_when_a_seat_takes_it_up(machine, real, session):
    machine.run("claude", "-n", "billing", "-p", "hi")

    for flags in (["--continue"], ["--resume", "billing"]):
        real(*flags, "-p", "again", env={"AOS_NATIVE_SESSION": session})

        assert titles(machine) == [{"billing"}]


@pytest.mark.harness
def test_the_picker_lists_a_seats_conversations_by_subject(machine, real):
    for subject in ("INVOICES", "PARSERS"):
        with machine.terminal("acompose", "--no-pause", "engineer", "claude", subject) as seat:
            seat.sees("MOCK-OK")
            seat.send("/exit")
            seat.sees("Exit")
            seat.send("\r")
            seat.read()

    assert titles(machine) == [set(), set()]
    with machine.terminal("claude", "--resume") as picker:
        picker.sees("PARSERS")
        picker.sees("INVOICES")


def test_a_callers_session_id_names_a_new_conversation_unless_the_user_does(probed):
    def names(*args):
        argv = probed(*args, env={"AOS_NATIVE_SESSION": "ab12"})["argv"]
        return [argv[at + 1] for at, word in enumerate(argv) if word == "--name"]

    assert names() == ["Forge (Engineer) ab12"]
    assert names("--name", "mine") == ["mine"]
