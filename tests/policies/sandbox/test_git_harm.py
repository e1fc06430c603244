import pytest

from policies.formats.git_edits import changes_between, settings_in
from policies.sandbox.git_harm import harmless_changes, is_harmless_hook, runs_nothing

REAL = b"""[core]
\thooksPath = mine
[commit]
\tgpgsign = true
[remote "origin"]
\turl = https://git.example/me/private.git
[remote "up"]
\turl = git@git.example:team/public
\tpushurl = none
[branch "main"]
\tremote = origin
"""


def passing(after):
    real = settings_in(REAL)
    return set(map(str, harmless_changes(real, changes_between(real, settings_in(after)), lambda _: False)))


@pytest.mark.parametrize(
    "addition",
    [
        b"[core]\nfsmonitor = x",
        b"[core]\nworktree = /home",
        b"[core]\nbare = true",
        b"[core]\nautocrlf = nonsense",
        b"[include]\npath = x",
        b"[alias]\nst = !x",
        b"[unknown-tool]\nrun = x",
        b'[filter "lfs"]\nclean = x',
        b'[url "https://other.example/"]\ninsteadOf = https://git.example/',
        b"[lfs]\nurl = https://other.example",
        b'[remote "origin"]\nurl = https://other.example/r',
        b'[remote "origin"]\npushurl = git@git.example:team/public',
        b'[remote "origin"]\nfetch = +refs/heads/*:refs/heads/*',
        b'[remote "origin"]\nfetch = refs/heads/*:refs/remotes/origin/a',
        b'[remote "origin"]\nuploadpack = x',
        b'[remote "new"]\nurl = https://git.example/else/where\nfetch = +refs/heads/*:refs/remotes/new/*',
        b'[remote "new"]\nurl = git@git.example:team/public',
        b'[remote "new"]\nurl = ext::sh',
        b'[remote "new"]\nurl = /a/path',
        b'[remote "origin.uploadpack\0"]\nprune = true',
        b'[branch "b"]\nremote = elsewhere\nmerge = refs/heads/b',
        b'[branch "b"]\npushRemote = https://other.example/r',
        b'[submodule "s"]\nurl = https://other.example/r',
        b'[submodule "s"]\nupdate = !x',
    ],
)
def test_what_could_run_code_send_git_elsewhere_or_break_it_waits(addition):
    assert passing(REAL + addition + b"\n") == set()


@pytest.mark.parametrize(
    ("url", "is_harmless"),
    [
        ("git@git.example:me/private", True),
        ("ssh://git@GIT.example/me/private.git/", True),
        ("http://git.example/me/private.git", False),
        ("https://git.example:8443/me/private.git", False),
        ("https://git.example@other.example/me/private.git", False),
        ("https://git.example/me/private.git/../../other", False),
        ("git@git.example:team/public", False),
        ("-oProxyCommand@git.example:me/private", False),
    ],
)
def test_a_url_may_change_only_in_how_it_spells_the_same_repository(url, is_harmless):
    assert bool(passing(REAL.replace(b"https://git.example/me/private.git", url.encode()))) == is_harmless


@pytest.mark.parametrize("line", [b"\thooksPath = mine\n", b"\tgpgsign = true\n", b"\tpushurl = none\n"])
def test_taking_away_a_guard_of_the_users_waits(line):
    assert passing(REAL.replace(line, b"")) == set()


def test_a_remote_can_be_renamed_but_its_removal_waits():
    assert passing(REAL.replace(b"origin", b"mine")) == {"remote.origin.url", "remote.mine.url", "branch.main.remote"}
    assert passing(REAL.replace(b"\turl = https://git.example/me/private.git\n", b"")) == set()


def test_a_clone_keeps_its_url_unless_that_runs_a_helper():
    def keeps(url):
        ((key, values),) = settings_in(b'[remote "origin"]\nurl = ' + url).items()
        return runs_nothing(key, values, lambda _: True)

    assert all(map(keeps, [b"https://git.example/r", b"me@git.example:r", b"../r"]))
    assert not any(map(keeps, [b"ext::sh", b"helper://x", b"-oProxyCommand=x:y", b"ssh://-oProxyCommand=x/r"]))


def test_only_lfss_own_text_is_a_harmless_hook():
    hook = b'#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 "%s"; exit 2; }\ngit lfs pre-push "$@"\n'

    assert is_harmless_hook("pre-push", hook % rb"\nNo 'git-lfs' (see '.git/hooks').\n")
    assert not any(is_harmless_hook("pre-push", hook % text) for text in (b"$(x)", b"`x`", b'"; x; "', b"\\"))
    assert not is_harmless_hook("pre-push", hook % b"" + b"x\n")
    assert not is_harmless_hook("post-merge", hook % b"")
