"""What the server does with machines' reports."""

import itertools
import re
from contextlib import closing
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from supervisor.sync.protocol import CheckIn
from supervisor.webapp.accounts import Accounts
from supervisor.webapp.database import Database
from supervisor.webapp.dependencies import Site
from supervisor.webapp.housekeeping import forget_old
from supervisor.webapp.machines import note_contact
from supervisor.webapp.reported_seats import ReportedSeats, SeatFilter
from tests.audit.ledger import Ledger, steps
from tests.rig.team import record, report
from tests.webapp.test_seat_pages import text_of

MARKUP = "<img src=x id=planted>'\"{{7*7}}"


@pytest.fixture(autouse=True)
def reporting(admin):
    admin.save("/api/org", {"team": {"report": True}, "launch": {"sandbox": {"network": {"allow": ["a.example"]}}}})


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


def seats(client, **params):
    return client.get("/api/seats", params=params).raise_for_status().json()["seats"]


def test_a_machine_speaks_and_reads_only_for_its_owner(server, admin):
    one, other = server.client("one"), server.client("other")
    report(one, record("aa11", workspace="/ones-secret"), name="ones-laptop")
    (machine,) = one.get("/api/machines").json()

    # The same machine id, the same launch id and the other's name in the record.
    report(other, record("aa11", "exit", user="one", exit_code=9), record("bb22", parent_id="aa11"), name="others")

    assert [(each["owner"], each["problems"], each["ended"]) for each in seats(one)] == [("one", {}, None)]
    assert one.get("/api/machines").json() == [machine]
    assert {each["owner"] for each in seats(other)} == {"other"} and not seats(other, machine=machine["id"])
    assert other.get("/api/seats", params={"owner": "one"}).status_code == 403
    browser = server.session("other")
    for client, path in ((other, "/api/seats/aa11"), (browser, "/seats/aa11")):
        assert client.get(path, params={"machine": machine["id"]}).status_code == 404
    for path in ("/seats", "/seats/aa11", "/seats/bb22", "/machines"):
        assert "ones-" not in browser.get(path).raise_for_status().text
    assert "Launches 1 " in text_of(browser.get("/seats"))
    assert {each["owner"] for each in seats(admin, id="aa1")} == {"one", "other"}
    assert admin.get("/api/seats/aa11").status_code == 409


def test_an_admin_retires_a_machine_until_its_next_contact(server):
    client = server.client("retiring")
    report(client, record("ff66"))
    (machine,) = client.get("/api/machines").json()
    path = f"/machines/{machine['id']}/retire"

    statuses = [server.session(name).post(path).status_code for name in ("retiring", "admin")]

    assert statuses == [403, 200] and not client.get("/api/machines").json() and len(seats(client)) == 1
    report(client)
    assert len(client.get("/api/machines").json()) == 1


def test_an_id_that_many_seats_start_with_is_found_without_sorting_them(tmp_path):
    with closing(Database(tmp_path / "config.db")) as database:
        user = Accounts(database).add_user("admin", admin=True)
        machine = note_contact(database, user, CheckIn(id="0" * 8, name="", version="", revision=0, policy=""))
        numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 10001)"
        database.run(f"{numbers} INSERT INTO seats (machine, launch_id, started) SELECT ?, 'a' || i, i FROM n", machine)
        found = ReportedSeats(database, user)

        for prefix, newest, sorts in (("a", "a10001", False), ("a99", "a9999", True)):
            query, values = found.query_for(wanted := SeatFilter(id_prefix=prefix))
            assert ("B-TREE" in str(database.run(f"EXPLAIN QUERY PLAN {query}", *values, 50))) == sorts
            assert found.page(wanted, 1).seats[0].launch_id == newest


