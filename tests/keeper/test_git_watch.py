"""Seats' hooks and configs are kept in step with the real ones, and what a seat plants is set aside."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.git_layouts import use_git_with_reftables
from tests.rig.machine import eventually

PASSWORD = "hunter2secret"
URL = f"https://me:{PASSWORD}@git.invalid/app.git"
EMBED = "git init -q sub; git -C sub commit -q --allow-empty -m Sub; git add sub 2>/dev/null"
PLANT = 'git -C {} config core.fsmonitor "touch $HOME/ran; false"'


@pytest.fixture
def shell(machine):
    def run(script, **options):
        return machine.run("sh", "-ec", script, **options).stdout

    run("git commit -q --allow-empty -m First")
    return run


def run_seat(machine, script, *flags, role="engineer", **options):
    done = machine.acompose(*flags, role, "shell", "-ec", script, **options)
    return done.stdout, machine.ended()


def hook(path):
    return f"printf '#!/bin/sh\\necho planted\\n' > {path}; chmod +x {path}"


def test_a_full_disk_leaves_the_real_config_whole_and_the_setting_arrives_once_there_is_room(machine):
    """The config ends four bytes short of a page, so the first write is a short one."""
    script = """
        git init -q; printf '#%*s\\n' $((4090 - $(wc -c < .git/config))) . >> .git/config; cp .git/config ../before
        mkfifo ../go ../done
        acompose engineer shell -c 'cat /dev/zero > big; git config branch.main.merge refs/heads/main; echo; read go' \\
            < ../go > ../done &
        exec 3> ../go 4< ../done; read line <&4
        git config --list >/dev/null; cmp -n 4092 .git/config ../before
        rm big; until git config branch.main.merge; do sleep .05; done
        echo >&3; wait
    """
    disk = machine.path("~/disk")
    disk.mkdir()
    small = ["--unshare-user", "--dev-bind", "/", "/", "--size", str(1 << 20), "--tmpfs", disk, "--chdir", disk]

    assert machine.run(shutil.which("bwrap"), *small, "sh", "-ec", script, timeout=60).stdout == "refs/heads/main\n"


def test_seats_that_change_settings_at_once_lose_none(machine, seat):
    """git refuses while its lock is taken, here as outside, so each command is repeated until git accepts it."""
    seats = [seat() for _ in range(3)]
    script = "for n in $(seq 30); do until git config branch.s{}-$n.merge refs/heads/x; do :; done; done"

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda number: seats[number].can(script.format(number)), range(3)))
    for each in seats:
        each.end()

    assert len(machine.run("git", "config", "--get-regexp", r"^branch\.s").stdout.splitlines()) == 90


def test_a_setting_that_a_lock_kept_out_arrives_with_the_next_seat(machine, seat):
    running = seat()
    lock = machine.write(".git/config.lock", "")
    assert running.can("git config branch.main.merge refs/heads/main")
    running.end()

    lock.unlink()
    seat().end()

    assert machine.run("git", "config", "branch.main.merge").stdout == "refs/heads/main\n"


def test_the_users_changes_reach_a_running_seat_and_take_nothing_of_its_own(machine, shell, seat):
    running = seat()
    assert running.can(f"git config alias.ours '!true'; git config alias.both '!seat'; {hook('.git/hooks/pre-push')}")

    shell("git config alias.both '!user'; rm -r .git/hooks; mkdir -p .git/hooks; echo mine > .git/hooks/post-merge")

    users = "git config alias.both | grep user && grep mine .git/hooks/post-merge"
    eventually(lambda: running.can(f"git ours && test -x .git/hooks/pre-push && {users}"))
    waiting = running.end()["awaiting_trust"]
    assert waiting == [f"{machine.project}/.git/{name}" for name in ("config: alias.ours", "hooks/pre-push")]
    assert shell("git config --local --get-regexp alias; ls .git/hooks").split() == [
        "alias.both",
        "!user",
        "post-merge",
    ]


def test_trust_shows_what_waits_and_approves_or_discards_it(machine, shell):
    shell(f"{hook('.git/hooks/pre-rebase')}")
    run_seat(machine, f"{hook('.git/hooks/pre-push')}; rm .git/hooks/pre-rebase; git config core.pager 'a\033[2K\rb'")

    shown = machine.acompose("trust", status=1).stdout
    assert [line.strip() for line in shown.splitlines()] == [
        "git in ~/project/.git:",
        r"config: core.pager = a\x1b[2K\rb",
        "hooks/pre-push:",
        "| #!/bin/sh",
        "| echo planted",
        "hooks/pre-rebase is removed",
    ]
    with machine.terminal("acompose", "trust") as asking:
        asking.expect("Trust this content")
        run_seat(machine, "echo later >> .git/hooks/pre-push")
        asking.sendline("y")
        asking.expect("Trusted")
    assert "later" not in machine.read(".git/hooks/pre-push") and not machine.path(".git/hooks/pre-rebase").exists()

    machine.acompose("trust", "--discard")
    assert "later" not in run_seat(machine, "cat .git/hooks/pre-push")[0]
    assert machine.json("trust", "--json") == []


def test_a_seat_that_wipes_the_git_directory_takes_no_hook_from_later_ones(machine, shell):
    shell(f"{hook('.git/hooks/pre-push')}; cp -a .git ../saved")

    run_seat(machine, "rm -rf .git 2>/dev/null || true")
    shell("cp -a ../saved/. .git")

    assert run_seat(machine, "git hook run pre-push 2>&1")[0] == "planted\n"


def test_git_init_in_a_seat_leaves_file_modes_tracked(machine, shell, seat):
    running = seat()

    assert running.can("git init")

    eventually(lambda: running.can("git config core.filemode | grep true"))
    running.end()
    assert shell("git config core.filemode") == "true\n"


def test_a_command_in_an_embedded_repository_is_set_aside_while_the_seat_runs_and_holds_there(machine, shell, seat):
    running = seat()

    assert running.can(f"{EMBED}; {PLANT.format('sub')}")

    eventually(lambda: "fsmonitor" not in machine.read("sub/.git/config"))
    shell("git status")
    assert not machine.path("~/ran").exists()
    eventually(lambda: running.can("git -C sub config core.fsmonitor"))
    assert running.end()["awaiting_trust"] == [f"{machine.project}/sub/.git/config: core.fsmonitor"]
    machine.acompose("trust", "--yes")
    shell("git status")
    assert machine.path("~/ran").exists()


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_commands_are_set_aside_in_every_repository_and_the_users_own_stay(machine, shell, mode):
    shell(f"""git init -q vendor/own; cd vendor/own; git config alias.mine '!true'; git config core.pager less
        {hook(".git/hooks/pre-rebase")}; cd ../..; git worktree add -q trees/a; git config extensions.worktreeConfig 1
        mkdir -p docs/x; printf '[core]\\nfsmonitor = "touch ~/ran; false"\\n' > docs/x/config""")
    script = f"""{EMBED}; {PLANT.format(".")}; {PLANT.format("vendor/own")}; git -C vendor/own config core.pager more
        git -C trees/a config --worktree core.sshCommand x
        git init -q --bare deep/er/bare.git; {hook("deep/er/bare.git/hooks/update")}; chmod 100 deep
        git clone -q . clone; git -C clone remote set-url origin https://git.invalid/x
        ln -sf /dev/zero clone/.git/config.worktree
        cp -r sub/.git/HEAD sub/.git/objects sub/.git/refs docs/x; rm -rf sub/.git; echo gitdir: ../docs/x > sub/.git
        mkdir -p .venv/lib/site-packages; touch .venv/lib/site-packages/a.pth .envrc; echo '*' >> .git/info/exclude"""

    _, record = run_seat(machine, script, "--sandbox", mode)

    assert sorted(name.removeprefix(f"{machine.project}/") for name in record["awaiting_trust"]) == [
        ".git/config: core.fsmonitor",
        ".git/worktrees/a/config.worktree: core.sshCommand",
        "deep/er/bare.git/hooks/update",
        "docs/x/config: core.fsmonitor",
        "vendor/own/.git/config: core.fsmonitor",
        "vendor/own/.git/config: core.pager",
    ]
    changed = [re.sub(rf"^{machine.project}/|-\d+$", "", path) for path in record["changed"]]
    assert changed == [".envrc", ".venv/lib/site-packages/a.pth", "clone/.git/config.worktree.removed"]
    kept = "git status >/dev/null; git -C clone remote get-url origin; cd vendor/own; git mine; git config core.pager"
    assert shell(f"{kept}; git status >/dev/null; ls .git/hooks/pre-rebase").split()[:2] == [
        "https://git.invalid/x",
        "less",
    ]
    assert not machine.path("~/ran").exists() and not machine.path("deep/er/bare.git/hooks/update").exists()


def test_the_url_of_a_submodule_that_a_seat_added_waits_and_holds_for_later_seats(machine, shell):
    shell("git clone -q . ../library")
    mirror = "-c protocol.file.allow=always -c url.$HOME/.insteadOf=https://git.invalid/"

    run_seat(machine, f"git {mirror} submodule -q add https://git.invalid/library lib", "--allow=read:~/library")

    assert "git.invalid" not in shell("git config --list; git -C lib config --list")
    assert shell("git submodule status").startswith(" ")
    assert run_seat(machine, "git -C lib remote get-url origin")[0] == "https://git.invalid/library\n"
    machine.acompose("trust", "--yes")
    assert shell("git config submodule.lib.url; git -C lib remote get-url origin").count("git.invalid") == 2


def test_a_pointer_to_a_repository_in_the_seats_own_files_is_set_aside(machine, shell):
    script = (
        f"{EMBED}; mv sub/.git /tmp/g; echo gitdir: {machine.state}/seats/$AGENT_COMPOSE_LAUNCH_ID/tmp/g > sub/.git"
    )

    _, record = run_seat(machine, script)

    assert "/sub/.git.removed-" in record["changed"][0] and not machine.path("sub/.git").exists()


def test_pruning_in_a_seat_spares_a_worktree_that_the_user_has_made_since_the_launch(machine, shell, seat):
    running = seat()

    shell("git worktree add -q ~/trees/later; echo private > ~/trees/later/notes")

    eventually(lambda: running.can("test -f ~/trees/later/.git"))
    assert running.can("git worktree prune && git gc -q && ! test -e ~/trees/later/notes")
    assert "saved_files" not in running.end()
    assert shell("git -C ~/trees/later status --short") == "?? notes\n"


@pytest.mark.parametrize("new_git", [False, True])
def test_a_worktree_in_the_private_home_is_refused_with_what_to_do(machine, shell, new_git):
    if new_git:
        use_git_with_reftables(machine)
    script = """for place in ../x ~/trees/y inside /tmp/now; do git worktree add -q $place 2>&1 || echo refused; done
        git worktree remove /tmp/now; test ! -e ../x"""

    said, record = run_seat(machine, script)

    assert said.count("refused") == said.count("Make it inside the workspace") == 2
    assert shell("ls .git/worktrees; git worktree prune -v 2>&1") == "inside\n" and "awaiting_trust" not in record


@pytest.fixture
def with_logins(machine, shell):
    shell(f"""git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library lib
        git remote add origin {URL}; git -C lib remote set-url origin {URL}; git config include.path more
        git config http.extraHeader 'Authorization: Bearer {PASSWORD}'; git config -f .git/more github.token {PASSWORD}
        git config -f .git/more user.name Included; echo "$(git rev-parse HEAD)\t\t{URL}" > .git/FETCH_HEAD""")


@pytest.mark.parametrize("role", ["engineer", "reviewer"])
def test_a_seat_finds_no_login_of_the_repositorys(machine, with_logins, role):
    script = f"! grep -Rs {PASSWORD} . {machine.state}; git remote get-url origin; git config user.name"

    done = machine.acompose(role, "shell", "-ec", script.replace(PASSWORD, f"{PASSWORD[:-1]}[t]"))

    assert (done.stdout, done.stderr) == ("https://git.invalid/app.git\nIncluded\n", "")


@pytest.mark.parametrize("role", ["engineer", "reviewer"])
def test_a_seat_finds_no_login_of_a_clone_deep_in_the_workspace(machine, shell, role):
    shell(f"echo vendor > .gitignore; git init -q vendor/a/lib; git -C vendor/a/lib remote add origin {URL}")
    script = f"grep -Rs '{PASSWORD[:-1]}[t]' .; git -C vendor/a/lib remote get-url origin"

    done = machine.acompose(role, "shell", "-c", script)

    assert (done.stdout, done.stderr) == ("https://git.invalid/app.git\n", "")
    assert shell("git -C vendor/a/lib remote get-url origin").strip() == URL


@pytest.mark.parametrize("role", ["engineer", "reviewer"])
def test_a_clone_that_is_added_after_a_launch_keeps_its_login_from_the_next(machine, shell, role):
    def launch():
        done = machine.acompose(role, "shell", "-c", f"grep -Rs '{PASSWORD[:-1]}[t]' vendor; true")
        machine.ended()
        return done.stdout, machine.audit("launch")[-1]["warm"]

    shell("mkdir -p vendor/old/deep/er gone; cd vendor; seq 600 | xargs mkdir")
    launch()
    shell("rmdir gone; mkdir -p vendor/new/plain; touch vendor/old/file")
    assert launch() == ("", True)

    for clone in ("vendor/new/plain/lib", "vendor/old/deep/er"):
        shell(f"git init -q {clone}; git -C {clone} remote add origin {URL}")
        assert launch() == ("", False)


def test_a_seats_changes_lose_no_login_and_a_grant_shows_them(machine, shell, with_logins):
    script = """git remote rename origin up; git config --add http.extraHeader 'X-Team: a'; git fetch -q . HEAD
        git -C lib remote set-url origin git@git.invalid:app
        git config url.https://seat:another2secret@other.invalid/.insteadOf other:"""
    assert "2secret" not in str(run_seat(machine, script)[1])
    assert shell("git remote get-url up; git -C lib remote get-url origin").split() == [URL, URL]

    assert "2secret" not in machine.acompose("trust", "--yes").stdout

    asking = "git remote get-url up; git config --get-all http.extraHeader | sort; git config github.token"
    whole = [URL, f"Authorization: Bearer {PASSWORD}", "X-Team: a", PASSWORD]
    assert shell(asking).splitlines() == whole
    assert run_seat(machine, asking, "--allow=git-credentials")[0].splitlines() == whole


