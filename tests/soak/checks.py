"""What must hold once every seat of a soak has ended."""

import contextlib
import json
import os
import stat
from collections import Counter
from pathlib import Path

from supervisor.base.system import PLACEHOLDER_NS
from supervisor.checkpoints.history import histories_in
from supervisor.checkpoints.retention import stores_in
from supervisor.checkpoints.store import DIGEST, MODE, Store, is_kept
from supervisor.checkpoints.trees import CheckpointTree
from tests.rig.machine import eventually
from tests.soak.run import LOSES_ITS_KEEPER
from tests.soak.scenes import CACHES, text_of

_MOST_BYTES_LEFT = 8 << 20
_KEPT_ON_PURPOSE = {"audit", "records", "diagnostics", "children"}


def none(found):
    assert not (found := list(found)), found


def no_process_or_mount_is_left(run):
    run.acompose("gc")  # for the seats whose keepers were killed
    with contextlib.suppress(AssertionError):
        eventually(lambda: not run.processes(), 60)
    none((each.pid, each.info["cmdline"]) for each in run.processes())
    assert str(run.machine.home) not in Path("/proc/self/mountinfo").read_text()


def each_seat_is_audited_and_recorded(run):
    audit = run.machine.audit()
    counts = Counter((each["event"], each["launch_id"]) for each in audit)
    records = {each["launch_id"]: each for each in run.machine.json("ps", "--all", "--json")}
    assert max(count for (event, _), count in counts.items() if event in ("launch", "exit")) == 1
    for seat, victim in run.launched.items():
        assert counts["launch", seat] == 1, seat
        if victim not in LOSES_ITS_KEEPER:
            assert counts["exit", seat] == 1 and records[seat]["is_settled"], (seat, victim)
            assert (records[seat]["state"] == "done") == (victim != "seat"), (victim, records[seat])
    assert {each["state"] for each in records.values()} <= {"done", "failed", "stopped"}
    assert {seat: counts["mcp-call", seat] for seat in run.calls} == run.calls
    assert {seat: counts["grant", seat] for seat in run.grants} == run.grants
    logged = (line for log in run.machine.state.glob("diagnostics/*") for line in log.read_text().split("\n")[:-1])
    none(each for each in map(json.loads, logged) if each["level"] == "error")


def no_write_is_lost(run):
    """This launch also finishes what killed keepers left."""
    machine = run.machine
    paths = [f"{place}/{number}" for number in run.written for place in (*CACHES, "~/notes")]
    seen = run.acompose("engineer", "shell", "-c", "sh", input="".join(f"cat {path}\n" for path in paths))
    is_whole = seen.stdout == "".join(text_of(number) * (len(CACHES) + 1) for number in run.written)
    assert is_whole, seen.stderr
    machine.ended()
    for number, seat in run.written.items():
        saved = machine.state / "seats" / seat
        for path in (f"work/{number}", saved / f"tmp/{number}", f"{saved}{machine.home}/notes/{number}"):
            assert machine.read(path) == text_of(number), path


def the_real_home_is_untouched(run):
    machine = run.machine
    assert [(path.name, path.read_text()) for path in machine.path(CACHES[0]).iterdir()] == [("users", "warm\n")]
    assert not any(machine.path(each).exists() for each in ("~/.tool", "~/notes", "~/.installed"))


def the_repository_is_whole(run):
    def git(*words):
        return run.machine.run("git", *words).stdout

    git("fsck", "--strict", "--no-dangling")
    landed = git("ls-tree", "-r", "--name-only", "main", "landed", "broken").split()
    assert set(landed) == {f"landed/{number}" for number in run.landed}
    assert git("status", "--short", "--untracked-files=no") == ""
    assert git("worktree", "list").count("\n") == 3, git("worktree", "list")
    none(run.machine.path(".git").rglob("*.lock"))


def every_checkpoint_is_whole(run):
    read = set()
    for path in stores_in(str(run.machine.state)):
        store = Store(path)
        for listing in {each["listing"] for seat in histories_in(path) for each in seat.checkpoints}:
            tree = CheckpointTree(store, listing)
            entries = (entry for top, root in tree.tops.items() for _, entry in tree.walk(top, root))
            for digest in {each[DIGEST] for each in entries if is_kept(each) and not stat.S_ISDIR(each[MODE])} - read:
                store.read(digest)
                read.add(digest)
    assert read


def gc_leaves_little(run):
    machine = run.machine
    # It spares what may belong to a launch that is just starting.
    for pattern in ("*", "*/*", "layers/*/*", "layers/*/seats/*", "secrets/*/*"):
        for path in machine.state.glob(pattern):
            os.utime(path, (old := path.lstat().st_mtime - 2 * 86_400, old), follow_symlinks=False)
    run.acompose("gc", "--budget=0", "--checkpoint-budget=0")

    found = {path: path.lstat() for path in machine.root.rglob("*")}
    none(path for path, status in found.items() if stat.S_ISSOCK(status.st_mode))
    none(path for path, status in found.items() if status.st_mtime_ns == PLACEHOLDER_NS)
    for pattern in ("seats/*", "layers/*/seats/*", "layers/*/discarded/*", "layers/*/next-*", "running/*.keeper"):
        none(machine.state.glob(pattern))
    sizes = Counter()
    for path, status in found.items():
        if machine.state in path.parents and _KEPT_ON_PURPOSE.isdisjoint(path.parts):
            sizes[path.relative_to(machine.state).parts[0]] += status.st_blocks * 512
    assert sizes.total() < _MOST_BYTES_LEFT, sizes
    run.counts["KB left"] = sizes.total() >> 10


CHECKS = (
    no_process_or_mount_is_left,
    each_seat_is_audited_and_recorded,
    no_write_is_lost,
    the_real_home_is_untouched,
    the_repository_is_whole,
    every_checkpoint_is_whole,
    gc_leaves_little,
)
