import os
import stat

from tests.rig.tmux import commit


def create(machine, **worktrees):
    machine.write("~/.oxagen/user.json", {"worktrees": worktrees})
    return machine.acompose("worktree", "create", "a").stderr, machine.path("~/project-a")


def files_in(worktree):
    found = {str(path.relative_to(worktree)) for path in worktree.rglob("*") if not path.is_dir()}
    return found - {".git", ".gitignore", "README.md"}


def test_matching_files_are_copied_with_their_modes(repository):
    repository.write(".gitignore", ".env*\nnode_modules/\nsecrets/\ncerts/\n*.local\n")
    repository.write(".env.tracked", "committed")
    repository.run("git", "add", "--force", ".env.tracked")
    commit(repository)
    repository.write(".env.tracked", "edited")
    repository.write(".worktreeinclude", "\ufeff# Ours\r\n*.local\r\n!b.local\r\nnot-ignored\r\ncerts/\r\n")
    wanted = {".env": 0o600, "app/.env $(x)\n": 0o644, "secrets/a/k.json": 0o400, "run.sh": 0o755}
    wanted |= {"a.local": 0o640, "certs/deep/ca": 0o644}
    others = [".env.production", "node_modules/p/.env", "secrets/k.txt", "b.local", "not-ignored", "certs/.git/x"]
    for path in (*wanted, *others):
        repository.write(path, path, wanted.get(path))
    repository.path("secrets").chmod(0o700)
    os.mkfifo(repository.path("certs/pipe"))

    seed = {"include": [".env*", "secrets/**/*.json", "*.{sh,py}"], "exclude": [".env.production"]}
    _, worktree = create(repository, seed=seed)

    assert files_in(worktree) == {*wanted, ".env.tracked"}
    assert {path: stat.S_IMODE((worktree / path).stat().st_mode) for path in wanted} == wanted
    assert stat.S_IMODE((worktree / "secrets").stat().st_mode) == 0o700
    assert [(worktree / path).read_text() for path in (".env", ".env.tracked")] == [".env", "committed"]


def test_nothing_is_overwritten_and_no_link_is_followed_out(repository):
    outside = repository.write("~/outside/key", "secret").parent
    repository.write("taken", "committed")
    repository.path("out").symlink_to(outside)
    commit(repository)
    # The commit has a link and a file where the checkout now has a directory and an untracked file.
    repository.run("git", "rm", "--quiet", "taken", "out")
    for path in ("taken", "out/planted", "real"):
        repository.write(path, "untracked")
    repository.path("key").symlink_to(outside / "key")
    repository.path("heavy").symlink_to(outside)
    repository.path("inner").symlink_to(repository.path("real"))

    warnings, worktree = create(repository, seed={"include": ["**", "heavy/key"]}, link=["heavy"])

    assert sorted(os.listdir(worktree)) == [".git", "README.md", "inner", "out", "real", "taken"]
    assert (worktree / "taken").read_text() == "committed"
    assert (worktree / "inner").resolve() == worktree / "real"
    assert os.listdir(outside) == ["key"]
    assert all(f"{path} was left out" in warnings for path in ("key", "heavy", "out/planted"))


def test_a_link_is_never_committed_and_its_target_survives_removal(repository):
    repository.write(".gitignore", "node_modules/\n")
    commit(repository)
    package = repository.write("node_modules/p/index.js", "code")

    _, worktree = create(repository, link=["node_modules/", "absent"])

    assert (worktree / "node_modules").readlink() == repository.path("node_modules")
    assert not os.path.lexists(worktree / "absent")
    assert repository.run("git", "status", "--porcelain", cwd=worktree).stdout == ""
    repository.acompose("worktree", "remove", "a")
    assert package.read_text() == "code"


def test_an_ignored_directory_that_no_pattern_names_is_not_entered(repository):
    repository.write(".gitignore", "node_modules/\n.env\n")
    repository.write(".worktreeinclude", "**/.env\n")
    repository.write("packages/a/.env", "")
    heavy = [repository.write(f"{top}node_modules/p/.env", "").parents[1] for top in ("", "packages/a/")]
    # Listing a directory moves an access time that is older than its last change.
    for directory in heavy:
        os.utime(directory, (0, directory.stat().st_mtime))

    _, worktree = create(repository, seed={"include": [".env", "packages/**/.env"]})

    assert [directory.stat().st_atime for directory in heavy] == [0, 0]
    assert files_in(worktree) == {"packages/a/.env"}
