import pytest

from tests.rig.git_layouts import make_layout
from tests.rig.tmux import commit

CONFIG = ".oxagen/workspace.json"


def test_the_config_names_the_worktree_and_the_branch(repository):
    vcs = {"branch": {"convention": "{type}/{slug}", "prefixes": {"feature": "feat"}}}
    repository.write(CONFIG, {"worktrees": {"namePattern": "shop-{slug}"}, "vcs": vcs})

    made = repository.json("worktree", "create", "Fix Login", "--json", cwd=repository.path(".oxagen"))
    commit(repository, made["path"], "First")
    second = repository.json("worktree", "create", "next", "--type=fix", "--json", cwd=made["path"])

    assert made == {"name": "Fix Login", "path": str(repository.path("~/shop-fix-login")), "branch": "feat/fix-login"}
    assert second["path"] == str(repository.path("~/shop-next"))
    assert repository.run("git", "log", "-1", "--format=%s", "fix/next").stdout == "First\n"


def test_set_up_needs_trust_and_a_retry_goes_on_from_the_failed_step(repository):
    steps = [{"run": "echo one >> log; echo noise", "description": "The first"}, {"run": "test -e ../mended"}]
    repository.write(CONFIG, {"worktrees": {"setup": steps}})
    assert "not trusted" in repository.acompose("worktree", "create", "a", status=1).stderr
    assert not repository.path("~/project-a").exists()
    repository.acompose("worktree", "create", "a", "--no-setup")
    assert not repository.path("~/project-a/log").exists()
    repository.acompose("trust", "--yes")

    failed = repository.acompose("worktree", "create", "a", status=1)
    assert "set-up 1/2: The first" in failed.stderr
    assert "set-up 2/2 failed with status 1" in failed.stderr
    assert failed.stdout == ""
    assert repository.json("worktree", "list", "--json")[0]["state"] == "setup-failed"
    repository.write("~/mended", "")
    repository.acompose("worktree", "create", "a")

    assert repository.read("~/project-a/log") == "one\n"
    assert repository.json("worktree", "list", "--json")[0]["state"] == "ready"


@pytest.mark.parametrize(
    ("before", "args", "problem"),
    [
        ("mkdir ../project-a && touch ../project-a/mine", ["a"], "in the way"),
        ("mkdir ../elsewhere && ln -s elsewhere ../project-a", ["a"], "in the way"),
        ("git worktree add -q ../project-a", ["a"], "not made by agent-compose"),
        ("acompose worktree create 'a b'", ["a+b"], "belongs to 'a b'"),
        ("true", ["a", "--base=nothing"], "not a commit"),
        ("true", ["a", "--branch=a..b"], "cannot be a git branch"),
        ("true", ["main"], "git failed"),
        ("mv .git ../gone", ["a"], "not in a git checkout"),
    ],
)
def test_a_refusal_changes_nothing(repository, before, args, problem):
    repository.run("sh", "-c", before)
    there = sorted(repository.home.glob("project*/*")), sorted(repository.home.glob("project*"))

    assert problem in repository.acompose("worktree", "create", *args, status=1).stderr
    assert (sorted(repository.home.glob("project*/*")), sorted(repository.home.glob("project*"))) == there


def test_a_failed_checkout_hook_can_be_retried(repository):
    repository.write(".git/hooks/post-checkout", "#!/bin/sh\necho hook says no >&2; exit 3\n", 0o755)

    assert "hook says no" in repository.acompose("worktree", "create", "a", status=1).stderr
    repository.acompose("worktree", "create", "a")


def test_the_callers_way_of_reading_pathspecs_changes_nothing(repository):
    repository.write("node_modules/a", "")
    repository.write(CONFIG, {"worktrees": {"link": ["node_modules"]}})

    repository.acompose("worktree", "create", "a", env={"GIT_LITERAL_PATHSPECS": "1"})

    assert repository.path("~/project-a/node_modules").is_symlink()


def test_git_crypt_files_are_readable_and_a_failed_checkout_leaves_no_branch(repository, install):
    install("git-crypt")
    repository.run("git-crypt", "init")
    repository.write(".gitattributes", "secret filter=git-crypt\n")
    repository.write("secret", "plain\n")
    commit(repository)

    repository.acompose("worktree", "create", "task")
    assert repository.read("~/project-task/secret") == "plain\n"
    assert repository.run("git", "status", "--porcelain", cwd=repository.path("~/project-task")).stdout == ""

    repository.run("git", "config", "filter.git-crypt.smudge", "false")
    repository.acompose("worktree", "create", "with-keys", status=1)
    repository.run("mv", ".git/git-crypt", ".git/elsewhere")
    repository.acompose("worktree", "create", "without", status=1)
    assert repository.run("git", "branch", "--format=%(refname:short)").stdout.split() == ["main", "task"]
    assert not list(repository.home.glob("project-with*"))


def test_in_a_bare_layout_the_place_and_the_seeds_do_not_depend_on_where_it_runs(repository):
    top = make_layout(repository, "bare") / "p"
    repository.write(top / "main/.env", "A=1")
    repository.write("~/.oxagen/user.json", {"worktrees": {"seed": {"include": [".env"]}}})

    for name, cwd in (("one", top), ("two", top / "main")):
        assert repository.acompose("worktree", "create", name, cwd=cwd).stdout == f"{top}/p-{name}\n"
        assert repository.read(top / f"p-{name}/.env") == "A=1"
    repository.acompose("worktree", "remove", "one", "two", cwd=top)
