"""Git with no key inside, against a real sshd and a TLS git server."""

import subprocess

import pytest

from tests.rig.git_servers import PASSWORD, GitServers
from tests.rig.lived_in import SECRET_MARK

each_transport = pytest.mark.parametrize("transport", ["ssh", "https"])
# It prints whatever holds a key or a password: files, and the variables and arguments of processes.
SEARCH = """
pattern='{}[0]\\(git\\|lfs\\)\\|OPENSSH PRIVATE [K]EY'
grep -rIls "$pattern" ~ /tmp /var/tmp /run --exclude-dir=.agent-compose --exclude-dir=proc
grep -rls "$pattern" ~/.agent-compose
grep -ls "$pattern" /proc/self/environ
for process in /proc/[0-9]*; do grep -qs "$HOME" $process/cmdline && grep -ls "$pattern" $process/cmdline $process/environ; done
""".format(SECRET_MARK)  # noqa: E501, UP032


@pytest.fixture
def servers(machine):
    with GitServers(machine) as started:
        started.create()
        yield started


def shell(machine, script):
    return machine.run("sh", "-ec", script).stdout.strip()


def cloned(machine, url):
    shell(machine, f"git remote add origin {url}; git pull -q --set-upstream origin main")


def outcomes(machine, commands, *flags, **options):
    """Run each command in one seat. Returns the status and the output of each."""
    script = "".join(f"( {command}\n) 2>&1; printf '\\0%s\\0' $?\n" for command in commands)
    parts = machine.acompose(*flags, "engineer", "shell", "-c", script, **options).stdout.split("\0")
    machine.ended()
    return [(int(status), output) for output, status in zip(parts[:-1:2], parts[1::2], strict=True)]


def succeed(machine, *commands, flags=(), **options):
    found = outcomes(machine, commands, *flags, **options)
    assert [status for status, _ in found] == [0] * len(commands), found
    return [output for _, output in found]


@each_transport
def test_a_seat_fetches_from_its_remotes_and_no_others(machine, servers, transport):
    servers.create("other")
    cloned(machine, url := servers.url(transport))
    newest, other = servers.add_commit(), servers.url(transport, "other")
    as_bare = ["git remote -v", "git ls-remote", f"git ls-remote {url}", "git ls-remote --exit-code origin none"]
    bare = [machine.run("sh", "-c", f"{command} 2>&1", status=None) for command in as_bare]

    *same, pull, shallow, elsewhere, push = outcomes(
        machine,
        [
            *as_bare,
            "git pull",
            f"git clone --depth 1 {url} /tmp/copy && test -f /tmp/copy/.git/shallow",
            f"git remote add other {other} && git fetch other",
            "git push origin main:topic",
        ],
    )

    assert same == [(done.returncode, done.stdout) for done in bare]
    assert (pull[0], shallow[0], elsewhere[0], push[0]) == (0, 0, 128, 128)
    assert shell(machine, "git rev-parse HEAD") == newest
    assert "git remote add NAME URL" in elsewhere[1]
    assert "acompose ask push" in push[1] and servers.git("branch", "--list", "topic") == ""
    assert outcomes(machine, [f"git ls-remote {other}"])[0][0] == 128, "an earlier seat added it"


