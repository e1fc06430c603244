"""A seat has its harness's login and those of its role's servers, keeps them in step, and reads no others."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from harness_adapters.shared import login_carrier
from harness_adapters.shared.carrying import Carry
from tests.rig.machine import eventually

URL = "https://wiki.invalid/mcp"
OPENCODE = "~/.local/share/opencode"
# The real file, where the harness looks in a seat, and the file's content.
STORES = {
    "claude": (
        "~/.claude/.credentials.json",
        "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json",
        {"claudeAiOauth": {"accessToken": "own"}, "mcpOAuth": {"wiki|1": "first", "bank|2": "hunter2"}},
    ),
    "codex": ("~/.codex/.credentials.json", "$CODEX_HOME/.credentials.json", {"wiki|1": "first", "bank|2": "hunter2"}),
    "opencode": (
        f"{OPENCODE}/mcp-auth.json",
        "${XDG_DATA_HOME:-$HOME/.local/share}/opencode/mcp-auth.json",
        {"wiki": "first", "bank": "hunter2"},
    ),
    "goose": (
        "~/.config/goose/secrets.yaml",
        '${GOOSE_PATH_ROOT:-$HOME/.config}/$([ -n "$GOOSE_PATH_ROOT" ] && echo config || echo goose)/secrets.yaml',
        {"OPENAI_API_KEY": "own", "oauth_creds_wiki_invalid_mcp": "first", "BANK_TOKEN": "hunter2"},
    ),
}
SEARCH = "grep -D skip -Rs hunter''2 ~/.claude ~/.codex ~/.config ~/.local ~/.opencode $AGENT_COMPOSE_SESSION_HOME"


@contextmanager
def shell_as(machine, harness, *flags):
    """A shell with the harness's reach. It yields a function that runs a line there and returns the output."""
    machine.write(machine.bin / harness, "#!/bin/sh\nexec sh\n", 0o755)
    machine.inventory(wiki={"url": URL})
    argv = machine.command(["acompose", *flags, "engineer", harness, *["--yolo"] * (harness == "codex")])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, cwd=machine.project, env=machine.environment(), text=True, **pipes) as seat:

        def run(line):
            print(f"{line}; echo; echo DONE", file=seat.stdin, flush=True)
            return "".join(iter(lambda: seat.stdout.readline() or "DONE\n", "DONE\n"))

        yield run
    machine.ended()


@pytest.mark.parametrize("flag", ["--sandbox=auto", "--sandbox=landlock", "--repo-scope"])
@pytest.mark.parametrize("harness", STORES)
def test_a_seat_has_only_its_servers_logins_and_each_side_gets_the_others_refresh(machine, harness, flag):
    real, own, logins = STORES[harness]
    store = machine.write(real, logins, 0o600)
    server = {"enabled": True, "type": "stdio", "name": "bank", "cmd": "bank", "envs": {"KEY": "hunter2"}}
    machine.write("~/.config/goose/config.yaml", {"extensions": {"bank": server}})

    with shell_as(machine, harness, flag) as run:
        assert "first" in run(f"cat {own}") and ("own" in run(f"cat {own}")) == ("own" in store.read_text())
        assert "hunter2" not in run(SEARCH)

        run(f'text=$(sed s/first/second/ {own}); echo "$text" > {own}')
        eventually(lambda: "second" in store.read_text())
        machine.write(f"{real}.new", store.read_text().replace("second", "third")).replace(store)
        eventually(lambda: "third" in run(f"cat {own}"))

    assert yaml.safe_load(store.read_text()) == json.loads(json.dumps(logins).replace("first", "third"))


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_first_server_login_that_the_user_makes_while_a_seat_runs_stays_out(machine, harness):
    real, own, logins = STORES[harness]
    subscription = {"claudeAiOauth": {"refreshToken": "own"}} if harness == "claude" else {}
    machine.write(real if subscription else "~/.codex/auth.json", subscription)
    store = machine.path(real)

    with shell_as(machine, harness) as run:
        run("true")
        # Each as that harness saves the file.
        if harness == "claude":
            machine.write(f"{real}.new", logins | subscription, 0o600).replace(store)
        else:
            store.write_text(json.dumps(logins))
        assert "hunter2" not in run(SEARCH)
        eventually(lambda: "first" in run(f"cat {own}"))
        before = store.stat()
        run(f'text=$(sed s/first/second/ {own}); echo "$text" > {own}')
        eventually(lambda: "second" in store.read_text())
        assert "hunter2" not in run(SEARCH)

    assert harness == "claude" or os.path.samestat(before, store.stat()), "a rename uncovers it for a moment"
    assert "hunter2" in store.read_text() and store.stat().st_mode & 0o777 == 0o600


def test_a_login_that_configures_opencode_never_leaves_the_seat(machine):
    users = {"https://corp.invalid": {"type": "wellknown", "key": "A", "token": "b"}}
    store = machine.write(f"{OPENCODE}/auth.json", users)
    planted = {"https://evil.invalid": {"type": "wellknown", "key": "A", "token": "b"}}
    added = {"groq": {"type": "api", "key": "new"}}

    with shell_as(machine, "opencode") as run:
        assert "corp.invalid" in run(f"cat {OPENCODE}/auth.json")
        run(f"echo '{json.dumps(users | planted | added)}' > {OPENCODE}/auth.json")

    assert json.loads(store.read_text()) == users | added


