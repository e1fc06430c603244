"""The keeper's service: its two sockets, its messages, its diagnostics, and an upgrade beneath it."""

import json
import os
import shlex
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor.audit import diagnostics
from supervisor.base import channel
from supervisor.base.keeper_client import control_path
from tests.rig.installs import copy_working_tree, install_tool
from tests.rig.machine import eventually
from tests.sandbox.probes import python, set_rules

DENIED = "curl -q -s --max-time 30 http://other.invalid | grep 'the sandbox denied'"
NESTED = "acompose engineer shell -c true"

leaves = st.none() | st.booleans() | st.integers() | st.binary() | st.binary().map(os.fsdecode)
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text("ab"), inner),
    max_leaves=8,
)


@given(values)
def test_a_message_arrives_as_it_was_sent(value):
    assert channel.decode(channel.encode(value)) == value


@pytest.mark.parametrize("data", [b"", b"{", b"\xff", b"[" * 100_000, b'{"$bytes": 1}', b'{"$tuple": 1}', b"9" * 9000])
def test_a_malformed_message_ends_the_conversation(data):
    with pytest.raises(EOFError):
        channel.decode(data)


BAD_REQUESTS = r"""
import json, os, random, socket
token, _, directory = os.environ["AGENT_COMPOSE_KEEPER"].partition(":")
os.chdir(directory)
frame = lambda value: len(body := json.dumps(value).encode()).to_bytes(4) + body
greeting = lambda request, key=token: frame({"key": key, "request": request})
def send(data):
    with socket.socket(socket.AF_UNIX) as keeper:
        keeper.connect("keeper")
        try:
            keeper.sendall(data)
            keeper.shutdown(socket.SHUT_WR)
            return keeper.recv(999)
        except OSError:
            return b""
fine = {"cwd": os.environ["PWD"], "variables": {}, "words": ["engineer", "shell"]}
assert not send(greeting("launch", "0" * 32) + frame(fine))
assert not send(greeting("../loop") + frame(fine))
assert not send(greeting("status"))
assert not send(greeting("launch") + b"\xff" * 99)
dice = random.Random(4)
for _ in range(6):
    assert not send(dice.randbytes(dice.randrange(40)))
for change in ({"words": [1]}, {"cwd": "\0"}, {"variables": {"A": "\ud800"}}, {"more": 1}):
    assert b"does not understand" in send(greeting("launch") + frame(fine | change))
assert b"failure" in send(greeting("launch") + frame(fine | {"words": ["--allow"]}))
"""


def test_a_bad_request_ends_only_itself(machine, seat):
    running = seat()
    assert running.keeper() and running.status()["service_pid"] is None

    assert running.can(python(BAD_REQUESTS))

    service = running.service()
    assert len(machine.audit("launch")) == 1
    assert running.can(NESTED) and running.service() == service


ASK_CONTROL = """
import os, sys
from supervisor.base import channel
control = channel.connect(sys.argv[1])
key = sys.argv[2] or os.environ["AGENT_COMPOSE_KEEPER"].partition(":")[0]
assert "denied" in channel.ask(control, {"key": key, "request": "status"})
"""


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_the_control_socket_answers_the_user_and_no_seat(machine, seat, mode):
    earlier, running = seat("--sandbox", mode), seat("--sandbox", mode)
    address, key = (control_path(str(machine.state), running.record["launch_id"], each) for each in ("socket", "key"))
    eventually(lambda: os.path.exists(address))
    ask = [sys.executable, "-I", "-c", ASK_CONTROL, address]

    machine.run(*ask, machine.read(key))

    for each in (earlier, running):
        assert not each.can(f"cat {key}") and not each.can(shlex.join([*ask, ""]))
    running.end()
    assert not os.path.exists(address) and not os.path.exists(key)


def test_deleting_the_secrets_folder_costs_the_next_seat_no_control_socket(machine, seat, keepers):
    for _ in range(2):
        seat().end()
    eventually(lambda: not keepers())  # one settles its seat's record after it has logged the exit
    shutil.rmtree(machine.state / "secrets")

    running = seat()

    eventually(lambda: os.path.exists(control_path(str(machine.state), running.record["launch_id"], "socket")))


def test_a_nested_seat_has_a_proxy_of_its_own(machine, seat):
    set_rules(machine, network={"allow": ["site.invalid"]})

    assert seat().can(shlex.join(["acompose", "engineer", "shell", "-c", DENIED]))

    assert machine.audit("network-denied")[0]["launch_id"] == machine.audit("launch")[1]["launch_id"]


