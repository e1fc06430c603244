"""Which launches get checkpoints, what those hold, and that a kill or a full disk loses nothing."""

import os
import sys

import pytest

from supervisor.checkpoints import allowance, selection
from supervisor.checkpoints.history import INTERVAL_VARIABLE
from supervisor.checkpoints.store import Store, is_kept
from supervisor.checkpoints.taking import read_cache, scan
from supervisor.checkpoints.trees import CheckpointTree
from tests.rig.machine import COMMANDS, eventually
from tests.rig.workspaces import files_in, seat_runs, sh, state_of, with_work

pytestmark = pytest.mark.empty_home
# Runs the command, and kills it with its children once it has made so many files whose names fit a pattern.
KILLED = """
import os, re, runpy, signal, sys
left, pattern = int(sys.argv.pop(1)), sys.argv.pop(1)
def hook(event, args):
    global left
    if event == "open" and args[2] & os.O_CREAT and re.fullmatch(pattern, str(args[0])):
        left -= 1
        if not left:
            os.killpg(0, signal.SIGKILL)
sys.addaudithook(hook)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def step(machine):
    return next(each for each in machine.audit("launch")[-1]["steps"] if each["name"] == "checkpoint")["outcome"]


def scanned(machine, kind="launch"):
    """What a checkpoint leaves out, by reason, and the names that it has."""
    store, top = Store(str(machine.root / "store")), str(machine.project)
    store.make()
    with store:
        tree = CheckpointTree(store, scan(store, {"workspace": top, "git": None, "placeholders": []}, kind)[0])
    found = {os.path.relpath(path, top): entry for path, entry in tree.walk(top, tree.at(top))}
    return {name: entry[3] for name, entry in found.items() if not is_kept(entry)}, found.keys()


def test_dependencies_and_bulk_are_left_out_unless_git_tracks_them(machine, monkeypatch):
    monkeypatch.setattr(selection, "MAX_IGNORED_FILES", 5)
    sh(
        machine,
        r"""printf '%s\n' .env dist/ vendor/ data/ scratch/ '*.db' clones/ > .gitignore
        mkdir -p node_modules/a dist vendor build data scratch env src/__pycache__ clones; git init -q clones/other
        touch .env node_modules/a/x dist/x vendor/x build/x scratch/x env/pyvenv.cfg src/__pycache__/x
        for n in 1 2 3 4 5 6; do touch data/$n clones/other/$n; done
        truncate -s 11M big.db plain; truncate -s 101M video
        git add -f vendor/x; mkfifo pipe""",
    )

    left, kept = scanned(machine)

    built = dict.fromkeys(("node_modules", "dist", "env", "src/__pycache__"), "built")
    assert left == {**built, "data": "ignored", "big.db": "large-ignored", "video": "large", "pipe": "special"}
    assert {".env", "vendor/x", "build/x", "scratch/x", "plain", "clones/other/1", ".git/HEAD"} <= kept

    sh(machine, "git add -f dist/x; sed -i /data/d .gitignore; echo build >> .git/info/exclude")
    assert {"dist/x", "data/6", "build/x"} <= scanned(machine, "periodic")[1]


def test_over_the_limit_the_rest_is_named_and_new_files_crowd_out_no_old_ones(machine, monkeypatch):
    machine.write("z/work", "mine")
    held = len(scanned(machine)[1])
    monkeypatch.setattr(selection, "MAX_FILES", held)
    for number in range(held + 5):
        machine.write(f"a/{number}", "junk")

    left, kept = scanned(machine, "exit")

    assert set(left.values()) == {"limit"} and {"z/work", ".git/HEAD"} <= kept
    monkeypatch.setattr(selection, "MAX_FILES", 1000)
    assert scanned(machine)[0] == {}


def test_a_slow_launch_says_once_that_it_is_at_work_and_an_exit_does_not(machine, monkeypatch, capfd):
    monkeypatch.setattr(allowance, "_QUIET_SECONDS", 0)

    scanned(machine)
    machine.write("new", "x")
    scanned(machine, "exit")

    assert capfd.readouterr().err.count("taking a checkpoint") == 1


def test_a_change_that_keeps_size_and_date_is_seen_among_many_files(machine):
    sh(machine, "for d in a b c d; do mkdir $d; (cd $d; seq 1600 | xargs touch; echo one > x); done")

    def trusts_their_dates():
        scanned(machine)
        return read_cache(str(next(machine.root.glob("store/caches/*"))))["seen"][str(machine.path("d"))]["stamp"]

    eventually(trusts_their_dates)
    sh(machine, "for d in a b c d; do cp -p $d/x was; echo tw$d > $d/x; touch -r was $d/x; done")

    scanned(machine)

    stored = {each.read_bytes() for each in machine.root.glob("store/objects/*")}
    assert {b"twa\n", b"twb\n", b"twc\n", b"twd\n"} <= stored


def test_a_checkpoint_leaves_no_trace_and_an_unchanged_one_adds_nothing(machine):
    with_work(machine)
    before = files_in(machine.project), files_in(machine.project / ".git")

    assert not any(seat_runs(machine, "true")["changes"].values())
    objects = set(machine.state.glob("checkpoints/*/objects/*"))
    seat_runs(machine, "true")

    assert step(machine) == "ok" and set(machine.state.glob("checkpoints/*/objects/*")) == objects
    assert (files_in(machine.project), files_in(machine.project / ".git")) == before


def test_only_seats_that_can_write_get_them_and_only_the_trusted_turn_them_off(machine):
    machine.acompose("reviewer", "shell", "-c", "true")
    assert step(machine) == "skipped"
    done = machine.acompose("--sandbox=off", "engineer", "shell", "-c", "true", cwd=machine.home)
    assert step(machine) == "skipped" and "no checkpoints are taken of" in done.stderr
    machine.write(".oxagen/workspace.json", {"launch": {"checkpoints": False}})
    machine.acompose("--sandbox=off", "reviewer", "shell", "-c", "true")
    assert step(machine) == "ok"
    machine.acompose("trust", "--yes")
    assert "changes" not in seat_runs(machine, "true") and step(machine) == "skipped"
    machine.write("~/.oxagen/managed.json", {"launch": {"checkpoints": True}, "locked": ["launch.checkpoints"]})

    nested = seat_runs(machine, "echo x > first; acompose engineer shell -c 'echo x > second'")

    assert step(machine) == "ok" and nested["changes"]["added"] == 1


def test_edits_made_during_the_pause_are_in_the_checkpoint_and_a_launch_given_up_leaves_none(machine):
    machine.write("~/.oxagen/user.json", {"launch": {"pause": "always"}})
    with machine.terminal("acompose", "engineer", "shell", "-c", "rm notes") as terminal:
        terminal.expect("Press Enter")
        machine.write("notes", "typed meanwhile")
        terminal.sendline()
        terminal.read()
    machine.ended()
    with machine.terminal("sh", "-c", "trap : INT; acompose engineer shell; read line") as terminal:
        terminal.expect("Press Enter")
        terminal.sendintr()
        eventually(lambda: len(list(machine.state.glob("checkpoints/*/seats/*"))) == 1)

    machine.acompose("undo", "--yes")

    assert machine.read("notes") == "typed meanwhile"


def test_a_large_pack_is_copied_so_that_writing_through_its_link_spoils_nothing(machine, seat):
    machine.write("big", os.urandom(17 << 20))
    sh(machine, "git -c core.compression=0 -c core.bigFileThreshold=1m add big; git commit -qm Big; git rm -q big")
    (pack,) = machine.project.glob(".git/objects/pack/*.pack")
    running = seat()
    eventually(lambda: pack.stat().st_nlink == 1)
    assert running.can(f"chmod +w {pack}; echo junk | dd of={pack} bs=1 seek=99 conv=notrunc")
    running.end()

    machine.acompose("undo", "--yes")

    machine.run("git", "fsck", "--full")


def test_a_kill_during_a_checkpoint_or_an_undo_loses_nothing(machine):
    def killed(at, pattern, *args):
        command = (sys.executable, "-I", "-c", KILLED, str(at), pattern, COMMANDS / "acompose", *args)
        machine.run(*command, status=-9, start_new_session=True)

    before = with_work(machine)
    killed(9, "[0-9a-f]{40}", "--sandbox=off", "engineer", "shell", "-c", "rm notes")
    assert state_of(machine) == before
    for cut_short in machine.state.glob("checkpoints/*/objects/*"):
        os.truncate(cut_short, cut_short.stat().st_size // 2)
    seat_runs(machine, "rm -rf .git src .env; echo seat > notes", "--sandbox=off")
    machine.write("notes", "mine")

    killed(2, "[0-9a-f]{40}", "undo", "--yes")
    for at in (1, 12, 20):
        killed(at, ".acompose-undo-.*", "undo", "--yes")
    machine.acompose("undo", "--yes")

    assert state_of(machine) == before
    machine.run("git", "fsck", "--full")
    machine.acompose("undo", "--yes", "--to", "2", "--", "notes")
    assert machine.read("notes") == "mine"


def test_a_full_disk_during_a_checkpoint_or_an_undo_loses_nothing(machine):
    script = """S=~/.agent-compose/checkpoints; mkdir -p $S ~/w; mount -t tmpfs -o size=1m none $S
        mount -t tmpfs -o size=2m none ~/w; cd ~/w; seat() { acompose --sandbox=off engineer shell -c "$1"; }
        for n in 1 2 3; do head -c 400k /dev/urandom > $n; done
        seat 'echo launched' 2>&1; echo "kept $(ls -A $S/*/objects | wc -l)"; rm 3; sums=$(cksum 1 2)
        seat 'rm 1 2; echo x > new'; acompose changes >/dev/null
        head -c 900k /dev/urandom > mine; acompose undo --yes 2>&1 >/dev/null; echo "still $(ls | xargs)"; rm mine
        mkdir node_modules; head -c 1500k /dev/zero > node_modules/x; acompose undo --yes 2>&1 >/dev/null
        rm -r node_modules; acompose undo --yes >/dev/null; test "$sums" = "$(cksum *)" && echo restored"""

    lines = machine.run("unshare", "-Urm", "sh", "-c", script).stdout.splitlines()

    assert "checkpoint did not load" in lines[0] and "No space left" in lines[0]
    assert lines[1:3] == ["launched", "kept 0"]
    assert "nothing was undone" in lines[3] and lines[4] == "still mine new"
    assert "stopped partway" in lines[5] and lines[6:] == ["restored"]


def test_a_mistyped_interval_is_named(machine):
    def is_named(text):
        done = machine.acompose("--sandbox=off", "engineer", "shell", "-c", "true", env={INTERVAL_VARIABLE: text})
        machine.ended()
        return INTERVAL_VARIABLE in done.stderr

    assert is_named("5m") and not is_named("60 ")
