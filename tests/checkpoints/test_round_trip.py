"""Whatever state a repository is in, and whatever a seat does to it, `undo` brings it back."""

import random

import pytest

from tests.rig.git_layouts import use_git_with_reftables
from tests.rig.workspaces import seat_runs, sh, state_of, with_work

SOURCE = """git init -q source; cd source; mkdir src docs; for n in 1 2 3; do echo $n > src/$n; echo $n > docs/$n
    git add .; git commit -qm "Commit $n"; done; git config uploadpack.allowFilter true; cd .."""
CLONE = "git clone -q source p"
LAYOUTS = {
    "plain": CLONE,
    "unborn": "git init -q p; mkdir p/src p/docs",
    "no repository": "mkdir -p p/src p/docs",
    "linked": "git clone -q source main; git -C main worktree add -q ../p",
    "bare": "git clone -q --bare source b/.bare; echo gitdir: ./.bare > b/.git; git -C b worktree add -q ../p main",
    "reftable": "git clone -q --ref-format=reftable source p",
    "linked reftable": "git clone -q --ref-format=reftable source main; git -C main worktree add -q ../p",
    "split index": f"{CLONE}; git -C p config core.splitIndex true; git -C p update-index --split-index",
    "sparse index": f"{CLONE}; git -C p sparse-checkout set --sparse-index src",
    "sha256": "git init -q --object-format=sha256 p; cd p; cp -r ../source/* .; git add .; git commit -qm First",
    "shallow": 'git clone -q --depth 1 "file://$PWD/source" p',
    "partial": 'git clone -q --filter=blob:none "file://$PWD/source" p',
    "alternates": "git clone -q --shared source p",
    "submodule": f"{CLONE}; cd p; git -c protocol.file.allow=always submodule -q add ../source lib; git commit -qm Lib",
    "nested": f"{CLONE}; git clone -q source p/lib",
}
WORK = [
    "echo {n} > src/{n}",
    "echo {n} > src/1; git add src/1; echo more >> src/1",
    "echo {n} > new{n}; git add -N new{n}",
    "echo {n} > c{n}; git add c{n}; git commit -qm {n}",
    "git branch b{n}; git tag -am {n} t{n}",
    "echo {n} >> src/2; git stash -qu",
    "git checkout -q --detach",
    "git gc -q",
    "git update-index --assume-unchanged src/3; echo {n} > src/3",
    "git checkout -qb l{n}; echo l > src/2; git commit -qam l; git checkout -q -; echo r > src/2; git commit -qam r;"
    " git merge l{n}",
    "echo {n} > lib/own{n}; git -C lib add own{n}; git -C lib commit -qm {n}; echo {n} > lib/loose",
]
FILES = r"""echo .env >> .gitignore; echo KEY=1 > .env; chmod 600 .env; mkdir -p empty/inner shut; echo x > shut/x
    chmod 555 shut; ln -s src/1 link; ln -s /nowhere dangling; echo '#!/bin/sh' > run; chmod 750 run; : > nothing
    echo '* text=auto eol=lf ident' > .gitattributes; printf 'a\r\n$Id: x $\r\n' > crlf
    for name in "$(printf 'new\nline')" "$(printf '\377\033[2J')" ' -x' 'a"b\c' é.lock; do echo odd > "$name"; done"""
DAMAGE = [
    "git reset -q --hard; git clean -ffdxq",
    "git reset -q --hard HEAD~",
    "git add -A; git commit -qm Mine",
    "git commit -q --amend -m Amended",
    "git checkout -qfb mine{n}",
    "git stash clear",
    "git stash drop -q; git stash -qu",
    "git for-each-ref --format='delete %(refname)' | git update-ref --stdin",
    "git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
    "rm -rf .git",
    'rm -rf "$(git rev-parse --git-common-dir)/objects/"*',
    'for f in $(find "$(git rev-parse --git-common-dir)/objects" -type f -links 1); do chmod +w $f; echo x > $f; done',
    'echo junk > "$(git rev-parse --git-path index)"',
    'echo junk > "$(git rev-parse --git-path packed-refs)"',
    "rm -rf src; ln -s docs src",
    "rm -f link run; mkdir link; echo x > link/x; mkfifo run",
    "chmod -R u+w .; rm -rf ./* ./.[!.]*",
    "chmod 0 .env docs; chmod 777 run",
    "rm -rf lib",
    "git init -q inner{n}; echo x > inner{n}/x",
    "cp -p .env old; echo KEY=2 > .env; touch -r old .env",
    "git config core.pager {n}; git update-index --skip-worktree src/1; echo {n} > src/1",
]


def script_from(chance, commands, count):
    return "\n".join(each.format(n=chance.randrange(10**6)) for each in chance.sample(commands, count))


def round_trip(machine, layout, seed):
    chance = random.Random(f"{layout} {seed}")
    if "reftable" in layout:
        use_git_with_reftables(machine)
    machine.path("~/top").mkdir()
    sh(machine, f"{SOURCE}; {LAYOUTS[layout]}", machine.path("~/top"))
    top, repositories = machine.path("~/top/p"), (".", "lib") if layout in ("submodule", "nested") else (".",)
    machine.run("sh", "-c", f"{script_from(chance, WORK, 6)}\n{FILES}", cwd=top, status=None)
    before = state_of(machine, top, repositories)
    damage = f"echo x > mine\n{script_from(chance, DAMAGE, 4)}"

    record = seat_runs(machine, damage, "--sandbox", chance.choice(["auto", "off"]), cwd=top)
    assert "changes" in record, damage
    # With other worktrees, only --all takes back the refs that they might have made.
    plan = machine.acompose("undo", "--yes", *["--all"] * ("linked" in layout), cwd=top).stdout

    after = state_of(machine, top, repositories)
    assert after == before, "\n".join((damage, plan, *after[1]))
    for each in repositories if layout != "no repository" else ():
        machine.run("git", "fsck", "--full", "--no-dangling", cwd=top / each)


@pytest.mark.empty_home
@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_damage_to_a_random_state_is_undone(machine, layout):
    round_trip(machine, layout, seed=0)


@pytest.mark.empty_home
def test_a_submodules_git_directory_returns_when_the_sandbox_spared_only_its_config(machine):
    machine.path("~/top").mkdir()
    sh(machine, f"{SOURCE}; {LAYOUTS['submodule']}", machine.path("~/top"))
    top = machine.path("~/top/p")
    before = state_of(machine, top, (".", "lib"))

    assert seat_runs(machine, "rm -rf .git", cwd=top)["changes"]["repositories_deleted"] == 2
    machine.acompose("undo", "--yes", cwd=top)

    assert state_of(machine, top, (".", "lib")) == before


@pytest.mark.harness
@pytest.mark.parametrize("name", ["claude"])
def test_claude_codes_two_accidents_are_undone(machine, model, rig):
    before = with_work(machine)
    for accident, lost in (("git reset --hard && git clean -fdx", ".env"), ("rm -rf .git", ".git/HEAD")):
        model.script.append(rig.shell_call(accident))

        machine.acompose("engineer", "claude", "--dangerously-skip-permissions", *rig.headless("Tidy up"))

        counts = machine.ended()["changes"]
        assert not machine.path(lost).exists()
        assert (counts["deleted"], counts["repositories_deleted"]) == ((2, 0) if lost == ".env" else (0, 1))
        machine.acompose("undo", "--yes")
        assert state_of(machine) == before
        machine.run("git", "fsck", "--full")