def test_the_steps_after_exit_are_no_startup_steps(machine, seat):
    assert "exit-record" not in [step["name"] for step in seat().record["steps"]]

    done = machine.acompose("config", "set", "--scope=user", "launch.steps.exit-record", "refuse", status=None)

    assert done.returncode and "unknown step 'exit-record'" in done.stderr


def test_ps_and_the_diagnostics_show_a_denial_without_its_url_or_headers(machine, seat):
    set_rules(machine, network={"allow": ["site.invalid"]})
    running = seat(TOKEN="SECRET")
    keeper = running.keeper()
    (idle,) = machine.json("ps", "--json")
    assert (idle["keeper_pid"], idle["service"], running.status()["service_pid"]) == (keeper.pid, None, None)

    assert running.can("curl -q -s -H 'Authorization: SECRET' http://me:SECRET@other.invalid/SECRET?SECRET")

    (listed,) = machine.json("ps", "--json")
    assert listed["service"] == {"connections": 0, "requests": [], "denied": ["other.invalid:80"], "servers": []}
    assert "was last denied other.invalid:80" in machine.acompose("ps").stdout
    (entry,) = running.diagnostics()
    assert entry["part"] == "proxy" and "denied other.invalid" in entry["reason"] and "SECRET" not in json.dumps(entry)
    assert "proxy  connection refused" in machine.acompose("audit", "show", entry["launch_id"]).stdout


def test_the_diagnostics_show_a_planners_failure_without_the_prompt(machine):
    machine.write(machine.state / "homes", "in the way")

    machine.acompose("--sandbox", "off", "engineer", "shell", "-c", "true PROMPT")

    shown = machine.acompose("audit", "show", machine.ended()["launch_id"]).stdout
    assert "planner  step failed" in shown and "step=runtime-home" in shown and "PROMPT" not in shown


def test_gc_removes_the_oldest_diagnostics_beyond_the_limit(machine):
    logs = [machine.write(machine.state / f"diagnostics/{age}.jsonl", "") for age in range(3)]
    for age, log in enumerate(logs):
        os.truncate(log, diagnostics.MAX_FOLDER_BYTES // 2)
        os.utime(log, (1000 - age, 1000 - age))

    machine.acompose("gc")

    assert [log.exists() for log in logs] == [True, True, False]


def test_a_keeper_survives_an_upgrade_of_the_package_under_it(machine, seat):
    """In the newer version every module of the idle loop is unusable, as after a change of layout."""
    source = copy_working_tree(machine.root / "source")
    machine.use_commands(install_tool(machine.root, source))
    before = set(machine.project.rglob("*"))
    fenced = seat("--sandbox", "landlock")
    set_rules(machine, network={"allow": ["site.invalid"]})
    running = seat()
    eventually(lambda: len(running.keepers()) == 4)
    machine.write(source / "supervisor/base/version.py", 'VERSION = "99.0"\n')
    still_used = {"__init__", "service", "faults", "frames", "holdings", "seat_authority", "status"}
    still_used |= {"attended", "request_process"}
    for module in source.glob("supervisor/keeper/*.py"):
        if module.stem not in still_used:
            module.write_text("raise ImportError")
    machine.write(source / "supervisor/keeper/startup.py", "find_terminal = None")

    install_tool(machine.root, source)

    machine.run("git", "config", "user.name", "Outside")
    eventually(lambda: running.can("test -L .git/config && git config user.name | grep -q Outside"))
    assert running.can(DENIED)
    assert running.can(f"{NESTED} 2>&1 | grep 'to 99.0 while this seat ran; start a new seat'")

    (installed,) = machine.root.glob("tools/**/supervisor/keeper/service.py")
    installed.write_text("raise ImportError")
    running.service().kill()
    eventually(lambda: not running.status()["service_pid"])
    assert running.can(f"{NESTED} 2>&1 | grep 'the keeper did not answer'")
    assert "if agent-compose was upgraded" in eventually(lambda: running.status()["trouble"])

    assert running.can("git init -q --template= sub; git -C sub config alias.a b")
    assert f"{machine.project}/sub/.git/config: alias.a" in running.end()["awaiting_trust"] and fenced.end()
    assert {path for path in machine.project.rglob("*") if "sub" not in path.parts} == before
    assert not list(machine.state.glob("seats/*"))