def test_a_repeat_counts_once_and_a_bad_record_holds_back_no_other(server, admin):
    client = server.client("repeats")
    good = [record("cc33"), record("cc33", "network-denied"), record("cc33", "mcp-failure", stderr="a file's text")]
    good[0] |= {"prompt": "the prompt", "cwd": "/half\ud800"}
    good.append(record("cc33", "exit", at=ago(days=-4000), duration_ms=float(10**30), exit_code=10**30))
    bad = [{}, {"event": "exit"}, record("../x"), record("dd44", at=ago(days=91))]
    bad += [record("dd44") | {"timestamp": stamp} for stamp in ("0001-01-01T00:00:00+05:00", "2027-01-01")]

    assert [report(client, *bad, *good), report(client, *good)] == [4, 0]

    stored = client.get("/api/seats/cc").raise_for_status()
    assert len(stored.json()["records"]) == 4 and "the prompt" not in stored.text and "a file's" not in stored.text
    browser = server.session("repeats")
    assert "Denied hosts 1 " in text_of(browser.get("/seats")) and "Denied" in text_of(browser.get("/seats/cc33"))
    admin.save("/api/org", {})
    assert report(client, record("ee55")) == 0
    for params in ({"before": "x"}, {"machine": 10**30}, {"outcome": "odd"}, {"since": "then"}, {"limit": 0}):
        assert client.get("/api/seats", params=params).status_code == 422


def test_every_kind_of_problem_is_named_with_its_reason_and_as_text(server):
    unquoted = MARKUP.partition("'")[0]
    client, warned = server.client("troubled"), steps(telemetry={"outcome": "warned", "reason": unquoted})
    report(
        client,
        record("refused", "refused", role=MARKUP, workspace=MARKUP),
        record("degraded", steps=warned, degraded=["telemetry"]),
        record("denied", "network-denied", destination=MARKUP),
        record("failed", "exit", exit_code=3),
        record("killed", "exit", exit_code=None, signal=9),
        record("planted", "exit", awaiting_trust=["pre-commit"]),
        record("clean", "dispatch", name=MARKUP, branch=MARKUP),
        name=MARKUP,
        trouble=MARKUP,
    )
    browser = server.session("troubled")

    reasons = {"refused": "policy: not allowed", "degraded": f"telemetry: {unquoted}", "denied": MARKUP}
    for name, reason in (reasons | {"failed": "exit 3", "killed": "SIGKILL", "planted": "pre-commit"}).items():
        assert [each["problems"] for each in seats(client, outcome=name)] == [{name: [reason]}]
    assert len(seats(client, outcome="problems")) == 6 and seats(client, outcome="clean")[0]["name"] == MARKUP
    for path in ("/seats", "/machines", "/seats/refused", "/seats/degraded", "/seats/denied", "/seats/clean"):
        html = browser.get(path).raise_for_status().text
        assert "&lt;img src=x" in html and "<img" not in html
    locked = steps(sandbox={"outcome": "refused", "reason": "locked by managed.json (org)"})
    report(client, record("locked", "refused", steps=locked))
    assert all("locked by your organization" in browser.get(path).text for path in ("/seats", "/seats/locked"))
    for days in (1, 365):  # a server may keep more than the usual 90
        assert "Killed SIGKILL" in text_of(browser.get(f"/seats?outcome=killed&days={days}"))


def test_paging_reaches_every_seat_and_children_stand_beneath_parents(server):
    client, moment = server.client("busy"), ago(minutes=30)
    report(client, record("parent", at=ago(hours=1)), *(record(f"s{n}", at=moment, role="writer") for n in range(120)))
    report(client, record("child", "dispatch", parent_id="parent"), record("child"), record("grand", parent_id="child"))
    report(client, record("loop1", parent_id="loop2", role="loop"), record("loop2", parent_id="loop1", role="loop"))

    found, before = [], ""
    while before is not None:
        answer = client.get("/api/seats", params={"before": before, "role": "writer"}).json()
        found, before = [*found, *(each["launch_id"] for each in answer["seats"])], answer["next"]

    assert sorted(found) == sorted(f"s{n}" for n in range(120))
    family = [(each["launch_id"], each["depth"]) for each in seats(client, role="engineer")]
    assert family == [("parent", 0), ("child", 1), ("grand", 2)] and len(seats(client, role="loop")) == 2
    rows = re.findall(
        r'<tr class="(depth[^"]*)">\s*<td><a href="/seats/(\w+)', server.session("busy").get("/seats").text
    )
    assert rows[2:5] == [("depth-0 context", "parent"), ("depth-1", "child"), ("depth-2", "grand")]


