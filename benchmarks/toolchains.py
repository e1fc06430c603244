"""The first install or build in a new seat, from the user's warm caches, and the space that worktrees cost."""

import shutil
import sys

from benchmarks.bench import Row
from benchmarks.sandbox import Work, in_a_seat, timed
from supervisor.base.system import remove_tree
from tests.rig import toolchains
from tests.rig.toolchains import Registry

FILES_IN_A_PACKAGE = 500
WORKTREES = 10
# Each with what a fresh checkout lacks. A seat cannot link to the cache, so uv is told to copy outside too.
FIRST_BUILDS = (
    ("go build", toolchains.go, "go build"),
    ("uv sync", lambda *place: toolchains.uv(*place, FILES_IN_A_PACKAGE), "UV_LINK_MODE=copy uv sync --quiet"),
    ("npm ci", lambda *place: toolchains.npm(*place, FILES_IN_A_PACKAGE), "npm ci --silent"),
    ("cargo build", toolchains.cargo, "cargo build --quiet"),
)


class SpaceRow(Row):
    """`command` and `baseline` are sizes in bytes."""

    def report(self):
        ratio = self.command / self.baseline
        baseline = f"{self.baseline_name} ({self.baseline / 1e6:.1f} MB)"
        missed = "" if ratio <= self.target else "  MISSED"
        print(f"{self.name:<52}{self.command / 1e6:7.1f} MB{ratio:7.3f}x {baseline:<28}target {self.target}x{missed}")
        return not missed


def rows(bench):
    for name, set_up, script in FIRST_BUILDS:
        machine = with_node(bench.machine())
        with Registry(machine.root / "registry") as registry:
            add_libraries(machine, set_up(machine, registry))
            registry.requests.clear()
            inside, outside = in_a_seat(bench, machine, script), Work(machine, ["/bin/sh", "-c", timed(script)])
            inside.before = outside.before = lambda machine=machine: start_afresh(machine)
            downloaded_nothing = lambda registry=registry: not registry.requests  # noqa: E731
            yield Row(
                f"first {name} in a new seat", inside, outside, "outside", 1.25, rounds=9, check=downloaded_nothing
            )
    yield space_row(bench)


def with_node(machine):
    for name in ("node", "npm"):
        (machine.bin / name).symlink_to(shutil.which(name) or sys.exit(f"{name} is not installed"))
    return machine


def add_libraries(machine, tool):
    machine.run("sh", "-ec", f"for NAME in one two; do {tool.add}; done; git add .; git commit -qm Start")


def start_afresh(machine):
    """A checkout with nothing built, in a repository that has had no seat."""
    if machine.audit("launch"):
        machine.ended()
    remove_tree(machine.state / "layers")
    machine.run("git", "clean", "-qxdff")


def space_row(bench):
    """The user's caches are empty, so the seats fetch everything."""
    machine = with_node(bench.machine())
    with Registry(machine.root / "registry") as registry:
        add_libraries(machine, toolchains.uv(machine, registry, FILES_IN_A_PACKAGE))
        remove_tree(machine.path("~/.cache"))
        sizes = []
        for number in range(WORKTREES):
            machine.run("git", "worktree", "add", "--quiet", worktree := machine.path(f"~/worktree-{number}"))
            role = ("engineer", "operator")[number % 2]
            machine.acompose(role, "shell", "-c", "uv sync --quiet", cwd=worktree)
            machine.ended()
            machine.acompose(role, "shell", "-c", "true", cwd=worktree)  # it waits for the last seat's writes
            machine.ended()
            sizes.append(int(machine.run("du", "-sk", machine.state / "layers").stdout.split()[0]) * 1024)
    return SpaceRow(f"caches of {WORKTREES} worktrees", sizes[-1], sizes[0], "one", 1.2)
