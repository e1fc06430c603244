"""Commands that install hooks, change settings or move submodules and worktrees do in a seat what they do outside."""

import pytest

from tests.rig.comparison import IGNORED, bare_and_seat, files_in_home, same_as_bare
from tests.rig.git_layouts import use_git_with_reftables

INDEXES = ("**/index",)
FILES = "-c protocol.file.allow=always"
LIBRARY = "git init -q ../library; git -C ../library commit -q --allow-empty -m Library"
SUBMODULE = f"{LIBRARY}; git {FILES} submodule -q add ../library lib; git commit -qm lib"
PRE_COMMIT = """repos:
- repo: local
  hooks:
  - {id: no-todo, name: no-todo, language: pygrep, entry: TODO, files: txt$}
"""


@pytest.fixture
def shell(machine):
    def run(script, **options):
        return machine.run("sh", "-ec", script, **options).stdout

    run("echo a > a; git add a; git commit -qm First")
    return run


def seat(machine, script, *flags, **options):
    done = machine.acompose(*flags, "engineer", "shell", "-ec", script, **options)
    machine.ended()
    return done.stdout


def same_as_bare_once_trusted(machine, script, ignore=()):
    """The seat sees what bare does. Returns what waits, and a check that `trust` makes the files the same too."""
    before = files_in_home(machine, (*IGNORED, *ignore))
    bare, inside = bare_and_seat(machine, script, ignore=ignore)
    assert bare.status == 0, bare
    assert (inside.status, inside.stdout, inside.stderr) == (0, bare.stdout, bare.stderr)
    assert inside.changed != bare.changed
    waiting = [name.removeprefix(f"{machine.project}/.git/") for name in machine.ended()["awaiting_trust"]]

    def trust():
        machine.acompose("trust", "--yes")
        after = files_in_home(machine, (*IGNORED, *ignore))
        assert {
            path: after.get(path) for path in {*before, *after} if before.get(path) != after.get(path)
        } == bare.changed

    return waiting, trust


def test_large_files_are_uploaded_and_the_users_git_gets_the_hooks(machine, shell, install):
    install("git-lfs")
    shell("git lfs install --skip-repo; git init -q --bare remote.git; echo remote.git >> .git/info/exclude")
    shell('git remote add origin "file://$PWD/remote.git"')
    script = """git lfs track '*.bin'; echo large > a.bin; git add .; git commit -qm Large
        git push -qu origin main >/dev/null 2>&1"""  # its progress shows only now and then

    changed = same_as_bare(machine, script, ignore=["**/lfs/tmp"]).changed

    assert "~/project/.git/hooks/pre-push" in changed
    assert [path for path, file in changed.items() if "remote.git/lfs/objects" in path and file[1] == b"large\n"]
    assert "awaiting_trust" not in machine.ended()


def test_pre_commit_holds_for_later_seats_and_for_the_user_once_trusted(machine, shell, install):
    install("pre-commit")
    machine.write(".pre-commit-config.yaml", PRE_COMMIT)
    shell("git add .; git commit -qm Config")

    waiting, trust = same_as_bare_once_trusted(machine, "pre-commit install", ignore=["~/.cache", *INDEXES])

    assert waiting == ["hooks/pre-commit"] and not machine.path(".git/hooks/pre-commit").exists()
    refused = "echo TODO > x.txt; git add x.txt; if git commit -qm X 2>&1; then exit 1; fi; git rm -qf x.txt"
    assert "x.txt:1:TODO" in seat(machine, refused)
    assert "awaiting_trust" not in machine.ended()
    shell("git prune")
    trust()


def test_hooks_that_a_setting_names_hold_as_huskys_do(machine, shell):
    script = """mkdir -p .husky/_; printf '#!/bin/sh\\necho checked\\n' > .husky/_/pre-commit
        chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_; git hook run pre-commit"""

    waiting, trust = same_as_bare_once_trusted(machine, script)

    assert waiting == ["config: core.hooksPath"]
    assert shell("git config gc.auto 7; git hook run --ignore-missing pre-commit 2>&1") == ""
    assert seat(machine, "git hook run pre-commit 2>&1; git config gc.auto") == "checked\n7\n"
    shell("git config --unset gc.auto")
    trust()

    seat(machine, "cp .husky/_/pre-commit same; cp same .husky/_/pre-commit; cp same .husky/_/pre-push")
    assert machine.ended()["changed"] == [str(machine.path(".husky/_/pre-push"))]


