"""A definition reaches its server whole, or somebody is told what is missing."""

import json

import pytest
import tomli_w

from policies.mcp.inventory import Entry
from supervisor.mcp.expansion import server_from
from supervisor.storage.recorder import Recorder
from tests.rig import claude, codex, goose, opencode
from tests.rig.mock_model import replying_only_when


def received(machine, name):
    """What a marker server was started with, less its home."""
    seen = json.loads(machine.read(f".started/{name}"))
    machine.path(f".started/{name}").unlink()
    return seen["args"], {key: value for key, value in seen["env"].items() if key != "HOME"}


@pytest.mark.harness
def test_a_server_imported_from_codex_gets_the_variables_that_bare_codex_gives_it(machine, model, install):
    install("codex")
    forwarded = ["RIG_A", {"name": "RIG_B", "source": "local"}, {"name": "RIG_C"}]
    codex.configure(machine, model, mcp_servers={"db": machine.marker("db") | {"env_vars": forwarded}})
    machine.env |= {"RIG_A": "a", "RIG_B": "b", "RIG_C": "c"}
    with replying_only_when(model, lambda: machine.started() and machine.read(".started/db")):
        machine.run("codex", "exec", "hi")
    bare = received(machine, "db")

    machine.acompose("init", "--yes")
    machine.acompose("engineer", "codex", "exec", "hi")

    assert received(machine, "db") == bare == ([], {"RIG_A": "a", "RIG_B": "b", "RIG_C": "c"})


@pytest.mark.harness
def test_an_editors_variable_and_a_tilde_are_filled_in(machine, model, install):
    install("claude")
    claude.configure(machine, model)
    marker = machine.marker("db")
    machine.write("~/x.py", machine.read(marker["args"][0]))
    args = ["~/x.py", marker["args"][1], "--data=~/data/", "at=${env:REGION}", "~other", "a~/b"]
    machine.inventory(db=marker | {"args": args, "env": {"RIG_TOKEN": "${env:TOKEN}", "RIG_FILE": "~/db"}})

    with replying_only_when(model, lambda: machine.started() and machine.read(".started/db")):
        machine.acompose("engineer", "claude", "-p", "hi", env={"TOKEN": "secret", "REGION": "north"})

    assert received(machine, "db") == (
        [f"--data={machine.home}/data/", "at=north", "~other", "a~/b"],
        {"RIG_TOKEN": "secret", "RIG_FILE": f"{machine.home}/db"},
    )


@pytest.mark.parametrize("words", [["ssh", "host", "~/bin/server"], ["bash", "-lc", "~/bin/server --stdio"]])
def test_a_tilde_that_a_shell_will_read_stays(machine, words):
    entry = Entry.model_validate({"command": words})

    server, _ = server_from(Recorder(machine.env, machine.project), "db", entry, machine.home)

    assert list(server.args) == words[1:]


def test_an_import_names_all_that_it_cannot_carry(machine):
    for name in ("claude", "codex", "goose", "opencode"):
        machine.probe(name)
    remote = [{"name": "FAR", "source": "remote"}]
    codexs = {"b": {"command": "b", "disabled_tools": ["erase"], "env_vars": remote}, "whole": {"command": "whole"}}
    gooses = {
        "c": {"enabled": True, "type": "stdio", "name": "c", "cmd": "c", "timeout": 900},
        "inline": {"enabled": True, "type": "inline_python", "name": "inline", "code": "pass"},
    }
    claudes = {"a": {"type": "http", "url": "https://a.test", "headersHelper": "hunter2", "headers": {"K": "$KEY"}}}
    machine.write("~/.claude.json", {"mcpServers": claudes})
    machine.write("~/.codex/config.toml", tomli_w.dumps({"mcp_servers": codexs}))
    machine.write(goose.CONFIG, {"extensions": gooses})
    machine.write(opencode.CONFIG, {"mcp": {"d": {"type": "remote", "url": "https://d.test", "oauth": False}}})

    said = machine.acompose("init", "--yes").stderr

    for expected in ("headersHelper", "a: header K", "disabled_tools, env_vars.FAR", "timeout", "inline", "oauth"):
        assert expected in said
    assert "whole" not in said and "hunter2" not in said
    assert "disabled_tools" in machine.acompose("mcp", "import", "b").stderr


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"env": {"K": "${env:UNSET_KEY}"}}, "$UNSET_KEY is not set"),
        ({"env": {"K": "${input:token}"}}, "env K holds a reference"),
        ({"env": {"K": "{env:KEY}"}}, "env K holds a reference"),
        ({"args": ["$HOME/x"]}, "argument 1 holds a reference"),
        ({"args": ["~/missing.py"]}, "the script in argument 1 was not found"),
        ({"args": ["-c", 'exec "$SHELL" ${HOME}/x'], "env": {"K": "${input:-none}", "L": "pa$SWORD"}}, None),
    ],
)
def test_doctor_names_a_definition_that_cannot_work(machine, definition, expected):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "off"}}})
    machine.inventory(db={"command": "sh", **definition}).chmod(0o600)

    findings = machine.json("doctor", "--json")["findings"]

    warnings = [each["detail"] for each in findings if each["check"] == "inventory" and each["status"] != "ok"]
    assert [expected in each for each in warnings] == [True] * bool(expected), warnings
