"""Editing a config, all at once and in place, and taking its logins out. The real git reads each result."""

import os
import subprocess
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.formats.git_edits import Key, changes_between, edited, settings_in
from supervisor.sandbox.git_store import in_place
from supervisor.sandbox.git_store.logins import without_logins

REAL = b"""# mine
[core]
\tbare = false
[Remote "typed"] url=https://example.com/t.git ; why
[alias]
\tlong = one \\
two
[branch "main"]
\tremote = origin
\tdescription = kept
"""


def in_its_place(config, changes):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(config)
        in_place.edit_in_place(file.fileno(), config, changes)
        file.seek(0)
        return file.read()


def read_by_git(config):
    command = ["git", "config", "--file", "-", "--list", "-z"]
    done = subprocess.run(
        command, input=config, capture_output=True, check=True, env={"PATH": "/usr/bin:/bin"}, cwd="/"
    )
    return sorted(done.stdout.split(b"\0")[:-1])


text = st.lists(st.sampled_from([b"a", b" ", b'"', b"\\", b"#", b";", b"]", b"\r", b"\t", b"\xff"]), max_size=3).map(
    b"".join
)
keys = st.sampled_from([*settings_in(REAL), Key(b"core", b"", b"newOne")]) | st.builds(
    Key, st.just(b"b"), text, st.just(b"k")
)
ends = st.sampled_from([b"", b"[a]\nb = c", b"[a]\nb = c\\", b"[a]\r\nb = c\\\r\n", b'[a]\nb = c\\\n[branch "x"]\n'])


@settings(max_examples=60)
@given(ends, st.dictionaries(keys, st.lists(st.none() | text | st.just(b"a\n[core]"), max_size=2), max_size=4))
def test_git_finds_just_the_changes(end, changes):
    wanted = settings_in(REAL + end) | changes
    lines = [
        b".".join(filter(None, key)) + (b"" if each is None else b"\n" + each) for key in wanted for each in wanted[key]
    ]

    assert read_by_git(edited(REAL + end, changes)) == read_by_git(in_its_place(REAL + end, changes)) == sorted(lines)


def test_a_branch_that_comes_and_goes_leaves_the_file_as_it_was():
    with_branch = REAL + b'[branch "topic"]\n\tremote = origin\n\tmerge = refs/heads/topic\n'

    for edit in (edited, in_its_place):
        assert edit(REAL, changes_between(settings_in(REAL), settings_in(with_branch))) == with_branch
        assert edit(with_branch, changes_between(settings_in(with_branch), settings_in(REAL))) == REAL


def test_an_edit_that_stops_after_any_byte_leaves_every_setting_old_or_new(monkeypatch):
    """As a kill or a full disk can. Each write is passed on a byte at a time, and git reads every state."""
    real = REAL + b'[branch "gone"]\n\tremote = origin\n\trebase = true\n[user]\n\tname = Me'
    after = REAL.replace(b"remote = origin", b"remote = .") + b'[user]\nname = Me\n[branch "new"]\nmerge = new\n'
    states = []

    def write_bytewise(file, data):
        for byte in data:
            os.write(file, bytes([byte]))
            states.append(os.pread(file, 4096, 0))

    monkeypatch.setattr(in_place, "write_all", write_bytewise)
    result = in_its_place(real, changes_between(settings_in(real), settings_in(after)))

    old, new = set(read_by_git(real)), set(read_by_git(after))
    assert set(read_by_git(result)) == new
    for state in set(states):
        seen = set(read_by_git(state))
        assert old & new <= seen <= old | new
        assert seen & {b"branch.main.remote\n.", b"branch.main.remote\norigin"}


@pytest.mark.parametrize(
    "lines",
    [
        '[remote "o"]\nurl = https://me:hunter2secret@git.example/r',
        '[remote "o"]\npushurl = "https://ghp_hunter2secret0123456789abcd@git.example/r"',
        '[remote "o"]\nurl = https://git.example/r?private_token=hunter2secret',
        '[url "https://x:hunter2secret@git.example/"]\ninsteadOf = gh:',
        '[http "https://git.example/"]\nextraheader = AUTHORIZATION: basic hunter2secret',
        "[http]\nextraHeader = PRIVATE-TOKEN: hunter2secret\nproxy = http://me:hunter2secret@proxy.example:3128",
        '[credential]\nhelper = "!f() { echo password=hunter2secret; }; f"',
        "[sendemail]\nsmtpPass = hunter2secret\n[github]\ntoken = hunter2secret",
        "# url = https://me:hunter2secret@git.example/r\n; token = hunter2secret",
        "[a]\nb = c # token=hunter2secret",
    ],
)
def test_a_login_is_left_out_and_the_rest_stays(lines):
    shown = without_logins(REAL + lines.encode() + b"\n")

    assert b"hunter2" not in shown and shown.startswith(REAL) and read_by_git(shown)


def test_settings_that_only_look_like_logins_stay():
    config = b"""[branch "token"]\nmerge = refs/heads/aB3dE5gH7jK9mN1pQ3sT5vW7\n[credential]\nhelper = store
[user]\nsigningkey = 3AA5C34371567BD2\n[remote "o"]\nurl = ssh://git@git.example/r\n[http]\nextraheader = X-Team: a\n"""

    assert without_logins(config) == config
