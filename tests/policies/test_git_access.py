"""The rules by which the keeper fetches, pushes and signs, against real git where git has the last word."""

import hashlib
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.errors import BadInput
from policies.git_access import pushes
from policies.git_access.pushes import Update
from policies.git_access.remotes import config_text, remotes_in, submodules_in
from policies.git_access.signing import is_commit_or_tag
from policies.git_access.urls import parse_url
from supervisor.base.users_programs import environment_outside

NONE, A, B = "0" * 40, "a" * 40, "b" * 40
PERSON = "Test <test@example.com> 1700000000 +0000"


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("git@Forge.example:team/app.git", "ssh://forge.example/~/team/app"),
        ("ssh://git@forge.example/~/team/app", "ssh://forge.example/~/team/app"),
        ("git+ssh://forge.example:22/srv/my%20app.git/", "ssh://forge.example/srv/my app"),
        ("[forge.example:2222]:/srv/app", "ssh://forge.example:2222/srv/app"),
        ("ssh://git@[::1]:2222/app", "ssh://[::1]:2222/app"),
        ("git@[::1]:app", "ssh://[::1]/~/app"),
        ("https://me:hunter2@forge.example:443/team/app.git", "https://forge.example/team/app"),
        *((each, None) for each in ("/srv/a:b", "../app", "file:///srv/app", "git://forge.example/app", "ext::sh x")),
        *((each, None) for each in ("-oProxyCommand=x:app", "ssh://-x/app", "forge:--upload-pack=x", "forge:a\nb")),
    ],
)
def test_a_url_has_one_address_without_its_login(url, address):
    assert getattr(parse_url(url), "address", None) == address


def test_remotes_follow_push_urls_and_the_longest_rewriting():
    found = [
        ["url.https://wrong.example/.insteadof", "gh:"],
        ["url.https://forge.example/team/.insteadof", "gh:team/"],
        ["url.git@forge.example:.pushinsteadof", "gh:"],
        ["remote.origin.url", "gh:team/app"],
        ["remote.upstream.url", "https://forge.example/them/app"],
        ["remote.upstream.pushurl", "no_push"],
    ]

    assert [(each["url"], each["takes_pushes"]) for each in remotes_in(found)] == [
        ("https://forge.example/team/app", False),
        ("git@forge.example:team/app", True),
        ("https://forge.example/them/app", False),
    ]


@pytest.mark.parametrize(
    ("origin", "expected"),
    [("git@forge:team/app.git", "git@forge:team/lib"), ("git@forge:app", "git@forge:lib"), ("/srv/app", None)],
)
def test_a_submodules_url_may_start_from_the_origins(origin, expected):
    found = submodules_in([["remote.origin.url", origin], ["submodule.lib.url", "../lib"]], [])

    assert next((each["url"] for each in found), None) == expected


@settings(max_examples=25)
@given(st.text('a. "\\#;]=', min_size=1), st.text('a "\\#;\n\t='))
def test_git_reads_written_settings_back(subsection, value):
    text = config_text([[f"http.{subsection}.proxy", value]])

    listed = subprocess.run(["git", "config", "-zl", "-f", "-"], input=text, capture_output=True, text=True, cwd="/")

    assert listed.stdout == f"http.{subsection}.proxy\n{value}\0"


@pytest.mark.parametrize(
    ("old", "new", "ref", "objection"),
    [
        (A, B, "refs/heads/topic", None),
        (NONE, B, "refs/heads/headline", None),
        (NONE, B, "refs/tags/v2", None),
        (NONE, B, "refs/notes/main", None),
        (A, NONE, "refs/heads/topic", "delete"),
        (A, B, "refs/tags/v1", "move a tag"),
        (NONE, B, "refs/tags/v1", "another commit"),
        (B, B, "refs/heads/topic", "another commit"),
        *((NONE, B, ref, "protected") for ref in ("refs/heads/MAIN", "refs/tags/main", "refs/heads/release/1/x")),
        *(
            (NONE, B, ref, "plain names")
            for ref in (
                *("HEAD", "refs/for/main%submit", f"refs/replace/{A}", "refs/meta/config", "refs/heads/HEAD"),
                *("refs/heads/x/../main", "refs/heads//main", "refs/heads/refs/heads/main", f"refs/tags/{A}"),
            )
        ),
    ],
)
def test_which_updates_are_refused_whatever_their_commits(old, new, ref, objection):
    refs = pushes.advertised([f"{A} refs/heads/topic\0report-status\n".encode(), f"{A} refs/tags/v1\n".encode()])

    found = pushes.objection_to(Update(old, new, ref), refs, ["main", "refs/heads/release/*"])

    assert objection in found if objection else found is None


