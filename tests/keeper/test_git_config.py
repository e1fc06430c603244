import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.keeper import git_config
from supervisor.keeper.git_config import edit_in_place, harmless_changes
from tests.rig.machine import eventually

REAL = b"""# mine
[core]
\tbare = false
[remote "origin"]
\turl = https://example.com/r.git
[Remote "typed"]
  url=https://example.com/t.git
[branch "main"]
\tremote = origin
\tdescription = kept
"""


def carried_over(real, before, after):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(real)
        edit_in_place(file.fileno(), real, harmless_changes(real, before, after))
        file.seek(0)
        return file.read()


def read_by_git(config):
    command = ["git", "config", "--file", "-", "--list", "-z"]
    done = subprocess.run(
        command, input=config, capture_output=True, check=True, env={"PATH": "/usr/bin:/bin"}, cwd="/"
    )
    return sorted(done.stdout.split(b"\0"))


@pytest.mark.parametrize(
    "addition",
    [
        b"[core]\n\tfsmonitor = x",
        b"[include]\n\tpath = x",
        b'[remote "origin"]\n\turl = https://other.example/r',
        b'[remote "typed"]\n\turl = https://other.example/r',
        b'[remote "a..b"]\n\turl = https://other.example/r',
        b'[remote "new"]\n\turl = ext::sh',
        b'[remote "new"]\n\turl = /a/path',
        b'[remote "new"]\n\turl = -oProxyCommand@x:y',
        b'[branch "main"]\n\tremote = ../elsewhere',
        b'[branch "main"]\n\trebase = nonsense',
        b'[branch "main"]\n\tmerge = x\\',
    ],
)
def test_what_could_run_code_redirect_a_push_or_break_git_stays_in_the_seat(addition):
    assert carried_over(REAL, REAL, REAL + addition + b"\n") == REAL


def test_removed_tracking_is_removed_and_the_rest_of_the_file_is_untouched():
    after = REAL.replace(b"\tremote = origin\n", b"")

    result = carried_over(REAL + b"; later\n", REAL, after)

    assert re.sub(rb"(?m)^ +\n", b"", result) == after + b"; later\n"


def test_a_branch_that_comes_and_goes_leaves_the_file_as_it_was():
    with_branch = REAL + b'[branch "topic"]\n\tremote = origin\n\tmerge = refs/heads/topic\n'

    assert carried_over(REAL, REAL, with_branch) == with_branch
    assert carried_over(with_branch, with_branch, REAL) == REAL


@pytest.mark.parametrize(
    "end", [b"[a]\nb = c", b"[a]\nb = c\\", b"[a]\r\nb = c\\\r\n", b'[a]\nb = c\\\n[branch "x"]\n']
)
def test_a_config_with_an_unusual_last_line_gains_just_the_setting(end):
    result = carried_over(REAL + end, b"", b'[branch "x"]\n\tmerge = y\n')

    assert read_by_git(result) == sorted([*read_by_git(REAL + end), b"branch.x.merge\ny"])


def test_an_edit_that_stops_after_any_byte_leaves_every_setting_old_or_new(monkeypatch):
    """As a kill or a full disk can. Each write is passed on a byte at a time, and git reads every state."""
    real = REAL + b'[branch "gone"]\n\tremote = origin\n\trebase = true\n[user]\n\tname = Me'
    after = REAL.replace(b"remote = origin", b"remote = .") + b'[branch "new"]\n\tmerge = refs/heads/new\n'
    states = []

    def write_bytewise(file, data):
        for byte in data:
            os.write(file, bytes([byte]))
            states.append(os.pread(file, 4096, 0))

    monkeypatch.setattr(git_config, "write_all", write_bytewise)
    old, new = set(read_by_git(real)), set(read_by_git(carried_over(real, real, after)))

    assert new - old == {b"branch.main.remote\n.", b"branch.new.merge\nrefs/heads/new"}
    assert old - new == {b"branch.main.remote\norigin", b"branch.gone.remote\norigin", b"branch.gone.rebase\ntrue"}
    for state in set(states):
        seen = set(read_by_git(state))
        assert old & new <= seen <= old | new
        assert seen & {b"branch.main.remote\n.", b"branch.main.remote\norigin"}


