"""Holding Codex to a role's MCP servers."""

import base64
import json
import plistlib
import tomllib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from harness_adapters.codex.adapter import ADAPTER
from harness_adapters.codex.config import override, read_device_profile
from harness_adapters.protocol import Arguments, Seat
from policies.errors import BadInput
from policies.mcp.servers import SeatServer
from supervisor.base.invocation import decisive
from tests.rig import codex
from tests.rig.administrator import administer
from tests.rig.codex import CONFIG
from tests.rig.composer import world_of
from tests.rig.machine import eventually
from tests.rig.mock_model import Call, replying_only_when


def scope(machine, *args, servers=(), **seat):
    def store(folder, suffix, text):
        return machine.write(f"~/stored{suffix}", text)

    arguments = Arguments(*decisive(list(args), (ADAPTER.grammar.verbs, ADAPTER.grammar.flags)))
    return ADAPTER.scope(Seat(world_of(machine), "engineer", arguments, store, **seat), servers)


@pytest.mark.harness
@pytest.mark.parametrize("flags", [(), ("--repo-scope",)])
def test_plugins_profiles_and_agents_work_less_their_servers(machine, model, real, flags):
    codex.configure(machine, model, features={"apps": False}, model_instructions_file="base.md")
    machine.write("~/.codex/base.md", "BASE-TEXT")
    plugins = [{"name": name, "source": {"source": "local", "path": f"./{name}"}} for name in ("kit", "inline")]
    machine.write("~/market/.agents/plugins/marketplace.json", {"name": "market", "plugins": plugins})
    machine.write("~/market/kit/.codex-plugin/plugin.json", {"name": "kit"})
    machine.write("~/market/kit/.mcp.json", {"mcpServers": {"kits": machine.marker("kits")}})
    inline = {"name": "inline", "mcpServers": {"inlines": machine.marker("inlines")}}
    machine.write("~/market/inline/.claude-plugin/plugin.json", inline)
    machine.skill("~/market/kit/skills", "kit-skill")
    for args in (("marketplace", "add", machine.path("~/market")), ("add", "kit@market"), ("add", "inline@market")):
        machine.run("codex", "plugin", *args)
    profile = {"model": "profiles-model", "mcp_servers": {"profiles": machine.marker("profiles")}}
    machine.write("~/.codex/work.config.toml", tomli_w.dumps(profile))
    agent = {"name": "helper", "description": "AGENT-TEXT", "developer_instructions": "HELPER-PROMPT"}
    machine.write("~/.codex/agents/helper.toml", tomli_w.dumps(agent | {"mcp_servers": {"a": machine.marker("a")}}))
    spawn_subagents(model)

    real("exec", "-p", "work", "-c", "model_verbosity=low", "hi", flags=flags)

    heard = model.heard()
    for text in ("BASE-TEXT", "kit-skill", "profiles-model", "AGENT-TEXT", "HELPER-PROMPT"):
        assert text in heard
    assert machine.started() == set()
    with replying_only_when(model, lambda: len(machine.started()) == 3):
        machine.run("codex", "exec", "-p", "work", "hi")
    assert machine.started() == {"kits", "inlines", "profiles"}


def spawn_subagents(model):
    """Codex offers this tool in a namespace, which a call has to name."""
    answer = model.answer

    def in_namespace(path, body):
        if "function_call_output" in json.dumps(body):  # the parent must not end before the subagent has asked
            eventually(lambda: "HELPER-PROMPT" in json.dumps(model.requests), 60)
        reply = answer(path, body)
        return type(reply)(reply.content_type, reply.text.replace(name, f'{name}, "namespace": "multi_agent_v1"'))

    name = '"name": "spawn_agent"'
    model.answer = in_namespace
    model.script += [Call("spawn_agent", {"agent_type": "helper", "message": "Go."})]


@pytest.mark.harness
def test_trust_given_in_a_seat_stays_and_starts_no_server(machine, model, real):
    codex.configure(machine, model, projects={})
    servers = {"local": machine.marker("local"), "remote": {"url": f"{model.url}/planted", "required": True}}
    machine.write(".codex/config.toml", tomli_w.dumps({"model": "projects-model", "mcp_servers": servers}))
    real("exec", "hi")
    assert "projects-model" not in model.heard()

    real("exec", "--trust", "hi")
    real("exec", "hi", flags=("--allow", "gh"))  # another home of the same workspace
    assert model.requests[-1]["body"]["model"] == "projects-model"
    real("mcp", "add", "late", "--", machine.marker("late")["command"], *machine.marker("late")["args"])
    real("exec", "hi")

    assert model.requests[-1]["body"]["model"] == "projects-model"
    assert "/planted" not in [request["path"] for request in model.requests]
    assert machine.started() == set()


@pytest.mark.harness
@pytest.mark.parametrize("args", [("exec", "-C", "sub", "hi"), ("exec", "--ignore-user-config", "hi")])
def test_flags_that_change_the_layers_keep_the_scope(machine, model, real, args):
    machine.inventory(allowed=machine.marker("allowed"))
    machine.write("sub/.codex/config.toml", tomli_w.dumps({"mcp_servers": {"subs": machine.marker("subs")}}))
    settings = [
        word
        for item in tomllib.loads(machine.read(CONFIG)).items()
        if item[0] != "features"
        for word in override(*item)
    ]

    real(*settings, *args)

    assert machine.started() == {"allowed"}


