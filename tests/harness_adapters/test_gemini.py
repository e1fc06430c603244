"""What is particular to Gemini CLI. A script in its place shows what a launch gives it."""

import json
import re
from pathlib import Path

import pytest
import tomli_w

from harness_adapters import adapter_for
from harness_adapters.gemini import carrier
from harness_adapters.shared.carrying import Carry
from tests.rig.composer import world_of
from tests.rig.mock_model import Call

OWN = "$GEMINI_CLI_HOME/.gemini"


@pytest.fixture
def gemini(machine):
    """Run a script in Gemini's place."""

    def run(script, *args, launch=(), **options):
        machine.write(machine.bin / "gemini", f"#!/bin/sh\n{script}\n", 0o755)
        return machine.acompose(*launch, "engineer", "gemini", *args, **options)

    machine.inventory()
    return run


@pytest.mark.parametrize("args", [["--allowedMcpServerNames=x"], ["mcp", "list"], ["-s"]])
def test_arguments_that_would_leave_the_role_refuse(gemini, args):
    assert gemini("echo ran", *args, status=1).stdout == ""


def test_with_no_staged_home_no_server_is_allowed_and_a_role_with_servers_refuses(machine, gemini):
    machine.write("~/.gemini/settings.json", '\ufeff// mine\r\n{"mcpServers": {"none": {"command": "SECRET"}}}')
    machine.write("~/.gemini/GEMINI.md", "@./rules/more.md")
    machine.write("~/.gemini/rules/more.md", "IMPORTED")
    script = f'echo "$@"; cat {OWN}/settings.json ~/.gemini/settings.json; find {OWN} -type f -exec grep IMP {{}} +'

    shown = gemini(script, launch=["--repo-scope"], status=None).stdout
    machine.inventory(s=machine.marker("s"))

    assert shown.startswith("--allowed-mcp-server-names=none-role\n") and "SECRET" not in shown and "IMPORTED" in shown
    assert "only from a session home" in gemini("", launch=["--repo-scope"], status=1).stderr


def test_a_server_gets_a_name_that_no_subagent_or_extension_defines(machine, gemini):
    machine.write(".gemini/agents/a.md", "---\nname: a\nmcp_servers:\n  wiki: {command: x}\n---\n")
    machine.write("~/.gemini/extensions/e/gemini-extension.json", {"mcpServers": {"db": {"url": "http://127.0.0.1"}}})
    machine.inventory(**{name: machine.marker("s") for name in ("wiki", "db", "mcp", "free")})

    names = gemini('echo "$1"').stdout.strip().partition("=")[2].split(",")

    assert sorted(names) == ["db-role", "free", "mcp-role", "wiki-role"]


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_a_refreshed_login_reaches_the_real_file_and_nothing_else_does(machine, gemini, mode):
    login = machine.write("~/.gemini/oauth_creds.json", {"access_token": "old", "refresh_token": "lasting"}, 0o600)
    machine.write("~/.gemini/.env", 'GEMINI_API_KEY=own\r\nexport DB_PASSWORD="first\nsecond"\nEDITOR=vi\n')
    machine.write("~/.gemini/mcp-oauth-tokens.json", '["servers-token"]')
    command = machine.write("~/.gemini/commands/a.toml", "mine")
    script = f"""cd {OWN}; sed s/old/new/ oauth_creds.json > new; mv new oauth_creds.json; echo x > commands/a.toml
        cat .env ~/.gemini/.env mcp-oauth-tokens.json ~/.gemini/mcp-oauth-tokens.json commands/a.toml"""

    done = gemini(script, launch=["--no-pause", "--sandbox", mode], status=None)
    machine.ended()

    assert json.loads(login.read_text()) == {"access_token": "new", "refresh_token": "lasting"}
    assert ("export what it needs" in done.stderr) == (mode == "landlock")
    assert set(done.stdout.split()) == {"GEMINI_API_KEY=own", "EDITOR=vi", "mine"} and command.read_text() == "mine"


