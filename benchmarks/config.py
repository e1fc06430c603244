"""Reading the governed config, indexing, and launches that carry it."""

import json

from benchmarks.bench import Row
from benchmarks.launch import EDITS, ROLE, last_launch_was, provided, warm_row
from tests.rig.machine import FIXTURES

FILE = ".oxagen/workspace.json"
CONFIG = json.loads((FIXTURES / "config/workspace.json").read_text())


class TimedRow(Row):
    """A row that also has a limit in seconds."""

    SECONDS = 2

    def measure(self):
        self.medians = super().measure()
        return self.medians

    def report(self):
        met = super().report()
        in_time = self.medians[0] <= self.SECONDS * 1000
        if not in_time:
            print(f"{self.name}: over {self.SECONDS} s  MISSED")
        return met and in_time


def configured(machine):
    machine.write("~/.oxagen/managed.json", {"vcs": CONFIG["vcs"], "launch": {"mcp": {"deny": ["billing"]}}})
    machine.write("~/.oxagen/user.json", {"languages": CONFIG["languages"]})
    machine.write(FILE, {**CONFIG, "launch": {"mcp": {"deny": ["prod-db"]}}})
    machine.write(".oxagen/repo.json", {"commands": CONFIG["commands"]})
    return machine


def indexing(bench, entries):
    """A first build of this many entries: three fifths skills, and a fifth each agents and commands."""
    machine = bench.machine()
    for number in range(entries // 5):
        for copy in "abc":
            machine.skill(".claude/skills", f"skill-{number}{copy}")
        machine.write(
            f".claude/agents/agent-{number}.md", f"---\nname: agent-{number}\ntools: Read, Grep\n---\nHelp.\n"
        )
        machine.write(f".claude/commands/command-{number}.md", "Run it.\n")
    return bench.acompose(machine, "config", "build", before=lambda: machine.write(FILE, CONFIG))


def indexed(machine):
    index = json.loads(machine.read(FILE))["consolidated"]
    return sum(len(index[key]) for key in ("skills", "agents", "commands"))


def rows(bench):
    machine = configured(bench.machine())
    for verb in ("get", "explain"):
        command = bench.acompose(machine, "config", verb, "vcs.branch.convention")
        yield Row(f"config {verb}", command, bench.five_imports(machine), "imports", 1.0, rounds=15)

    large, small = indexing(bench, 5000), indexing(bench, 500)
    yield TimedRow(
        "config build, 5,000 entries",
        large,
        small,
        "500 entries",
        12,
        rounds=5,
        check=lambda: indexed(large.machine) == 5000,
    )
    command = bench.acompose(large.machine, "config", "get", "vcs.branch.convention")
    yield Row("config get, 5,000 entries indexed", command, bench.five_imports(machine), "imports", 1.0, rounds=15)

    machine = configured(provided(bench, 100))
    yield warm_row(bench, "role launch with config, sandbox off", bench.acompose(machine, *ROLE), 1.7)

    def edit():
        machine.write(".oxagen/repo.json", {"vision": {"statement": f"Edit {next(EDITS)}."}})

    command, cold = bench.acompose(machine, *ROLE, before=edit), last_launch_was(machine, False)
    yield Row(
        "role launch after a config edit", command, bench.five_imports(machine), "imports", 1.6, rounds=15, check=cold
    )
