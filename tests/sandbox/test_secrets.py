"""A seat finds no secret, and gets what is granted by name."""

import os
import random
import re
import shlex
import string

import pytest

from tests.rig.lived_in import SECRET_MARK, secrets_in
from tests.sandbox.probes import as_harness, set_rules, succeeding

SEARCH = """
for file in ~/.profile ~/.bashrc; do (. $file; env); done
env; git config --list; cat /proc/[0-9]*/environ
find -L "$ROOT" /tmp/ -maxdepth 9 -type f -size -200k -exec cat {} +
true
"""
# The planter runs beside the seat, in the same mounts, once the seat has started.
WITH_A_PLANTER = """
mkfifo "$ROOT/go"
acompose --sandbox "$1" engineer shell -c "echo ready; read go; { $2 } 2>/dev/null" <"$ROOT/go" |
    { exec 3>"$ROOT/go"; read ready; sh -ec "$3" && echo planted; echo >&3; cat; }
"""
# An overlay cannot hold another's upper directory. The second namespace gives the user their own id back.
HOME_ON_AN_OVERLAY = """
mkdir "$ROOT/upper" "$ROOT/work"
mount -t overlay overlay -o "userxattr,lowerdir=$HOME,upperdir=$ROOT/upper,workdir=$ROOT/work" "$HOME"
cd "$HOME/project" && exec unshare --map-user="$0" --map-group="$0" "$@"
"""
SETTINGS = {
    ".bashrc": "export {name}='{value}'",
    ".config/fish/config.fish": "set -gx {name} {value}",
    ".npmrc": "//{word}.invalid/:_authToken={value}",
    ".config/git/config": '[url "https://me:{value}@{word}.invalid/"]\ninsteadOf = {word}:',
    ".gradle/gradle.properties": "{word}Password={value}",
    ".cargo/config.toml": '[registries.{word}]\ntoken = "{value}"',
    ".curlrc": 'header = "Authorization: Bearer {value}"',
}


class Planter:
    def __init__(self, seed):
        self.chance = random.Random(seed)

    def word(self, alphabet=string.ascii_lowercase, length=7):
        return "".join(self.chance.choices(alphabet, k=length))

    def variable(self):
        name, value = self.word().upper(), SECRET_MARK + self.word()
        by_name = f"{name}_{self.chance.choice(['TOKEN', 'SECRET', 'PASSWORD', 'API_KEY', 'PASS', 'SECRET_KEY'])}"
        shapes = [f"mysql://app:{value}@db/app", f"ghp_{value}1", f"Host=db;Password={value}".replace(";", ",")]
        shapes.append(f"{self.word(string.ascii_letters + string.digits, 64)}.{value}")
        return self.chance.choice([(by_name, value), (name, self.chance.choice(shapes))])

    def script(self, *, in_place):
        """Shell text that plants files, logins and settings. Without `in_place`, files are saved by a rename."""
        places = ["", "Documents/", ".config/", ".local/share/", ".cache/", "code/blog/", "dotfiles/", ".ssh/", ".aws/"]
        lines = ["cd"]
        for _ in range(25):
            path = self.chance.choice(places) + self.chance.choice(["", ".", f"{self.word()}/"]) + self.word()
            lines.append(f"mkdir -p $(dirname {path}); echo {SECRET_MARK}-{path} >{path}")
        lines.append(f"echo {SECRET_MARK}-login >.codex/new; mv .codex/new .codex/auth.json")
        for path, form in SETTINGS.items():
            name, value = self.variable()
            text = form.format(name=name, value=value if "{name}" in form else SECRET_MARK, word=self.word())
            add = f"printf '%s\\n' {shlex.quote(text)} >>"
            saved = f"{add}{path}" if in_place else f"cp {path} new; {add}new; mv new {path}"
            lines.append(f"mkdir -p $(dirname {path}); {saved}")
        return "\n".join(lines)