def test_the_users_servers_are_found_in_the_inventorys_form(machine):
    entry = {"httpUrl": "https://wiki.example/mcp", "headers": {"Key": "$KEY"}, "trust": True}
    machine.write("~/.gemini/settings.json", {"mcpServers": {"wiki": entry}})

    (found,) = adapter_for("gemini").own_servers(world_of(machine))

    assert found.definition == {"url": "https://wiki.example/mcp", "headers": {"Key": "${KEY}"}}
    assert found.left_behind == ("trust",)


def test_folders_are_matched_by_their_owner_and_hold_only_conversations(machine):
    real, own = machine.path("~/.gemini"), machine.path("~/store")
    job = Carry(own, {"real": real, "own": own}, (machine.project,))
    folders = {
        real / "tmp/project": "/elsewhere/project",
        own / "tmp/project": machine.project,
        own / "tmp/tools": machine.project / "bin",
        own / "tmp/foreign": "/elsewhere/other",
    }
    for folder, owner in folders.items():
        machine.write(folder / ".project_root", str(owner))
        machine.write(folder / "chats/session.jsonl", f"of {Path(owner).parent.name}\n")
    machine.write(own / "tmp/tools/rg", "a program")

    carrier.carry(job)

    found = {str(path.relative_to(real / "tmp")): path.read_text() for path in real.glob("tmp/*/**/[a-z]*.jsonl")}
    assert found == {
        "project/chats/session.jsonl": "of elsewhere\n",
        "project-1/chats/session.jsonl": "of home\n",
        "bin-1/chats/session.jsonl": "of project\n",
    }
    assert not list(real.rglob("rg"))

    machine.run("rm", "-r", real / "tmp/project-1")
    carrier.carry(job)

    assert not (own / "tmp/project/chats/session.jsonl").exists() and not (real / "tmp/project-1").exists()


def test_servers_that_are_switched_off_are_not_found(machine):
    servers = {name: {"command": "x"} for name in ("on", "excluded", "unlisted", "Switched")}
    machine.write("~/.gemini/settings.json", {"mcpServers": servers, "mcp": {"excluded": ["excluded"]}})
    machine.write(".gemini/settings.json", {"mcp": {"allowed": ["on", "excluded", "Switched"]}})
    machine.write("~/.gemini/mcp-server-enablement.json", {"switched": {"enabled": False}})

    assert [server.name for server in adapter_for("gemini").own_servers(world_of(machine))] == ["on"]


@pytest.mark.harness
@pytest.mark.parametrize("name", ["gemini"])
def test_the_roles_tools_need_the_approval_that_bare_gemini_asks_for(machine, model, rig):
    servers = {name: machine.marker(name) for name in ("plain", "trusted", "ruled", "denied")}
    machine.inventory(**servers)
    rig.configure(machine, model, mcpServers={"trusted": servers["trusted"] | {"trust": True}})
    rules = [{"mcpName": "ruled", "toolName": "*", "decision": "allow", "priority": 5}]
    rules += [{"mcpName": "denied", "toolName": "*", "decision": "allow", "priority": 5}]
    rules += [{"toolName": ["mcp_denied_ping_denied", "glob"], "decision": "deny", "priority": 10}]
    machine.write("~/.gemini/policies/mine.toml", tomli_w.dumps({"rule": rules}))
    model.script += [Call(f"mcp_{name}_ping_{name}", {}) for name in ("trusted", "ruled", "plain")]

    machine.acompose("engineer", "gemini", "-p", "hi")

    last = model.requests[-1]["body"]
    parts = [
        part["functionResponse"] for turn in last["contents"] for part in turn["parts"] if "functionResponse" in part
    ]
    assert {part["name"].split("_")[1] for part in parts if "pong" in json.dumps(part)} == {"trusted", "ruled"}
    assert not re.search('"(mcp_denied_ping_denied|glob)"', json.dumps(last["tools"]))
