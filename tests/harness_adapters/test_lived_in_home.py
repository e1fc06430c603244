"""The user's own hooks and package servers work in a seat as they do in the bare harness."""

import json

import pytest

from tests.rig import claude, codex
from tests.rig.lived_in import HOOK_SAYS
from tests.rig.package_servers import TOOL_OF

pytestmark = pytest.mark.harness


def test_claude_has_the_users_hook_and_npx_and_uvx_servers(machine, model, install, package_servers):
    install("claude")
    claude.configure(machine, model)
    servers = machine.write("~/servers.json", {"mcpServers": package_servers})
    expected = [HOOK_SAYS, *(f"mcp__{server}__{tool}" for server, tool in TOOL_OF.items())]

    for command in (["claude", f"--mcp-config={servers}"], ["acompose", "engineer", "claude"]):
        machine.run(*command, *claude.headless("Hello"))

        told = model.heard()
        assert [text for text in expected if text not in told] == [], command


def test_npx_and_uvx_servers_offer_codex_the_same_tools_as_bare(machine, model, install, package_servers):
    install("codex")
    # Codex waits only for servers that are required.
    awaited = {name: each | {"required": True, "startup_timeout_sec": 90} for name, each in package_servers.items()}
    codex.configure(machine, model, mcp_servers=awaited)
    machine.run("codex", "exec", "hi")
    bare = json.dumps(model.requests[-1]["body"]["tools"])

    machine.acompose("engineer", "codex", "exec", "hi")

    assert all(f'"{tool}"' in bare for tool in TOOL_OF.values())
    assert json.dumps(model.requests[-1]["body"]["tools"]) == bare
