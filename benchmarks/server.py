"""Pulls from the installed server on loopback, with 1,000 users stored."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import psutil

from supervisor.webapp.accounts import Accounts
from supervisor.webapp.database import Database
from supervisor.webapp.stored_configs import StoredConfig
from tests.rig.machine import FIXTURES, Machine
from tests.rig.server import Server

USERS, TEAM = 1000, 10
TARGET_RATE, TARGET_P99_MILLISECONDS = 200, 100
OFFERED_RATE, PULLS, MOST_SECONDS = 220, 2000, 30


def populate(machine):
    """Each user has a config of their own and a workspace that ten share. Returns their tokens."""
    config = json.loads((FIXTURES / "config/workspace.json").read_text())
    with closing(Database(machine.state / "server/config.db")) as database:
        database.run("PRAGMA synchronous = OFF")
        accounts, tokens = Accounts(database), []
        admin = accounts.add_user("admin", admin=True)
        StoredConfig(database, admin, "org").save(config, 0, "")
        for number in range(USERS):
            user, name = accounts.add_user(f"user-{number}", admin=False), f"team-{number // TEAM}"
            StoredConfig(database, user, "user").save({**config, "owner": number}, 0, "", keep_overruled=True)
            workspace = StoredConfig(database, admin, "workspace", name)
            if not number % TEAM:
                workspace.save({**config, "workspace": {"id": name}}, 0, "", keep_overruled=True)
            workspace.set_member(user, True)
            tokens.append(accounts.issue(user, "api"))
    return tokens


@dataclass
class Pulls:
    """Pulls are due on a schedule and timed from then, so a stalled server cannot hide by slowing the load."""

    machine: Machine

    def pull(self, port, token, user, due):
        if time.perf_counter() > self.began + MOST_SECONDS:
            return float("inf")
        time.sleep(max(0, due - time.perf_counter()))
        # Each pull comes from a new process, so it has a new connection.
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=MOST_SECONDS)) as connection:
            headers = {"Authorization": f"Bearer {token}"}
            connection.request("GET", f"/api/pull?workspace=team-{user // TEAM}", headers=headers)
            answer = json.load(connection.getresponse())
        assert answer["user"]["document"]["owner"] == user and answer["org"]["document"] and answer["workspace"]
        return (time.perf_counter() - due) * 1000

    def report(self):
        tokens = populate(self.machine)
        with Server(self.machine) as server, ThreadPoolExecutor(32) as pool:
            server.client("admin").get("/api/pull").raise_for_status()
            process = psutil.Process(server.process.pid)
            spent, self.began = sum(process.cpu_times()[:2]), time.perf_counter()
            pulls = [
                pool.submit(self.pull, server.port, tokens[at % USERS], at % USERS, self.began + at / OFFERED_RATE)
                for at in range(PULLS)
            ]
            times = sorted(pull.result() for pull in pulls)
            rate = sum(each < float("inf") for each in times) / (time.perf_counter() - self.began)
            cost, megabytes = (sum(process.cpu_times()[:2]) - spent) * 1000 / PULLS, process.memory_info().rss / 2**20
        p99 = times[PULLS * 99 // 100]
        met = rate >= TARGET_RATE and p99 < TARGET_P99_MILLISECONDS
        print(
            f"{f'pull, {USERS:,} users':<40}{times[PULLS // 2]:9.1f} ms{megabytes:7.1f} MB  {rate:.0f} a second, "
            f"p99 {p99:.1f} ms, {cost:.2f} ms of server CPU each  "
            f"target {TARGET_RATE} a second, p99 {TARGET_P99_MILLISECONDS} ms{'' if met else '  MISSED'}",
            flush=True,
        )
        return met


def rows(bench):
    yield Pulls(bench.machine())
