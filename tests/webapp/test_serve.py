import signal
import sqlite3
from contextlib import closing

import pytest

from tests.rig.server import Server


def test_the_first_start_prints_a_link_that_works_once(machine):
    with Server(machine) as server:
        browser, link = server.client(), server.link
        tries = [browser.post("/login", data={"token": link}, headers={"Origin": server.url}) for _ in range(2)]
        busy = machine.acompose("serve", "--port", str(server.port), status=1)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
        server.kill()
        server.start()

        assert link.startswith("http://127.0.0.1:") and [each.status_code for each in tries] == [200, 401]
        assert "in use; choose another --port" in busy.stderr
        assert not server.link and browser.get("/people").status_code == 200


def test_users_and_tokens_are_managed_beside_the_running_server(server):
    machine, client = server.machine, server.client()
    machine.acompose("serve", "user", "add", "builder")
    token = machine.acompose("serve", "token", "add", "Builder", "--label", "laptop").stdout.strip()
    client.headers.update({"Authorization": f"Bearer {token}", "Origin": server.url})
    client.post("/login", data={"token": token}).raise_for_status()
    assert client.get("/api/user").status_code == client.get("/tokens").status_code == 200
    assert {"name": "builder", "admin": False} in machine.json("serve", "user", "list", "--json")
    for file in (machine.state / "server").iterdir():
        assert token.encode() not in file.read_bytes() and file.stat().st_mode & 0o077 == 0

    listed = machine.json("serve", "token", "list", "builder", "--json")
    machine.acompose("serve", "token", "revoke", listed[0]["id"])

    assert [each["kind"] for each in listed] == ["api", "session"]
    assert (client.get("/api/user").status_code, client.get("/tokens").status_code) == (401, 303)
    assert "did you mean 'builder'" in machine.acompose("serve", "user", "link", "biulder", status=1).stderr
    assert "only admin" in machine.acompose("serve", "user", "set", "admin", "member", status=1).stderr


def test_a_removed_user_leaves_nothing_to_the_next_of_that_name(server):
    before = server.client("twice")
    before.save("/api/user", {"vision": {"statement": "Mine"}})
    before.save("/api/workspaces/left", {"workspace": {"id": "left"}})

    server.machine.acompose("serve", "user", "remove", "twice")
    after = server.client("twice").get("/api/pull?workspace=left").json()

    assert before.get("/api/user").status_code == 401
    assert after["user"]["document"] is after["workspace"] is None


def test_an_expired_link_does_not_sign_in(server):
    with server.accounts() as accounts, closing(sqlite3.connect(server.machine.state / "server/config.db")) as raw:
        secret = accounts.issue(accounts.user("admin"), "link")
        raw.executescript("UPDATE tokens SET expires = expires - 24 * 3600 WHERE kind = 'link'")

        assert accounts.sign_in(secret) is None


def test_plain_http_is_not_served_beyond_loopback(machine):
    assert "must be encrypted" in machine.acompose("serve", "--host", "config.invalid", status=2).stderr


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("PRAGMA user_version = 99", "newer acompose"),
        ("CREATE TABLE theirs (x)", "another program's"),
        ("", "not a data"),
    ],
)
def test_a_database_that_is_not_ours_is_left_alone(machine, script, said):
    path = machine.write("other.db", "" if script else "some text, and no database")
    with closing(sqlite3.connect(path)) as raw:
        raw.executescript(script)
    before = path.read_bytes()

    assert said in machine.acompose("serve", "--db", path, "user", "list", status=1).stderr
    assert path.read_bytes() == before


def test_a_document_that_only_another_release_accepts_can_be_corrected(server):
    server.client("upgraded").save("/api/user", {"launch": {"steps": {"audit": "refuse"}}})
    with closing(sqlite3.connect(server.machine.state / "server/config.db")) as raw:
        raw.executescript("UPDATE revisions SET document = replace(document, 'audit', 'retired')")
    browser = server.session("upgraded")

    page = browser.get("/user/launch", follow_redirects=True)
    saved = browser.post("/user/json?revision=1", data={"text": "{}"})

    assert (page.url.path, page.status_code) == ("/user/json", 200) and "launch.steps: " in page.text
    assert saved.json()["message"] == "Saved as revision 2."