@each_transport
def test_push_adds_commits_and_takes_nothing_away(machine, servers, transport):
    cloned(machine, servers.url(transport))
    machine.write("~/.oxagen/user.json", {"vcs": {"branch": {"protected": ["main"]}}})
    machine.write("search.sh", SEARCH)
    # It runs while the keeper is logged in.
    machine.write(".git/hooks/pre-push", "#!/bin/sh\ntest ! -e /tmp/search || sh search.sh >found; true\n", 0o755)
    main = servers.git("rev-parse", "main")
    allowed = [
        "git switch -qc topic && head -c 2000000 /dev/urandom >large && git add large && git commit -qm One",
        "touch /tmp/search && git tag v1 && git push -u -o ci.skip origin topic v1 && rm /tmp/search",
        "git switch -qc side main && git commit -q --allow-empty -m Side && git merge -q -m Merge topic",
        "git push origin side:topic",
        "git push origin side:topic",
    ]
    refused = {
        "git push origin side:main side:new": "vcs.branch.protected",
        "git push --force origin topic": "acompose ask force-push",
        "git replace --graft $(git commit-tree -m Lie main: | tee /tmp/lie) side && git push origin $(cat /tmp/lie):topic": "cannot force",  # noqa: E501
        "git push origin :topic": "cannot delete",
        "git push --force origin side:refs/tags/v1": "cannot move a tag",
        "git push -o merge_request.auto_merge origin side": "push options",
    }

    found = outcomes(machine, [*allowed, *refused], "--allow=push")

    assert [status for status, _ in found] == [0] * len(allowed) + [1] * len(refused), found
    for (_, output), reason in zip(found[len(allowed) :], refused.values(), strict=True):
        assert "[remote rejected]" in output and reason in output
    side, first = shell(machine, "git rev-parse side topic").split()
    refs = servers.git("for-each-ref", "--format=%(refname:short) %(objectname)").split()
    assert refs == ["main", main, "topic", side, "v1", first]
    assert machine.read("found") == "" and shell(machine, "git config branch.topic.remote") == "origin"
    assert ["reason" in record for record in machine.audit("git")] == [False] * 2 + [True] * len(refused)
    assert not list(machine.state.glob("secrets/git/scratch-*"))


def test_submodules_are_fetched_unless_a_seat_named_them(machine, servers):
    for name in ("lib", "private"):
        servers.create(name)
    cloned(machine, servers.url("ssh"))
    shell(
        machine, "git submodule -q add ../lib.git; git commit -qm Lib; git submodule -q deinit lib; rm -r .git/modules"
    )
    private = f"git ls-remote {servers.url('ssh', 'private')}"

    succeed(
        machine,
        "git submodule update --init && git -C lib log -1 | grep 'Work on lib'",
        "git config -f .gitmodules submodule.private.url ../private.git",
        "git config submodule.private.url ../private.git",
        "git remote rename origin upstream && git remote add origin $(git remote get-url upstream)",
        f"git -C lib remote add private {servers.url('ssh', 'private')}",
    )
    found = outcomes(machine, ["git -C lib fetch", "git fetch upstream", private])

    assert [status for status, _ in found] == [0, 0, 128], found


def test_a_password_in_the_url_and_a_server_without_version_2_work(machine, servers):
    servers.speaks_version_2 = False
    shell(
        machine,
        f"git config --global url.{servers.url('https').replace('//', f'//tester:{PASSWORD}@')}.insteadOf x:app",
    )
    shell(machine, "git config --global --unset credential.helper")
    cloned(machine, "x:app")
    newest = servers.add_commit()
    machine.write("search.sh", SEARCH)
    machine.write(".git/hooks/pre-push", "#!/bin/sh\nsh search.sh >found; true\n", 0o755)

    succeed(machine, "git pull", "git push origin main:topic", flags=["--allow=push"])

    assert servers.git("rev-parse", "topic") == newest and machine.read("found") == ""


def test_a_failed_login_says_why_and_prompts_nobody(machine, servers):
    shell(machine, f"git remote add origin {servers.url('ssh')}; git remote add web {servers.url('https')}")
    for path in ("~/.ssh/known_hosts", "~/.git-credentials"):
        machine.path(path).unlink()

    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", "git fetch; git fetch web") as tty:
        shown = tty.read()

    assert "Host key verification failed" in shown and "could not read Username" in shown
    assert shown.count("the keeper could not reach") == 2


