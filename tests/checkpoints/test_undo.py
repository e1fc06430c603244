"""`undo` takes back what the seat did, and loses nothing of anybody else's."""

import pytest

from tests.rig.git_layouts import use_git_with_reftables
from tests.rig.machine import eventually
from tests.rig.tmux import dispatch
from tests.rig.workspaces import files_in, seat_runs, sh, state_of, with_work

pytestmark = pytest.mark.empty_home


def tip(machine, name):
    return machine.run("git", "rev-parse", "--verify", "--quiet", name, status=None).stdout


def test_it_asks_restores_chosen_paths_and_can_itself_be_undone(machine):
    before = with_work(machine)
    seat_runs(machine, "git commit -qam Second; git clean -qfx; echo x > src/new")
    after = state_of(machine)

    assert "no terminal to ask on" in machine.acompose("undo", status=1).stderr
    assert not machine.json("undo", "--json")["done"]
    assert "neither the checkpoint" in machine.acompose("undo", "--yes", "--", "typo", status=1).stderr
    with machine.terminal("acompose", "undo") as terminal:
        terminal.expect(r"bring back +\.env.*Go on\?")
        terminal.sendline("n")
        terminal.expect("nothing was undone")
    with machine.terminal("acompose", "undo") as terminal:
        terminal.expect("Go on")
        machine.write("notes", "notes\n")
        terminal.sendline("y")
        terminal.expect("changed while you were asked")
    machine.path("notes").unlink()
    assert state_of(machine) == after

    machine.acompose("undo", "--yes", "--", "../.env", "new", cwd=machine.path("src"))
    assert machine.path(".env").exists() and not machine.path("src/new").exists() and not machine.path("notes").exists()
    assert sh(machine, "git log -1 --format=%s") == "Second\n"
    machine.acompose("undo", "--yes")
    assert state_of(machine) == before
    machine.acompose("undo", "--yes", "--to", "2")
    assert state_of(machine) == after


def test_the_users_later_work_stays_or_is_saved(machine):
    with_work(machine)
    seat_runs(machine, "echo seat > src/a; echo seat > notes; mkdir made; echo x > made/seats; git branch -D side")
    sh(machine, "echo mine > src/a; echo mine > made/mine; rm .env; git commit -qm Mine; git gc -q")
    mine = tip(machine, "main")

    plan = machine.json("undo", "--yes", "--json")

    assert (machine.read("src/a"), machine.read("notes")) == ("edited\n", "notes\n")
    assert list(files_in(machine.path("made"))) == ["mine"] and not machine.path(".env").exists()
    assert tip(machine, "main") == mine and tip(machine, "side")
    assert sh(machine, "git diff --cached") == ""
    assert {each["name"]: each["left"] for each in plan["refs"]}["refs/heads/main"] == "changed after the seat ended"
    machine.acompose("undo", "--yes", "--to", str(plan["saved_as"]), "--", "src/a")
    assert machine.read("src/a") == "mine\n"


@pytest.mark.parametrize("refs", ["files", "reftable"])
def test_other_worktrees_keep_their_branches_index_and_files(machine, refs):
    if refs == "reftable":
        use_git_with_reftables(machine)
        sh(machine, "rm -rf .git; git init -q --ref-format=reftable")
    with_work(machine)
    sh(machine, "git worktree add -q ../linked; git worktree add -q ../linked/inner; git pack-refs --all")
    first, linked = tip(machine, "main"), machine.path("~/linked")
    # One script stands for the seat and for those who work beside it meanwhile.
    others = "git -C ../project commit -qm Users; echo x > inner/x; git -C inner add x; git -C inner commit -qm Inner"
    own = "echo x > x; git add x; git commit -qm Seats; git branch -D side; git branch new; git stash clear"
    seat_runs(machine, f"{own}; {others}", "--sandbox=off", cwd=linked)
    theirs = [state_of(machine, top)[0] for top in (machine.project, linked / "inner")], tip(machine, "main")

    plan = machine.acompose("undo", "--yes", cwd=linked).stdout

    assert "main" in plan.partition("It will leave what another worktree")[2]
    assert ([state_of(machine, top)[0] for top in (machine.project, linked / "inner")], tip(machine, "main")) == theirs
    assert tip(machine, "linked") == tip(machine, "side") == first != tip(machine, "inner") and tip(machine, "new")
    assert sh(machine, "git status -s; git -C inner status -s; git stash list | wc -l", linked) == "?? inner/\n1\n"
    machine.acompose("undo", "--yes", "--ref", "new", cwd=linked)
    assert not tip(machine, "new") and tip(machine, "main") == theirs[1]
    machine.run("git", "fsck", "--full")


