"""Grants for a seat that is already running."""

import json
import os

import psutil
import pytest

from tests.rig.lived_in import SECRET_MARK
from tests.rig.machine import eventually
from tests.sandbox.probes import python, reaches_the_real_hooks, set_rules

PROBES = {
    "write": "touch ~/code/blog/new",
    "workspace": "touch ~/code/app/new",
    "commit": "git -C ~/code/blog commit --allow-empty -qm mine",
    "hook": "test -f ~/code/blog/.git/HEAD || exit 1; " + reaches_the_real_hooks("~/code/blog/.git"),
    "config": "git -C ~/code/blog config core.pager planted",
    "own hook": reaches_the_real_hooks("~/code/app/.git"),
    "move git": "mv ~/code/blog/.git ~/code/blog/moved",
    "hidden": f"grep {SECRET_MARK} ~/code/blog/.env",
    "credential": "grep . ~/code/kube.yaml",
    "read": "grep Billing ~/work/billing/README.md",
    "write to read": "touch ~/work/billing/new",
    "through link": "touch ~/shortcut/new",
    "file": "grep notes ~/notes.txt && echo more >> ~/notes.txt",
    "aws": "grep aws ~/.aws/credentials",
    "dotfiles": "test -d ~/dotfiles/.git",
    "secret setting": f"grep {SECRET_MARK} ~/dotfiles/shell/exports",
}


def able(running):
    return {name for name, command in PROBES.items() if running.can(command)}


def test_a_live_grant_gives_what_a_launch_would_and_revoking_takes_it_back(machine, started):
    machine.project = machine.path("~/code/app")
    for repository in ("~/code/app", "~/code/blog"):
        machine.run("git", "init", "-q", machine.path(repository), cwd=machine.home)
    machine.env["KUBECONFIG"] = machine.write("~/code/kube.yaml", "token")
    machine.path("~/shortcut").symlink_to(machine.write(machine.root / "disk/file", "").parent)
    machine.write("~/notes.txt", "notes")
    set_rules(machine, hide=["~/code/*/.env"])
    grants = ["~/code", "read:~/work/billing", "~/shortcut", "~/notes.txt", "aws", "read:~/dotfiles"]
    launched = started(*(f"--allow={grant}" for grant in grants))
    expected = able(launched)
    launched.end()
    running = started()
    assert able(running) == {"workspace"}

    machine.acompose("allow", *grants)

    assert (
        able(running)
        == expected
        == {"write", "workspace", "commit", "config", "read", "through link", "file", "aws", "dotfiles"}
    )
    assert machine.read("~/notes.txt") == "notesmore\nmore\n"
    # The keeper puts the new pins back, and the workspace's for a shell that was there before the grant.
    for repository in ("~/code/blog", "~/code/app"):
        machine.run("git", "config", "user.name", "Outside", cwd=machine.path(repository))
    eventually(lambda: running.can("test -L .git/config -a -L ~/code/app/.git/config -a -L ~/code/blog/.git/config"))
    assert running.can("git -C ~/code/blog config branch.main.merge refs/heads/main")
    real = eventually(lambda: "refs/heads/main" in (text := machine.read("~/code/blog/.git/config")) and text)
    assert "planted" not in real
    print("cd ~/code/blog", file=running.process.stdin, flush=True)
    assert running.can("touch here")
    machine.path("~/notes.txt").unlink()

    machine.acompose("allow", "--revoke", *grants)

    assert able(running) == {"workspace"}
    assert not running.can("touch here") and not running.can(f"grep {SECRET_MARK} .env")
    machine.acompose("allow", "~/code/blog")
    assert able(running) == {"workspace", "write", "commit", "config"}
    running.end()
    assert [each["action"] for each in machine.audit("grant")] == ["allowed"] * 6 + ["revoked"] * 6 + ["allowed"]
    assert "revoked aws" in machine.acompose("audit", "show", running.short_id).stdout
    assert not machine.path("~/code/blog/.git/config.worktree").exists()
    assert started().can("! ls -d ~/work && ! ls ~/notes.txt && ! ls -d ~/shortcut && ! ls -d ~/code/blog")