def test_what_a_seat_can_write_chooses_neither_a_remote_nor_a_program(machine, servers):
    """Under Landlock a seat writes the real config."""
    servers.create("other")
    cloned(machine, servers.url("ssh"))
    other, ran = servers.url("ssh", "other"), machine.home / "ran"
    for program in ("git", "ssh"):
        real = f'#!/bin/sh\ntouch {ran} 2>/dev/null\nexec /usr/bin/{program} "$@"\n'
        machine.write(f".venv/bin/{program}", real, 0o755)
    options = {"flags": ["--sandbox=landlock"], "env": {"PATH": f"{machine.project}/.venv/bin:{machine.env['PATH']}"}}
    plant = f"git remote add other {other}; git config core.sshCommand 'touch {ran}; ssh'"

    succeed(machine, "git fetch origin", **options)
    shell(machine, plant)  # as by a process that outlives its seat
    own, planted = outcomes(machine, ["git fetch origin", "git fetch other"], *options["flags"], env=options["env"])

    assert own[0] == 0 and planted[0] == 128 and "acompose trust" in planted[1]
    assert not ran.exists()

    shell(machine, "git config --unset core.sshCommand")
    assert f"remote.other.url = {other}" in machine.acompose("trust", "--yes").stdout
    succeed(machine, "git fetch other", **options)


def test_a_helper_in_the_workspace_is_not_run(machine, servers):
    helper = machine.write("helper", f"#!/bin/sh\ntouch {machine.home}/ran\n", 0o755)
    shell(machine, f"git remote add origin {servers.url('https')}; git config credential.helper {helper}")

    ((status, output),) = outcomes(machine, ["git fetch"])

    assert status and "which a seat can change" in output and not machine.path("~/ran").exists()


def test_a_seat_cannot_unprotect_a_branch_for_the_next_one(machine, servers):
    cloned(machine, servers.url("ssh"))
    machine.write(".oxagen/workspace.json", {"vcs": {"branch": {"protected": ["release"]}}})
    succeed(machine, "true")
    machine.write(".oxagen/workspace.json", {})

    assert outcomes(machine, ["git push origin main:release"], "--allow=push")[0][0] == 1

    assert "no longer: vcs.branch.protected = release" in machine.acompose("trust", "--yes").stdout
    succeed(machine, "git push origin main:release", flags=["--allow=push"])


def test_a_locked_list_of_hosts_bounds_the_remotes(machine, servers):
    shell(machine, f"git remote add origin {servers.url('ssh')}; git remote add web {servers.url('https')}")
    rules = {"sandbox": {"network": {"allow": ["forge:22"]}}}
    machine.write("~/.oxagen/managed.json", {"launch": rules, "locked": ["launch.sandbox.network.allow"]})

    listed, unlisted = outcomes(machine, ["git fetch origin", "git fetch web"])

    assert listed[0] == 0 and unlisted[0] == 128 and "locked by" in unlisted[1]


def test_a_nested_seat_has_its_parents_remotes_and_grants(machine, servers):
    cloned(machine, servers.url("ssh"))

    fetch, push, launch = outcomes(
        machine,
        [
            "acompose engineer shell -c 'git fetch'",
            "acompose engineer shell -c 'git push origin main:topic'",
            "acompose engineer shell -c 'AGENT_COMPOSE_KEEPER=$AGENT_COMPOSE_GIT_KEEPER acompose engineer shell'",
        ],
    )

    assert fetch[0] == 0 and "lacks the grant push" in push[1]
    assert launch[0] and len(machine.audit("launch")) == 4


def test_a_seat_that_holds_the_keys_uses_them_itself(machine, servers):
    cloned(machine, servers.url("ssh"))

    _, found = succeed(machine, "git push origin main:a && git push origin :a", f"{SEARCH} true", flags=["--allow=ssh"])

    assert not machine.audit("git") and str(servers.key) in found


