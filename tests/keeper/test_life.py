import os
import shutil
import signal
import sys

import psutil
import pytest

from supervisor.sandbox.bubblewrap.entry import Holder
from tests.rig.claude import link_the_login
from tests.rig.machine import eventually
from tests.rig.ordinary import each_account
from tests.sandbox.probes import as_harness

KERNEL_TELLS_STATUS = tuple(map(int, os.uname().release.split("-")[0].split(".")[:2])) >= (6, 15)


def idle_python_bytes(machine):
    code = "import os; print(int(open('/proc/self/statm').read().split()[1]) * os.sysconf('SC_PAGE_SIZE'))"
    return int(machine.run(sys.executable, "-Ic", code).stdout)


def names(machine):
    places = (machine.project, machine.state / "seats", machine.root / "tmp")
    return {path for place in places for path in place.rglob("*")}


@pytest.mark.parametrize(("ending", "code", "number"), [("exit 7", 7, None), ("kill -TERM $$", None, 15)])
def test_the_exit_record_has_the_status_and_the_code_that_was_planted(machine, ending, code, number):
    plant = "git init -q sub; echo x > notes; echo '{\"a\": 1}' > .mcp.json; touch -d @946684802 .mcp.json"

    machine.acompose("engineer", "shell", "-c", f"{plant}; {ending}", status=None)

    record = machine.ended()
    assert (record["exit_code"], record["signal"]) == ((code, number) if KERNEL_TELLS_STATUS else (None, None))
    assert record["changed"] == [str(machine.path(".mcp.json"))]


def test_the_exit_record_names_hooks_that_no_diff_shows_whatever_else_looks_like_a_repository(machine):
    planted = [".git/rebase-merge/git-rebase-todo", ".git/remotes/origin", ".husky/_/h", "objects/githooks/pre-push"]
    harmless = ["HEAD", "node_modules/a/pre-commit"]
    script = 'for file; do mkdir -p "$(dirname "$file")"; echo x > "$file"; done'

    machine.acompose("engineer", "shell", "-c", script, "sh", *planted, *harmless)

    named = [path.partition(".removed-")[0] for path in machine.ended()["changed"]]
    assert named == [str(machine.path(name)) for name in planted] and not machine.path(".git/remotes/origin").exists()


def test_the_exit_record_of_a_linked_worktree_names_the_hooks_that_landlock_leaves_open(machine):
    machine.run("sh", "-c", "git commit --allow-empty -m first; git worktree add ../linked")
    hook = machine.path(".git/hooks/pre-commit")

    machine.acompose("--sandbox=landlock", "engineer", "shell", "-c", f"echo x > {hook}", cwd=machine.path("~/linked"))

    assert machine.ended()["awaiting_trust"] == [str(hook)] and not hook.exists()


@each_account
def test_a_substitution_returns_with_the_harness_and_what_it_left_running_is_ended(machine):
    launch = "acompose engineer shell -c 'setsid sleep 300 >/dev/null 2>&1 & echo done'"

    assert machine.run("sh", "-c", f'echo "$({launch})"', timeout=100).stdout == "done\n"
    assert machine.ended()["ended_processes"] == 1


@each_account
@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_nothing_outlives_two_seats_even_if_one_is_killed(machine, seat, mode):
    before = names(machine)
    first, second = seat("--sandbox", mode), seat("--sandbox", mode)
    assert first.can('mkdir -p "$TMPDIR/a/b" && chmod 0 "$TMPDIR/a"')
    assert second.can('test -z "$(git status --porcelain)" && test ! -e "$TMPDIR/a"')
    keepers = eventually(lambda: found if len(found := first.keepers()) == 4 else None)  # each has a standby
    assert max(keeper.memory_info().rss for keeper in keepers) < 1.5 * idle_python_bytes(machine)

    os.kill(first.record["pid"], signal.SIGKILL)
    first.end()
    assert mode == "landlock" or second.can("test -L .git/config")
    second.end()

    eventually(lambda: not second.keepers())
    assert names(machine) == before


