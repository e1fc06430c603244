"""What a user stored with the released version still works after an upgrade in place.

Both versions are driven only through their installed commands, so this holds however the source is arranged.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.rig import claude
from tests.rig.installs import build, copy_working_tree, install_tool
from tests.rig.machine import ROOT
from tests.rig.server import Server

RELEASE = "05c8013"
RULE = "Never round money."
BRIEFING = "Look for unchecked input first."
ORG = {"launch": {"mcp": {"deny": ["prod-*"]}}}


def install_release(machine):
    if build("git", "cat-file", "-e", f"{RELEASE}^{{commit}}", cwd=ROOT, status=None).returncode:
        pytest.fail(f"this clone lacks the release {RELEASE}; if it is shallow, run `git fetch --unshallow`")
    clone = machine.root / "clone"
    clone.mkdir()
    machine.write(machine.root / "release.tar", build("git", "archive", RELEASE, cwd=ROOT).stdout)
    machine.run("tar", "-xf", machine.root / "release.tar", cwd=clone)
    machine.use_commands(install_tool(machine.root, clone, clone / "requirements.lock"))


def upgrade(machine):
    shutil.rmtree(machine.root / "clone")
    install_tool(machine.root, copy_working_tree(machine.root / "clone"))


def audit(machine):
    return [json.loads(line) for line in machine.acompose("audit", "--all", "--json").stdout.splitlines()]


@pytest.mark.harness
@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="on this Python the release records no exit")
def test_everything_stored_by_the_release_works_after_an_upgrade(machine, model, install):
    install("claude")
    claude.configure(machine, model)
    install_release(machine)

    machine.acompose("role", "new", "auditor", "--purpose", "Find security faults.")
    with machine.path("~/.agent-compose/roster/data/role-auditor/SKILL.md").open("a") as instructions:
        print(BRIEFING, file=instructions)
    machine.inventory(scanner=machine.marker("scanner", "auditor"), other=machine.marker("other", "writer"))
    machine.acompose("config", "init", "--empty")
    machine.acompose("config", "add", "python", "rule", RULE)
    machine.acompose("config", "set", "--scope=user", "vcs.pullRequest.base", "trunk")
    machine.acompose("config", "set", "launch.sandbox.allow", '["~/code/blog"]')
    machine.acompose("trust", "--yes")
    wrapper = machine.write("~/bin/claude", machine.acompose("shim", "claude", "--role", "auditor").stdout, 0o755)
    machine.env["PATH"] = f"{wrapper.parent}:{machine.env['PATH']}"
    machine.run("claude", *claude.headless("Remember the walrus."))
    machine.ended()
    set_theme = 'sed -i \'1s/{/{"theme": "light",/\' "$CLAUDE_CONFIG_DIR/settings.json"'
    save = 'echo findings >~/report.md; mkdir -p "$UV_CACHE_DIR" ~/go; echo wheel >"$UV_CACHE_DIR/fetched"'
    model.script.append(claude.shell_call(f"{set_theme}; {save}"))
    machine.run("claude", *claude.UNATTENDED, *claude.resume("Change the theme."))
    machine.ended()
    machine.acompose("serve", "user", "add", "ada", "--admin")
    token = machine.acompose("serve", "token", "add", "ada").stdout.strip()
    with Server(machine) as server:
        server.client_with(token).save("/api/org", ORG)
    records = audit(machine)
    shutil.rmtree(machine.path(".started"))

    upgrade(machine)

    assert audit(machine) == records
    assert [record["event"] for record in records] == ["launch", "exit"] * 2
    assert "auditor" in machine.acompose("audit", "show", records[0]["launch_id"]).stdout
    assert "trunk" in machine.acompose("config", "get", "vcs.pullRequest.base").stdout

    # The old home's caches go, and what its seat saved there can be found.
    home = Path(records[2]["home"])
    assert (home / ".caches/uv/fetched").exists()
    machine.acompose("gc")
    assert not (home / ".caches").exists()
    (place,) = machine.json("audit", "show", records[2]["launch_id"], "--json")["saved"]
    assert [Path(path).read_text() for path in place["files"]] == ["findings\n"]

    # The old wrapper starts the old role, which continues its conversation with the preference set in its home.
    model.requests.clear()
    model.script.append(claude.shell_call('touch ~/code/blog/trusted; cp "$CLAUDE_CONFIG_DIR/settings.json" seen.json'))
    machine.run("claude", *claude.UNATTENDED, *claude.resume("Go on."))
    machine.ended()
    told = model.heard()
    assert [text for text in (BRIEFING, RULE, "Remember the walrus.") if text not in told] == []
    assert json.loads(machine.read("seen.json"))["theme"] == "light"
    assert "theme" not in machine.read("~/.claude/settings.json")
    assert machine.started() == {"scanner"}
    assert machine.path("~/code/blog/trusted").exists()
    *earlier, launch, _ = audit(machine)
    assert earlier == records
    assert (launch["role"], launch["degraded"], launch["sandbox"]["backend"]) == ("auditor", [], "bubblewrap")

    with Server(machine) as server:
        client = server.client_with(token)
        assert client.get("/api/org").json() == ORG
        assert len(client.get("/api/seats").json()["seats"]) == len(machine.audit("launch"))
        client.save("/api/org", {})