@pytest.mark.parametrize("signing", ["ssh"], indirect=True)
def test_both_grants_are_given_and_taken_while_the_seat_runs(machine, servers, signing, seat):
    cloned(machine, servers.url("https"))
    running = seat()
    work = {"sign": "git commit --allow-empty -m Work", "push": "git push origin main:topic"}

    for grant, command in work.items():
        assert not running.can(command)
        machine.acompose("allow", grant)
        assert running.can(command)
        machine.acompose("allow", "--revoke", grant)
        assert not running.can(command)

    assert "gpgsig" in servers.git("cat-file", "commit", "topic")
    lacks = "it lacks the grant {}".format
    audited = [(record["action"], record.get("reason")) for record in machine.audit("git")]
    assert audited == [(grant, reason) for grant in work for reason in (lacks(grant), None, lacks(grant))]
    assert len({record["subject"] for record in machine.audit("git")}) == 2


@pytest.fixture
def signing(machine, request):
    shell(machine, "git config --global commit.gpgsign true")
    if request.param == "openpgp":
        shell(machine, "gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@example.com>' ed25519 2>&1")
    else:
        shell(
            machine,
            """ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/signing
            echo "test@example.com $(cat ~/.ssh/signing.pub)" >~/.ssh/allowed
            git config --global gpg.format ssh
            git config --global user.signingKey '~/.ssh/signing.pub'
            git config --global gpg.ssh.allowedSignersFile '~/.ssh/allowed'""",
        )
    yield request.param
    subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=machine.environment(), check=True)


@pytest.mark.parametrize("signing", ["ssh", "openpgp"], indirect=True)
def test_sign_signs_commits_and_tags_and_nothing_else(machine, signing):
    commit = "git commit -q --allow-empty -m Work"
    arguments = {
        "ssh": "-Y sign -n file -f ~/.ssh/signing.pub /tmp/letter",
        "openpgp": "-bsau 'Test <test@example.com>'",
    }
    letter = f"echo Pay >/tmp/letter; $(git config gpg.{signing}.program) {arguments[signing]} </tmp/letter"

    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", commit) as tty:
        without = tty.read()
    *signed, log, other = outcomes(
        machine,
        [commit, "git tag -sm One v1", "git verify-commit HEAD", "git log --show-signature", letter],
        "--allow=sign",
    )

    assert "needs --allow sign" in without and "acompose ask sign" in without
    assert [status for status, _ in signed] == [0] * 3 and "Good " in log[1], signed
    assert other[0] and "only commits and tags" in other[1]
    shell(machine, "git verify-commit HEAD; git verify-tag v1")


@pytest.mark.parametrize("signing", ["ssh"], indirect=True)
def test_a_key_of_the_seats_own_needs_no_grant(machine, signing):
    succeed(
        machine,
        "ssh-keygen -q -t ed25519 -N '' -f /tmp/key && git -c user.signingKey=/tmp/key commit --allow-empty -m Work",
    )


def test_a_branch_that_is_protected_while_a_seat_runs_is_refused(machine, servers, started):
    cloned(machine, servers.url("https"))
    running, main = started("--allow=push"), servers.git("rev-parse", "main")
    machine.write("~/.oxagen/user.json", {"vcs": {"branch": {"protected": ["main"]}}})
    machine.write(".oxagen/workspace.json", {"vcs": {"branch": {"protected": ["release"]}}})
    assert running.can("git commit --allow-empty -m Mine")

    for branch in ("main", "release"):
        assert running.can(f"git push origin HEAD:{branch} 2>&1 | grep vcs.branch.protected")

    assert running.can("git push origin HEAD:topic") and servers.git("rev-parse", "main") == main


def test_a_servers_refusal_in_an_error_packet_is_shown(machine, servers):
    cloned(machine, servers.url("ssh"))
    machine.write(servers.root / "bin/git-receive-pack", "#!/bin/sh\nprintf '0015ERR read-only key'\n", 0o755)

    ((status, said),) = outcomes(machine, ["git push origin main:topic"], "--allow=push")

    assert status and "remote error: read-only key" in said
