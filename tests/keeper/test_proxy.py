"""Every server here is the test's own, on loopback. Other names are either denied or handed to such a server."""

import base64
import contextlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from tests.rig.machine import eventually
from tests.rig.ordinary import each_account
from tests.sandbox.probes import python, set_rules, succeeding

VIA_PROXY = "curl -q -sSf --max-time 60 --noproxy ''"
DIRECT = "curl -q -sSf --max-time 60 --noproxy '*'"


class Handler(BaseHTTPRequestHandler):
    """An origin, and an upstream proxy that answers for every host itself."""

    def do_GET(self):
        self.server.seen.append((self.command, self.path, self.headers["Proxy-Authorization"]))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.end_headers()
        if self.command == "CONNECT":
            self.handle_one_request()
        else:
            self.wfile.write(body or b"hello")

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(install):
    install("curl")
    with contextlib.ExitStack() as running:

        def start():
            started = running.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            started.seen = []
            threading.Thread(target=started.serve_forever, args=(0.01,)).start()
            running.callback(started.shutdown)
            return started

        yield start


@each_account
def test_only_listed_places_are_reached_and_denials_are_explained_and_audited(machine, server):
    listed, other = server(), server()
    good, bad = (f"http://localhost:{each.server_port}" for each in (listed, other))
    set_rules(machine, network={"allow": [f"localhost:{listed.server_port}"]})
    opened = {
        "plain": f"{VIA_PROXY} {good} | grep hello",
        "body": f"{VIA_PROXY} -d posted {good} | grep posted",
        "tunnel": f"{VIA_PROXY} -p {good} | grep hello",
        "forwarded": f"{DIRECT} {good} | grep hello",
    }
    closed = {"other port": f"{VIA_PROXY} {bad}", "other tunnel": f"{VIA_PROXY} -p {bad}", "direct": f"{DIRECT} {bad}"}
    explained = {"explained": f"{VIA_PROXY} --no-fail {bad} | grep 'acompose allow net:localhost'"}
    explained["no other interface"] = "test $(grep -c -v -e '^ *lo:' -e '|' /proc/net/route) = 1"

    assert succeeding(machine, opened | closed | explained) == opened.keys() | explained.keys()
    assert other.seen == []
    (denial,) = machine.audit("network-denied")
    assert (denial["destination"], denial["port"]) == ("localhost", other.server_port)
    assert denial["launch_id"] == machine.audit("launch")[0]["launch_id"]
    assert succeeding(machine, closed, "--sandbox", "off") == closed.keys()


def test_a_wildcard_reaches_no_private_address(machine, server):
    origin = server()
    set_rules(machine, network={"allow": ["*"]})
    probes = {
        host: f"{VIA_PROXY} --no-fail http://{host}:{origin.server_port} | grep 'a private address'"
        for host in ("localhost", "127.0.0.1")
    }

    assert succeeding(machine, probes) == probes.keys()
    assert origin.seen == []


def test_narrowing_a_wildcard_to_a_name_opens_no_private_address(machine, server):
    origin, name = server(), "0x7f000001"  # a name to us, and loopback to any resolver
    fetch = f"{VIA_PROXY} --no-fail --request-target http://{name}:{origin.server_port}/ http://site.invalid"
    machine.write(".oxagen/workspace.json", {"launch": {"sandbox": {"network": {"allow": [name]}}}})

    set_rules(machine, network={"allow": ["*"]})
    assert succeeding(machine, {"denied": f"{fetch} | grep 'a private address'"}) == {"denied"}
    set_rules(machine, network={"allow": [name]})
    assert succeeding(machine, {"reached": f"{fetch} | grep hello"}) == {"reached"}