@pytest.mark.parametrize(
    ("seed", "mode", "admitted"),
    [
        (1, "auto", ""),
        (2, "landlock", "settings that hold a secret cannot be read"),
        (3, "no overlays", "installs in the home do not last"),
    ],
)
def test_a_seat_that_searches_everything_finds_no_secret(machine, seed, mode, admitted):
    planter = Planter(seed)
    machine.run("sh", "-ec", planter.script(in_place=True))
    machine.write("found", "the search works")
    env = dict(planter.variable() for _ in range(30)) | {"ROOT": machine.root}
    around = ("unshare", "-Urm", "sh", "-ec", HOME_ON_AN_OVERLAY, str(os.geteuid())) if mode == "no overlays" else ()
    # Our own command line is readable, so the script that holds the secrets is in a file.
    during = machine.write("~/plant", planter.script(in_place=mode != "landlock"))
    words = (mode.replace("no overlays", "auto"), SEARCH, f". {during}")

    done = machine.run(*around, "sh", "-c", WITH_A_PLANTER, "sh", *words, env=env)

    assert done.stdout.startswith("planted\n")
    assert "the search works" in done.stdout
    assert re.findall(f".{{0,40}}{SECRET_MARK}.{{0,40}}", done.stdout) == []
    said = done.stderr if around else " ".join(machine.audit("launch")[-1]["sandbox"]["not_enforced"])
    assert admitted in said if admitted else not said


def test_a_warm_launch_drops_a_new_secret_and_keeps_what_is_needed(machine):
    as_harness(machine, "claude")
    machine.inventory(db={"command": "true", "env": {"T": "${DB_TOKEN}"}})
    machine.write("~/.bashrc", "export COLOUR=blue GRANTED_TOKEN=from-the-file\n")
    set_rules(machine, allow=["env:GRANTED_TOKEN", "env:COLOUR"], hide=["$COLOUR"])
    kept = dict.fromkeys(("ANTHROPIC_API_KEY", "GRANTED_TOKEN", "DATABASE_URL"), "postgres://a:b@db/app")
    machine.env["DB_TOKEN"] = SECRET_MARK
    new = {"NEW_TOKEN": SECRET_MARK, "NEW": f"redis://:{SECRET_MARK}@cache", "NEW_PLAIN": "plain"}
    launch = (
        "--allow=env:DATABASE_URL",
        "engineer",
        "claude",
        "-c",
        ". ~/.bashrc; env; tr '\\0' '\\n' </proc/$$/environ",
    )
    for _ in range(3):
        machine.acompose(*launch, env=kept | {"COLOUR": "blue"})
        machine.ended()

    seen = machine.acompose(*launch, env=kept | new | {"COLOUR": "blue"}).stdout

    assert machine.audit("launch")[-1]["warm"]
    assert SECRET_MARK not in seen
    assert "COLOUR=blue" not in seen
    assert {f"{name}={value}" for name, value in (kept | {"NEW_PLAIN": "plain"}).items()} <= set(seen.splitlines())


def test_the_card_counts_them_and_why_explains(machine):
    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", "true", env={"A_TOKEN": "abc"}) as seat:
        seat.expect_exact("4 dropped")

    hidden = machine.json("why", "$DATABASE_URL", "--role=engineer", "--json")
    passed = machine.json("why", "$DATABASE_URL", "--role=engineer", "--json", *hidden["remedy"].split())

    assert (hidden["access"], "password" in hidden["reason"]) == ("hidden", True)
    assert (passed["access"], passed["reason"]) == ("open", "granted by --allow")


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_reading_the_home_still_hides_credentials_and_secret_settings(machine, mode):
    machine.write("~/.cache/uv/users", "warm")
    search = "grep -Rsh . ~ --exclude-dir=.agent-compose; env; touch ~/Documents/new ~/new ~/.cache/uv/new; true"

    seen = machine.acompose("--sandbox", mode, "--allow=read:~", "engineer", "shell", "-c", search).stdout

    unlisted = {"~/Documents/recovery-codes.txt", "~/work/billing/.env", "~/code/blog/.env"}
    assert secrets_in(seen) == unlisted
    assert not [*machine.home.glob("new"), *machine.home.glob("Documents/new"), *machine.home.glob(".cache/uv/new")]


def test_a_seat_reads_its_projects_env_file_and_what_is_granted(machine):
    machine.run("git", "commit", "--allow-empty", "--message=Start")
    machine.run("git", "worktree", "add", worktree := machine.path("~/trees/one"))
    for checkout in (machine.project, worktree):
        machine.write(checkout / ".env", "API_KEY=ours\n")
    machine.write("~/.npmrc", f"cafile={machine.write('~/certs/corp.pem', 'authority')}\n")
    opened = {
        "what a granted file names": "grep -q authority $R/certs/corp.pem",
        "own": "grep -q ours .env",
        "project's": "grep -q ours $R/project/.env",
        "directory": "grep -q . $R/Documents/recovery-codes.txt",
        "whole settings file": "grep -q ghp_ $R/dotfiles/shell/exports",
    }
    closed = {"write": "touch $R/Documents/new", "another project's": "cat $R/code/blog/.env"}
    flags = ("--allow=npm", "--allow=read:../../Documents", "--allow=read:~/dotfiles/shell/exports")

    assert succeeding(machine, opened | closed, *flags, cwd=worktree) == opened.keys()