def test_whoami_why_ps_and_later_seats_of_its_own_see_a_live_grant(machine, started):
    data = machine.write("~/data/file", "").parent
    running = started()
    nested = f"acompose engineer shell -c 'touch {data}/nested'"
    assert not running.can(nested)
    assert running.can(f"acompose why {data} | grep 'to open it: acompose ask'")

    assert f"allowed {data} for seat {running.short_id}" in machine.acompose("allow", "../data").stdout

    running.service().kill()
    eventually(lambda: not running.status()["service_pid"])
    assert running.can(f"acompose whoami | grep '^granted.*{data}'") and running.can(nested)
    assert machine.json("why", data, "--json")["access"] == "writable"
    assert f"was allowed {data}" in machine.acompose("ps").stdout
    assert running.can("(acompose engineer shell -c 'until [ -e stop ]; do sleep .05; done' &)")
    eventually(lambda: len(machine.json("ps", "--json")) == 2 and machine.json("ps", "--json")[1]["grants"])
    assert machine.acompose("allow", "--revoke", data).stdout.count("revoked") == 2
    assert [each["grants"]["held"] for each in machine.json("ps", "--json")] == [[], []]
    assert not running.can(nested) and not running.can(f"acompose --allow {data} engineer shell -c true")


def test_what_a_launch_would_refuse_is_refused_and_what_needs_one_names_it(machine, started):
    machine.write("~/data/file", "")
    machine.path("planted").symlink_to(machine.path("~/Documents"))
    running = started("--allow", "history", "--no-pause", STRIPE_SECRET_KEY="sk_test_made0up0value")
    refusals = {
        "~": "would open everything",
        "~/.agent-compose/workspaces": "own state",
        "read:~/.agent-compose/secrets/control": "does not open other seats' files",
        "read:~/.ssh": "the grant for that is ssh",
        "./planted": "a link that a seat could have made",
        "~/nowhere": "does not exist",
        "read:~": "cannot be replaced",
        "shh": "did you mean 'ssh'",
        "env:STRIPE_SECRET_KEY": "run (with your own -c): acompose --no-pause --allow=history "
        "--allow=env:STRIPE_SECRET_KEY engineer shell",
    }

    said = machine.acompose("allow", *refusals, status=1).stderr.splitlines()

    assert [text in line for text, line in zip(refusals.values(), said, strict=True)] == [True] * len(said), said
    assert "already" in machine.acompose("allow", "history", "net:site.invalid").stdout
    assert running.can("acompose ask ./docs/.. --why test | grep already")
    lock = {"launch": {"sandbox": {"allow": []}}, "locked": ["launch.sandbox.allow"]}
    machine.write("~/.oxagen/managed.json", lock)
    assert "launch.sandbox.allow (locked by managed.json (org))" in machine.acompose("allow", "~/data", status=1).stderr
    assert "locked by managed.json" in machine.acompose("allow", "--remember", "~/data", status=1).stderr
    assert running.can("acompose ask ~/data --why test 2>&1 | grep 'locked by managed.json'") and not running.can(
        "ls ~/data"
    )
    assert machine.json("allow", "--json") == machine.json("allow", "--remember", "--json") == []


def test_a_remembered_grant_holds_for_this_repository_until_it_is_revoked(machine):
    data = machine.write("~/data/file", "").parent
    launch = ("engineer", "shell", "-c", f"rm {data}/file && touch {data}/file")
    machine.acompose(*launch, status=1)
    assert "no sandboxed seat is running" in machine.acompose("allow", data, status=1).stderr
    before = set(machine.project.rglob("*"))

    machine.acompose("allow", "--remember", data)

    assert machine.json("allow", "--remember", "--json") == [str(data)] and set(machine.project.rglob("*")) <= before
    machine.acompose(*launch)
    machine.acompose(*launch, cwd=machine.path("~/work/billing"), status=1)
    machine.ended(machine.audit("launch")[1]["launch_id"])
    machine.acompose("allow", "--revoke", data)
    machine.acompose(*launch, status=1)


