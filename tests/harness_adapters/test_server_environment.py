"""What the sandbox changes in the environment reaches the role's servers, whichever harness starts them."""

import pytest

from tests.rig import claude, codex, goose, opencode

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