@each_account
def test_protections_come_back_after_outside_changes(machine, seat):
    machine.write("~/.netrc", "old secret\n")
    machine.write("~/.claude/settings.json", '{"theme": "dark"}')
    link_the_login(machine)
    as_harness(machine, "claude")
    running = seat(harness="claude")

    machine.run("git", "config", "user.name", "Outside")
    machine.run(
        "sed", "-i", "s/old/new/; s/dark/light/", machine.path("~/.netrc"), machine.path("~/.claude/settings.json")
    )
    machine.write("~/.config/gh/hosts.yml", "secret")
    machine.write("~/.aws/credentials", "secret")

    eventually(lambda: not running.can("grep -qs secret $R/.netrc $R/.config/gh/hosts.yml $R/.aws/credentials"))
    eventually(lambda: running.can("test -L .git/config && git config user.name | grep -q Outside"))
    eventually(lambda: not running.can("test -w $R/.claude/settings.json"))
    assert running.can("grep -q light $R/.claude/settings.json && git config core.pager planted")
    running.end()
    assert "planted" not in machine.read(".git/config")


def test_the_keeper_follows_no_directory_that_was_swapped_for_a_link(machine, seat):
    """Another seat, which started before this submodule was there, could make this swap."""
    machine.write("~/.ssh/config", "top-secret")
    before = set(os.listdir(machine.path("~/.ssh")))
    module = machine.write(".git/modules/x/config", "").parent
    running = seat()

    module.rename(module.with_name("y"))
    module.symlink_to(machine.path("~/.ssh"))
    machine.run("git", "config", "user.name", "Outside")
    eventually(lambda: running.can("test -L .git/config && git config user.name | grep -q Outside"))

    assert not running.can("grep -rq top-secret /run/agent-compose .git/hooks .git/modules/y")
    running.end()
    assert set(os.listdir(machine.path("~/.ssh"))) == before


def test_a_failure_after_confinement_is_planned_for_by_the_keeper(machine):
    machine.write(machine.state / "audit", "in the way")
    machine.inventory()
    machine.probe("claude")

    done = machine.acompose("engineer", "claude")

    assert "audit did not load" in done.stderr
    assert "audit" in done.stdout.partition("--append-system-prompt")[2].partition('"env"')[0]
    assert "AGENT_COMPOSE_KEEPER" in done.stdout


def test_input_that_ends_at_the_pause_degrades_a_confined_launch(machine):
    with machine.terminal("acompose", "engineer", "shell", "-c", 'echo "in${AGENT_COMPOSE_KEEPER:+side}"') as terminal:
        terminal.expect("Press Enter")
        terminal.sendeof()
        terminal.expect("launch-pause did not load")
        terminal.expect("inside")


def test_a_sandbox_abandoned_at_once_leaves_no_process(tmp_path):
    base = [shutil.which("bwrap"), "--unshare-user", "--ro-bind", "/", "/", "--chdir", str(tmp_path)]

    for _ in range(5):
        holder = Holder(base, ["--", shutil.which("cat")])
        holder.release()
        os.waitpid(holder.pid, 0)

    left = [each for each in psutil.process_iter(["cmdline"]) if str(tmp_path) in (each.info["cmdline"] or ())]
    for process in left:
        process.kill()
    assert left == []


def test_a_new_worktree_is_set_aside_only_if_it_leads_to_another_repository(machine):
    machine.inventory()
    machine.run("git", "commit", "--allow-empty", "--message", "Start")
    script = "git worktree add $TMPDIR/a; git worktree add $TMPDIR/odd; echo /elsewhere > .git/worktrees/odd/commondir"

    machine.acompose("--sandbox", "landlock", "engineer", "shell", "-c", script)

    (named,) = machine.ended()["changed"]
    assert named.startswith(str(machine.path(".git/worktrees/odd/commondir.removed-")))