def test_a_workspace_that_is_gone_returns_from_where_it_was_or_by_name(machine):
    before = with_work(machine)
    launch = seat_runs(machine, "rm -rf ../project", "--sandbox=off")["launch_id"]

    assert launch[:8] in machine.acompose("undo", cwd=machine.home, status=1).stderr
    machine.acompose("undo", launch[:4], "--yes", cwd=machine.home)
    assert state_of(machine) == before

    sh(machine, "rm -rf ../project; acompose undo --yes")
    assert state_of(machine) == before


def test_two_seats_each_have_their_own_history_with_checkpoints_along_the_way(machine, seat):
    with_work(machine)
    first = seat(AGENT_COMPOSE_CHECKPOINT_SECONDS="1")
    ours = first.record["launch_id"]
    assert first.can("echo early > notes")

    def kinds(launch):
        return [each["kind"] for each in machine.json("undo", launch, "--list", "--json")[0]["checkpoints"]]

    log = next(machine.state.glob(f"checkpoints/*/seats/{ours}"))
    eventually(lambda: "periodic" in log.read_text())
    second = seat()
    assert second.can("echo late > notes") and not second.can("acompose changes")
    assert not second.can('test -n "$(ls $R/.agent-compose/checkpoints)" || touch $R/.agent-compose/checkpoints/x')
    second.end()
    first.end()

    assert kinds(second.record["launch_id"]) == ["launch", "exit"] and kinds(ours)[:2] == ["launch", "periodic"]
    assert "name one of" in machine.acompose("undo", "--yes", status=2).stderr
    assert "at the same time" in machine.acompose("undo", second.record["launch_id"], "--yes").stderr
    assert machine.read("notes") == "early\n"
    machine.acompose("undo", ours, "--yes")
    assert machine.read("notes") == "notes\n"


def test_a_seat_is_not_blamed_alone_for_what_happened_while_another_ran(machine, seat):
    with_work(machine)
    machine.write("draft", "only here")
    machine.write("sketch", "only here too")
    idle, busy = seat(), seat()
    assert busy.can("rm draft")

    idle.end()
    busy.end()
    eventually(lambda: len(machine.audit("exit")) == 2)

    one, other = idle.record["launch_id"], busy.record["launch_id"]
    assert {each["launch_id"]: each["ran_beside"] for each in machine.audit("exit")} == {one: [other], other: [one]}
    (notice,) = machine.state.glob("cards/*.notice")
    (line,) = (each for each in notice.read_text().splitlines() if each.startswith(f"seat {one[:8]}"))
    assert f"(draft); seat {other[:8]} ran here at the same time" in line and "undo" not in line
    machine.acompose("engineer", "shell", "-c", "rm sketch")
    assert "ran_beside" not in machine.ended()


def test_what_is_in_the_way_and_too_large_to_save_is_moved_aside(machine):
    with_work(machine)
    machine.write("scratch/mine", "mine")
    # Without what the last scan remembered, a directory is judged as if it were new.
    forget = "rm ~/.agent-compose/checkpoints/*/caches/*"
    seat_runs(machine, f"truncate -s 101M src/a; mv scratch/mine scratch/pyvenv.cfg; {forget}", "--sandbox=off")

    folder, file = machine.json("undo", "--yes", "--json")["moved_aside"]

    assert machine.read("src/a") == "edited\n" and machine.path(file).stat().st_size == 101 << 20
    assert machine.read("scratch/mine") == machine.read(f"{folder}/pyvenv.cfg") == "mine"


def test_a_child_is_found_by_its_name_even_once_its_worktree_is_removed(machine, tmux):
    machine.write(machine.bin / "claude", "#!/bin/sh\nrm README.md; git commit -qam Gone\n", 0o755)
    machine.inventory()
    machine.acompose("agent", "select", "claude")
    child = dispatch(machine, "--role=engineer", name="tidy")
    tmux.finish(child)
    machine.ended()
    sh(machine, f"git worktree remove -f {child['worktree']}; git branch -D tidy")

    assert [each["subject"] for each in machine.json("changes", "tidy", "--json")["commits"]] == ["Gone"]
    machine.acompose("undo", "tidy", "--yes")

    assert sh(machine, "git status -sb; cat README.md", child["worktree"]) == "## tidy\nHello\n"