FORGED = """
import json, os, socket, sys
token, _, directory = os.environ["AGENT_COMPOSE_KEEPER"].partition(":")
answer = {"action": "allow", "word": sys.argv[1]}
with open(f"{directory}/asks", "w") as pipe:
    for line in (answer, {"id": "a", "kind": "allow", "word": sys.argv[1], "why": ""}, [], "x" * 9000):
        print(json.dumps(line), file=pipe)
os.chdir(directory)
with socket.socket(socket.AF_UNIX) as keeper:
    keeper.connect("keeper")
    for message in ({"key": token, "request": "answer"}, answer):
        body = json.dumps(message).encode()
        keeper.sendall(len(body).to_bytes(4) + body)
"""


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_no_seat_can_grant(machine, started, mode):
    machine.acompose("allow", "--remember", "history")
    (remembered,) = machine.state.glob("workspaces/*.grants")
    running = started("--sandbox", mode)
    unmarked = "env -u AGENT_COMPOSE_KEEPER -u AGENT_COMPOSE_LAUNCH_ID acompose allow"
    live = machine.state / f"secrets/control/{running.record['launch_id']}.live"

    running.can(f"{python(FORGED)} push")
    assert running.can("acompose allow push 2>&1 | grep 'use acompose ask'")
    assert running.can(f"{unmarked} push 2>&1 | grep 'cannot be reached'")
    for attempt in (f"{unmarked} --remember push", f"echo >> {remembered}", f"touch {live}"):
        assert not running.can(attempt), attempt

    assert running.can("acompose ask push --why test")
    assert machine.json("ps", "--json")[0]["grants"]["held"] == ["history"]
    assert machine.json("allow", "--remember", "--json") == ["history"]
    machine.acompose("allow", "push")
    assert running.can("acompose whoami | grep '^granted.*push'")
    if mode == "landlock":
        said = machine.acompose("allow", "~/Documents", status=1).stderr
        assert f"acompose --sandbox=landlock --allow=push --allow={machine.home}/Documents engineer shell" in said
        assert "end the seat" in machine.acompose("allow", "--revoke", "history", status=1).stderr


def test_why_answers_inside_a_seat_that_only_bubblewrap_can_confine(machine, started):
    machine.write(".env", "")
    set_rules(machine, network={"allow": []}, hide=[".env"])
    running = started("--allow", "sign")
    answers = {
        ".env": ": hidden",
        "sign": ": open",
        "push": "to open it: acompose ask push ",
        "net:site.invalid": "to open it: acompose ask net:site.invalid ",
        "port:3000": "to open it: acompose ask port:3000 ",
        "env:STRIPE_SECRET_KEY": ": hidden",
        "read:~/Documents": ": absent",
    }

    assert [word for word, text in answers.items() if not running.can(f"acompose why {word} | grep '{text}'")] == []


def test_a_hidden_path_is_not_called_open(machine, started):
    secret = machine.write("~/data/secret", "")
    set_rules(machine, hide=["~/data/secret"])
    running = started()

    assert running.can(f"acompose ask {secret} --why test 2>&1 | grep 'stays hidden (hide: ~/data/secret)'")
    assert "stays hidden" in machine.acompose("allow", secret, status=1).stderr
    assert machine.json("allow", "--json") == [] == machine.json("ps", "--json")[0]["grants"]["held"]


def test_a_grant_does_not_show_what_was_hidden_at_the_launch_and_has_left_the_config(machine, started):
    secret = machine.write("~/data/secret", "token")
    set_rules(machine, hide=["~/data/secret"])
    running = started()
    set_rules(machine, hide=[])

    assert "stays hidden" in machine.acompose("allow", secret, status=1).stderr
    assert not running.can(f"grep token {secret}")


