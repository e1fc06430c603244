"""The grant `force-push`, and the advice for a private repository that is no remote."""

import pytest

from tests.keeper.test_git_broker import cloned, each_transport, outcomes, shell
from tests.rig.git_servers import GitServers

AMEND = "git commit -q --amend --allow-empty -m Again"


@pytest.fixture
def servers(machine):
    with GitServers(machine) as started:
        started.create()
        started.git("branch", "topic", "main")
        yield started


@each_transport
def test_it_replaces_a_branch_and_nothing_that_others_build_on(machine, servers, transport):
    old = servers.git("rev-parse", "main")
    for ref in ("heads/trunk", "heads/develop", "heads/release", "tags/v1", "notes/commits"):
        servers.git("update-ref", f"refs/{ref}", old)
    for link in ("HEAD", "refs/heads/alias"):
        servers.git("symbolic-ref", link, "refs/heads/trunk")
    cloned(machine, servers.url(transport))
    shell(machine, "git fetch -q")
    vcs = {"branch": {"protected": ["release"]}, "pullRequest": {"base": "develop"}}
    machine.write(".oxagen/workspace.json", {"vcs": vcs})
    before = servers.git("for-each-ref")
    refused = {
        "+HEAD:trunk": "the remote's default branch",
        "+HEAD:alias": "another name for refs/heads/trunk",
        "+HEAD:develop": "vcs.pullRequest.base",
        "+HEAD:release": "vcs.branch.protected",
        "+HEAD:refs/tags/v1": "cannot move a tag",
        "+HEAD:refs/notes/commits": "anything but a branch",
        ":main": "cannot delete",
    }
    commands = [f"{AMEND} && git push --force-with-lease origin HEAD:topic", f"git push origin {' '.join(refused)}"]

    forced, others = outcomes(machine, commands, "--allow=force-push")

    new = shell(machine, "git rev-parse HEAD")
    assert forced[0] == 0 and "forced update" in forced[1], forced
    for refspec, reason in refused.items():
        assert any(
            f"{refspec.partition(':')[2].removeprefix('refs/tags/')} (" in line and reason in line
            for line in others[1].splitlines()
        ), others
    assert servers.git("for-each-ref") == before.replace(
        f"{old} commit\trefs/heads/topic", f"{new} commit\trefs/heads/topic"
    )
    record = machine.audit("git")[0]
    assert record["details"] == [f"refs/heads/topic {old}..{new} (forced)"] and "reason" not in record


def test_a_running_seat_gains_and_loses_it(machine, servers, started):
    cloned(machine, servers.url("https"))
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"allow": ["force-push"]}}})
    machine.write(".oxagen/workspace.json", {"vcs": {"pullRequest": {"base": "develop"}}})
    servers.git("branch", "develop", "main")
    running, force = started("--allow=push"), "git push --force origin HEAD:topic"
    machine.write(".oxagen/workspace.json", {})

    machine.acompose("allow", "--revoke", "force-push")
    assert running.can(f"{AMEND} && {force} 2>&1 | grep 'ask force-push'")
    machine.acompose("allow", "force-push")

    assert running.can(force) and servers.git("log", "--format=%s", "topic") == "Again"
    assert running.can("git push --force origin HEAD:develop 2>&1 | grep vcs.pullRequest.base")


def test_a_lock_that_lists_push_does_not_open_force(machine):
    def launch(listed, asked):
        rules = {"launch": {"sandbox": {"allow": [listed]}}, "locked": ["launch.sandbox.allow"]}
        machine.write("~/.oxagen/managed.json", rules)
        return machine.acompose(f"--allow={asked}", "engineer", "shell", "-c", "true", status=None)

    assert "force-push is beyond launch.sandbox.allow" in launch("push", "force-push").stderr
    assert launch("force-push", "push").returncode == 0


def test_the_advice_for_a_private_repository_opens_it(machine, servers):
    servers.create("private")
    shell(machine, f"git remote add origin {servers.url('https')}")
    add = f"git submodule add {servers.url('https', 'private')} lib"

    ((status, said),) = outcomes(machine, [add])
    assert status and "git remote add NAME URL" in said and "git-credentials" in said
    shell(machine, f"git remote add lib {servers.url('https', 'private')}")

    ((status, said),) = outcomes(machine, [add])
    assert status == 0 and "keeper" not in said, said