@pytest.mark.parametrize("leave", ["git checkout -q main", "git reset -q --hard main"])
def test_work_that_the_seat_committed_returns_though_the_user_has_left_that_commit(machine, leave):
    with_work(machine)
    machine.write("plans/next", "untracked\n")
    before = files_in(machine.project)
    seat_runs(machine, "git checkout -qb task; git add -A; git commit -qm Everything")
    sh(machine, f"{leave}; echo mine > src/b")

    machine.acompose("undo", "--yes")

    assert files_in(machine.project) == before | {"src/b": (before["src/b"][0], b"mine\n")}


def test_what_the_seat_left_waiting_for_trust_is_withdrawn_and_returns_if_the_undo_is_taken_back(machine):
    with_work(machine)
    machine.write(".git/hooks/pre-commit", "#!/bin/sh\necho mine\n", 0o755)
    seat_runs(machine, "git config alias.earlier status")
    script = "git config core.hooksPath .husky/_; echo exit 1 > .git/hooks/pre-commit"
    launch = seat_runs(machine, script)["launch_id"]
    waiting = machine.acompose("trust", status=1).stdout
    assert not machine.json("undo", "--yes", "--json", "--", "notes")["done"]

    plan = machine.json("undo", "--yes", "--json")

    assert len(plan["withdrawn"]) == 2 and not machine.json("undo", "--yes", "--json")["done"]
    assert machine.acompose("trust", status=1).stdout.splitlines()[1:] == ["    config: alias.earlier = status"]
    assert machine.acompose("engineer", "shell", "-c", "git hook run pre-commit 2>&1").stdout == "mine\n"
    machine.ended()
    machine.acompose("undo", launch, "--yes", "--to", str(plan["saved_as"]))
    assert sorted(machine.acompose("trust", status=1).stdout.splitlines()) == sorted(waiting.splitlines())
    assert "hooksPath" not in machine.read(".git/config") and "mine" in machine.read(".git/hooks/pre-commit")


def test_a_setting_that_was_discarded_is_announced_when_a_seat_makes_it_again(machine):
    first = seat_runs(machine, "git config alias.a status")
    machine.acompose("trust", "--discard")

    assert seat_runs(machine, "git config alias.a status").get("awaiting_trust") == first["awaiting_trust"]


def test_a_worktree_that_ended_with_the_seat_is_undone_and_shields_no_refs(machine):
    before = with_work(machine)
    seat_runs(machine, "git worktree add -q /tmp/trial; git -C /tmp/trial commit -qm Trial --allow-empty; git tag v1")
    after = state_of(machine)

    saved = machine.json("undo", "--yes", "--json")["saved_as"]

    assert state_of(machine) == before and "trial" not in sh(machine, "git worktree list")
    machine.acompose("undo", "--yes", "--to", str(saved))
    assert state_of(machine) == after


def test_a_periodic_checkpoint_does_not_bring_back_what_was_set_aside(machine, seat):
    with_work(machine)
    running = seat(AGENT_COMPOSE_CHECKPOINT_SECONDS="1")
    launch = running.record["launch_id"]
    plant = "git config core.fsmonitor planted; echo planted > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
    assert running.can(f"git init -q sub; (cd sub; {plant}); echo early > notes")

    def latest_if_nothing_has_changed_since():
        plan = machine.json("undo", launch, "--to=periodic", "--json")
        return not plan["files"] and plan["to"]["number"]

    eventually(lambda: '"periodic"' in next(machine.state.glob(f"checkpoints/*/seats/{launch}")).read_text())
    number = str(eventually(latest_if_nothing_has_changed_since))
    assert running.can("echo late > notes") and len(running.end()["awaiting_trust"]) == 2
    later = seat()

    plan = machine.acompose("undo", launch, "--to", number, "--all", "--yes").stdout

    assert machine.read("notes") == "early\n" and f"Seat {later.short_id} is still running here" in plan
    assert "sub/.git/config" in plan.partition("you have not approved")[2]
    assert "planted" not in machine.read("sub/.git/config") and not machine.path("sub/.git/hooks/pre-commit").exists()
    later.end()
    machine.acompose("undo", launch, "--to", number, "--yes", "--", "sub/.git/config")
    assert "planted" in machine.read("sub/.git/config")


def test_the_plan_folds_a_rebase_and_promises_nothing_when_all_stays(machine):
    with_work(machine)
    seat_runs(machine, "mkdir node_modules; git commit -qam Mine; git rebase -q --root --exec false")

    plan = machine.acompose("undo", "--dry-run").stdout

    assert plan.count(".git/rebase-merge/") == 1 and "node_modules" in plan
    assert "node_modules" not in machine.acompose("undo", "--dry-run", "--", "src").stdout
    sh(machine, "git rebase --abort; git commit -qm Later --allow-empty")
    assert "There is nothing to undo" in machine.acompose("undo", "--yes").stdout
