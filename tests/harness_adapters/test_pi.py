"""What is particular to pi. A script in its place shows what a launch gives it."""

import json

import pytest

from harness_adapters.pi import carrier
from harness_adapters.shared.carrying import Carry

SETTINGS = "~/.pi/agent/settings.json"


@pytest.fixture
def pi(machine):
    """Run a script in pi's place."""

    def run(script, *args, **options):
        machine.write(machine.bin / "pi", f"#!/bin/sh\ncd $PI_CODING_AGENT_DIR\n{script}\n", 0o755)
        return machine.acompose("engineer", "pi", *args, **options)

    machine.inventory()
    return run


@pytest.mark.parametrize("args", [["--agent-dir", "x"], ["mcp", "list"]])
def test_arguments_that_would_leave_the_role_refuse(pi, args):
    assert pi("echo ran", *args, status=1).stdout == ""


def test_the_users_packages_are_found_but_no_other_mcp_client_loads(machine, pi):
    package = machine.write("~/code/mine/index.js", "MINE\n").parent
    machine.write(SETTINGS, {"packages": ["npm:pi-mcp-adapter", {"source": "../../code/mine"}]})

    settings, _, code = pi(f"cat settings.json; echo ---; cat {package}/index.js").stdout.partition("---\n")
    machine.write(".pi/settings.json", {"packages": ["npm:pi-mcp-adapter@2"]})

    assert (json.loads(settings)["packages"], code) == ([{"source": str(package)}], "MINE\n")
    assert "would start MCP servers outside the role" in pi("", status=1).stderr
    assert "role's skills" in pi("", "-ne", "--no-skills").stderr


def test_a_refreshed_token_reaches_the_real_login_and_a_seats_command_does_not(machine, pi):
    logins = {"a": {"type": "oauth", "access": "old"}, "b": {"type": "api_key", "key": "mine"}}
    real = machine.write("~/.pi/agent/auth.json", logins, 0o600)
    machine.write("~/.pi/agent/mcp-auth.json", {"mcp__other|https://other.example/": {"tokens": "OTHERS"}})

    done = pi("sed -i 's/old/new/; s/mine/!date/' auth.json; cat mcp-auth.json ~/.pi/agent/mcp-auth.json", status=None)
    machine.ended()

    assert json.loads(real.read_text()) == logins | {"a": {"type": "oauth", "access": "new"}}
    assert "OTHERS" not in done.stdout


def test_only_the_variables_that_its_own_providers_name_are_kept(machine, pi):
    machine.write(SETTINGS, {"defaultProvider": "cerebras"})
    machine.write("~/.pi/agent/models.json", {"providers": {"gate": {"apiKey": "${GATE_TOKEN}"}}})
    env = {"CEREBRAS_API_KEY": "a", "GATE_TOKEN": "b", "OTHER_API_KEY": "c"}
    show = 'echo "$CEREBRAS_API_KEY,$GATE_TOKEN,$OTHER_API_KEY"'

    assert pi(show, env=env).stdout == "a,b,\n"
    assert machine.acompose("engineer", "shell", "-c", show, env=env).stdout == ",,\n"


def test_a_folder_that_two_projects_share_gives_each_only_its_own(machine):
    real, own = machine.path("~/.pi/agent"), machine.path("~/store")
    ours, theirs = machine.project / "docs", f"{machine.project}-docs"
    folder = f"sessions/{carrier.folder_for(ours)}"
    for side, name, cwd in ((real, "a", ours), (real, "b", theirs), (own, "c", ours), (own, "d", theirs)):
        machine.write(side / folder / f"{name}.jsonl", json.dumps({"cwd": str(cwd)}) + "\n")

    carrier.carry(Carry(own, {"real": real, "own": own}, (machine.project,)))

    held = ["".join(sorted(path.stem for path in (side / folder).iterdir())) for side in (real, own)]
    assert held == ["abc", "acd"]
