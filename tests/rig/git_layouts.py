"""The ways in which git lays out a repository, and a check that a running seat changes none of git's answers."""

import contextlib
import difflib
import os
import shutil
import subprocess
from typing import NamedTuple

import pytest

from tests.rig.machine import ROOT

NEW_GIT = ROOT / ".tools/git/bin"


class Layout(NamedTuple):
    script: str
    """Makes it in an empty directory, beside the repository `../source`."""
    workspace: str
    """Where the seat starts."""
    places: tuple[str, ...]
    """Where git is asked."""


_SUBMODULE = "git clone -q ../source p; cd p; git -c protocol.file.allow=always submodule -q add ../../../source lib"
_SUBMODULE_PLACES = ("p", "p/lib", "p/.git/modules/lib")
_BARE = "git clone -q --bare ../source p/.bare; cd p; echo gitdir: ./.bare > .git; git worktree add -q main main"
LAYOUTS = {
    "plain": Layout("git clone -q ../source p", "p", ("p", "p/.git")),
    "bare": Layout(_BARE, "p/main", ("p", "p/.bare", "p/main")),
    "linked": Layout(
        "git clone -q ../source p; git -C p worktree add -q ../linked", "linked", ("p", "p/.git", "linked")
    ),
    "core.worktree": Layout(
        "git clone -q ../source p; mkdir tree; mv p/file tree; git -C p config core.worktree ../../tree",
        "p",
        ("p", "p/.git"),
    ),
    "submodule": Layout(_SUBMODULE, "p", _SUBMODULE_PLACES),
    "inside a submodule": Layout(_SUBMODULE, "p/lib", _SUBMODULE_PLACES),
    "reftable": Layout("git clone -q --ref-format=reftable ../source p", "p", ("p", "p/.git")),
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS)

QUESTIONS = (
    "rev-parse --is-bare-repository --is-inside-work-tree --git-dir --git-common-dir --git-path hooks",
    "rev-parse --show-toplevel",
    "status --porcelain --ignored --branch",
    "clean --dry-run -dx",
    "worktree list --porcelain",
    "submodule status",
    "for-each-ref",
    "config --list --show-origin",
    "fsck --no-progress",
    # A repository that is not bare refuses this for the branch that it has checked out.
    "fetch --dry-run . HEAD:main",
    # This one takes the lock on the refs.
    "update-ref -d refs/tags/absent",
)


def use_git_with_reftables(machine):
    git = shutil.which("git", path=f"{NEW_GIT}:{os.environ['PATH']}")
    if "ref-format" not in subprocess.run([git, "init", "-h"], capture_output=True, text=True).stdout:
        pytest.skip("git is older than 2.45; scripts/install-git (needs micromamba) installs a newer one")
    (machine.bin / "git").unlink(missing_ok=True)
    (machine.bin / "git").symlink_to(git)


def make_layout(machine, name):
    """Returns the directory that holds it, to which its workspace and places are relative."""
    if name == "reftable":
        use_git_with_reftables(machine)
    top = machine.path("~/layouts/top")
    source = "git init -q -b main source; cd source; echo text > file; git add file; git commit -qm First"
    machine.run("sh", "-ec", f'mkdir -p "$0"; cd "$0/.."; {source}; cd ../top; {LAYOUTS[name].script}', top)
    return top


def answers(machine, top, places):
    """The output and status of each question in each place, as lines. A copy of `top` gives the same ones."""
    asking = "; ".join(f'echo "$place: git {each}"; git {each} 2>&1; echo "exit $?"' for each in QUESTIONS)
    script = f'for place; do (cd "$place" || exit; {asking}) || exit; done'
    return machine.run("sh", "-c", script, "sh", *places, cwd=top).stdout.replace(str(top), "TOP").splitlines()


@contextlib.contextmanager
def git_outside_unchanged(machine, name, *flags):
    """Run a shell seat in this layout, and check git's answers outside: during it, after it, and in a copy.

    Yields the seat's terminal and the layout's directory. What the block does must leave the answers as they were.
    """
    layout, top = LAYOUTS[name], make_layout(machine, name)
    early, late = top.with_name("copied-before"), top.with_name("copied-during")
    machine.run("cp", "-r", top, early)
    before, before_in_copy = answers(machine, top, layout.places), answers(machine, early, layout.places)

    launch = ("acompose", "--no-pause", *flags, "engineer", "shell", "-c", 'echo "seat is" up; exec sh')
    with machine.terminal(*launch, cwd=top / layout.workspace) as terminal:
        terminal.expect("seat is up")
        yield terminal, top
        _assert_same(before, answers(machine, top, layout.places), "during the seat")
        machine.run("cp", "-r", top, late)
        assert not list(late.rglob("config.worktree"))
        terminal.sendline("exit")
        terminal.read()
    machine.ended()

    _assert_same(before, answers(machine, top, layout.places), "after the seat")
    _assert_same(before_in_copy, answers(machine, late, layout.places), "in a copy made during the seat")


def _assert_same(before, now, when):
    assert now == before, "\n".join([f"git answers differently {when}:", *difflib.unified_diff(before, now, n=5)])
