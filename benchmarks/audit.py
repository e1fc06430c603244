"""Reading an audit log of a million records."""

import json
import random
import shutil
import statistics
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.bench import Command
from benchmarks.launch import ROLE
from policies.audit import timestamp_of
from tests.audit.ledger import FIELDS, line

RECORDS = 1_000_000
DAYS = 100
MIX = {"launch": 49, "exit": 46, "network-denied": 3, "refused": 1, "dispatch": 1}
ROLES = {"engineer": 50, "reviewer": 20, "researcher": 10, "writer": 10, "operator": 10}
DEGRADED_PERCENT = 2
SANDBOX = {
    "backend": "bubblewrap",
    "workspace": "write",
    "writable": ["/home/ada/src/shop", "/tmp", "/home/ada/.agent-compose/homes/engineer-claude-6fe5aa56b7"],
    "grants": ["gh"],
    "hide": [".env"],
    "network": None,
    "not_enforced": [],
}


@dataclass
class Limit:
    """A row with limits in seconds and megabytes, which also checks what the command prints."""

    name: str
    command: Command
    is_right: object
    seconds: float = 5
    megabytes: float = 100

    def report(self):
        milliseconds = statistics.median(self.command.milliseconds() for _ in range(3))
        if self.command.before:
            self.command.before()
        if not self.is_right(self.command.machine.run(*self.command.argv).stdout):
            raise SystemExit(f"{self.name}: the answer is wrong")
        megabytes = self.command.peak_megabytes()
        met = milliseconds <= self.seconds * 1000 and megabytes <= self.megabytes
        target = f"target {self.seconds:g} s, {self.megabytes:g} MB{'' if met else '  MISSED'}"
        print(f"{self.name:<40}{milliseconds:9.1f} ms{megabytes:7.1f} MB{'':37}{target}", flush=True)
        return met


def templates(launch):
    """For each event, role and health, a line with holes for its time and id. Launches copy a real record."""
    real = {name: launch[name] for name in FIELDS["launch"]} | {"sandbox": SANDBOX}
    found = {}
    for event in MIX:
        for role in ROLES:
            for degraded in (False, True):
                fields = real | {"degraded": ["telemetry"] * degraded} if event == "launch" else {}
                text = line("%s", event, **fields | {"role": role})
                found[event, role, degraded] = text.replace(json.loads(text)["timestamp"].encode(), b"%s")
    return found


def fill(machine):
    """Write the log, and return how many records there are of each event, role and health."""
    lines, chance = templates(machine.audit("launch")[0]), random.Random(0)
    counts = dict.fromkeys(lines, 0)
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0)
    per_day = RECORDS // DAYS
    for day in range(DAYS):
        start = midnight - timedelta(days=DAYS - day)
        events = chance.choices(list(MIX), MIX.values(), k=per_day)
        roles = chance.choices(list(ROLES), ROLES.values(), k=per_day)
        with open(machine.state / f"audit/{start.date()}.jsonl", "wb") as file:
            for number, (event, role) in enumerate(zip(events, roles, strict=True)):
                key = event, role, event == "launch" and chance.random() * 100 < DEGRADED_PERCENT
                counts[key] += 1
                timestamp = timestamp_of(start + timedelta(days=number / per_day * 0.99))
                file.write(lines[key] % (timestamp.encode(), chance.randbytes(8).hex().encode()))
    return counts


def rows(bench):
    machine = bench.machine()
    machine.acompose(*ROLE)
    machine.ended()
    real = machine.audit()
    try:
        counts = fill(machine)
        gigabytes = sum(log.stat().st_size for log in machine.state.glob("audit/*")) / 1e9
        print(f"{RECORDS:,} records, {gigabytes:.2f} GB, in percent: {MIX}")

        def listing(name, flags, matches):
            expected = sum(count for key, count in counts.items() if matches(*key))
            command = bench.acompose(machine, "audit", "--until", real[0]["timestamp"], *flags)
            return Limit(name, command, lambda out: out.count("\n") == expected + ("--json" not in flags))

        command = bench.acompose(machine, "audit", "summary", "--json")
        yield Limit("audit summary", command, lambda out: json.loads(out)["records"] == RECORDS + len(real))
        yield listing("audit --degraded", ["--degraded"], lambda event, role, degraded: degraded)
        yield listing("audit --event refused", ["--event", "refused"], lambda event, *_: event == "refused")
        yield listing("audit --role engineer (half match)", ["--role", "engineer"], lambda _, r, d: r == "engineer")
        yield listing("audit --role writer --json", ["--role", "writer", "--json"], lambda _, r, d: r == "writer")
        command = bench.acompose(machine, "audit", "show", real[0]["launch_id"])
        yield Limit("audit show", command, lambda out: "role-composition" in out)

        def forget():
            shutil.rmtree(machine.state / "running", ignore_errors=True)

        yield Limit("ps, first time", bench.acompose(machine, "ps", before=forget), lambda out: "no seat" in out)
        yield Limit("ps", bench.acompose(machine, "ps"), lambda out: "no seat" in out, seconds=1)
    finally:
        shutil.rmtree(machine.state / "audit")