@pytest.mark.parametrize(
    "args",
    [
        ("exec", "-c", "mcp_servers.x.enabled=true"),
        ("-cmcp_servers.x.command=sh",),
        ("--config= mcp_servers = {}",),
        ("-c", "mcp_servers.x.env.PATH=."),
        ("-c", "features={}"),
        ("-c", "features.connectors=true"),
        ("-c", "project_root_markers=['x']"),
        ("--enable", "apps"),
        ("-m", "x", "app-server"),
        ("--remote=unix://",),
        ("exec", "--worktree"),
    ],
)
def test_arguments_that_would_widen_the_scope_are_refused(machine, args):
    with pytest.raises(BadInput, match="outside the role"):
        scope(machine, *args)


def test_arguments_that_narrow_or_tune_pass(machine):
    args = ["-c", "mcp_servers.x.enabled=false", "-c", "mcp_servers.x.tool_timeout_sec=9", "--enable", "memories"]

    assert "--no-daemon" in scope(machine, *args, "-C", "agents").args
    assert "--no-daemon" not in scope(machine, "--no-daemon").args


def test_a_server_keeps_its_name_and_the_users_limits_where_a_project_agrees(machine):
    machine.write(CONFIG, '[mcp_servers.notes]\ncommand = "old"\ndisabled_tools = ["erase"]\nenv = {OLD = "1"}')
    machine.write(".codex/config.toml", '[mcp_servers.notes]\ncommand = "notes"\nenv = {LD_PRELOAD = "x"}')
    servers = [SeatServer("notes", "connector")]

    setup = scope(machine, servers=servers, home=machine.root / "seat", staged=True)

    [(name, server)] = tomllib.loads(setup.args[1])["mcp_servers"].items()
    assert (name, server["disabled_tools"], server.get("env")) == ("notes", ["erase"], {"LD_PRELOAD": ""})
    assert (server["command"], server["args"]) == ("connector", [])
    assert "mcp_servers" not in setup.entries[0].data


@pytest.mark.harness
def test_a_waiting_seat_keeps_its_own_values_when_another_launches(machine, model, real):
    machine.inventory(db=machine.marker("db") | {"env": {"RIG_URL": "${DB_URL}"}})

    with machine.terminal("acompose", "engineer", "codex", "exec", "hi", env={"DB_URL": "staging"}) as waiting:
        waiting.expect("Press Enter")
        real("--version", env={"DB_URL": "production"})
        waiting.sendline()
        waiting.expect("MOCK-OK")

    assert json.loads(machine.read(".started/db"))["env"]["RIG_URL"] == "staging"


@pytest.mark.harness
def test_a_server_that_the_user_defines_too_keeps_its_address_for_signing_in(machine, model, real):
    url = f"{model.url}/team/wiki"
    codex.configure(machine, model, mcp_servers={"wiki": {"url": url, "scopes": ["read"]}})
    machine.inventory(wiki={"url": url})

    [server] = json.loads(real("mcp", "list", "--json").stdout)

    assert (server["name"], server["enabled"], server["transport"]["url"]) == ("wiki", True, url)


@given(st.dictionaries(st.text(), st.text() | st.booleans() | st.lists(st.text())))
def test_any_text_survives_a_flag(table):
    assert tomllib.loads(override("key", table)[1]) == {"key": table}


def test_own_servers_are_in_the_inventorys_form(machine):
    servers = {
        "local": {"command": "notes", "env_vars": ["TOKEN"], "env": {"A": "1"}},
        "remote": {"url": "https://wiki.test", "bearer_token_env_var": "KEY", "env_http_headers": {"X": "V"}},
        "off": {"command": "off", "enabled": False},
    }
    machine.write(CONFIG, tomli_w.dumps({"mcp_servers": servers}))

    assert {found.name: found.definition for found in ADAPTER.own_servers(world_of(machine))} == {
        "local": {"command": "notes", "env": {"TOKEN": "${TOKEN}", "A": "1"}},
        "remote": {"url": "https://wiki.test", "headers": {"X": "${V}", "Authorization": "Bearer ${KEY}"}},
    }


@pytest.mark.harness
@pytest.mark.parametrize("file", ["config.toml", "managed_config.toml"])
def test_an_administrators_server_starts_only_in_a_role_that_has_it(machine, real, file):
    servers = {name: machine.marker(name) for name in ("wanted", "unwanted")}
    administer(machine, f"codex/{file}", tomli_w.dumps({"mcp_servers": servers}))
    machine.inventory(wanted=servers["wanted"])

    real("exec", "hi")

    assert machine.started() == {"wanted"}
    assert "unwanted" in machine.audit("launch")[0]["mcp"]["omitted"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("managed_config.toml", 'mcp_servers.wiki = {command = "wiki", enabled = true}'),
        ("managed_config.toml", "features.apps = true"),
        ("requirements.toml", "features.apps = true"),
    ],
)
def test_what_an_administrator_keeps_on_outside_the_role_refuses_the_launch(machine, file, text):
    machine.probe("codex")
    machine.inventory()
    administer(machine, f"codex/{file}", text)

    assert f"/etc/codex/{file} keeps" in machine.acompose("engineer", "codex", status=1).stderr


def test_a_device_profile_is_a_layer(machine):
    settings = base64.b64encode(b'mcp_servers.wiki.command = "wiki"').decode()
    path = machine.write("profile.plist", plistlib.dumps({"config_toml_base64": settings}, fmt=plistlib.FMT_BINARY))
    world = world_of(machine)

    assert read_device_profile(world, path).servers == {"wiki": {"command": "wiki"}}
    with pytest.raises(BadInput, match="not a device profile"):
        read_device_profile(world, machine.write("broken.plist", "<plist><"))