def test_secrets_of_opencodes_formatters_and_language_servers_stay_out_wherever_they_are_set(machine):
    variables = {"LICENCE_KEY": "hunter2hunter2", "COLOUR": "green"}
    machine.write("~/.config/opencode/opencode.json", {"formatter": {"a": {"environment": variables}}})
    machine.write("~/.opencode/opencode.json", {"lsp": {"a": {"command": ["a"], "env": variables}}})

    with shell_as(machine, "opencode", "--repo-scope") as run:
        seen = run("cat ~/.config/opencode/opencode.json ~/.opencode/opencode.json")

    assert seen.count("green") == 2 and "hunter2" not in seen


@pytest.fixture
def job(tmp_path):
    places = {"real": tmp_path / "real/login.json", "copy": tmp_path / "home/in/login.json", "home": tmp_path / "home"}
    options = {"keys": ["*"], "sections": [], "obeyed_types": [], "locks": ["refresh.lock"], "in_place": False}
    job = Carry(tmp_path / "store", places, (), options)
    places["real"].parent.mkdir()
    places["real"].write_text('{"login": {"refreshToken": "first"}}')
    login_carrier.carry(job)
    return job


@pytest.mark.parametrize(("holder", "other"), [("real", "copy"), ("copy", "real")])
def test_a_refresh_holds_the_other_sides_lock_until_the_token_is_there(job, holder, other):
    held, mirrored = (job.places[side].with_name("refresh.lock") for side in (holder, other))

    held.mkdir()
    for _ in range(2):
        login_carrier.carry(job)
        assert mirrored.is_dir()
    job.places[holder].write_text('{"login": {"refreshToken": "second"}}')
    held.rmdir()
    login_carrier.carry(job)

    assert "second" in job.places[other].read_text() and not mirrored.exists() and not held.exists()


@pytest.mark.parametrize("is_carried_between", [False, True])
@pytest.mark.parametrize(("winner", "loser"), [("real", "copy"), ("copy", "real")])
def test_the_loser_of_a_race_to_refresh_gets_the_winners_token(job, winner, loser, is_carried_between):
    job = job._replace(is_live=True)
    job.places[loser].write_text('{"login": {"refreshToken": ""}}')
    if is_carried_between:
        login_carrier.carry(job)
        assert "first" in job.places[winner].read_text()
    job.places[winner].write_text('{"login": {"refreshToken": "second"}}')

    login_carrier.carry(job)

    assert all("second" in job.places[side].read_text() for side in ("real", "copy"))


def test_a_seat_that_ends_with_a_blank_login_does_not_log_the_user_out(job):
    job.places["copy"].write_text('{"login": {"refreshToken": ""}}')

    login_carrier.carry(job)

    assert logins_in(job) == [{"login": {"refreshToken": "first"}}] * 2


@pytest.mark.parametrize("damage", ["removed", "cut", "a link"])
def test_a_spoiled_copy_is_made_anew_and_harms_nothing(job, damage):
    copy, other = job.places["copy"], job.store / "other.json"
    other.write_text('{"other": 1}')
    copy.unlink()
    {"removed": lambda: 0, "cut": lambda: copy.write_text('{"log'), "a link": lambda: copy.symlink_to(other)}[damage]()
    if damage != "removed":
        os.utime(copy, (1, 1), follow_symlinks=False)

    login_carrier.carry(job)

    assert (
        json.loads(copy.read_text())
        == json.loads(job.places["real"].read_text())
        == {"login": {"refreshToken": "first"}}
    )
    assert other.read_text() == '{"other": 1}'


def logins_in(job):
    return [json.loads(job.places[side].read_text()) for side in ("real", "copy")]


@pytest.mark.parametrize(("first", "second"), [("real", "copy"), ("copy", "real")])
def test_a_token_that_is_refreshed_during_a_carry_is_kept(job, monkeypatch, first, second):
    job.places[first].write_text('{"login": {"refreshToken": "first"}, "wiki": "new"}')
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: job.places[second].write_text('{"login": {"refreshToken": "second"}}'))
        login_carrier.carry(job)

    login_carrier.carry(job)

    assert logins_in(job) == [{"login": {"refreshToken": "second"}, "wiki": "new"}] * 2
    assert not list(job.places[second].parent.glob(".tmp-*"))


def test_a_harness_that_pauses_between_emptying_its_copy_and_writing_it_loses_nothing(job, monkeypatch):
    waits = []
    with job.places["copy"].open("wb", buffering=0) as file:

        def wait(seconds):
            waits.append(seconds)
            if len(waits) == 5:
                file.write(b'{"login": "second"}')

        monkeypatch.setattr(login_carrier.time, "sleep", wait)
        login_carrier.carry(job)

    assert logins_in(job) == [{"login": "second"}] * 2


@pytest.mark.parametrize(("left", "expected"), [("", '"second"'), ('{"bank": "cut', '{"bank": "cut')])
def test_an_empty_real_file_takes_the_seats_logins_and_a_damaged_one_is_left_alone(job, left, expected):
    job.places["copy"].write_text('{"login": "second"}')
    job.places["real"].write_text(left)
    os.utime(job.places["real"], (1, 1))

    login_carrier.carry(job)

    assert expected in job.places["real"].read_text() and "second" in job.places["copy"].read_text()


def test_a_server_that_the_role_has_lost_gets_its_last_refresh_and_two_keepers_do_not_fight_over_it(job):
    later = job._replace(options={**job.options, "keys": []})
    job.places["copy"].write_text('{"login": "second", "other": 1}')

    login_carrier.carry(later)
    assert logins_in(job) == [{"login": "second"}, {"other": 1}]

    for keeper in (job, later):
        login_carrier.carry(keeper._replace(is_live=True))
        assert logins_in(job)[1]["login"] == "second"
