"""What a dispatch adds to `git worktree add`, with a real tmux server."""

import os
import shutil
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Command, Row
from tests.rig.tmux import Tmux, commit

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


def rows(bench):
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
            yield row(bench, "dispatch, beyond git", machine, tmux)
            machine.write(".oxagen/workspace.json", {"worktrees": WORKTREES})
            yield row(bench, "dispatch with seeding", machine, tmux)
            for package in range(1000):
                first = machine.write(f"node_modules/package-{package}/0.js", "")
                for number in range(1, 100):
                    os.link(first, first.with_name(f"{number}.js"))
            yield row(bench, "dispatch beside 100,000 ignored files", machine, tmux)
            yield row(bench, "the same, with --role", machine, tmux, "--role=engineer")
        finally:
            tmux.end()