def test_the_charts_days_are_the_browsers(server):
    zone = ZoneInfo("Asia/Kathmandu")
    midnight = datetime.combine(datetime.now(zone).date() - timedelta(6), time(), zone)
    times = {"in.example": midnight, "out.example": midnight - timedelta(seconds=1)}
    client = server.client("abroad")
    report(client, *(record(host[:2], "network-denied", at=at, destination=host) for host, at in times.items()))
    browser = server.session("abroad")
    browser.cookies.set("acompose-zone", "Asia%2FKathmandu")

    page = browser.get("/seats?days=7")

    assert f"<title>{midnight.date()}: 1</title>" in page.text and "out.example" not in page.text
    assert "Most denied in.example 1" in text_of(page)
    report(client, record("today", "network-denied", at=(now := datetime.now(zone))))
    assert f"<title>{now:%H}:00: 1</title>" in browser.get("/seats?days=1").text or datetime.now(zone).day != now.day
    browser.cookies.set("acompose-zone", "../nowhere")
    assert "those of UTC" in browser.get("/seats").text


def test_only_one_plain_host_becomes_policy_and_never_closes_an_open_network(server, admin):
    browser = server.session("admin")

    statuses = [browser.post("/seats/allow", data={"host": host}).status_code for host in ("*", "@npm", "b.example:81")]

    assert statuses == [422, 422, 200]
    assert admin.get("/api/org").json()["launch"]["sandbox"]["network"]["allow"] == ["a.example", "b.example:81"]
    admin.save("/api/org", {})
    assert browser.post("/seats/allow", data={"host": "b.example"}).status_code == 422


def test_no_filter_reads_a_table_and_old_seats_are_forgotten(server):
    client = server.client("old")
    report(client, record("then", "network-denied", at=ago(days=40), destination="old.example"), record("now"))
    with closing(Database(server.machine.state / "server/config.db")) as database:
        accounts = Accounts(database)
        parts = {"owner": accounts.user("old"), "machine": 1, "role": "r", "harness": "h", "outcome": "failed"}
        parts |= {"before": "1.5_2"}
        for name, count in itertools.product(("admin", "old"), range(len(parts) + 1)):
            for chosen in itertools.combinations(parts.items(), count):
                query, values = ReportedSeats(database, accounts.user(name)).query_for(SeatFilter(**dict(chosen)))
                ((*_, plan),) = database.run(f"EXPLAIN QUERY PLAN {query}", *values, 50)
                assert plan.startswith("SEARCH seats USING COVERING INDEX"), (chosen, plan)

        forget_old(Site(None, database, accounts, server.url, keep_days=30))

        assert [each["launch_id"] for each in seats(client)] == ["now"]
        assert not database.run("SELECT 1 FROM records WHERE time < ?", ago(days=30).timestamp())
        assert not database.run("SELECT 1 FROM tallies WHERE name = 'old.example'")
        accounts.remove_user(accounts.user("old"))
        assert not database.run("SELECT 1 FROM seats WHERE launch_id = 'now'")


def test_reported_text_turns_no_other_words_round_and_quotes_no_file(server):
    client = server.client("turned")
    warned = steps(person={"outcome": "warned", "reason": "unknown key 'our plan for May'"})
    report(client, record("turned", role="a\u202eb", steps=warned), name="a\u202eb")

    for path in ("/machines", "/seats/turned"):
        html = server.session("turned").get(path).text
        assert "a\\u202eb" in html and "\u202e" not in html and "our plan" not in html


def test_the_servers_own_log_repeats_no_seat_that_its_account_has_reported(server, admin):
    ledger = Ledger(server.machine.state)
    report(admin, record("sent-before"))
    ledger.add("sent-before")
    ledger.add("sent-never")

    found = [(each["launch_id"], each["owner"]) for each in seats(admin, id="sent-")]
    assert found == [("sent-never", None), ("sent-before", "admin")]
