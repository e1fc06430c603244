"""A denial, a request and its answer, in the real interactive harnesses."""

import re

import pytest

from tests.keeper.test_bridges import fetched, free_port
from tests.rig import claude, codex
from tests.rig.machine import COMMANDS, eventually
from tests.sandbox.probes import PYTHON

pytestmark = pytest.mark.harness
ACOMPOSE = COMMANDS / "acompose"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_conversation_and_its_dev_server_go_on_after_a_grant(machine, install, model, name):
    install(name)
    machine.inventory()
    rig, data, port = {"claude": claude, "codex": codex}[name], machine.write("~/data/old", "").parent, free_port()
    rig.configure(machine, model, **({"sandbox_workspace_write": {"network_access": True}} if name == "codex" else {}))
    machine.write("page", "served")
    server, asking = (
        rig.shell_call(f"{PYTHON} -m http.server -b 127.0.0.1 {port}"),
        rig.shell_call(f"{ACOMPOSE} ask ~/data --why 'the report goes there' --wait"),
    )
    server.arguments.update({"run_in_background": True} if name == "claude" else {"yield_time_ms": 250})
    asking.arguments.update({} if name == "claude" else {"yield_time_ms": 30_000})
    first, second = (rig.shell_call(f"echo {word} > ~/data/{word}") for word in ("denied", "report"))
    model.script += [server, first, asking, second]

    with machine.terminal("acompose", "--no-pause", "engineer", name, *rig.UNATTENDED, "--", "Write it.") as terminal:
        terminal.sees(rig.TUI_READY + "|acompose ask|http.server")
        (request,) = eventually(lambda: terminal.drain() or machine.json("allow", "--json"), 90)
        assert (request["grant"], request["why"]) == (str(data), "the report goes there")
        assert eventually(lambda: fetched(port)) == b"served"

        machine.acompose("allow", data)

        eventually(lambda: terminal.drain() or (data / "report").exists(), 90)
        terminal.sees("MOCK-OK")
        assert fetched(port) == b"served"

    assert {path.name for path in data.iterdir() if path.name[0] != "."} == {"old", "report"}
    heard = model.heard()
    assert "acompose ask WHAT" in heard and f"it is {ACOMPOSE}" in heard
    assert re.search("denied: (Directory nonexistent|No such file)|no such file or directory: [^ ]*denied", heard)
    assert "is open now" in heard and len(machine.audit("launch")) == 1


def test_inside_codexs_own_sandbox_a_seat_can_ask_and_goes_on_after_a_revocation(machine, install, model):
    install("codex")
    machine.inventory()
    codex.configure(machine, model)
    data, added = (machine.write(f"~/{name}/old", "").parent for name in ("data", "added"))
    asking = codex.shell_call(f"touch ~/data/new; {ACOMPOSE} ask history --why test --wait")
    asking.arguments["yield_time_ms"] = 30_000
    model.script += [asking, codex.shell_call("touch ~/added/new ran")]

    with machine.terminal(
        "acompose", "--no-pause", "--allow", data, "engineer", "codex", "--add-dir", added, "exec", "Go."
    ) as terminal:
        eventually(lambda: terminal.drain() or machine.audit("grant"), 90)
        machine.acompose("allow", "--revoke", added)
        machine.acompose("allow", "--decline", "history")
        terminal.sees("MOCK-OK")

    assert (data / "new").exists() and machine.path("ran").exists() and not (added / "new").exists()