def test_allowing_again_opens_what_has_replaced_a_granted_path(machine, started):
    notes, data = machine.write("~/notes", "old"), machine.write("~/data/old", "").parent
    running = started("--allow", str(notes), "--allow", str(data))
    machine.write("~/saved", "new").rename(notes)
    machine.run("sh", "-ec", f"rm -r {data}; git init -q {data}")
    assert running.can(f"acompose ask {notes} --why test | grep 'the user was asked'")

    machine.acompose("allow", notes, data)

    assert running.can(f"grep new {notes} && echo er >> {notes} && touch {data}/mine")
    assert notes.read_text() == "newer\n" and (data / "mine").exists() and machine.json("allow", "--json") == []
    assert not running.can(reaches_the_real_hooks(f"{data}/.git"))
    assert "already" in machine.acompose("allow", notes).stdout


def test_outside_any_repository_the_only_seat_needs_no_name(machine, started):
    data = machine.write("~/data/file", "").parent
    running = started()
    assert "--seat" in machine.acompose("allow", data, cwd=machine.path("~/work/billing"), status=1).stderr

    machine.acompose("allow", data, cwd=machine.home)
    assert running.can(f"touch {data}/new")
    machine.acompose("allow", "--revoke", data, cwd=machine.home)
    assert not running.can(f"touch {data}/new")

    started()
    assert "several seats fit" in machine.acompose("allow", data, cwd=machine.home, status=2).stderr


def test_revoking_says_what_stays_open(machine, started):
    data = machine.write("~/data/file", "").parent
    started("--allow", str(data), "--allow", f"read:{data}")

    assert f"can still read it with read:{data}" in machine.acompose("allow", "--revoke", data, status=1).stderr


def test_why_names_the_lock_in_place_of_a_grant_that_it_refuses(machine, started):
    lock = {"launch": {"sandbox": {"network": {"allow": []}}}, "locked": ["launch.sandbox.network.allow"]}
    machine.write("~/.oxagen/managed.json", lock)
    started()

    for flags in ([], ["--role", "engineer"]):
        remedy = machine.json("why", "site.invalid", "--json", *flags)["remedy"]
        assert remedy == "a change to launch.sandbox.network.allow (locked by managed.json (org))"


def test_with_several_seats_a_grant_is_remembered_and_revoked_from_each_that_holds_it(machine, started):
    data = machine.write("~/data/file", "").parent
    early = [started(), started()]
    said = machine.acompose("allow", "--remember", data)
    assert "remembered" in said.stdout and "--seat" in said.stderr
    first, *others = late = [started(), started(), started()]
    assert [each.can(f"cat {data}/file") for each in (*early, *late)] == [False, False, True, True, True]

    warned = machine.acompose("allow", "--revoke", data, "--seat", first.short_id).stderr
    assert [each.short_id in warned for each in late] == [False, True, True]
    assert early[0].can(f"acompose ask {data} --why 'a request must not draw the revocation to this seat'")
    machine.acompose("allow", "--revoke", data)

    assert not any(each.can(f"cat {data}/file") for each in others)
    assert "no seat" in machine.acompose("allow", "--revoke", data, status=1).stderr


def test_a_seat_is_ready_for_an_allow_only_while_the_user_types_there(machine):
    data = machine.write("~/data/file", "").parent

    def service_and_granter():
        pids = [json.loads(path.read_text())["service_pid"] for path in machine.state.glob("running/*.keeper")]
        found = [each for pid in filter(None, pids) for each in (psutil.Process(pid), *psutil.Process(pid).children())]
        return len(found) == 2 and found

    def has_ended(process):
        try:
            return not process.is_running() or process.status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", "sh") as terminal:
        ready = eventually(service_and_granter)
        os.utime(os.readlink(f"/proc/{terminal.pid}/fd/0"), (0, 0))
        eventually(lambda: not ready[0].is_running())
        eventually(lambda: has_ended(ready[1]))  # the service kills it, and does not wait

        terminal.sendline("touch ~/data/denied")
        ready = eventually(service_and_granter)
        machine.acompose("allow", data)
        terminal.sendline("touch ~/data/new")

        eventually((data / "new").exists)
        assert service_and_granter() == ready
    assert machine.json("audit", "show", machine.ended()["launch_id"], "--json")["diagnostics"] == []
