"""A sandboxed child changes only its own branch, and keeps the rest of git."""

import os

import psutil
import pytest

from supervisor.sandbox.private_git.opening import carrying_for, open_private
from tests.rig.git_layouts import make_layout
from tests.rig.git_servers import GitServers
from tests.rig.machine import eventually
from tests.rig.tmux import commit, dispatch

# `step` lets the test act outside, and goes on when the test says so.
PRELUDE = """exec >>child.log 2>&1
step() { touch "$1.log"; until [ -e "$1-done.log" ]; do sleep .05; done; }
work() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }
"""
each_mode = pytest.mark.parametrize("mode", ["auto", "landlock"])


class Child:
    """An agent with no adapter, which runs its prompt as a script."""

    def __init__(self, machine, script, mode="auto", checkout=None, allow=()):
        self.machine, self.checkout = machine, checkout or machine.project
        row = {"binary": "sh", "args": "{prompt}"}
        machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "sh", **row}]})
        machine.write(self.checkout / "docs/agents/agent-cli.md", {"selected": "sh", **row})
        machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": mode, "allow": allow}}})
        machine.write(self.checkout / self.git("rev-parse", "--git-common-dir") / "info/exclude", "*.log\n")
        earlier = len(machine.audit("launch"))
        self.path = machine.path(dispatch(machine, prompt=PRELUDE + script, cwd=self.checkout)["worktree"])
        self.launch = eventually(lambda: machine.audit("launch")[earlier:] or machine.audit("refused"))[0]
        assert self.launch["event"] == "launch", self.launch

    @property
    def log(self):
        return (self.path / "child.log").read_text()

    def git(self, *args, cwd=None):
        return self.machine.run("git", *args, cwd=cwd or self.checkout).stdout.strip()

    def subjects(self, *revisions):
        return self.git("log", "--format=%s", *revisions).split("\n")

    def until(self, condition):
        try:
            eventually(condition)
        except AssertionError:
            raise AssertionError(self.log) from None

    def reached(self, step):
        self.until((self.path / f"{step}.log").exists)

    def go_on(self, step):
        (self.path / f"{step}-done.log").touch()

    def ended(self):
        record = self.machine.ended(self.launch["launch_id"])
        eventually(lambda: self.row()["state"] != "running")
        return record

    def row(self):
        return self.machine.json("worktree", "list", "--json", cwd=self.checkout)[0]


@each_mode
def test_a_child_moves_no_other_ref_and_harms_no_object(repository, tmux, mode):
    repository.write("~/.ssh/id_test", "PRIVATE-KEY")
    repository.run("sh", "-ec", "git switch -qc sibling; git commit -q --allow-empty -m Theirs; git switch -q main")
    repository.run("git", "tag", "v1")
    before = repository.run("git", "for-each-ref").stdout
    real = repository.path(".git")
    script = f"""cat ~/.ssh/id_test; work mine
git update-ref refs/heads/main HEAD; git branch -D sibling; git tag -f v1; git config alias.planted status
git --git-dir={real} update-ref refs/heads/main HEAD; git -C {repository.project} branch -D sibling
echo planted > {real}/hooks/pre-commit; acompose dispatch --name=more --prompt-file=README.md
acompose engineer shell -c 'git update-ref refs/heads/main HEAD; git --git-dir={real} tag nested; git tag -d v1'
step wiping
rm -rf {real}/objects {real}/shared {real}/refs "$(git rev-parse --git-common-dir)/objects"
"""

    child = Child(repository, script, mode)
    child.reached("wiping")
    child.until(lambda: child.subjects("task")[0] == "mine")
    why = repository.acompose("why", real / "refs", "--seat", child.launch["launch_id"], status=None)
    assert "read-only (a child changes only its own branch" in why.stdout, why
    child.go_on("wiping")
    record = child.ended()

    assert "PRIVATE-KEY" not in child.log and "cannot dispatch another" in child.log
    assert [line for line in child.git("for-each-ref").split("\n") if not line.endswith("/task")] == before.splitlines()
    assert repository.run("git", "fsck", "--full", "--no-dangling").stdout == ""
    assert child.git("status", "--porcelain", cwd=child.path) == ""
    assert "planted" not in repository.read(".git/config") and not (real / "hooks/pre-commit").exists()
    assert record["changes"]["commits"] == 1 and record["changed"] == [] and "awaiting_trust" not in record


