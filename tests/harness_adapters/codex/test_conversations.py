"""Resuming Codex's conversations, and carrying them out of a seat."""

import json
import os
import re
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from tests.rig import codex


@pytest.mark.harness
def test_resuming_with_no_sandbox_is_warm_until_codex_has_run_in_another_home(machine, model, real):
    real = partial(real, flags=("--sandbox", "off"))

    def resumed():
        real(*codex.resume("again"))
        return machine.audit("launch")[-1]["warm"], re.findall(r"\w+-TEXT", json.dumps(model.requests[-1]))

    # Codex keeps no helpers in a home under its temporary directory, where a sandbox would put this one.
    writer = ("acompose", "--no-pause", "--sandbox", "off", "writer", "codex")
    machine.run(*writer, "exec", "hi")
    real("exec", "hi")
    resumed()
    real("exec", "OWN-TEXT")
    assert resumed() == (True, ["OWN-TEXT"])

    machine.run(*writer, "exec", "OTHER-TEXT")
    assert resumed() == (False, ["OTHER-TEXT"])

    with machine.terminal(*writer) as other:
        other.sees(codex.TUI_READY)
        assert [resumed()[0], resumed()[0]] == [False, False]


@pytest.mark.harness
def test_resuming_finds_what_codex_began_in_another_harnesss_seat(machine, model, real):
    for text in ("FIRST-TEXT", "SECOND-TEXT", "THIRD-TEXT"):
        machine.acompose("--allow=codex", "engineer", "shell", "-c", f"codex exec {text}")

        real(*codex.resume("again"))

        assert re.findall(r"\w+-TEXT", json.dumps(model.requests[-1])) == [text]


@pytest.mark.harness
def test_what_could_not_be_carried_out_is_at_the_next_launch_and_journals_stay_covered(machine, model, real):
    sessions, journal = machine.path("~/.codex/sessions"), machine.path("~/.codex/state_5.sqlite-wal")
    job = "codex exec SEAT-TEXT </dev/null; echo UP; read line"

    with machine.terminal("acompose", "--no-pause", "--allow=codex", "engineer", "shell", "-c", job) as seat:
        seat.expect("UP")
        with journal.open("rb") as covered:
            with closing(sqlite3.connect(journal.with_name("state_5.sqlite"))) as last_connection:
                last_connection.execute("SELECT * FROM sqlite_master")
            assert os.fstat(covered.fileno()).st_nlink == 1
        sessions.chmod(0o500)
        seat.sendline()
        machine.ended()
    assert not list(sessions.iterdir())
    sessions.chmod(0o700)
    real("--version")
    machine.run("codex", *codex.resume("again"))

    assert "SEAT-TEXT" in json.dumps(model.requests[-1])