@pytest.mark.parametrize(
    ("branch", "listing", "objection"),
    [
        ("main", f"ref: refs/heads/trunk\tHEAD\n{A}\tHEAD\n", None),
        ("Trunk", f"ref: refs/heads/trunk\tHEAD\n{A}\tHEAD\n", "default branch"),
        ("topic", f"{A}\tHEAD\n", "default branch"),
        ("topic", f"{B}\tHEAD\n", None),
        ("main", "", "default branch"),
        ("topic", "", None),
        ("topic", None, "could not learn"),
    ],
)
def test_which_branch_counts_as_the_remotes_default(branch, listing, objection):
    found = pushes.objection_to_replacing(Update(A, B, f"refs/heads/{branch}"), listing)

    assert objection in found if objection else found is None


def test_a_request_is_passed_on_only_as_it_was_understood():
    lines = [f"shallow {A}\n", f"{A} {B} refs/heads/a\0 report-status unknown", f"{A} {B} refs/heads/b\0push-options"]

    request = pushes.parse_request([line.encode() for line in lines])

    expected = [f"shallow {A}", f"{A} {B} refs/heads/a\0 report-status", f"{A} {B} refs/heads/b"]
    assert request.lines() == [line.encode() for line in expected]
    for line in ("push-cert\0 report-status", f"{A} {B} refs/heads/a\nb", ""):
        with pytest.raises(BadInput):
            pushes.parse_request([line.encode()])


def test_only_listed_push_options_pass():
    assert not pushes.objection_to_options([b"ci.skip", b"merge_request.title=Fix it\n"])
    assert pushes.objection_to_options([b"merge_request.create", b"merge_request.auto_merge"])


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_ancestry_counts_only_commits_that_hash_to_their_names(algorithm):
    def commit(*parents, message="Work"):
        lines = [f"tree {A}", *(f"parent {name(each)}" for each in parents), f"author {PERSON}", "", message]
        return "\n".join(lines).encode()

    def name(body):
        return hashlib.new(algorithm, b"commit %d\0%s" % (len(body), body)).hexdigest()

    old, other = commit(), commit(message="Other")
    middle = commit(old)
    merge, rewritten = commit(other, middle), commit(other, message=f"parent {name(old)}\n")

    def descends(new, *shown):
        return pushes.descends(Update(name(old), name(new), "refs/heads/a"), shown)

    assert descends(merge, merge, middle) and descends(old)
    assert not descends(merge, merge) and not descends(merge, middle)
    assert not descends(rewritten, rewritten) and not descends(rewritten, rewritten, middle)


@pytest.mark.parametrize(
    ("payload", "is_signed"),
    [
        (f"tree {A}\nparent {B}\nauthor {PERSON}\ncommitter {PERSON}\nmergetag object {B}\n \n x\n\nWork\n", True),
        (f"object {A}\ntype commit\ntag v1\ntagger {PERSON}\n\n", True),
        (f"certificate version 0.1\npusher {PERSON}\n\n", False),
        (f"tree {A}\nI owe you a million.\n", False),
        (f"Dear bank,\ntree {A}\nauthor {PERSON}\ncommitter {PERSON}\n\n", False),
    ],
)
def test_only_commits_and_tags_are_signed(payload, is_signed):
    assert is_commit_or_tag(payload.encode()) == is_signed


def test_the_users_programs_get_no_variable_that_leads_where_a_seat_writes(tmp_path):
    work = tmp_path.resolve() / "work"
    (tmp_path / "link").symlink_to(work)
    env = {"PATH": f"{work}/.venv/bin:{tmp_path}/link:bin::{work}shop:/bin", "NODE_OPTIONS": f"-r {work}/x", "A": ""}

    assert environment_outside(env, [str(work)]) == {"PATH": f"{work}shop:/bin", "A": ""}
