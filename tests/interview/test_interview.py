"""The interview in real harnesses."""

import json
from importlib import import_module

import pexpect
import pytest

from tests.rig import claude
from tests.rig.composer import crew
from tests.rig.machine import eventually
from tests.rig.mock_model import Call

FILE = ".oxagen/workspace.json"
VISION = {"vision": {"statement": "Sell socks."}, "reason": "You said so."}
# The mock can neither search for a tool nor wait for one, so Claude Code must offer them in its first request.
PATIENT = {"MCP_CONNECTION_NONBLOCKING": "0", "MCP_CONNECT_TIMEOUT_MS": "30000", "ENABLE_TOOL_SEARCH": "false"}


def tool(name, **arguments):
    return Call(f"mcp__acompose-settings__{name}", arguments)


@pytest.mark.harness
def test_claude_scans_researches_and_proposes_and_only_the_approved_is_written(machine, model, install, site):
    install("claude")
    claude.configure(machine, model)
    machine.env |= {"AGENT_COMPOSE_FETCH_PRIVATE": "1", "IS_SANDBOX": "1", **PATIENT}
    machine.write("Cargo.toml", '[package]\nname = "socks"\n')
    machine.skill(".claude/skills", "darning")
    org = machine.write("~/.oxagen/managed.json", {"vcs": {"branch": {"convention": "{type}/{slug}"}}}).read_text()
    url = site.page("/guide", "<h1>Errors</h1><p>Return Result from libraries.</p>")
    cited = {"origin": "research", "source": url, "confidence": 0.9}
    item = {"id": "results", "kind": "convention", "text": "Return Result.", **cited}
    model.script += [
        tool("scan_project"),
        tool("scan_capabilities"),
        tool("read_config"),
        tool("web_fetch", url=url),
        tool("propose_items", language="rust", items=[item], reason="From the guide."),
        tool("propose_vision", **VISION),
        tool("propose_vcs", vcs={"branch": {"convention": "{slug}"}}, reason="Shorter."),
        claude.shell_call(f"mkdir .oxagen; echo {{}} > {FILE}; agent-compose settings --review"),
    ]
    words = ["settings", "research Rust conventions", "--", "-p", "--dangerously-skip-permissions"]

    with machine.terminal("agent-compose", *words, env={"AGENT_COMPOSE_NO_PAUSE": "1"}) as terminal:
        terminal.expect_exact("[later]: ")
        assert "Proposal 1 of 2" in terminal.before and url in terminal.before and not machine.path(FILE).exists()
        terminal.sendline("y")
        terminal.expect_exact("[later]: ")
        terminal.sendline("n")
        terminal.expect(pexpect.EOF)

    heard = model.heard()
    for words in ("research Rust conventions", "cargo clippy", "darning/SKILL.md", "Return Result from libraries."):
        assert words in heard
    assert "vcs.branch.convention is locked by managed.json (org)" in heard and "only the user approves" in heard
    written = json.loads(machine.read(FILE))
    assert written["languages"] == {"rust": {"items": [item]}} and not written.keys() & {"vision", "vcs"}
    assert machine.read("~/.oxagen/managed.json") == org


@pytest.mark.harness
@pytest.mark.parametrize(
    ("harness", "name"),
    [
        ("claude", "Bash"),  # its interface begins without waiting for servers
        ("codex", "propose_vision"),
        ("goose", "acompose-settings__propose_vision"),
        ("opencode", "acompose-settings_propose_vision"),
    ],
)
def test_each_harness_opens_with_the_first_message_and_has_the_tools(machine, model, install, harness, name):
    install(harness)
    import_module(f"tests.rig.{harness}").configure(machine, model)

    def is_offered():
        terminal.expect(pexpect.TIMEOUT, timeout=0.2)
        sent = (json.dumps(request["body"]) for request in model.requests)
        return any("full pass." in text and f'"{name}"' in text for text in sent)

    with machine.terminal("acompose", "settings", env={"AGENT_COMPOSE_NO_PAUSE": "1"}) as terminal:
        eventually(is_offered, 40)
        terminal.kill(15)
        terminal.expect(pexpect.EOF)


def test_the_role_needs_no_inventory_fits_any_roster_and_is_listed_nowhere(machine):
    crew(machine)
    machine.probe("claude")
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "off"}}})

    seat = json.loads(machine.acompose("settings", "fix", "the voice", "--", "--model", "opus").stdout)

    assert seat["argv"][-3].endswith("fix the voice") and seat["argv"][-2:] == ["--model", "opus"]
    assert "AGENT_COMPOSE_KEEPER" in seat["env"]
    launch = machine.audit("launch")[-1]
    assert (launch["role"], launch["mcp"]["selected"], launch["degraded"]) == (
        "config-builder",
        ["acompose-settings"],
        [],
    )
    assert "config-builder" not in machine.acompose("catalog", "roles", "--json").stdout
    assert "config-builder" not in machine.acompose("init", "--yes").stdout


def test_the_users_servers_stay_out_and_policy_governs_the_interview(machine):
    machine.probe("claude")
    machine.inventory(notes=machine.marker("notes"))
    machine.acompose("settings")
    assert machine.audit("launch")[-1]["mcp"]["selected"] == ["acompose-settings"]

    for rules, message in (({"roles": ["engineer"]}, "'config-builder'"), ({"mcp": {"deny": ["*"]}}, "mcp.deny")):
        machine.write("~/.oxagen/managed.json", {"launch": rules})
        assert message in machine.acompose("settings", status=1).stderr


def test_ctrl_c_is_the_harnesses_and_what_it_leaves_running_ends_before_the_review(machine):
    script = f"""#!/bin/sh
agent-compose settings --tool propose_vision '{json.dumps(VISION)}' > /dev/null
trap 'exit 7' INT
(trap '' TERM HUP; while sleep 0.05; do echo LEFT-RUNNING; done) &
echo READY
while :; do sleep 0.1; done
"""
    machine.write(machine.bin / "claude", script, 0o755)

    with machine.terminal("acompose", "settings", env={"AGENT_COMPOSE_NO_PAUSE": "1"}) as terminal:
        terminal.expect("READY")
        terminal.sendintr()
        terminal.expect("Proposal 1 of 1")
        terminal.expect_exact("[later]: ")
        assert terminal.expect(["LEFT-RUNNING", pexpect.TIMEOUT], timeout=0.3) == 1
        terminal.sendline("")
        terminal.expect("1 proposal waits")
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 7


@pytest.mark.harness
def test_an_ordinary_claude_seat_has_the_skill_as_a_slash_command(machine, model, install):
    install("claude")
    claude.configure(machine, model)
    crew(machine)
    machine.inventory()
    role = machine.json("catalog", "roles", "--json")["items"][0]["slug"]

    machine.acompose(role, "claude", *claude.headless("/settings"))

    assert "You propose and the user approves." in model.heard()
