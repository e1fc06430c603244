"""What a dispatch adds to `git worktree add`, how soon its child asks the model, and many children at once."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.bench import Command, Row
from benchmarks.ready import Figure, TimedModel, processes_of, with_harness
from tests.rig import claude
from tests.rig.machine import eventually
from tests.rig.tmux import Tmux, commit

CHILDREN, ROUNDS = 32, 7
# The last children's keepers are still starting their services when those children commit.
SETTLE_SECONDS = 10
WORKTREES = {"seed": {"include": [".env*", "**/*.local"], "exclude": [".env.production"]}}


@dataclass
class Added(Row):
    """A row for what `command` takes beyond `underneath`."""

    underneath: Command | None = None

    def measure(self):
        milliseconds, baseline = super().measure()
        return milliseconds - statistics.median(self.underneath.milliseconds() for _ in range(self.rounds)), baseline


def row(bench, name, machine, tmux, *flags):
    worktree, flags = machine.path("~/project-task"), flags or ("--bare",)

    def clear():
        for window in tmux("list-windows", "-F", "#{window_id}").split()[1:]:
            tmux.finish({"window": window})
            tmux("kill-window", "-t", window)
        if worktree.exists():
            machine.run("git", "worktree", "remove", "--force", worktree)
            machine.run("git", "branch", "--delete", "--force", "task")

    def settle():
        """A child that is still starting would slow the baseline down."""
        tmux.finish(machine.audit("dispatch")[-1])

    def seeded():
        return (worktree / ".env").exists() == machine.path(".oxagen").exists()

    command = bench.acompose(machine, "dispatch", "--name=task", "--prompt-file=README.md", *flags, before=clear)
    git = Command(machine, [shutil.which("git"), "worktree", "add", "--quiet", "-b", "task", worktree], clear)
    imports = bench.five_imports(machine)
    imports.before = settle
    return Added(name, command, imports, "imports", 1.4, rounds=15, check=seeded, underneath=git)


def first_request(bench, rounds):
    """Each child is the first in a new worktree, so nothing of its launch is planned yet."""
    machine, seconds = with_harness(bench, "claude"), []
    with TimedModel() as model:
        claude.configure(machine, model)
        for number in range(rounds + 1):
            eventually(lambda: not processes_of(machine))
            began = time.perf_counter()
            machine.run("git", "worktree", "add", "--quiet", machine.path(f"~/plain-{number}"))
            git_seconds, model.arrivals = time.perf_counter() - began, []
            began = time.perf_counter()
            words = ("dispatch", f"--name=task-{number}", "--agent=claude", "--prompt-file=-", "--wait")
            machine.acompose(*words, input="Say hello.")
            seconds.append(model.arrivals[0][0] - began - git_seconds)
    # The first round also builds the role's bundle.
    yield Figure("dispatch to first model request, beyond git", statistics.median(seconds[1:]), "s", 1)


def memory_of_ours(process):
    try:
        return process.memory_full_info().uss if "python" in process.exe() else 0
    except psutil.Error:  # a worker's `sleep` has ended
        return 0


def many_at_once(bench, count):
    """Sandboxed children that each commit, and then all wait for the same file."""
    machine = bench.machine()
    machine.env["TMUX_TMPDIR"] = machine.root  # dispatch starts a server, which must not be the caller's
    machine.write("README.md", "Do the task.\n")
    commit(machine)
    script = "#!/bin/sh\ngit commit -q --allow-empty -m Work && touch up\nuntil test -e go; do sleep 1; done\n"
    machine.write(machine.bin / "worker", script, 0o755)
    row = {"name": "worker", "binary": "worker", "args": "", "resume": ["--again"]}
    machine.write("~/.agent-compose/agents-seed.md", {"agents": [row]})
    seconds = {}

    def timed(name, *words, **options):
        began = time.perf_counter()
        done = machine.acompose(*words, timeout=600, **options)
        seconds[name] = time.perf_counter() - began
        return done.stdout

    try:
        began = time.perf_counter()
        timed("dispatch", "dispatch", "--name=try", "--agent=worker", "--prompt-file=README.md", f"--count={count}")
        worktrees = list(machine.home.glob("project-try-*"))
        eventually(lambda: all((each / "up").exists() for each in worktrees), 600)
        yield Figure(f"{count} children, until all have committed", time.perf_counter() - began, "s", count)
        time.sleep(SETTLE_SECONDS)
        runners = [psutil.Process(each["pid"]) for each in machine.audit("dispatch")]
        ours = {*runners, *processes_of(machine)}
        memory = sum(map(memory_of_ours, ours))
        yield Figure("our memory for each running child", memory / count / 2**20, "MB", 50)
        timed("wait", "wait", "try", "--timeout=0", status=124)
        timed("logs", "logs", "try-1")
        timed("send", "send", "try-1", "More.")
        for name in ("wait", "logs", "send"):
            yield Figure(f"{name}, beside {count} running children", seconds[name], "s", 0.5)
    finally:
        timed("stop", "stop", "--all")
        machine.all_ended()
        machine.run("tmux", "kill-server")
        eventually(lambda: not processes_of(machine))
    yield Figure(f"stop {count} children", seconds["stop"], "s", count / 2)
    landed = machine.run("git", "for-each-ref", "--format=%(subject)", "refs/heads/try-*").stdout.split()
    if landed != ["Work"] * count:
        sys.exit(f"of {count} children, the branches have {landed}")


def rows(bench):
    yield from first_request(bench, ROUNDS)
    yield from many_at_once(bench, CHILDREN)
    yield from beyond_git(bench)


def beyond_git(bench):
    machine = bench.machine()
    machine.write("README.md", "Do the task.\n")
    machine.write(".gitignore", ".env*\nnode_modules/\n")
    for number in range(500):
        machine.write(f"src/{number % 20}/{number}.py", f"VALUE = {number}\n")
    machine.acompose("agent", "select", "claude")
    commit(machine)
    machine.write(".env", "KEY=value\n")

    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        tmux = Tmux(machine, Path(directory))
        tmux.enter()
        try:
            yield row(bench, "dispatch, beyond git", machine, tmux, "--bare")
            machine.write(".oxagen/workspace.json", {"worktrees": WORKTREES})
            yield row(bench, "dispatch with seeding", machine, tmux, "--bare")
            for package in range(1000):
                first = machine.write(f"node_modules/package-{package}/0.js", "")
                for number in range(1, 100):
                    os.link(first, first.with_name(f"{number}.js"))
            yield row(bench, "dispatch beside 100,000 ignored files", machine, tmux, "--bare")
            yield row(bench, "the same, sandboxed", machine, tmux)
        finally:
            tmux.end()
