"""Grants for a seat that is already running."""

import pytest

from tests.rig.lived_in import SECRET_MARK
from tests.rig.machine import eventually
from tests.sandbox.probes import set_rules

PROBES = {
    "write": "touch ~/code/blog/new",
    "workspace": "touch ~/code/app/new",
    "commit": "git -C ~/code/blog commit --allow-empty -qm mine",
    "hook": "touch ~/code/blog/.git/hooks/pre-commit",
    "config": "test ! -L ~/code/blog/.git/config && echo >> ~/code/blog/.git/config",
    "own hook": "touch ~/code/app/.git/hooks/pre-commit",
    "move git": "mv ~/code/blog/.git ~/code/blog/moved",
    "hidden": f"grep {SECRET_MARK} ~/code/blog/.env",
    "credential": "grep . ~/code/kube.yaml",
    "read": "grep Billing ~/work/billing/README.md",
    "write to read": "touch ~/work/billing/new",
    "through link": "touch ~/shortcut/new",
    "file": "grep notes ~/notes.txt && echo more >> ~/notes.txt",
    "aws": "grep aws ~/.aws/credentials",
    "npm": "grep authToken ~/.npmrc",
}


def able(running):
    return {name for name, command in PROBES.items() if running.can(command)}


def short_id(running):
    return running.record["launch_id"][:8]


@pytest.fixture
def started(machine, seat):
    """Start a seat, and wait until `allow` can find it."""

    def start(*flags, **options):
        running = seat(*flags, **options)
        eventually((machine.state / f"running/{running.record['launch_id']}.keeper").exists)
        return running

    return start


def test_a_live_grant_gives_what_a_launch_would_and_revoking_takes_it_back(machine, started):
    machine.project = machine.path("~/code/app")
    for repository in ("~/code/app", "~/code/blog"):
        machine.run("git", "init", "-q", machine.path(repository), cwd=machine.home)
    machine.env["KUBECONFIG"] = machine.write("~/code/kube.yaml", "token")
    machine.path("~/shortcut").symlink_to(machine.write(machine.root / "disk/file", "").parent)
    machine.write("~/notes.txt", "notes")
    set_rules(machine, hide=["~/code/*/.env"])
    grants = ["~/code", "read:~/work/billing", "~/shortcut", "~/notes.txt", "aws", "npm"]
    launched = started(*(f"--allow={grant}" for grant in grants))
    expected = able(launched)
    launched.end()
    running = started()
    assert able(running) == {"workspace"}

    machine.acompose("allow", *grants)

    assert able(running) == expected == {"write", "workspace", "commit", "read", "through link", "file", "aws", "npm"}
    assert machine.read("~/notes.txt") == "notesmore\nmore\n"
    # The keeper puts the new pins back, and the workspace's for a shell that was there before the grant.
    for repository in ("~/code/blog", "~/code/app"):
        machine.run("git", "config", "user.name", "Outside", cwd=machine.path(repository))
    eventually(lambda: not running.can("test -w ~/code/blog/.git/config"))
    eventually(lambda: running.can("test -L .git/config && test -L ~/code/app/.git/config"))
    print("cd ~/code/blog", file=running.process.stdin, flush=True)
    assert running.can("touch here")

    machine.acompose("allow", "--revoke", *grants)

    assert able(running) == {"workspace"}
    assert not running.can("touch here") and not running.can(f"grep {SECRET_MARK} .env")
    machine.acompose("allow", "~/code/blog")
    assert able(running) == {"workspace", "write", "commit"}
    running.end()
    assert [each["action"] for each in machine.audit("grant")] == ["allowed"] * 6 + ["revoked"] * 6 + ["allowed"]
    assert "revoked aws" in machine.acompose("audit", "show", short_id(running)).stdout
    assert not machine.path("~/code/blog/.git/config.worktree").exists()
    assert started().can("! ls -d ~/work && ! ls ~/notes.txt && ! ls -d ~/shortcut && ! ls -d ~/code/blog")