@pytest.mark.parametrize(
    ("mode", "layout"), [("auto", "submodule"), ("landlock", "submodule"), ("auto", "reftable"), ("auto", "bare")]
)
def test_it_keeps_all_of_git_and_sees_its_base_move(machine, tmux, install, mode, layout):
    install("git-lfs")
    top = make_layout(machine, layout)
    checkout = top / ("p/main" if layout == "bare" else "p")
    setup = "git lfs install --local; git lfs track '*.bin'; echo old > old.bin; git config include.path named.cfg"
    machine.run("sh", "-ec", setup, cwd=checkout)
    commit(machine, checkout, "Base")
    common = checkout / machine.run("git", "rev-parse", "--git-common-dir", cwd=checkout).stdout.strip()
    machine.write(common / "named.cfg", "[user]\nname = Included\n")
    machine.write(common / "hooks/commit-msg", '#!/bin/sh\necho "\nHooked: yes" >> "$1"\n', 0o755)
    script = """set -e
git -c protocol.file.allow=always submodule -q update --init; ls lib/file || true
rm old.bin; git checkout -q old.bin; cat old.bin
work new.bin; echo staged > staged; git add staged; step committed
until git log --format=%s main | grep -q Moved; do sleep .05; done
git stash -q; git rebase -q main; git gc -q; git stash pop -q; git commit -qm staged; step rebased
until git log -1 --format=%s | grep -q Outside && [ -z "$(git status --porcelain)" ]; do sleep .05; done
work last; echo all-done
"""

    child = Child(machine, script, mode, checkout, [f"read:{top.parent}/source"])
    child.reached("committed")
    outside = ("--git-dir", common / "worktrees" / child.path.name, "--work-tree", child.path)
    child.until(lambda: child.git(*outside, "--no-optional-locks", "status", "--porcelain") == "A  staged")
    assert child.git("log", "-1", "--format=%an %s %b", "task") == "Included new.bin Hooked: yes"
    child.git("commit", "--allow-empty", "-m", "Moved")
    child.go_on("committed")
    child.reached("rebased")
    child.until(lambda: child.subjects("task")[:3] == ["staged", "new.bin", "Moved"])
    child.until(lambda: child.git(*outside, "--no-optional-locks", "status", "--porcelain") == "")
    machine.write(child.path / "file", "edited outside\n")
    child.git(*outside, "commit", "-am", "Outside", cwd=child.path)
    child.go_on("rebased")
    child.ended()

    assert child.log.endswith("old\nall-done\n") and child.log.startswith("lib/file") == (layout == "submodule")
    assert child.subjects("task")[:2] == ["last", "Outside"]
    assert child.git("status", "--porcelain", cwd=child.path) == ""
    assert child.git("rev-parse", "--git-common-dir", cwd=child.path) == str(common.resolve())
    child.git("merge", "--ff-only", "task")
    assert (checkout / "new.bin").read_text() == "new.bin\n"
    child.git("gc", "--quiet", "--prune=now")
    child.git("fsck", "--full")


@each_mode
def test_commits_outlast_a_killed_keeper_on_and_off_the_branch(repository, tmux, mode):
    script = "step ready; work one; git switch -qc side; work two; echo more >> two; git stash -q; step made"
    child = Child(repository, script, mode)
    child.reached("ready")

    def is_keepers(process):
        words, env = " ".join(process.info["cmdline"] or ()), process.info["environ"] or {}
        is_ours = env.get("HOME") == str(repository.home) and process.info["cwd"] == "/"
        return (is_ours and "calls.py" in words) or ("private_git.watch" in words and str(child.path) in words)

    def keepers():
        found = list(filter(is_keepers, psutil.process_iter(["cmdline", "environ", "cwd"])))
        return len(found) >= 3 and found  # the loop, its standby and the watch

    for process in (found := eventually(keepers)):
        process.suspend()
    child.go_on("ready")
    child.reached("made")
    for process in found:
        process.kill()
    child.go_on("made")
    assert child.subjects("task") == ["Work"]

    eventually(lambda: child.row()["unmerged"] == 4)  # a stash is two commits
    assert child.subjects("task")[0] == "one" and "two" in child.subjects("--glob=refs/children/project-task/*")
    assert child.git("rev-parse", "--git-common-dir", cwd=child.path) == str(repository.path(".git"))
    assert not repository.audit("exit")
    eventually(lambda: child.row()["state"] != "running")
    repository.acompose("worktree", "remove", "task", "--force")
    assert child.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_undo_takes_its_commits_back_and_the_next_child_starts_from_there(repository, tmux):
    first = Child(repository, "work one; git config user.name Its-own")
    first.ended()
    assert first.row()["child"] == "done"
    changes = repository.json("changes", "task", "--json")
    assert [each["subject"] for each in changes["commits"]] == ["one"] and changes["runs_later"] == []

    repository.acompose("undo", "task", "--yes")
    assert first.subjects("task") == ["Work"] and not (first.path / "one").exists()
    script = "git status --porcelain; step ready; work two; git update-ref refs/heads/main HEAD; exit 3"
    second = Child(repository, script)
    second.reached("ready")
    repository.acompose("allow", repository.project, "--seat", second.launch["launch_id"])
    second.go_on("ready")
    second.ended()

    assert second.log == "" and second.subjects("task") == ["two", "Work"] and second.subjects("main") == ["Work"]
    assert second.row()["child"] == "failed"