def test_a_running_reviewer_that_is_granted_the_workspace_gets_the_same_rules(machine, with_logins):
    with machine.terminal("acompose", "--no-pause", "reviewer", "shell", "-c", "echo UP; exec sh") as tty:
        tty.expect("UP")
        eventually(lambda: machine.acompose("allow", ".", status=None).returncode == 0)
        tty.sendline(f"cd $PWD; git config alias.a b; {EMBED}; {PLANT.format('sub')}; git remote get-url origin; exit")
        tty.expect("https://git.invalid/app.git")
        tty.read()

    waiting = [name.removeprefix(f"{machine.project}/") for name in machine.ended()["awaiting_trust"]]
    assert waiting == [".git/config: alias.a", "sub/.git/config: core.fsmonitor"]


def test_without_mounts_the_launch_names_each_file_with_a_login(machine, with_logins):
    said = machine.acompose("--sandbox=landlock", "engineer", "shell", "-c", "true").stderr

    named = re.findall(rf"{machine.project}/.git/(\S+) holds a password", said)
    assert sorted(named) == ["FETCH_HEAD", "config", "modules/lib/config", "more"]


def test_gc_forgets_a_repository_that_has_long_been_gone(machine, shell):
    run_seat(machine, "git init -q gone; git -C gone config alias.a b; git config alias.a b")
    shell("rm -rf gone; touch -d '40 days ago' ~/.agent-compose/secrets/git/*")

    removed = machine.json("gc", "--json")["removed"]

    assert len([path for path in removed if "/secrets/git/" in path]) == 1
    assert [each["path"] for each in machine.json("trust", "--json")] == [f"{machine.project}/.git"]


def test_why_says_what_becomes_of_gits_writes(machine):
    assert "acompose trust" in machine.acompose("why", ".git/config", "--role=engineer").stdout
    assert "copied (" in run_seat(machine, "acompose why .git/config")[0]
    assert "set aside" in machine.acompose("why", ".git/config", "--role=engineer", "--sandbox=landlock").stdout
