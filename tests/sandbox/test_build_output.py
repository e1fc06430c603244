"""A read-only role can build and test: what git ignores takes writes that are dropped."""

import os
import sys

import pytest

from policies.formats.git_index import tracked_paths
from supervisor.sandbox.ignored_directories import ignored_directories
from supervisor.storage.recorder import Recorder
from tests.rig import codex
from tests.rig.tmux import commit
from tests.sandbox.probes import PYTHON, set_rules, succeeding

STATUS = ("git", "status", "--porcelain", "--untracked-files=all")


def contents(top):
    """Every name but git's own, with a file's bytes or a link's target."""
    paths = (path for path in top.rglob("*") if ".git" not in path.relative_to(top).parts)
    return {path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes() for path in paths}


def found(machine):
    ignored = ignored_directories(Recorder(machine.environment(), machine.project), machine.project)
    return {str(each.path.relative_to(machine.project)) for each in ignored}


def test_only_ignored_directories_take_writes_and_none_lasts(machine):
    machine.write(".gitignore", "node_modules/\n/target\ndist\nlog/*\n!log/.keep\n.oxagen\nlinked\n")
    for path in ("Cargo.toml", "packages/a/package.json", "log/.keep", "src/main.rs"):
        machine.write(path, "")
    machine.run("git", "add", "--force", machine.write("dist/tracked.js", "kept"))
    commit(machine)
    for path in ("packages/a/node_modules/dep/index.js", "node_modules/token", "notes/untracked", ".oxagen/x"):
        machine.write(path, "real")
    machine.path("linked").symlink_to(machine.path("~/Documents"))
    set_rules(machine, hide=["node_modules/token"])
    before, status = contents(machine.project), machine.run(*STATUS).stdout
    taken = {
        "nested": "cd packages/a/node_modules; grep real dep/index.js && echo x >dep/index.js && rm -r dep",
        "absent": "mkdir target/debug packages/a/dist/esm",
        "beside a tracked file": "touch dist/new log/test.log",
        "the same status": f'test "$({" ".join(STATUS)})" = "{status.strip()}"',
    }
    refused = {
        "tracked": "echo x >src/main.rs",
        "tracked in an ignored directory": "echo x >dist/tracked.js || rm dist/tracked.js || rm log/.keep",
        "untracked": "echo x >notes/untracked",
        "new": "touch new || mkdir packages/a/new",
        "settings": "touch .oxagen/y",
        "hidden": "grep real node_modules/token",
        "through a link": "cat linked/recovery-codes.txt",
    }

    assert succeeding(machine, refused | taken, role="reviewer") == set(taken)
    machine.ended()
    assert (contents(machine.project), machine.run(*STATUS).stdout) == (before, status)

    machine.run("git", "add", "--force", "packages/a/node_modules")
    later = {"newly tracked": taken["nested"], "dropped": "test ! -e dist/new"}
    assert succeeding(machine, later, role="reviewer") == {"dropped"}


def test_npm_and_python_build_as_they_do_bare(machine, install):
    install("npm", "node")
    machine.write(".gitignore", "node_modules\ndist\n__pycache__/\n")
    scripts = {"build": "node -e \"fs.writeFileSync('dist/out', require('dep'))\""}
    machine.write("package.json", {"dependencies": {"dep": "file:dep"}, "scripts": scripts})
    machine.write("dep/package.json", {"name": "dep", "version": "1.0.0"})
    machine.write("dep/index.js", "module.exports = 'built'")
    machine.write("tool/main.py", "")
    machine.run("npm", "install", "--offline", "--no-audit")
    commit(machine)
    before = contents(machine.project)
    build = f"npm ci --offline --no-audit && npm run build && {PYTHON} -m py_compile tool/main.py && cat dist/out"

    assert machine.acompose("reviewer", "shell", "-c", f"{build}; ls tool/__*").stdout.endswith(
        f"builtmain.{sys.implementation.cache_tag}.pyc\n"
    )
    machine.ended()
    assert contents(machine.project) == before


def test_what_a_seat_left_in_its_home_does_not_show_in_another_worktree(machine):
    machine.write(".gitignore", "out\n")
    commit(machine)
    machine.acompose("engineer", "shell", "-c", "mkdir -p ~/other/out; touch ~/other/out/left")
    machine.ended()
    machine.run("git", "worktree", "add", "--quiet", machine.path("~/other"))
    machine.write("~/other/out/real", "")

    assert machine.acompose("reviewer", "shell", "-c", "ls out", cwd=machine.path("~/other")).stdout == "real\n"


def test_a_back_end_without_overlays_says_that_a_build_cannot_write(machine):
    machine.write(".gitignore", "out\n")
    machine.write("out/old", "")

    assert succeeding(machine, {"write": "touch out/new"}, "--sandbox", "landlock", role="reviewer") == set()
    assert any("a build cannot write" in gap for gap in machine.audit("launch")[0]["sandbox"]["not_enforced"])


def test_the_directories_are_those_that_git_ignores(machine):
    machine.write(".gitignore", b"\xef\xbb\xbfcache/\r\n# src\r\n*.egg-info\r\n/top\r\nout  \r\n")
    machine.write("a/.gitignore", "!out\n/own\n")
    machine.write(".git/info/exclude", "mine\n")
    names = ("cache", "src", "x.egg-info", "top", "out", "own", "mine", "by.swp")
    directories = [f"{parent}{name}" for parent in ("", "a/", "b/") for name in names]
    for directory in directories:
        machine.write(f"{directory}/file", "")

    assert found(machine) == set(machine.run("git", "check-ignore", *directories).stdout.split())


def test_no_placeholder_stands_where_make_would_take_it_for_finished_work(machine):
    machine.write(".gitignore", "node_modules\ndist\ncoverage\n")
    machine.write("package.json", {})
    machine.write("Makefile", ".PHONY: all \\\n  coverage\nall: dist\nnode_modules:\n\tnpm ci\ncoverage:\n\tnpm test\n")

    assert found(machine) == {"dist", "coverage"}


@pytest.mark.parametrize(("version", "hashes", "size"), [(2, "sha1", 20), (3, "sha256", 32), (4, "sha1", 20)])
def test_the_index_is_read_as_git_reads_it(machine, version, hashes, size):
    top = machine.path("repository")
    machine.run("git", "init", "--quiet", f"--object-format={hashes}", top)
    for name in ("a", "é b", "d" * 200 + "/deep", *(f"src/{'x' * length}" for length in range(1, 10))):
        machine.write(top / name, "")
    machine.run("git", "add", *(["--intent-to-add"] if version > 2 else []), ".", cwd=top)
    machine.run("git", "update-index", f"--index-version={version}", cwd=top)
    index = (top / ".git/index").read_bytes()

    assert tracked_paths(index, size) == machine.run("git", "ls-files", "-z", cwd=top).stdout.split("\0")[:-1]
    with pytest.raises(ValueError):
        tracked_paths(index[:100], size)


@pytest.mark.harness
def test_codexs_own_sandbox_lets_a_build_write_there_too(machine, model, install):
    install("codex")
    codex.configure(machine, model)
    machine.inventory()
    machine.write(".gitignore", "target\n")
    machine.write("Cargo.toml", "")
    model.script.append(codex.shell_call("echo BUILT-$((6 * 7)) >target/out; cat target/out; touch new"))

    machine.acompose("reviewer", "codex", *codex.headless("Build it."))

    assert "BUILT-42" in model.heard() and machine.ended()
    assert not machine.path("new").exists() and not machine.path("target").exists()
