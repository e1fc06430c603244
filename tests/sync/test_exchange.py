import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from policies.errors import UsageError
from policies.formats.documents import parse_json
from supervisor.sync.protocol import origin_of
from tests.rig.server import Server

USER, ORG, WORKSPACE = "~/.oxagen/user.json", "~/.oxagen/managed.json", ".oxagen/workspace.json"


@pytest.fixture
def web(server, admin, machine, request):
    """The API client of a new user, whose machine is logged in."""
    name = request.node.originalname[:90]
    machine.write(
        "~/.agent-compose/secrets/sync.json", {"server": server.url, "tokens": {server.url: server.token(name)}}
    )
    return server.client(name)


@pytest.fixture
def stand_in():
    """A server that notes each request and gives one fixed answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            listener.heard.append(self.path)
            status, body = listener.answer
            self.send_response(status)
            self.send_header("Location", f"{listener.url}/elsewhere")
            self.end_headers()
            self.wfile.write(body.encode())

        def do_PUT(self):
            listener.heard.append(self.headers["If-Match"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(412)

        def log_message(self, *words):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.heard, listener.answer, listener.url = [], (500, ""), f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        yield listener
        listener.shutdown()


def read(machine, path):
    return parse_json(machine.read(path).removeprefix("\ufeff"), path)


def test_the_token_is_asked_for_once_and_goes_only_to_its_server(machine, server, admin, stand_in):
    token = server.token("typist")
    with machine.terminal("acompose", "config", "pull", "--server", server.url) as terminal:
        terminal.expect("Token for .*: ")
        terminal.sendline(token)
        assert token not in terminal.read() and terminal.wait() == 0
    secrets = machine.state / "secrets"
    machine.write(WORKSPACE, {"server": stand_in.url, "workspace": {"id": "typed", "url": stand_in.url}})

    machine.acompose("config", "pull", env={"HTTP_PROXY": stand_in.url, "ALL_PROXY": stand_in.url})
    elsewhere = machine.acompose("config", "pull", "--server", stand_in.url, status=1)

    assert "no token for" in elsewhere.stderr and stand_in.heard == []
    assert [path.stat().st_mode & 0o777 for path in (secrets, secrets / "sync.json")] == [0o700, 0o600]
    assert [path.name for path in machine.home.rglob("*.json") if token in path.read_text()] == ["sync.json"]
    assert "does not accept" in machine.acompose("config", "pull", "--login", input="wrong\n", status=1).stderr
    assert token in (secrets / "sync.json").read_text()


@pytest.mark.parametrize(
    "url",
    ["http://example.com", "http://127.0.0.1.example.com", "https://a:b@example.com", "example.com", "http://[", ""],
)
def test_an_unsafe_address_is_refused(url):
    with pytest.raises(UsageError):
        origin_of(url)


def test_an_address_has_one_spelling():
    assert origin_of(" HTTPS://Config.Example.com:443/ ") == "https://config.example.com"
    assert origin_of("http://[::1]:7750") == "http://[::1]:7750"


def test_https_is_verified(machine):
    certificate, key = machine.root / "cert.pem", machine.root / "key.pem"
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    machine.run("openssl", *request.split(), "-keyout", key, "-out", certificate)
    with Server(machine, "--tls-cert", certificate, "--tls-key", key) as server:
        pull, env = ("config", "pull", "--server", server.url), {"AGENT_COMPOSE_TOKEN": server.token("admin")}

        assert "CERTIFICATE_VERIFY_FAILED" in machine.acompose(*pull, env=env, status=1).stderr
        assert "the server has none yet" in machine.acompose(*pull, env={**env, "SSL_CERT_FILE": certificate}).stdout
        assert env["AGENT_COMPOSE_TOKEN"] not in (machine.state / "secrets/sync.json").read_text()


def pulled(org, user):
    scopes = {"org": org, "user": user}
    snapshots = {scope: {"revision": 1, "document": document} for scope, document in scopes.items()}
    return json.dumps({"account": "a", "workspace": None, **snapshots})


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((307, ""), "follows no redirect"),
        ((200, "<html>"), "not in JSON"),
        ((502, "<html>"), "check that it is running"),
        ((200, "{}"), "is missing"),
        ((503, '{"detail": "busy\\u001b[2J"}'), "503: busy"),
        ((200, pulled({"launch": {"pause": "sometimes"}}, {})), "launch.pause"),
        ((200, pulled({}, {"token": "x"})), "the user config from"),
    ],
    ids=range(7),
)
def test_a_failed_pull_leaves_the_last_good_files(machine, stand_in, answer, said):
    good = machine.write(ORG, {"launch": {"roles": ["writer"]}}).read_text()
    stand_in.answer = answer

    done = machine.acompose("config", "pull", "--server", stand_in.url, env={"AGENT_COMPOSE_TOKEN": "t"}, status=1)

    assert said in done.stderr and done.stderr.count("\n") == 1 and "\x1b" not in done.stderr
    assert machine.read(ORG) == good and not machine.path(USER).exists() and stand_in.heard == ["/api/pull"]


def test_an_overtaken_push_pulls_again_and_then_gives_up(machine, stand_in):
    mine = machine.write(USER, {"mine": 1}).read_text()
    stand_in.answer = (200, pulled({}, {"theirs": 1}))

    done = machine.acompose("config", "push", "--server", stand_in.url, env={"AGENT_COMPOSE_TOKEN": "t"}, status=1)

    assert "changed during the push" in done.stderr and machine.read(USER) == mine
    assert stand_in.heard == ["/api/pull", '"1"'] * 3


def test_both_sides_changes_merge_and_the_file_keeps_its_form(machine, web):
    text = '\ufeff{\r\n  // why\r\n  "vision": {"statement": "One", "goals": ["a" /* inside */],},\r\n}\r\n'
    target = machine.write("~/dotfiles/user.json", text, 0o640)
    machine.path(USER).parent.mkdir()
    machine.path(USER).symlink_to(target)
    machine.acompose("config", "push")
    web.save("/api/user", {"vision": {"statement": "Two"}})
    machine.acompose("config", "set", "vcs.pullRequest.base", "main", "--scope", "user")
    both = {"vision": {"statement": "Two"}, "vcs": {"pullRequest": {"base": "main"}}}

    assert "2 to pull, 1 to push" in machine.acompose("config", "push", "--dry-run").stdout
    assert "One" in machine.read(USER) and "vcs" not in web.get("/api/user").json()
    report = machine.acompose("config", "pull").stdout
    assert "2 pulled, 1 not pushed yet" in report and "the value it was in: /* inside */" in report
    machine.acompose("config", "push")

    assert read(machine, USER) == web.get("/api/user").json() == both
    assert target.read_bytes().startswith(b"\xef\xbb\xbf{\r\n  // why\r\n")
    assert machine.path(USER).is_symlink() and target.stat().st_mode & 0o777 == 0o640


def test_a_conflict_is_shown_and_does_not_hold_back_the_org(machine, web, admin):
    mine = machine.write(USER, {"vision": {"statement": "Mine"}}).read_text()
    web.save("/api/user", {"vision": {"statement": "Theirs"}})
    admin.save("/api/org", {"launch": {"pause": "never"}})

    shown = machine.acompose("config", "push", status=1).stdout

    assert "vision.statement\n    local:  Mine\n    server: Theirs" in shown
    assert machine.read(USER) == mine and "Theirs" in web.get("/api/user").text and "never" in machine.read(ORG)
    assert machine.json("config", "push", "--prefer", "local", "--json")[1]["pushed"] == [
        {"path": "vision.statement", "before": "Theirs", "after": "Mine"}
    ]


def test_a_missing_file_deletes_nothing_and_a_changed_org_file_is_set_aside(machine, web, admin):
    web.save("/api/user", {"vision": {"statement": "Kept"}})
    admin.save("/api/org", {"vision": {"statement": "Overrules it"}})
    machine.acompose("config", "pull")
    machine.path(USER).unlink()
    machine.write(ORG, "{broken")

    machine.acompose("config", "push")

    assert read(machine, USER) == web.get("/api/user").json() == {"vision": {"statement": "Kept"}}
    assert read(machine, ORG) == admin.get("/api/org").json()
    assert [path.read_text() for path in machine.state.glob("sync/managed-*")] == ["{broken"]


@pytest.mark.parametrize("saves", [0, 1, 2])
def test_a_server_restored_from_a_backup_takes_nothing_from_the_file(machine, server, web, saves):
    web.save("/api/user", {"vision": {"statement": "Backed up"}})
    path = server.machine.state / "server/config.db"
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        machine.write(USER, {"vcs": {"pullRequest": {"base": "after-the-backup"}}})
        machine.acompose("config", "push")
        backup.backup(live)
    for number in range(saves):
        web.save("/api/user", {"vision": {"statement": "Backed up", "goals": [str(number)]}})

    machine.acompose("config", "push")

    assert "after-the-backup" in machine.read(USER) and read(machine, USER) == web.get("/api/user").json()


def test_linking_a_checkout_again_brings_the_workspace_and_does_not_empty_it(machine, web):
    machine.write(WORKSPACE, {"workspace": {"id": "again"}, "vision": {"statement": "The team's"}})
    machine.acompose("config", "push")
    machine.path(WORKSPACE).unlink()
    machine.acompose("config", "set", "workspace.id", "again")

    machine.acompose("config", "push")

    assert "The team's" in machine.read(WORKSPACE) and "The team's" in web.get("/api/workspaces/again").text


def test_a_push_does_not_bring_back_a_deleted_workspace(machine, web, admin):
    mine = machine.write(WORKSPACE, {"workspaceId": "ended"}).read_text()
    machine.acompose("config", "push")
    admin.delete("/api/workspaces/ended", headers={"If-Match": '"1"'}).raise_for_status()

    assert "was deleted on the server" in machine.acompose("config", "pull").stdout
    assert "/workspaces/ended/history" in machine.acompose("config", "push", status=1).stderr
    assert web.get("/api/workspaces/ended").status_code == 404 and machine.read(WORKSPACE) == mine


def test_a_workspace_syncs_without_its_index_and_gains_no_trust(machine, web):
    index = {"generatedAt": "today"}
    machine.write(WORKSPACE, {"workspaceId": "shop", "consolidated": index})
    machine.acompose("config", "push")
    assert web.get("/api/workspaces/shop").json() == {"workspaceId": "shop"}
    web.save("/api/workspaces/shop", {"workspaceId": "shop", "launch": {"sandbox": {"allow": ["ssh"]}}})

    done = machine.acompose("config", "pull")

    assert read(machine, WORKSPACE)["consolidated"] == index and "ssh" in machine.read(WORKSPACE)
    assert "trust" in done.stderr


def test_a_checkout_cannot_hold_back_the_org_or_send_another_file(machine, web, admin):
    admin.save("/api/workspaces/closed", {"workspaceId": "closed"})
    machine.write(WORKSPACE, {"workspaceId": "closed"})
    assert "not a member" in machine.acompose("config", "pull").stdout
    assert "not a member" in machine.acompose("config", "push", status=1).stderr

    admin.save("/api/org", {"launch": {"pause": "never"}})
    machine.write(WORKSPACE, {"workspaceId": "../org"})
    assert "cannot be a workspace id" in machine.acompose("config", "push", status=1).stderr
    assert "never" in machine.read(ORG)

    machine.path(WORKSPACE).unlink()
    machine.path(WORKSPACE).symlink_to(machine.write(USER, {"workspaceId": "linked"}))
    assert "remove the link" in machine.acompose("config", "push", status=1).stderr
    assert admin.get("/api/workspaces/linked").status_code == 404


def test_a_seat_reads_neither_the_token_nor_the_servers_database(machine, server):
    token = server.token("seated")
    machine.inventory()
    machine.acompose("config", "pull", "--server", server.url, "--login", input=token)
    machine.acompose("serve", "user", "add", "stored-name")
    look = f"echo looked; env; cat {machine.state}/secrets/sync.json {machine.state}/server/config.db"
    look += "; acompose config pull 2>&1; true"

    inside, outside = (
        machine.acompose(*flags, "engineer", "shell", "-c", look, env={"AGENT_COMPOSE_TOKEN": token}).stdout
        for flags in ((), ("--sandbox", "off"))
    )

    assert f'"{token}"' in outside and "stored-name" in outside
    assert "looked" in inside and token not in inside and "stored-name" not in inside
    assert "run this outside the seat" in inside and "outside the seat" not in outside