def test_a_full_disk_leaves_the_real_config_whole_and_the_setting_arrives_once_there_is_room(machine):
    """The config ends four bytes short of a page, so the first write is a short one."""
    script = """
        git init -q; printf '#%*s\\n' $((4090 - $(wc -c < .git/config))) . >> .git/config; cp .git/config ../before
        mkfifo ../go ../done
        acompose engineer shell -c 'cat /dev/zero > big; git config branch.main.merge refs/heads/main; echo; read go' \\
            < ../go > ../done &
        exec 3> ../go 4< ../done; read line <&4
        sleep .3; cmp .git/config ../before
        rm big; until git config branch.main.merge; do sleep .05; done
        echo >&3; wait
    """
    disk = machine.path("~/disk")
    disk.mkdir()
    small = ["--unshare-user", "--dev-bind", "/", "/", "--size", str(1 << 20), "--tmpfs", disk, "--chdir", disk]

    assert machine.run(shutil.which("bwrap"), *small, "sh", "-ec", script, timeout=60).stdout == "refs/heads/main\n"


def test_seats_that_change_settings_at_once_lose_none(machine, seat):
    """git refuses while its lock is taken, here as outside, so each command is repeated until git accepts it."""
    seats = [seat() for _ in range(4)]
    script = "for n in $(seq 100); do until git config branch.s{}-$n.merge refs/heads/x; do :; done; done"

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda number: seats[number].can(script.format(number)), range(4)))
    for each in seats:
        each.end()

    assert len(machine.run("git", "config", "--get-regexp", r"^branch\.s").stdout.splitlines()) == 400


def test_a_setting_waits_for_the_lock_on_the_real_config_also_past_the_seats_end(machine, seat):
    running = seat()
    lock = machine.write(".git/config.lock", "")
    assert running.can("git config branch.main.merge refs/heads/main")

    running.process.stdin.close()
    running.process.wait()
    machine.run("sh", "-c", 'sleep .5; rm "$0"', lock)

    running.end()
    assert machine.run("git", "config", "branch.main.merge").stdout == "refs/heads/main\n"


def test_an_outside_change_waits_for_a_git_that_is_changing_the_copy(machine, seat):
    running = seat()
    assert running.can('copy=$(readlink .git/config); cp "$copy" "$copy.lock"')

    machine.run("git", "config", "branch.outside.merge", "a")
    eventually(lambda: running.can("test -L .git/config"))
    assert running.can("""sleep .2; copy=$(readlink .git/config)
        printf '[branch "inside"]\\n\\tmerge = b\\n' >> "$copy.lock"; mv "$copy.lock" "$copy" """)

    eventually(lambda: running.can("git config branch.outside.merge && git config branch.inside.merge"))
    running.end()
    assert machine.run("git", "config", "--get-regexp", "^branch.*side").stdout.split()[1::2] == ["a", "b"]


WORDS = ["origin", "typed", "main", "new", "https://h/r", "me@h:r", "ext::x", "true", "a b", '"', "\\", "#", "]", "\r"]
text = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map("".join)
section = st.builds('[{} "{}"]'.format, st.sampled_from(["branch", "remote", "core"]), text)
setting = st.builds("\t{} = {}".format, st.sampled_from(["url", "remote", "merge", "rebase", "fetch", "pager"]), text)


@settings(max_examples=150)
@given(st.lists(st.tuples(section, setting, setting).map("\n".join), max_size=4))
def test_whatever_the_seat_writes_git_sees_only_tracking_and_new_remotes(blocks):
    result = carried_over(REAL, REAL, REAL + "\n".join(blocks).encode())

    if result != REAL:
        before, after = set(read_by_git(REAL)), set(read_by_git(result))
        tracking = rb"branch\.[^\n]+\.(remote|merge|rebase)\n\S+"
        remote = rb"remote\.(?!origin\.|typed\.)\w+\.(url\n(https://|\w+@)\S+|fetch\n\+refs/heads/\S+)"
        assert all(re.fullmatch(tracking, line) or re.fullmatch(remote, line) for line in after - before)
        assert before - after <= {b"branch.main.remote\norigin"}
