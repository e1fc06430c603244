"""What a seat plants is set aside also while it ends, and when the keeper cannot read it."""

import pytest

from tests.keeper.test_git_watch import EMBED, PLANT, hook
from tests.rig.machine import eventually
from tests.rig.workspaces import seat_runs, sh

pytestmark = pytest.mark.empty_home


def test_a_seats_last_act_is_set_aside_before_its_leftovers_get_their_time_to_end(machine, seat):
    """The keeper is stopped, so that it hears of the act and of the end at once. A leftover looks when told to end."""
    sh(machine, "mkfifo never")
    running = seat()
    keeper = running.keeper()
    keeper.suspend()
    look = "{ test -e .git/commondir || grep -q fsmonitor sub/.git/config; } && : > obeyed; exit"
    leftover = f"(trap '{look}' TERM; : > ready; read line <> never) &"
    assert running.can(f"{EMBED}; {PLANT.format('sub')}; echo ../planted > .git/commondir; {leftover}")
    eventually(machine.path("ready").exists)
    running.process.stdin.close()
    running.process.wait()

    keeper.resume()

    record = running.end()
    assert record["ended_processes"] and record["awaiting_trust"] and not machine.path("obeyed").exists()


def test_hooks_that_cannot_be_read_are_renamed(machine):
    script = f"""for name in shut unlisted crowded dated; do git init -q $name; done
        cp /bin/true shut/.git/hooks/pre-commit; chmod 100 shut/.git/hooks/pre-commit
        {hook("unlisted/.git/hooks/pre-commit")}; chmod 100 unlisted/.git/hooks
        (cd crowded/.git/hooks; seq -f %g.sample 1000 | xargs touch; {hook("pre-commit")})
        cd dated/.git/hooks; printf '. a' > pre-commit; chmod +x pre-commit; touch -d @946684802 pre-commit"""

    record = seat_runs(machine, script)

    assert [name for name in ("shut", "unlisted", "crowded", "dated") if runs_a_hook(machine, name)] == []
    assert {"shut", "unlisted", "crowded"} <= {path.split("/.git/")[0].split("/")[-1] for path in record["changed"]}


def runs_a_hook(machine, name):
    done = machine.run("git", "hook", "run", "pre-commit", cwd=machine.path(name), status=None)
    return "cannot find a hook" not in done.stderr


def test_work_in_a_worktree_under_a_hidden_name_outlasts_the_layers_caches(machine):
    """OpenCode makes its worktrees in this way."""
    sh(machine, "git commit -q --allow-empty -m First")
    tree = "~/.local/share/tool/worktree/y"

    seat_runs(machine, f"git worktree add -q --no-checkout {tree}; echo first > {tree}/draft")
    idle = seat_runs(machine, f"test -f {tree}/draft")
    seat_runs(machine, f"echo second >> {tree}/draft")
    machine.acompose("gc", "--drop-layer")

    drafts = machine.state.glob(f"seats/*/worktrees{machine.path(tree)}/draft")
    assert sorted(draft.read_text() for draft in drafts) == ["first\n", "first\nsecond\n"]
    assert "saved_files" not in idle


def test_a_worktree_that_no_hook_refused_is_named_at_exit(machine):
    sh(machine, "git commit -q --allow-empty -m First; git worktree add -q ../old; rm -r ../old")
    script = """git config core.hooksPath .husky; git worktree add -q ../x; git -C ../x commit -qm X --allow-empty
        git worktree add -q --no-checkout ~/.trees/y; git worktree add -q inside; git worktree add -q /tmp/now"""

    record = seat_runs(machine, script)

    assert record["lost_worktrees"] == sorted([str(machine.path("~/.trees/y")), str(machine.path("~/x")), "/tmp/now"])
    (notice,) = machine.state.glob("cards/*.notice")
    assert "left a worktree in its own home" in notice.read_text()
    assert sh(machine, "git worktree prune; git checkout -q x; git log -1 --format=%s") == "X\n"
