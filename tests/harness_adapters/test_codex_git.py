"""git's way to the keeper, from inside Codex's own sandbox."""

import pytest

from tests.rig import codex
from tests.rig.git_servers import GitServers


@pytest.mark.harness
@pytest.mark.parametrize(
    ("network", "expected"),
    [(True, "refs/heads/main"), (False, "the harness's own sandbox closes the keeper's socket")],
)
def test_codex_reaches_the_remote_where_its_sandbox_has_network_access(machine, model, install, network, expected):
    install("codex")
    machine.inventory()
    codex.configure(machine, model, sandbox_mode="workspace-write", sandbox_workspace_write={"network_access": network})
    model.script.append(codex.shell_call("git ls-remote origin; git ls-remote web"))
    with GitServers(machine) as servers:
        servers.create()
        for name, transport in (("origin", "ssh"), ("web", "https")):
            machine.run("git", "remote", "add", name, servers.url(transport))

        machine.acompose("engineer", "codex", "exec", "hi")

    output = [each["output"] for each in model.requests[-1]["body"]["input"] if "output" in each][-1]
    assert output.count(expected) == 2, output
