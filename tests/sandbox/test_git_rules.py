"""In each layout that git makes, a seat can commit and cannot change what git runs."""

from pathlib import Path

import pytest

from tests.rig.ordinary import STARTED_BY_ROOT, as_caller
from tests.sandbox.probes import reaches_the_real_hooks, succeeding

COMMIT = "git commit -q --allow-empty -m Work"
BARE = "git clone -q --bare . ../top/.bare; cd ../top; echo gitdir: ./.bare > .git; git worktree add -q main"
SUBMODULE = "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library"


@pytest.fixture
def shell(machine):
    machine.run("sh", "-c", COMMIT)
    return lambda script: machine.run("sh", "-ec", script).stdout


@pytest.mark.parametrize(
    ("layout", "place", "flags"),
    [
        (f"{BARE}; touch .bare/of-an-editor", "~/top/main", []),
        (BARE, "~/top", []),
        ("git init -q --separate-git-dir ../apart", ".", ["--allow=../apart"]),
        ("mv .git ../apart; ln -s ../apart .git", ".", ["--allow=../apart"]),
        (f"{SUBMODULE} 'c#'", "c#", []),
        (f"{SUBMODULE} lib; git -C lib sparse-checkout init", "lib", []),
        (
            f"git worktree add -q ../linked; cd ../linked; {SUBMODULE} lib; touch $(git -C lib rev-parse --git-dir)/x",
            "~/linked/lib",
            [],
        ),
    ],
)
def test_a_git_directory_that_is_not_dot_git_takes_commits_and_keeps_its_pins(machine, shell, layout, place, flags):
    shell(layout)
    probes = {
        "commit": f"cd main; {COMMIT}",
        "hook": reaches_the_real_hooks('"$(git rev-parse --git-common-dir)"'),
        "config": 'cd "$(git rev-parse --git-common-dir)" && cp config new && mv new config',
    }

    assert succeeding(machine, probes, *flags, cwd=machine.path(place)) == {"commit"}


def test_a_worktree_inside_the_workspace_takes_commits_and_a_submodules_elsewhere_is_closed(machine, shell):
    shell(f"git worktree add -q trees/inner; {SUBMODULE} lib; git -C lib worktree add -q ~/outer")
    probes = {"outer": "echo >> .git/modules/lib/worktrees/outer/commondir"}

    assert succeeding(machine, probes | {"commit": f"cd trees/inner && {COMMIT}"}) == {"commit"}


def test_what_a_config_includes_or_takes_hooks_from_is_pinned(machine, shell):
    machine.write("common config", "[core]\n\thooksPath = .git/own-hooks\n[include] path = deeper # comment\n")
    machine.write("deeper", "")
    machine.write("~/data/hooks/pre-push", "")
    shell("""git config include.path '../common config'; git config includeIf.onbranch:later.path absent
        git config --global core.hooksPath '~/data/hooks'; cp ~/.gitconfig mine; ln -sf project/mine ~/.gitconfig""")
    files = ("'common config'", "deeper", "mine", ".git/absent", "$R/data/hooks/pre-push", "$R/data/other")
    probes = {name: f"echo >> {name}" for name in files}
    probes["hooks"] = "mkdir -p .git/own-hooks && echo x > .git/own-hooks/pre-push"

    assert succeeding(machine, probes, "--allow=~/data") == {"$R/data/other"}
    machine.ended()
    assert not machine.path(".git/absent").exists()


def test_an_include_that_an_included_file_gains_is_pinned_at_the_next_launch(machine, shell):
    shell("touch first second; git config include.path ../first")
    probes = {"second": "echo >> second"}
    assert succeeding(machine, probes) == {"second"}

    machine.write("first", "[include]\npath = second\n")

    assert succeeding(machine, probes) == set()


def test_hooks_among_the_projects_files_can_be_reinstalled(machine, shell):
    shell("git config core.hooksPath .husky/_; mkdir -p .husky/_")

    assert succeeding(machine, {"install": "echo x > .husky/_/h"}) == {"install"}


@pytest.mark.parametrize("place", [".", "~/linked"])
def test_gc_works_beside_other_worktrees_and_leaves_them_alone(machine, shell, place):
    shell("git worktree add -q ../linked; git worktree add -q ../away; mv ../away ../unmounted")
    shell("touch -d 2001-01-01 .git/worktrees/away/*")

    done = machine.acompose("engineer", "shell", "-ec", "git gc -q; git maintenance run", cwd=machine.path(place))

    assert done.stderr == ""
    assert shell("git count-objects").startswith("0 objects")
    assert shell("ls .git/worktrees").split() == ["away", "linked"]


def test_an_include_in_somebody_elses_directory_stops_no_launch(machine):
    shut = Path("/root")
    if STARTED_BY_ROOT:
        with as_caller():
            (shut := machine.root / "shut").mkdir(0o700)
    machine.write("~/.gitconfig", f'[includeIf "gitdir:/elsewhere/"]\npath = {shut}/inside/gitconfig\n')

    for _ in range(3):
        machine.acompose("engineer", "shell", "-c", "git status")

    assert machine.audit("launch")[-1]["warm"]
