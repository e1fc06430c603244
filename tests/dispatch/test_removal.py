import pytest

from tests.rig.tmux import commit

COMMIT = "git commit -q --allow-empty -m Child"


@pytest.fixture
def worktree(repository):
    repository.write(".gitignore", ".env\nbuild/\n")
    commit(repository)
    repository.write(".env", "A=1")
    repository.write("notes", "untracked, and not ignored")
    repository.write("~/.oxagen/user.json", {"worktrees": {"seed": {"include": [".env", "notes"]}}})
    repository.acompose("worktree", "create", "task")
    return repository.path("~/project-task")


def test_a_relative_entry_of_path_runs_no_git_that_a_child_left(repository, worktree):
    repository.write(worktree / "build/git", f"#!/bin/sh\ntouch {repository.home}/ran\n", 0o755)

    repository.acompose("worktree", "remove", "task", env={"PATH": f"build:{repository.env['PATH']}"}, status=None)

    assert not repository.path("~/ran").exists() and not worktree.exists()


def branches(machine):
    return machine.run("git", "branch", "--format=%(refname:short)").stdout.split()


@pytest.mark.parametrize(
    ("work", "flags", "problem"),
    [
        ("echo more >> README.md", ["--keep-branch"], "uncommitted work (README.md)"),
        ("git config status.showUntrackedFiles no; touch new", [], "uncommitted work (new)"),
        ("git update-index --skip-worktree README.md; echo more >> README.md", [], "uncommitted work (README.md)"),
        ("git update-index --assume-unchanged README.md; echo more >> README.md", [], "uncommitted work (README.md)"),
        ("echo B=2 >> .env", [], "uncommitted work (.env)"),
        (COMMIT, [], "1 unmerged commit"),
        (f"{COMMIT}; git update-ref refs/remotes/origin/task HEAD", [], "1 unmerged commit"),
        (f"{COMMIT}; git checkout -q --detach main", [], "1 unmerged commit"),
        (f"{COMMIT}; git -C ../project checkout -q --detach task", [], "1 unmerged commit"),
        (f"git checkout -q --detach; {COMMIT}", ["--keep-branch"], "on no branch"),
        ("echo gitdir: ../other > .git", [], "no longer points to this repository"),
    ],
)
def test_work_is_never_removed(repository, worktree, work, flags, problem):
    repository.run("sh", "-c", work, cwd=worktree)

    assert problem in repository.acompose("worktree", "remove", "task", *flags, status=1).stderr
    assert (worktree / "notes").exists()
    assert "task" in branches(repository)


def test_merged_work_goes_with_its_branch_seeds_and_build_output(repository, worktree):
    repository.run("sh", "-c", f"{COMMIT}; mkdir build; touch build/out", cwd=worktree)
    repository.run("git", "update-index", "--skip-worktree", "README.md", cwd=worktree)
    (row,) = repository.json("worktree", "list", "--json")
    assert (row["uncommitted"], row["unmerged"]) == (0, 1)
    repository.run("git", "merge", "--quiet", "task")

    assert "did you mean 'task'" in repository.acompose("worktree", "remove", "tsak", status=1).stderr
    repository.acompose("worktree", "remove", "task")

    assert not worktree.exists()
    assert branches(repository) == ["main"]


def test_ignored_results_and_forced_work_come_back_with_undo(repository, worktree):
    repository.acompose("worktree", "create", "other")
    repository.acompose("worktree", "create", "busy")
    repository.write(".git/info/exclude", "results/\n*.bin\n")
    repository.write(worktree / "results/scores.csv", "1,2\n")
    repository.write(worktree / "build/out", "")
    busy = repository.path("~/project-busy")
    submodule = "git -c protocol.file.allow=always submodule -q add ../project lib; git commit -qm Lib"
    repository.run("sh", "-ec", f"{submodule}; git -C lib commit -q --allow-empty -m Inner; echo new > new", cwd=busy)
    with repository.terminal("acompose", "worktree", "remove", "task") as terminal:
        terminal.expect("with its ignored results/")
        terminal.sendline("n")
        terminal.read()
    assert worktree.exists()

    done = repository.acompose("worktree", "remove", "busy", "task", "other", status=1)
    assert "project-busy was kept" in done.stderr and branches(repository) == ["busy", "main"]
    assert "its ignored results/\nRemoved" in done.stdout
    forced = repository.acompose("worktree", "remove", "--force", "busy")
    assert not busy.exists() and not worktree.exists() and branches(repository) == ["main"]

    for said in (done, forced):
        repository.acompose("undo", said.stdout.partition("acompose undo ")[2][:8], "--yes")
    assert repository.read(worktree / "results/scores.csv") == "1,2\n" and repository.read(busy / "new") == "new\n"
    subjects = repository.run("sh", "-c", "git log -1 --format=%s; git -C lib log -1 --format=%s", cwd=busy)
    assert subjects.stdout == "Lib\nInner\n" and branches(repository) == ["busy", "main", "task"]

    with (worktree / "model.bin").open("wb") as large:
        large.truncate(11 << 20)
    refused = repository.acompose("worktree", "remove", "task", status=1)
    assert "no checkpoint can hold its ignored model.bin" in refused.stderr and (worktree / "model.bin").exists()


def test_a_kept_branch_is_taken_up_again_and_is_then_not_ours_to_delete(repository, worktree):
    repository.run("sh", "-c", COMMIT, cwd=worktree)
    repository.acompose("worktree", "remove", "task", "--keep-branch")
    assert not worktree.exists()

    assert "existing branch" in repository.acompose("worktree", "create", "task").stderr
    repository.run("git", "merge", "--quiet", "task")
    repository.acompose("worktree", "remove", ".", cwd=worktree)

    assert not worktree.exists()
    assert branches(repository) == ["main", "task"]


def test_one_damaged_record_or_odd_name_does_not_block_the_rest(repository, worktree):
    repository.write(".git/worktrees/project-task/agent-compose.json", "{")
    repository.acompose("worktree", "create", "not \udcff utf-8")

    assert "is damaged" in repository.acompose("worktree", "list").stderr
    repository.acompose("worktree", "remove", "not-utf-8")
    assert worktree.exists()


def test_a_worktree_that_was_deleted_by_hand_can_be_cleared(repository, worktree):
    repository.run("rm", "-r", worktree)

    assert "missing" in repository.acompose("worktree", "list").stdout
    assert "worktree remove task" in repository.acompose("worktree", "create", "task", status=1).stderr
    repository.acompose("worktree", "remove", "task")
    assert repository.json("worktree", "list", "--json") == []


def test_a_bare_repository_that_git_may_not_find_by_itself_loses_its_worktree(repository):
    repository.run("sh", "-c", "git clone --bare . ../shop.git; git -C ../shop.git worktree add ../shop main")
    repository.run("git", "config", "--global", "safe.bareRepository", "explicit")

    repository.acompose("worktree", "create", "task", cwd=repository.path("~/shop"))
    repository.acompose("worktree", "remove", "task", cwd=repository.path("~/shop"))

    assert not repository.path("~/shop-task").exists()


def test_work_counts_as_merged_on_the_main_checkouts_branch_however_head_is_stored(repository, worktree):
    """A link is the older way. In a reftable, which needs git 2.45, the file named HEAD is a decoy."""
    repository.run("sh", "-c", COMMIT, cwd=worktree)
    repository.run("git", "-c", "core.preferSymlinkRefs=true", "switch", "--quiet", "--create", "later", "task")

    repository.acompose("worktree", "remove", "task")

    assert not worktree.exists()