def test_where_both_moved_the_branch_the_user_keeps_it_and_no_commit_is_lost(repository):
    """The watch is too quick to be overtaken on purpose, so its steps are taken by hand."""
    repository.run("sh", "-ec", "git config core.splitIndex true; git worktree add -q ../project-task -b task")
    path, own = repository.path("~/project-task"), repository.path(".git/worktrees/project-task")
    reach = {"workspace": str(path), "rules": [], "private_git": {"branch": "task", "own": str(own), "shown": []}}
    os.close(open_private(reach, repository.env, is_mounted=False))
    commit(repository, path, "Child")
    commit(repository, message="User")
    repository.run("git", "update-ref", "refs/heads/task", "main")

    with carrying_for(reach, repository.env) as carrying:
        carrying.carry_out(real := carrying.real_refs())
        carrying.carry_in(real)

    def subject(*args, cwd=None):
        return repository.run("git", "log", "-1", "--format=%s", *args, cwd=cwd).stdout.strip()

    assert (subject("task"), subject(cwd=path), subject("--glob=refs/children/*")) == ("User", "User", "Child")
    assert repository.run("git", "status", "--porcelain", cwd=path).stdout == ""


def test_it_fetches_and_pushes_with_lfs_through_its_keeper(machine, tmux, install):
    install("git-lfs")
    with GitServers(machine) as servers:
        servers.create()
        setup = (
            "git remote add origin $0; git pull -q --rebase origin main; git lfs install --local; git lfs track '*.bin'"
        )
        machine.run("sh", "-ec", setup, servers.url("https"))
        commit(machine)
        newer = servers.add_commit()

        script = "set -e; work new.bin; git fetch -q; git rebase -q origin/main; git push -qu origin task"
        child = Child(machine, script, allow=["push"])
        assert child.ended()["exit_code"] == 0, child.log

        assert servers.git("rev-parse", "task") == child.git("rev-parse", "task")
        assert child.git("merge-base", "task", newer) == newer != child.git("rev-parse", "origin/main")
        assert [each.read_text() for each in servers.lfs.iterdir()] == ["new.bin\n"]


@pytest.mark.parametrize(
    ("form", "clone"),
    [("sha256", "--depth=1"), ("sha1", "--filter=blob:none --sparse")],
)
def test_a_shallow_or_partial_clone_with_git_crypt_takes_many_objects(machine, tmux, install, form, clone):
    install("git-crypt")
    history = "mkdir unseen; for n in 1 2; do echo $n > unseen/file; git add .; git commit -qm $n; done"
    source = f"git init -q --object-format={form} source; cd source; git config uploadpack.allowFilter true; {history}"
    crypt = "git-crypt init; echo 'secret filter=git-crypt' > .gitattributes; git add .; git commit -qm Keys"
    machine.run("sh", "-ec", f"{source}; git clone -q {clone} file://$PWD ../p; cd ../p; {crypt}", cwd=machine.home)

    script = "work secret; for n in $(seq 120); do echo $n > file-$n; done; git add .; git commit -qm Many"
    child = Child(machine, script, checkout=machine.path("~/p"))
    child.ended()

    assert child.subjects("task")[:3] == ["Many", "secret", "Keys"], child.log
    assert child.git("show", "task:secret").startswith("\0GITCRYPT")
    assert child.git("status", "--porcelain", cwd=child.path) == "" == child.git("fsck", "--no-dangling")
    assert not list(machine.state.glob("secrets/git/child-*"))
