"""What the proxy costs a request that carries a token, beside the same request with the real token and no seat."""

import os
import statistics
import sys
import time
from dataclasses import dataclass

from benchmarks.bench import Row
from benchmarks.launch import provided, warm_row
from benchmarks.sandbox import LAUNCH, Work, timed
from tests.rig.token_host import Host, issue, serving

TOKEN = "made-up-token-0123456789-abcdefghijklmn"
MEGABYTES = 256
GIGABIT = 125_000_000
EVENTS, EVENT_SECONDS = 50, 0.01
CURL = 'curl -fsS -H "Authorization: Bearer $SHOP"'
# It prints the median age of the events as they arrive, in milliseconds.
AGE = "import statistics, sys, time; print(statistics.median(time.time() - float(at) for at in sys.stdin) * 1000)"


class Requests(Work):
    """curl reports each request's time. The first also opens the connection."""

    def milliseconds(self):
        return statistics.median(map(float, self.machine.run(*self.argv).stdout.split()[1:])) * 1000


@dataclass
class AddedRow(Row):
    """Its target is in milliseconds over the baseline."""

    def report(self):
        milliseconds, baseline = self.measure()
        met = (added := milliseconds - baseline) < self.target
        said = f"{self.name:<40}{milliseconds:9.2f} ms{added:+10.2f} ms     {f'bare ({baseline:.2f} ms)':<28}"
        print(f"{said}target +{self.target:g} ms{'' if met else '  MISSED'}", flush=True)
        return met


def download(bytes_per_second):
    def send(self):
        piece, began = os.urandom(1 << 20), time.perf_counter()
        self.begin(200 if self.login() == TOKEN else 401, {"Content-Length": MEGABYTES << 20})
        for number in range(MEGABYTES):
            time.sleep(max(0, began + (number << 20) / bytes_per_second - time.perf_counter()))
            self.wfile.write(piece)

    return send


def events(self):
    self.begin(200 if self.login() == TOKEN else 401, {"Transfer-Encoding": "chunked"})
    for _ in range(EVENTS):
        self.chunk(b"%f\n" % time.time())
        time.sleep(EVENT_SECONDS)
    self.chunk(b"")


def rows(bench):
    machine, routes = bench.machine(), {"/gigabit": download(GIGABIT), "/loopback": download(1e15), "/events": events}
    machine.env |= {"SHOP": TOKEN, "CURL_CA_BUNDLE": issue(machine.root / "company")}
    with serving(Host, machine.root / "company", tokens={TOKEN}, routes=routes) as host:
        rules = {"launch": {"sandbox": {"secrets": {"SHOP": [host.place]}}}}
        machine.write("~/.oxagen/user.json", rules)

        def pair(kind, script):
            seat = [bench.commands / "acompose", "engineer", "shell", "-c", script]
            return kind(machine, seat), kind(machine, ["/bin/sh", "-c", script])

        requests = f"{CURL} -o /dev/null -w '%{{time_total}}\\n' '{host.url}/user?[1-300]'"
        yield AddedRow("a request with a token, connection kept", *pair(Requests, requests), "bare", 2, rounds=5)
        stream = f"{CURL} -N {host.url}/events | {sys.executable} -ISc '{AGE}'"
        yield AddedRow("an event of a stream with a token", *pair(Work, stream), "bare", 2, rounds=3)
        # At loopback's own speed the row shows only that TLS is done twice, so it has no target.
        for path, target in (("gigabit", 1.2), ("loopback", None)):
            first = f"{CURL} -o /dev/null {host.url}/user"  # it starts the keeper's service
            script = f"{CURL} -o /dev/null {host.url}/{path}"
            seat, bare = pair(Work, f"{first} && {timed(script)}")
            yield Row(f"{MEGABYTES} MB with a token, {path}", seat, bare, "bare", target, rounds=3)

    machine = provided(bench, 100)
    machine.env["SHOP"] = TOKEN
    machine.write("~/.oxagen/user.json", rules)
    yield warm_row(bench, "role launch, sandboxed, with a token", bench.acompose(machine, *LAUNCH), None, rounds=100)