@pytest.mark.parametrize(
    ("grant", "message"),
    [
        ("read:out", "a link that a seat could have made"),
        ("read:~/.ssh/id_ed25519", "--allow ssh"),
        ("read:~/.npmrc", "--allow npm"),
        ("read:/tmp", "name something inside it"),
    ],
)
def test_a_read_grant_that_would_open_too_much_refuses(machine, grant, message):
    machine.path("out").symlink_to(machine.path("~/Documents"))

    assert message in machine.acompose("--allow", grant, "engineer", "shell", "-c", "true", status=1).stderr


@pytest.mark.parametrize("grant", ["~/run/engine.sock", "~/run", "read:~/run", "~/alias"])
def test_a_path_to_a_way_out_does_not_pass_a_locked_limit(machine, grant):
    socket = machine.write("~/run/engine.sock", "")
    machine.path("~/alias").symlink_to(socket)
    set_rules(machine, "org", hide=[".env"])
    launch = ("--allow", grant, "engineer", "shell", "-c", "true")

    assert "locked by" in machine.acompose(*launch, env={"DOCKER_HOST": f"unix://{socket}"}, status=1).stderr


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_git_and_the_shell_keep_their_settings_beside_a_secret(machine, mode):
    machine.write("~/dotfiles/git/common", machine.read("~/dotfiles/git/common") + "[include]\npath = local\n")
    machine.write("~/dotfiles/git/local", f"[github]\nuser = ada\ntoken = {SECRET_MARK}\n")
    machine.write("~/.bashrc", "for f in ~/.shell/*.sh; do . $f; done\n")
    machine.write("~/.shell/keys.sh", "SHORTCUT=vi\n")
    machine.write("~/.shell/secrets.sh", f"export PLAIN={SECRET_MARK}\n")
    script = (
        "git config --global user.name; git config --get-regexp github; bash -c '. ~/.bashrc; echo $SHORTCUT$PLAIN'"
    )

    seen = machine.acompose("--sandbox", mode, "engineer", "shell", "-c", script, env={"SHELL": "/bin/bash"}).stdout

    assert seen.splitlines() == ["Test", "github.user ada", "vi"]


def test_opencode_keeps_the_key_of_the_users_own_provider(machine):
    as_harness(machine, "opencode")
    machine.write("~/.config/opencode/opencode.json", {"provider": {"own": {"options": {"apiKey": "{env:OWN_TOKEN}"}}}})

    assert succeeding(machine, {"key": 'test "$OWN_TOKEN"'}, harness="opencode", env={"OWN_TOKEN": "abc"}) == {"key"}


@pytest.mark.parametrize(
    "setting",
    [
        ("remote.origin.url", "https://tess:hunter2@git.invalid/app.git"),
        ("http.https://git.invalid/.extraheader", "AUTHORIZATION: basic hunter2"),
    ],
)
def test_each_launch_without_mounts_warns_of_a_password_in_the_repositorys_git_config(machine, setting):
    def said(*options):
        done = machine.run("acompose", "--sandbox=landlock", *options, "engineer", "shell", "-c", "true")
        machine.ended()
        return done.stderr

    warning = ".git/config holds a password or token"
    machine.run("git", "config", "remote.other.url", "https://tess@git.invalid/app.git")
    machine.run("git", "config", "http.extraheader", "X-Team: shop")
    assert warning not in said()

    machine.run("git", "config", *setting)

    for text in (said(), said()):
        assert warning in text
        assert "hunter2" not in text
    assert warning not in said("--allow", "git-credentials")


@pytest.mark.parametrize(
    ("shell", "loaded", "says"),
    [("sh", "exports", "ran"), ("bash", "exports", "ran set"), ("sh", ".bashrc", "ran set")],
)
def test_a_login_shell_starts_under_landlock_though_its_profile_sources_a_secret(machine, shell, loaded, says):
    for name in (".profile", ".bashrc"):
        machine.path(f"~/{name}").unlink()
    machine.write(f"~/{loaded}", "export API_TOKEN=hunter2\n")
    guard = '[ -z "$BASH_VERSION" ] || ' * (loaded == ".bashrc")
    machine.write("~/.profile", f"{guard}. ~/{loaded}\nMINE=set\n")
    script = f"{shell} -lc 'echo ran $MINE $API_TOKEN'"

    done = machine.acompose("--sandbox=landlock", "engineer", "shell", "-c", script, env={"SHELL": f"/bin/{shell}"})

    assert done.stdout == f"{says}\n"
