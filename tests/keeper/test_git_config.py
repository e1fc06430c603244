import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.keeper.git_config import carried_over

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

    assert carried_over(REAL + b"; later\n", REAL, after) == after + b"; later\n"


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
