"""Generated bad requests at each of the keeper's doors. The `seat` fixture fails a test after which a bug is logged."""

import contextlib
import json
import os
import random
import socket
import sys

import pytest

from policies.errors import Failure
from policies.git_access.urls import parse_url
from supervisor.base import channel
from supervisor.base.keeper_client import control_path, service_status
from supervisor.keeper.git_broker.packets import packet_of
from tests.rig.bad_input import damaged, spoilt_json
from tests.rig.git_servers import GitServers
from tests.rig.machine import ROOT, eventually

# Each request costs a process, so the suite sends few. Set this to send that many times more.
TIMES = int(os.environ.get("BAD_INPUT_TIMES", "1"))


def send_from(running, kind, rounds, *more):
    for name in ("bad_input.py", "bad_requests.py"):
        running.machine.write(name, (ROOT / "tests/rig" / name).read_text())
    command = f"{sys.executable} bad_requests.py {kind} {rounds * TIMES} {' '.join(more)} 2>errors"
    assert running.can(command), running.machine.read("errors")


def send_to_control(machine, launch_id, rounds):
    dice, (address, key) = (
        random.Random(17),
        (control_path(str(machine.state), launch_id, x) for x in ("socket", "key")),
    )
    good = [{"key": machine.read(key), "request": "answer"}, {"action": "revoke", "word": "net:a.invalid"}]
    for _ in range(rounds * TIMES):
        bodies = [json.dumps(each).encode() for each in good]
        which = dice.randrange(2)
        bodies[which] = spoilt_json(dice, good[which])
        data = b"".join(len(body).to_bytes(4) + body for body in bodies)
        with socket.socket(fileno=channel.connect(address)) as control:
            control.settimeout(60)
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                control.sendall(damaged(dice, data) if dice.random() < 0.2 else data)
                control.shutdown(socket.SHUT_WR)
                control.recv(1 << 16)


def test_bad_requests_leave_the_service_running_and_grant_nothing(machine, started):
    running = started()
    launch_id = running.record["launch_id"]
    eventually(lambda: service_status(str(machine.state), launch_id))
    service = running.service()

    send_from(running, "request", 8)
    send_from(running, "ask", 100)
    send_to_control(machine, launch_id, 100)

    assert running.can("acompose ask ssh --why reasons 2>&1 | grep 'was asked'")
    assert running.service() == service and service.memory_info().rss < 100 << 20
    assert not running.can("cat ~/.ssh/id_*") and machine.audit("dispatch") == []
    running.end()


@pytest.mark.parametrize("transport", ["ssh", "https"])
def test_no_spoilt_push_changes_the_remote(machine, started, transport):
    with GitServers(machine) as servers:
        servers.create()
        servers.add_commit()
        url, before = servers.url(transport), servers.git("for-each-ref")
        machine.run("sh", "-ec", f"git remote add origin {url}; git pull -q --set-upstream origin main")
        running = started("--allow=push")

        send_from(running, "git", 4, parse_url(url).address)

        assert running.can("git fetch") and servers.git("for-each-ref") == before
        assert "cannot force" in machine.audit("git")[0]["reason"]
        running.end()
    assert not list(machine.state.glob("secrets/git/scratch-*"))


def test_a_line_that_has_grown_too_long_is_not_framed():
    assert packet_of(b"a" * 65516)[:4] == b"fff0"
    with pytest.raises(Failure, match="too long"):
        packet_of(b"a" * 65532)


def test_a_seats_message_of_countless_values_is_not_parsed(tmp_path):
    (file := tmp_path / "message").write_bytes(channel.frame([[]] * 260_000) + channel.frame(["[," * 260_000]))
    with file.open("rb", buffering=0) as messages:
        with pytest.raises(EOFError, match="at most 500,000 values"):
            channel.receive(messages.fileno(), limit=channel.MAX_SEAT_BYTES)
        assert channel.receive(messages.fileno(), limit=channel.MAX_SEAT_BYTES) == ["[," * 260_000]
