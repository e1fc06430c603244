import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.config.schema import Branch
from policies.dispatch.worktrees import Patterns, branch_name, check_branch, directory_name, link_path, slug_of
from policies.errors import BadInput


@given(st.text(st.characters(exclude_characters="\0"), min_size=1, max_size=200).filter(str.strip))
def test_every_name_has_a_short_slug_that_can_be_a_branch(name):
    slug = slug_of(name)

    check_branch(None, slug)
    assert len(slug.encode()) <= 60
    assert slug.replace("-", "").replace("_", "a").isalnum()


def test_long_names_that_differ_at_the_end_stay_apart():
    assert slug_of("x" * 100 + "-1") != slug_of("x" * 100 + "-2")


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"a/.-@{ ~é", ".lock"]), min_size=1, max_size=5).map("".join))
def test_a_branch_that_we_accept_git_accepts(branch):
    try:
        check_branch(None, branch)
    except BadInput:
        return
    assert subprocess.run(["git", "check-ref-format", f"refs/heads/{branch}"], env={"PATH": "/usr/bin"}).returncode == 0


def test_a_type_goes_through_the_prefixes():
    rules = Branch(convention="{type}/{slug}", prefixes={"feature": "feat/"}, protected=("release/*",))

    assert [branch_name(rules, "shop", "x", kind) for kind in ("feature", "fix")] == ["feat/x", "fix/x"]
    with pytest.raises(BadInput, match="protected"):
        check_branch(rules, "release/x")


@pytest.mark.parametrize("pattern", ["fixed", "{slug}-{user}", ".{slug}", "../../{slug}", "/tmp/{slug}", "a/{slug}"])
def test_a_name_pattern_gives_one_visible_directory_for_each_name(pattern):
    with pytest.raises(BadInput, match="namePattern"):
        directory_name(pattern, "shop", "claude", "feature")


@pytest.mark.parametrize("text", ["", ".", "..", "a/../../b", "/etc", "~/.ssh", ".git", "a/.GIT/hooks"])
def test_a_link_stays_in_the_checkout(text):
    with pytest.raises(BadInput, match="not a path inside"):
        link_path(text)


def test_patterns_agree_with_git(machine):
    lines = [
        "# note",
        "",
        ".env*  ",
        "!.env.prod",
        "/top",
        "a/*.json",
        "cache/",
        "**/deep/x",
        "b/**",
        "\\#odd",
        "{p,q}",
        "*.py[cod]",
        "[Bb]in?ry",
        *(f"unused{number}/x" for number in range(600)),
    ]
    paths = [".env", "s/.env.local", "s/.env.prod", "top", "s/top", "a/1.json", "a/s/1.json", "s/a/1.json", "cache"]
    paths += ["s/cache/f", "deep/x", "s/deep/x", "s/deep/y", "b/c/d", "#odd", "# note", "p", "{p,q}", ".env\nx"]
    paths += ["s/a.pyc", "a.py", "Binary", "s/binery/f", "inary"]
    machine.write(".gitignore", "\n".join(lines))

    ignored = machine.run("git", "check-ignore", "-z", "--stdin", input="\0".join(paths)).stdout.split("\0")[:-1]

    assert list(filter(Patterns(lines).match, paths)) == ignored
    assert Patterns(lines).lead_through("unused599")


@pytest.mark.parametrize(
    ("convention", "branch"),
    [
        ("Short, kebab-case names with a type prefix", "x"),
        ("kebab-case", "x"),
        ("<type>/<description>", "x"),
        ("Use `{type}/{slug}`, such as fix/login.", "fix/x"),
        ("{type}/{issue}-{slug} if there is an issue", "x"),
    ],
)
def test_a_convention_in_prose_still_names_a_branch(convention, branch):
    assert branch_name(Branch(convention=convention), "shop", "x", "fix") == branch


def test_lint_passes_only_what_a_worktree_can_be_made_with(machine):
    bad = {"vcs": {"branch": {"convention": "{slgu}"}}, "worktrees": {"namePattern": "fixed", "link": ["../x"]}}
    machine.run("git", "commit", "--allow-empty", "-qm", "Start")
    machine.write(".oxagen/workspace.json", bad)
    assert len(machine.acompose("config", "lint", status=1).stdout.splitlines()) == 3

    machine.write(".oxagen/workspace.json", {"vcs": {"branch": {"convention": "Short names, in lower case"}}})

    machine.acompose("config", "lint")
    assert machine.json("worktree", "create", "Fix Login", "--json")["branch"] == "fix-login"
