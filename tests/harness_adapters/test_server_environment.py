"""What the sandbox changes in the environment reaches the role's servers, whichever harness starts them."""

import json

import pytest

from tests.rig import claude, codex, goose, opencode
from tests.rig.package_servers import TOOL_OF

pytestmark = pytest.mark.harness
RIGS = {"claude": claude, "codex": codex, "goose": goose, "opencode": opencode}


def variables(text):
    return dict(entry.split("=", 1) for entry in text.split("\0") if entry)


@pytest.mark.parametrize(("name", "flags"), [*((name, ()) for name in RIGS), ("codex", ("--repo-scope",))])
def test_a_server_gets_every_variable_that_the_sandbox_sets(machine, model, install, name, flags):
    install(name)
    recorder = {"command": "/bin/sh", "args": ["-c", "env -0 > seen"]}
    RIGS[name].configure(machine, model)
    if flags:  # Codex then reads the user's own list of variables too
        codex.configure(machine, model, mcp_servers={"recorder": recorder | {"env_vars": ["LESS"]}})
    machine.inventory(recorder=recorder)
    machine.write("pnpm-lock.yaml", "")
    machine.write("~/.cache/ms-playwright/browser", "")
    limit = {"launch": {"sandbox": {"network": {"allow": [model.url.removeprefix("http://")]}}}}
    unconfined = variables(machine.acompose("--sandbox=off", "engineer", "shell", "-c", "env -0").stdout)
    machine.write("~/.oxagen/user.json", limit)
    confined = variables(machine.acompose("engineer", "shell", "-c", "env -0").stdout)
    # A seat's own variables say which seat it is, and a staged home's differ between any two seats.
    changed = {key for key in confined if key not in unconfined and not key.startswith("AGENT_COMPOSE_")}

    machine.acompose(*flags, "engineer", name, *RIGS[name].headless("hi"))

    seen = variables(machine.read("seen"))
    assert {"npm_config_cache", "UV_CACHE_DIR", "HTTPS_PROXY"} <= changed
    assert changed - seen.keys() == set()
    assert (seen["TMPDIR"], seen["LESS"] if flags else "-R") == (confined["TMPDIR"], "-R")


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
