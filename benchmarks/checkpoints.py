"""What checkpoints add to a launch, the first one of a large repository, and `changes` and `undo` there."""

import os
import shutil
import statistics
import sys
import time
from dataclasses import dataclass

from benchmarks.bench import Command
from benchmarks.launch import last_launch_was, provided, warm_row
from benchmarks.sandbox import LAUNCH, with_credentials
from tests.rig.machine import eventually

MAX_GROWTH_BYTES = 100 << 10


def with_files(machine, count):
    for number in range(count):
        machine.write(f"tree/{number // 100}/{number}.txt", f"line {number}\n" * 100)
    machine.write(".gitignore", "node_modules\n.env\n")
    # With this threshold git writes one pack, as a clone has.
    machine.run("sh", "-ec", "git -c core.bigFileThreshold=1 add .; git commit -qm Start; git repack -qd", timeout=1200)
    machine.write("node_modules/a/index.js", "")
    machine.write(".env", "KEY=1\n")
    return machine


def settled(machine):
    """The last seat's keeper reads the workspace once more, which must not slow the next run."""
    return lambda: machine.audit("launch") and machine.ended()


@dataclass
class Added:
    """What a large repository adds to a launch, against its `git status`."""

    name: str
    large: Command
    small: Command
    status: Command
    target: float

    def report(self):
        runs = [[each.milliseconds() for each in (self.large, self.small, self.status)] for _ in range(33)][3:]
        if not last_launch_was(self.large.machine, True)():
            sys.exit(f"{self.name}: the runs did not do what this row measures")
        large, small, status = (statistics.median(times) for times in zip(*runs, strict=True))
        ratio = (large - small) / status
        print(
            f"{self.name:<40}{large - small:9.1f} ms{'':10}{ratio:7.3f}x {f'git status ({status:.1f} ms)':<28}"
            f"target {self.target:g}x{'' if ratio <= self.target else '  MISSED'}",
            flush=True,
        )
        return ratio <= self.target


def stored_bytes(machine):
    return sum(path.lstat().st_blocks * 512 for path in (machine.state / "checkpoints").rglob("*"))


@dataclass
class First:
    """The first checkpoint of 100,000 files and 1 GB of packs, and what follows it."""

    machine: object

    def timed(self, name, *args, note=lambda done: ""):
        began = time.perf_counter()
        done = self.machine.acompose(*args, timeout=1200)
        seconds = time.perf_counter() - began
        machine, launches = self.machine, len(self.machine.audit("launch"))
        eventually(lambda: len(machine.audit("exit")) == launches, 1200)
        eventually(lambda: not any(machine.state.glob("checkpoints/*/linked/*")), 1200)
        print(f"{name:<40}{seconds * 1000:9.1f} ms  {note(done)}", flush=True)
        return seconds, done

    def report(self):
        machine = self.machine
        seconds, done = self.timed("first checkpoint, 100,000 files, 1 GB", *LAUNCH)
        met = not machine.audit("launch")[-1]["degraded"] and "leaves out" not in done.stderr
        met &= seconds < 2 or "taking a checkpoint" in done.stderr
        before = stored_bytes(machine)
        self.timed("the next launch", *LAUNCH, note=lambda _: f"adds {(stored_bytes(machine) - before) >> 10} KB")
        met &= stored_bytes(machine) - before < MAX_GROWTH_BYTES
        self.timed("a seat that deletes .git and 1,000 files", "engineer", "shell", "-c", "rm -rf .git tree/?; true")
        self.timed("changes after it", "changes")
        self.timed("undo after it", "undo", "--yes")
        met &= machine.run("git", "status", "--porcelain").stdout == ""
        print(f"{'':<40}target: progress shown, under 100 KB, all restored{'' if met else '  MISSED'}", flush=True)
        shutil.rmtree(machine.root, ignore_errors=True)
        return met


def with_packs(machine, megabytes):
    """Files that only history has."""
    for number in range(megabytes // 64):
        machine.write(f"old/{number}", os.urandom(64 << 20))
    script = "git -c core.compression=0 -c core.bigFileThreshold=1m add old; git commit -qm Old; git rm -qr old"
    machine.run("sh", "-ec", f"{script}; git commit -qm Gone", timeout=1200)
    return machine


def rows(bench):
    small, large = (with_files(with_credentials(provided(bench, 100)), count) for count in (500, 20_000))
    launches = [bench.acompose(each, *LAUNCH, before=settled(each)) for each in (large, small)]
    yield warm_row(bench, "sandboxed, a checkpoint of 500 files", launches[1], 3.0, rounds=100)
    status = Command(large, [shutil.which("git"), "status"], before=settled(small))
    launches[1] = bench.acompose(small, *LAUNCH, before=settled(large))
    yield Added("the same with 20,000 files adds", *launches, status, 1.5)
    yield First(with_packs(with_files(bench.machine(), 100_000), 1024))