def test_an_identity_tracking_and_a_remotes_new_name_and_spelling_reach_the_real_config(machine, shell):
    shell("git remote add origin https://git.invalid/team/app.git; git update-ref refs/remotes/origin/main HEAD")
    script = """git config user.email me@example.com; git config core.autocrlf input; git branch -u origin/main
        git remote set-url origin git@git.invalid:team/app; git remote rename origin up; git branch -m trunk
        git config --local --list"""

    assert "~/project/.git/config" in same_as_bare(machine, script).changed


def test_a_remote_that_leads_elsewhere_waits_with_what_tracks_it(machine, shell):
    shell("git remote add origin https://git.invalid/team/app.git")
    script = """git remote set-url origin https://git.invalid/other/app.git; git remote add fork me@fork.invalid:app
        git config branch.main.remote fork; git config branch.main.merge refs/heads/main; git remote -v"""

    waiting, trust = same_as_bare_once_trusted(machine, script)

    assert len(waiting) == 5
    assert shell("git config --get-regexp 'url|^branch'") == "remote.origin.url https://git.invalid/team/app.git\n"
    trust()


@pytest.mark.parametrize(
    ("before", "script"),
    [
        (LIBRARY, f"git {FILES} submodule add ../library lib"),
        (SUBMODULE, "mkdir third; git mv lib third/lib"),
        (SUBMODULE, "git submodule deinit lib"),
        (SUBMODULE, "git rm lib"),
        (f"{SUBMODULE}; git submodule -q deinit lib", f"git {FILES} submodule update --init"),
        ("mkdir b c; touch b/f c/f; git add .; git commit -qm More", "git status -s; git sparse-checkout set b; ls"),
    ],
    ids=["add", "mv", "deinit", "rm", "update", "sparse"],
)
def test_submodules_and_sparse_checkouts_are_right_on_both_sides(machine, shell, before, script):
    shell(before)
    asking = "git status --short; git submodule status"
    ignore = (*INDEXES, "**/modules/lib/objects")  # bare, they are hard links

    done = same_as_bare(machine, f"{script}; echo; {asking}", "--allow=read:~/library", ignore=ignore)

    assert shell(asking) == done.stdout.rpartition("\n\n")[2].lstrip("\n")
    assert "awaiting_trust" not in machine.ended()


def test_an_archive_and_a_copy_of_the_repository_are_whole_and_apart_from_it(machine, shell):
    shell("git remote add origin https://git.invalid/app.git; git config alias.mine '!true'")
    script = """t=$(mktemp -d); tar cf $t/a.tar .git; tar xf $t/a.tar -C $t; git -C $t remote -v
        mkdir copy; cp -r .git copy; git -C copy remote add more https://git.invalid/more.git; git remote"""

    assert same_as_bare(machine, script).stdout.split()[-1] == "origin"


@pytest.mark.parametrize("new_git", [False, True])
def test_a_worktree_that_an_earlier_seat_made_can_be_moved_and_removed(machine, shell, new_git):
    if new_git:
        use_git_with_reftables(machine)
    shell("git worktree add -q ../beside; git worktree add -q ../far/away")
    seat(machine, "git worktree add -q trees/one; git worktree add -q trees/two")
    script = (
        "git worktree remove trees/one; git worktree move trees/two trees/2; git worktree prune -v; git worktree list"
    )

    same_as_bare(machine, script, ignore=INDEXES)


def test_a_login_that_a_pull_left_in_the_reflogs_is_kept_from_the_very_next_seat(machine, shell):
    shell("git clone -q . ../library; git -C ../library commit -q --allow-empty -m Library")
    for _ in range(3):
        seat(machine, "git commit -q --allow-empty -m Seats; git reset -q HEAD~")
    assert machine.audit("launch")[-1]["warm"]
    host = "https://me:hunter2secret@git.invalid/"
    shell(f"git -c url.$HOME/.insteadOf={host} pull -q {host}library")
    script = """git commit -q --allow-empty -m Next; git gc -q; git reflog -2 --format=%gs
        ! grep -Rs 'hunter2secre[t]' ."""

    assert seat(machine, script) == "commit: Next\npull -q https://git.invalid/library: Fast-forward\n"

    assert "hunter2secret" in shell("git reflog main") and shell("git log -1 --format=%s") == "Next\n"
    said = machine.acompose("--sandbox=landlock", "engineer", "shell", "-ec", "git commit -q --allow-empty -m Last")
    assert ".git/logs/HEAD holds a password" in said.stderr