def test_the_users_own_proxy_is_used_with_its_credentials_which_the_seat_never_sees(machine, server):
    upstream = server()
    set_rules(machine, network={"allow": ["*.site.invalid"]})
    address = f"http://me:p%40ss@127.0.0.1:{upstream.server_port}"
    probes = {
        "plain": f"{VIA_PROXY} http://a.site.invalid/x | grep hello",
        "tunnel": f"{VIA_PROXY} -p http://b.site.invalid:8443/y | grep hello",
        "bypassed": f"{VIA_PROXY} --no-fail http://near.site.invalid | grep 'was not found'",
        "apex": f"{VIA_PROXY} http://site.invalid",
        "lookalike": f"{VIA_PROXY} http://website.invalid",
        "password": "env | grep p%40ss",
    }
    env = {"http_proxy": address, "HTTPS_PROXY": address, "NO_PROXY": "near.site.invalid"}

    assert succeeding(machine, probes, env=env) == {"plain", "tunnel", "bypassed"}

    login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert upstream.seen == [
        ("GET", "http://a.site.invalid/x", login),
        ("CONNECT", "b.site.invalid:8443", login),
        ("GET", "/y", None),
    ]


FUZZ = r"""
import os, random, socket
dice = random.Random(4)
parts = [b"GET ", b"CONNECT ", b"http://", b"localhost", b":", b"@", b"[", b"*", b"/", b"99999", b"\xff", b"\r\n"]
for index in range(150):
    target = b"".join(dice.choices(parts, k=dice.randrange(6)))
    request = dice.choice(parts[:2]) + target + b" HTTP/1.1\r\nHost: x\r\n\r\n"
    with socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2]))) as line:
        try:
            line.sendall(request if index else b"x" * 200_000)
            assert line.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 403"), request
        except ConnectionError:
            assert index == 0
"""


def test_garbage_leaves_the_proxy_working_and_a_dead_keeper_closes_the_network(machine, server, seat):
    origin = server()
    set_rules(machine, network={"allow": [f"localhost:{origin.server_port}"]})
    url = f"http://localhost:{origin.server_port}"
    running = seat(launcher=["nohup", "acompose"])

    assert running.can(python(FUZZ))
    assert running.can(f"{VIA_PROXY} {url}")
    proxy = running.service()
    doomed = [each for each in running.keepers() if each != proxy]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for process in doomed:
            action(process)
    eventually(lambda: not running.keepers())

    assert not running.can(f"{VIA_PROXY} {url} || {DIRECT} {url}")
    assert len(origin.seen) == 1


def test_a_killed_proxy_comes_back(machine, server, seat):
    origin = server()
    set_rules(machine, network={"allow": [f"localhost:{origin.server_port}"]})
    running = seat()

    for client in (VIA_PROXY, DIRECT, VIA_PROXY):
        assert running.can(f"{client} http://localhost:{origin.server_port}")
        (proxy := running.service()).kill()
        eventually(lambda: running.status()["service_pid"] != proxy.pid)


CROWD = """
import os, socket, sys, time
from urllib.parse import urlsplit
port, proxy = int(sys.argv[1]), urlsplit(os.environ["http_proxy"]).port
lines = [socket.create_connection(("127.0.0.1", each), 60) for each in (port, proxy) * 300]
for line in lines[1::2]:
    line.sendall(b"CONNECT localhost:%d HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n" % port)
time.sleep(1)  # for the proxy to take on all that it will
for line in lines:
    said = b""
    while not said.endswith(b"hello"):
        said += (more := line.recv(99))
        assert more, said
    line.close()
"""


def test_more_connections_than_the_proxy_has_descriptors_for_wait_their_turn(machine):
    def greet():
        with contextlib.suppress(OSError):
            while True:
                with origin.accept()[0] as line:
                    line.sendall(b"hello")

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as origin:
        port = origin.getsockname()[1]
        threading.Thread(target=greet, daemon=True).start()
        set_rules(machine, network={"allow": [f"localhost:{port}"]})

        machine.run("prlimit", "--nofile=1024", "acompose", "engineer", "shell", "-c", f"{python(CROWD)} {port}")
        origin.shutdown(socket.SHUT_RDWR)


def test_an_answer_says_that_its_connection_closes(machine, server):
    """Or the client sends its next request down a line that takes only one."""
    origin = server()
    set_rules(machine, network={"allow": [f"localhost:{origin.server_port}"]})
    probe = f"{VIA_PROXY} --include http://localhost:{origin.server_port} | grep -i '^connection: close'"

    assert succeeding(machine, {"closes": probe}) == {"closes"}
