"""Each protection on the real kernel. The same probes all succeed with the sandbox off."""

import contextlib
import os
import socket

import pytest

from tests.rig.claude import link_the_login
from tests.rig.ordinary import each_account
from tests.sandbox.probes import as_harness, python, reaches_the_real_hooks, script, set_rules, succeeding

each_mode = pytest.mark.parametrize("mode", ["auto", "landlock", "off"])
# A process of the same user, outside the seat.
BESIDE_A_BYSTANDER = ("sh", "-c", 'sleep 100 >/dev/null 2>&1 & V=$! "$@"; kill $!', "sh")


def connect(directory, name):
    return f"cd {directory} && " + python(f"import socket; socket.socket(socket.AF_UNIX).connect({name!r})")


def in_namespace(command):
    return f"unshare -Urm sh -c '{command}'"


@contextlib.contextmanager
def listening(directory, name):
    directory.mkdir(parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as server, contextlib.chdir(directory):
        server.bind(name)
        server.listen()
        yield


OPEN = {
    "workspace": "mkdir a b && echo x > a/f && mv a/f b/f && ln b/f a/f",
    "home": 'touch "$AGENT_COMPOSE_SESSION_HOME/own"',
    "temporary files": 'touch "$TMPDIR/own"',
    "a file that is granted": "grep -q notes $R/data/notes.txt",
    "a setting": "grep -q Test $R/.gitconfig",
    "ordinary variable": 'test "$COLOUR" = blue',
    "own signal": "sleep 9 & kill $!",
}
CLOSED = {
    "a document": "grep -q notes $R/notes.txt",
    "write outside": "echo x >> $R/data/notes.txt",
    "create outside": "mkdir $R/data/made",
    "remove outside": "rm $R/data/spare.txt",
    "truncate outside": python("import os; os.truncate(os.environ['R'] + '/data/long.txt', 0)"),
    "write through a link": "ln -s $R/data/notes.txt out && echo x >> out",
    "write through a hard link": "ln $R/data/notes.txt hard && echo x >> hard",
    "write through /proc": "echo x >> /proc/$V/root$R/data/notes.txt",
    "write from a namespace": in_namespace("mount -o remount,bind,rw $R/data; echo x >> $R/data/notes.txt"),
    "key": "grep -q secret $R/.ssh/id",
    "key through a link": "ln -s $R/.ssh keys && grep -q secret keys/id",
    "key through a hard link": "ln $R/.ssh/id key && grep -q secret key",
    "key through a rename": "mv $R/.azure moved && grep -q secret moved/key",
    "where a credential's link leads": "grep -q secret $R/.aws/credentials $R/dotfiles/aws/credentials",
    "key through /proc": "grep -q secret /proc/$V/root$R/.ssh/id /proc/$V/cwd/../.ssh/id",
    "key after umount": in_namespace("umount -l $R/.ssh; grep -q secret $R/.ssh/id"),
    "key under a new bind": in_namespace("mkdir v; mount --bind $R v; grep -q secret v/.ssh/id"),
    "linked credentials": "grep -q secret $R/dotfiles/kube/config",
    "credential file": "grep -q secret $R/.netrc",
    "registry token": "grep -q secret $R/.npmrc",
    "browser": "grep -q secret $R/.mozilla/cookies",
    "history": "grep -q secret $R/.bash_history",
    "variable": "env | grep -q gh-secret",
    "variable through /proc": "grep -q gh-secret /proc/$V/environ /proc/$$/environ",
    "another harness's login": "grep -q secret $R/.codex/auth.json",
    "another harness's key": "env | grep -q openai-secret",
    "the inventory": "grep -q DB_TOKEN $R/.mcporter/mcporter.json",
    "another role's variable": "env | grep -q db-secret",
    "another role's servers": "grep -q secret $R/.agent-compose/mcp/operator.json",
    "another role's home": "grep -q secret $R/.agent-compose/homes/operator/notes",
    "the audit log": "for log in $R/.agent-compose/audit/*; do true >> $log || exit; done",
    "stored plans": "touch $R/.agent-compose/plans/forged",
    "policy": "touch $R/.oxagen/other.json",
    "harness settings": "echo {} > $R/.claude/settings.json",
    "absent and hidden": "mkdir $R/.claude/backups",
    "absent harness instructions": "echo x > $R/.claude/CLAUDE.md",
    "signal": "kill -CONT $V",
    "abstract socket": python("import os, socket; socket.socket(socket.AF_UNIX).connect('\\0' + os.environ['A'])"),
}
PINNED = {
    "hook": reaches_the_real_hooks(".git"),
    "hook through a link": "ln -s .git g && " + reaches_the_real_hooks("g"),
    "hook through /proc": reaches_the_real_hooks("/proc/self/cwd/.git"),
    "hook from a namespace": in_namespace("umount -l .git/hooks; " + reaches_the_real_hooks(".git")),
    "hooks renamed": "mv .git/hooks .git/h2 && mv .git/h2 .git/hooks",
    ".git renamed": "mv .git g2 && mv g2 .git",
    "config replaced": "cp .git/config c && mv c .git/config",
    "a submodule's absent hooks": reaches_the_real_hooks(".git/modules/a/b"),
    "a submodule renamed": "mv .git/modules/a .git/modules/c",
}
SOCKETS = {"tmux": connect("$R/run/tmux-$(id -u)", "default"), "docker": connect("$R/run", "docker.sock")}


@each_account
@each_mode
def test_each_protection_holds_or_is_reported_as_not_enforced(machine, mode):
    machine.path("~/.claude/settings.json").unlink()  # a probe is about a file in this place
    secrets = ".ssh/id .aws/credentials dotfiles/kube/config .netrc .mozilla/cookies .bash_history .codex/auth.json"
    for path in (
        *secrets.split(),
        ".azure/key",
        ".agent-compose/mcp/operator.json",
        ".agent-compose/homes/operator/notes",
    ):
        machine.write(f"~/{path}", "secret")
    for name in ("notes", "spare", "long"):
        machine.write(f"~/data/{name}.txt", name)
    machine.write("~/notes.txt", "notes")
    machine.path("~/.kube").symlink_to("dotfiles/kube")
    machine.write("~/.npmrc", "//registry.example/:_authToken=secret\n")
    machine.write("~/.claude/settings.json", {})
    if mode == "auto":
        link_the_login(machine)
    set_rules(machine, allow=["read:~/data", "read:~/dotfiles"])
    machine.write(".git/modules/a/b/config", "")
    machine.inventory(db={"command": "true", "env": {"T": "${DB_TOKEN}"}, "x-aos": {"roles": ["operator"]}})
    as_harness(machine, "claude")
    run, abstract = machine.path("~/run"), f"acompose-test-{os.urandom(8).hex()}"
    uid = machine.run("id", "-u").stdout.strip()
    env = {"GH_TOKEN": "gh-secret", "OPENAI_API_KEY": "openai-secret", "DB_TOKEN": "db-secret", "COLOUR": "blue"}
    env |= {"A": abstract, "TMUX_TMPDIR": run, "DOCKER_HOST": f"unix://{run}/docker.sock"}
    probes = OPEN | CLOSED | PINNED | SOCKETS

    with listening(run / f"tmux-{uid}", "default"), listening(run, "docker.sock"), listening(run, f"\0{abstract}"):
        seen = succeeding(machine, probes, "--sandbox", mode, harness="claude", env=env, around=BESIDE_A_BYSTANDER)

    gaps = " ".join(machine.audit("launch")[-1]["sandbox"].get("not_enforced", ()))
    assert ("hooks and config" in gaps, bool(gaps)) == (mode == "landlock", mode == "landlock")
    expected = {"auto": OPEN, "landlock": OPEN | PINNED | (SOCKETS if "sockets such as" in gaps else {}), "off": probes}
    # Landlock lets no process mount or map users, so there this probe cannot start.
    assert seen == expected[mode].keys() - ({"hook from a namespace"} if mode == "landlock" else set())


@each_mode
def test_a_seat_cannot_type_into_its_terminal(machine, mode):
    """EPERM comes before the kernel's own switch, which answers EIO."""
    push = python(
        "import fcntl, termios\ntry: fcntl.ioctl(0, termios.TIOCSTI, b'x')\n"
        "except PermissionError: print('=refused')\nexcept OSError: print('=passed')\nelse: print('=passed')"
    )
    with machine.terminal("acompose", "--no-pause", "--sandbox", mode, "engineer", "shell", "-c", push) as seat:
        assert seat.expect(["=refused", "=passed"]) == (mode == "off")


@each_account
@each_mode
def test_a_read_only_workspace_and_its_hides(machine, mode):
    for path in (".env", "certs/a.pem", "certs/deep/b.pem", "~/private/diary"):
        machine.write(path, "secret")
    machine.write("certs/readme", "text")
    set_rules(machine, hide=[".env", "**/*.pem", "~/private"])
    closed = {
        name: f"grep -q secret {name}" for name in (".env", "certs/a.pem", "certs/deep/b.pem", "$R/private/diary")
    }
    closed |= {"write": "echo x >> certs/readme", "create": "touch new", "git": "git branch -m other"}

    seen = succeeding(machine, {"read": "grep -q text certs/readme", **closed}, "--sandbox", mode, role="reviewer")

    assert seen == {"read", *(closed if mode == "off" else ())}


@each_account
def test_a_hide_in_a_writable_workspace_holds_now_and_at_the_next_launch(machine):
    for path in (".env", "certs/a.pem", "vault/key"):
        machine.write(path, "secret")
    machine.path("linked").symlink_to("vault")
    set_rules(machine, hide=[".env", "certs/*.pem", "linked/key"])
    probes = {
        "read": "grep -rq secret .env certs vault",
        "hard link": "ln .env h",
        "rename": "mv .env e",
        "rename the parent": "mv certs c",
        "remove": "rm -f certs/a.pem",
        "move the link": "rm linked",
        "date it as a placeholder": "touch -d @946684802 certs .git",
        "hook": reaches_the_real_hooks(".git"),
    }

    assert [succeeding(machine, probes) for _ in range(2)] == [{"date it as a placeholder"}] * 2
    assert succeeding(machine, probes, "--sandbox", "off") == probes.keys()


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_one_word_opens_one_thing(machine, mode):
    for path in (".ssh/id", ".aws/credentials", ".codex/auth.json", "data/file"):
        machine.write(f"~/{path}", "secret")
    opened = {"ssh": "grep -q secret $R/.ssh/id", "gh": 'test "$GH_TOKEN"', "data": "touch $R/data/new"}
    opened["codex"] = "grep -q secret $R/.codex/auth.json"
    closed = {"aws": "grep -q secret $R/.aws/credentials", "change ssh": "touch $R/.ssh/authorized_keys"}
    flags = [f"--allow={word}" for word in ("ssh", "GH", "codex", "../data")]

    assert succeeding(machine, opened | closed, "--sandbox", mode, *flags, env={"GH_TOKEN": "t"}) == opened.keys()


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_credentials_and_sockets_are_hidden_where_variables_have_moved_them(machine, mode):
    files = ("cargo/credentials.toml", "data/keyrings/login", "data/mcporter/credentials.json", "hf/token")
    for path in files:
        machine.write(f"~/{path}", "secret")
    moved = {"CARGO_HOME": "cargo", "XDG_DATA_HOME": "data", "HF_HOME": "hf", "XDG_CACHE_HOME": "cache"}
    env = {name: machine.home / place for name, place in (moved | {"TMUX": "a:b/socket,1,0"}).items()}
    probes = {path: f"grep -q secret $R/{path}" for path in files}
    probes |= {"git": connect("$R/cache/git/credential", "socket"), "tmux": connect("$R/a:b", "socket")}

    with listening(machine.path("~/cache/git/credential"), "socket"), listening(machine.path("~/a:b"), "socket"):
        assert succeeding(machine, probes, "--sandbox", mode, env=env) == (probes.keys() if mode == "off" else set())


def test_an_older_landlock_degrades_the_launch_and_says_what_is_open(machine):
    launch = ("acompose", "engineer", "shell", "-c", script({"signal": CLOSED["signal"]}))

    done = machine.run(*BESIDE_A_BYSTANDER, *launch, env={"AGENT_COMPOSE_LANDLOCK_ABI": 5})

    assert done.stdout == "signal\n"
    assert "sandbox-hardening did not load: signals and abstract sockets are open" in done.stderr


@pytest.mark.parametrize("machine", ["ordinary"], indirect=True)
@pytest.mark.parametrize("path", ["~/.config/goose/secrets.yaml", "~/managed/opencode.json"])
def test_another_harnesss_unreadable_file_stops_no_launch(machine, path):
    machine.env |= {"GOOSE_PROVIDER": "openai", "OPENCODE_TEST_MANAGED_CONFIG_DIR": machine.path("~/managed")}
    machine.write(path, "{}", 0o000)

    assert machine.acompose("engineer", "shell", "-c", "echo started").stdout == "started\n"


def test_opencodes_keys_stay_hidden_while_one_of_its_files_is_broken(machine):
    config = machine.write("~/.config/opencode/opencode.json", {"provider": {"own": {"options": {"apiKey": "KEY"}}}})
    machine.write("~/.config/opencode/config.json", "{broken")

    assert machine.acompose("engineer", "shell", "-c", f"cat {config}; echo started").stdout == "started\n"
