"""Reports into the installed server, and its pages, for a fleet of 1,000 machines.

One row has 100,000 records. With FULL_FLEET=1 a second has 5 million, which takes 10 minutes and 3 GB in /var/tmp.
"""

import json
import os
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psutil

from policies.audit import timestamp_of
from supervisor.sync.protocol import MOST_RECORDS, CheckIn, Reported
from supervisor.webapp.accounts import Accounts
from supervisor.webapp.database import Database
from supervisor.webapp.intake import take_report
from supervisor.webapp.stored_configs import StoredConfig
from tests.audit.ledger import FIELDS
from tests.rig.machine import Machine
from tests.rig.server import Server

MACHINES, DAYS, SENDERS = 1000, 89, 4
TIMED_RECORDS, RECORDS_IN_A_REPORT = 10_000, 50
TARGET_RATE, TARGET_MILLISECONDS = 2000, 300
ROLES = ("engineer", "reviewer", "researcher", "writer", "operator")
PAGES = (
    *("/machines", "/people", "/org/launch", "/preview?role=engineer", "/seats", "/seats?days=90"),
    *("/seats?days=90&outcome=denied", "/seats?days=90&owner=user-7", "/seats?days=90&machine=7", "/seats?id=ab"),
    *("/seats?id=a", "/seats?id=a&outcome=killed", "/machines?show=behind", "/org/team", "/people/user-7"),
    "/seats?days=90&role=writer&harness=goose&outcome=killed",  # it matches nothing, so it reads the whole index
)


def seat_records(chance, when):
    """One seat: mostly a launch, two calls, a denial and an exit."""
    header = {"v": 1, "launch_id": chance.randbytes(8).hex(), "pid": 1, "user": "u", "host": "h"}
    events = ["refused"] if chance.random() < 0.03 else ["launch", "mcp-call", "mcp-call", "network-denied", "exit"]
    varied = {"role": chance.choice(ROLES), "destination": f"host-{int(chance.paretovariate(0.5))}.example"}
    for number, event in enumerate(events):
        stamp = timestamp_of(when + timedelta(seconds=number))
        record = header | FIELDS[event] | {"event": event, "timestamp": stamp}
        record |= {key: value for key, value in varied.items() if key in record}
        yield {"uid": chance.randbytes(12).hex(), "record": record | ({"dollars": 0.4} if event == "exit" else {})}


def records_from(chance, count, start, length):
    records = []
    while len(records) < count:
        records += seat_records(chance, start + length * chance.random())
    return records[:count]


def check_in(number):
    return {"id": f"{number:012x}", "name": f"machine-{number}", "version": "0", "revision": 1, "policy": ""}


def populate(machine, count):
    """Store the records as reports would, period by period. Returns each machine's token."""
    chance, rounds = random.Random(1), -(-count // (MACHINES * MOST_RECORDS))
    period = timedelta(DAYS) / rounds
    with closing(Database(machine.state / "server/config.db")) as database:
        database.run("PRAGMA synchronous = OFF")
        accounts = Accounts(database)
        StoredConfig(database, accounts.add_user("admin", admin=True), "org").save({"team": {"report": True}}, 0, "")
        users = [accounts.add_user(f"user-{number}", admin=False) for number in range(MACHINES)]
        for left in range(rounds, 0, -1):
            for number, user in enumerate(users):
                records = records_from(chance, count // MACHINES // rounds, datetime.now(UTC) - left * period, period)
                take_report(database, user, CheckIn(**check_in(number)), [Reported(**each) for each in records], 0)
        assert database.run("SELECT count(*) FROM records") == [(count,)]
        return [accounts.issue(user, "api") for user in users]


@dataclass
class Fleet:
    machine: Machine
    records: int

    def intake(self, server, tokens):
        """Records a second, and a second of the server's CPU."""
        chance, start, bodies = random.Random(2), datetime.now(UTC) - timedelta(hours=1), defaultdict(list)
        for number in range(TIMED_RECORDS // RECORDS_IN_A_REPORT):
            records = records_from(chance, RECORDS_IN_A_REPORT, start, timedelta(minutes=30))
            bodies[number % SENDERS].append(
                (tokens[number], json.dumps({"machine": check_in(number), "records": records}))
            )

        def send(reports):
            client = server.client()
            answers = (
                client.post("/api/reports", content=body, headers={"Authorization": f"Bearer {token}"})
                for token, body in reports
            )
            return sum(answer.raise_for_status().json()["stored"] for answer in answers)

        process = psutil.Process(server.process.pid)
        spent, began = sum(process.cpu_times()[:2]), time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as pool:
            assert sum(pool.map(send, bodies.values())) == TIMED_RECORDS
        return TIMED_RECORDS / (time.perf_counter() - began), TIMED_RECORDS / (sum(process.cpu_times()[:2]) - spent)

    def page_times(self, server):
        """The middle of three answers for each page, in milliseconds."""
        browser, api, member = server.session("admin"), server.client("admin"), server.session("user-7")
        newest = api.get("/api/seats").json()
        paths = [*PAGES, f"/seats/{newest['seats'][0]['launch_id']}", f"/seats?before={newest['next']}"]
        asked = {path: (browser, path) for path in paths} | {"a member's /seats": (member, "/seats?days=90")}
        asked |= {path: (api, path) for path in ("/api/machines", "/api/seats?limit=500")}
        return {
            name: sorted(client.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(3))[1]
            for name, (client, path) in asked.items()
        }

    def report(self):
        tokens = populate(self.machine, self.records)
        with Server(self.machine) as server:
            (rate, by_cpu), times = self.intake(server, tokens), self.page_times(server)
        slowest = max(times, key=times.get)
        met = rate >= TARGET_RATE and times[slowest] < TARGET_MILLISECONDS
        print(
            f"{f'reports, {self.records:,} records':<40}{rate:9,.0f} a second ({by_cpu:,.0f} a second of server CPU), "
            f"slowest page {times[slowest]:.0f} ms ({slowest})  "
            f"target {TARGET_RATE:,} a second, {TARGET_MILLISECONDS} ms{'' if met else '  MISSED'}",
            flush=True,
        )
        return met


def rows(bench):
    yield Fleet(bench.machine(), 100_000)
    if os.environ.get("FULL_FLEET"):
        yield Fleet(bench.machine(), 5_000_000)
