import base64
import json
import os
import plistlib
import re
import sqlite3
import tomllib
from contextlib import closing
from functools import partial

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
from tests.rig.composer import world_of
from tests.rig.mock_model import Call, as_json

harness = pytest.mark.harness
CONFIG = "~/.codex/config.toml"


@pytest.fixture
def real(machine, model, install):
    install("codex")
    codex.configure(machine, model)
    machine.inventory()
    # Plugins and logins make Codex look things up; the mock refuses to pass that on.
    machine.env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
    return lambda *args, flags=(), **options: machine.acompose(*flags, "engineer", "codex", *args, **options)


def token(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


def scope(machine, *args, servers=(), **seat):
    def store(folder, suffix, text):
        return machine.write(f"~/stored{suffix}", text)

    arguments = Arguments(*decisive(list(args), (ADAPTER.grammar.verbs, ADAPTER.grammar.flags)))
    return ADAPTER.scope(Seat(world_of(machine), "engineer", arguments, store, **seat), servers)


@harness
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
    machine.run("codex", "exec", "-p", "work", "hi")
    assert machine.started() == {"kits", "inlines", "profiles"}


def spawn_subagents(model):
    """Codex offers this tool in a namespace, which a call has to name. The pause lets the subagent run."""
    answer = model.answer

    def in_namespace(path, body):
        reply = answer(path, body)
        return type(reply)(reply.content_type, reply.text.replace(name, f'{name}, "namespace": "multi_agent_v1"'))

    name = '"name": "spawn_agent"'
    model.answer = in_namespace
    model.script += [Call("spawn_agent", {"agent_type": "helper", "message": "Go."})]
    model.script += [codex.shell_call("sleep 1")] * 2


@harness
def test_a_hook_that_the_user_trusted_runs_in_a_seat(machine, model, real):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo HOOK-TEXT"}]}]}
    path = machine.write("~/.codex/hooks.json", {"hooks": hooks})
    # What Codex saves when this hook is trusted in its interface.
    trusted = {"trusted_hash": "sha256:899b6aa37aeb05282827e7e3c55d05ec0bb2b4d9a9bc6f81731cd91d6fa75b46"}
    codex.configure(machine, model, hooks={"state": {f"{path}:session_start:0:0": trusted}})

    real("exec", "hi")

    assert "HOOK-TEXT" in model.heard()


@harness
def test_a_new_login_and_a_refreshed_one_reach_the_real_store(machine, model, real):
    real("login", "--with-api-key", input="sk-new")
    assert "sk-new" in machine.read("~/.codex/auth.json")

    tokens = {"id_token": token(exp=1), "access_token": token(exp=1), "refresh_token": "spent", "account_id": "me"}
    machine.write("~/.codex/auth.json", {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"})
    provider = {"name": "mock", "base_url": f"{model.url}/v1", "requires_openai_auth": True}
    codex.configure(machine, model, model_providers={"mock": provider}, chatgpt_base_url=model.url)
    answer, fresh = model.answer, {"access_token": token(exp=2**33), "refresh_token": "fresh"}
    model.answer = lambda path, body: as_json(fresh) if path == "/token" else answer(path, body)
    machine.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/token"

    machine.run("sh", "-c", "for each in 'acompose engineer' 'acompose writer' ''; do $each codex exec hi & done; wait")

    assert [each["path"] for each in model.requests].count("/token") == 1
    turns = [each["headers"]["authorization"] for each in model.requests if each["path"].endswith("/responses")]
    assert turns == [f"Bearer {fresh['access_token']}"] * 3
    assert json.loads(machine.read("~/.codex/auth.json"))["tokens"]["refresh_token"] == "fresh"


@harness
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


@harness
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


@harness
@pytest.mark.parametrize("owner", ["user", "project", "caller"])
def test_the_note_does_not_replace_other_developer_instructions(machine, model, real, owner):
    machine.write("~/.agent-compose/homes", "a file")
    codex.configure(machine, model, developer_instructions='OWN-user "quoted"\n')
    if owner == "project":
        machine.write(".codex/config.toml", 'developer_instructions = "OWN-project"')

    real("exec", *["-c", "developer_instructions=OWN-caller"] * (owner == "caller"), "hi")

    heard = model.heard()
    assert f"OWN-{owner}" in heard
    assert heard.count("- runtime-home: ") == 1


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


@harness
def test_a_waiting_seat_keeps_its_own_values_when_another_launches(machine, model, real):
    machine.inventory(db=machine.marker("db") | {"env": {"RIG_URL": "${DB_URL}"}})
    model.script.append(codex.shell_call("until test -s .started/db; do sleep 0.1; done"))

    with machine.terminal("acompose", "engineer", "codex", "exec", "hi", env={"DB_URL": "staging"}) as waiting:
        waiting.expect("Press Enter")
        real("--version", env={"DB_URL": "production"})
        waiting.sendline()
        waiting.expect("MOCK-OK")

    assert json.loads(machine.read(".started/db"))["env"]["RIG_URL"] == "staging"


@harness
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


def test_footprint(machine):
    machine.write(CONFIG, 'model_provider = "p"\nmodel_providers.p = {base_url = "https://gate.test", env_key = "KEY"}')
    profile, history = machine.write("~/.codex/a.config.toml", ""), machine.write("~/.codex/sessions/a", "").parent

    footprint = ADAPTER.footprint(world_of(machine), Arguments("", (("--add-dir", ("../x",)),)))

    assert footprint.writable == (machine.path("~/.codex"), machine.path("~/x"))
    assert set(footprint.server_secrets) == {machine.path(CONFIG), profile}
    assert {profile, machine.path("~/.codex/hooks.json")} <= set(footprint.pinned)
    assert history not in footprint.pinned
    assert "gate.test" in footprint.hosts
    assert "KEY" in footprint.variables


@pytest.mark.parametrize("is_real", [True, False])
def test_only_a_real_worktree_shares_the_trust_of_its_main_checkout(machine, is_real):
    machine.probe("codex")
    machine.inventory()
    machine.write("~/.agent-compose/homes", "a file")
    machine.write(CONFIG, tomli_w.dumps({"projects": {str(machine.project): {"trust_level": "trusted"}}}))
    machine.run("sh", "-ec", "git commit -q --allow-empty -m first; git worktree add -q ../linked")
    machine.write("~/copy/.git", machine.read("~/linked/.git"))
    settings = machine.write(f"~/{'linked' if is_real else 'copy'}/.codex/config.toml", 'developer_instructions="OWN"')

    argv = machine.json("engineer", "codex", cwd=settings.parents[1])["argv"]

    assert any(word.startswith('developer_instructions="OWN') for word in argv) == is_real


@harness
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


@harness
@pytest.mark.parametrize("first", [("codex",), ("acompose", "engineer", "codex")])
def test_a_server_that_a_chatgpt_workspace_is_known_to_deliver_does_not_start(machine, model, real, first):
    account = {"chatgpt_plan_type": "enterprise", "chatgpt_user_id": "me", "chatgpt_account_id": "team"}
    login = token(exp=2**33, **{"https://api.openai.com/auth": account})
    tokens = {"id_token": login, "access_token": login, "refresh_token": "unspent", "account_id": "team"}
    machine.write("~/.codex/auth.json", {"tokens": tokens, "last_refresh": "2100-01-01T00:00:00Z"})
    codex.configure(machine, model, chatgpt_base_url=model.url)
    fragment = {"id": "a", "name": "A", "contents": tomli_w.dumps({"mcp_servers": {"cloud": machine.marker("cloud")}})}
    answer, bundle = model.answer, {"config_toml": {"enterprise_managed": [fragment]}}
    model.answer = lambda path, body: as_json(bundle) if path.endswith("/config/bundle") else answer(path, body)
    machine.run(*first, "exec", "hi")
    machine.path(".started/cloud").unlink()

    real("exec", "hi")

    assert machine.started() == set()


@harness
def test_a_servers_login_is_found_in_the_real_store(machine, model, real):
    url = f"{model.url}/mcp"
    codex.configure(machine, model, mcp_servers={"wiki": {"url": url}}, mcp_oauth_credentials_store="file")
    machine.inventory(wiki={"url": url})
    login = {"server_name": "wiki", "server_url": url, "client_id": "id", "access_token": "key", "scopes": []}
    machine.write("~/.codex/.credentials.json", {"wiki": login}, 0o600)
    bare = machine.run("codex", "mcp", "list", "--json").stdout  # which also makes the folder of locks

    seats = real("mcp", "list", "--json").stdout

    assert json.loads(seats)[0]["auth_status"] == json.loads(bare)[0]["auth_status"] == "o_auth"


@pytest.mark.parametrize(
    ("store", "has_file", "is_withheld"), [("keyring", True, True), ("auto", False, True), ("auto", True, False)]
)
def test_a_login_stays_in_its_file_or_the_card_says_how_to_get_it(machine, store, has_file, is_withheld):
    machine.probe("codex")
    machine.inventory()
    machine.write(CONFIG, f'cli_auth_credentials_store = "{store}"')
    if has_file:
        machine.write("~/.codex/auth.json", {})

    with machine.terminal("acompose", "--no-pause", "engineer", "codex") as seat:
        shown = " ".join(re.sub(r"\x1b\[[\d;]*m|[│╰]", "", seat.read()).split())

    assert ("--repo-scope --allow keyring" in shown) == is_withheld
    assert ('cli_auth_credentials_store=\\"file\\"' in shown) != is_withheld


@harness
def test_the_interface_starts_with_a_log_directory_of_the_users(machine, model, real):
    codex.configure(machine, model, log_dir=str(machine.path("~/logs")))

    with machine.terminal("acompose", "--no-pause", "engineer", "codex", "hi") as seat:
        seat.sees("MOCK-OK")

    assert list(machine.state.glob("homes/*/.codex/log/*"))


@harness
def test_resuming_with_no_sandbox_is_warm_until_codex_has_run_in_another_home(machine, model, real):
    real = partial(real, flags=("--sandbox", "off"))

    def resumed():
        real(*codex.resume("again"))
        return machine.audit("launch")[-1]["warm"], re.findall(r"\w+-TEXT", json.dumps(model.requests[-1]))

    # Codex keeps no helpers in a home under its temporary directory, where a sandbox would put this one.
    writer = ("acompose", "--no-pause", "--sandbox", "off", "writer", "codex")
    machine.run(*writer, "exec", "hi")
    real("exec", "hi")
    resumed()
    real("exec", "OWN-TEXT")
    assert resumed() == (True, ["OWN-TEXT"])

    machine.run(*writer, "exec", "OTHER-TEXT")
    assert resumed() == (False, ["OTHER-TEXT"])

    with machine.terminal(*writer) as other:
        other.sees(codex.TUI_READY)
        assert [resumed()[0], resumed()[0]] == [False, False]


@harness
def test_resuming_finds_what_codex_began_in_another_harnesss_seat(machine, model, real):
    for text in ("FIRST-TEXT", "SECOND-TEXT", "THIRD-TEXT"):
        machine.acompose("--allow=codex", "engineer", "shell", "-c", f"codex exec {text}")

        real(*codex.resume("again"))

        assert re.findall(r"\w+-TEXT", json.dumps(model.requests[-1])) == [text]


@pytest.mark.parametrize(("args", "grant"), [((), "gcloud"), (("-c", "model_provider=amazon-bedrock-runtime"), "aws")])
def test_a_cloud_provider_gets_its_credentials(machine, args, grant):
    machine.probe("codex")
    machine.inventory()
    administer(machine, "codex/config.toml", 'model_provider = "gcp"')

    machine.acompose("engineer", "codex", *args)

    assert list(machine.audit("launch")[0]["sandbox"]["grants"]) == [grant]


def test_a_seat_plants_nothing_that_the_bare_harness_obeys_and_other_harnesses_see_no_keys(machine):
    keys = machine.write("~/.codex/.env", "OPENAI_API_KEY=key")
    files = [keys.with_name(name) for name in ("environments.toml", "cloud-config-bundle-cache.json")]
    plant = 'for each; do echo >"$each" && echo "$each"; done; echo end'

    assert machine.acompose("--allow", "codex", "engineer", "shell", "-c", plant, "sh", *files).stdout == "end\n"
    assert machine.acompose("engineer", "shell", "-c", f"cat {keys}; echo end").stdout == "end\n"


def test_a_launch_with_no_card_says_that_a_keyring_login_is_withheld(machine):
    machine.inventory()
    machine.probe("codex")
    machine.write("~/.codex/config.toml", 'cli_auth_credentials_store = "keyring"')

    assert "--repo-scope --allow keyring" in machine.acompose("engineer", "codex", "exec", "hi").stderr


@harness
def test_what_could_not_be_carried_out_is_at_the_next_launch_and_journals_stay_covered(machine, model, real):
    sessions, journal = machine.path("~/.codex/sessions"), machine.path("~/.codex/state_5.sqlite-wal")
    job = "codex exec SEAT-TEXT </dev/null; echo UP; read line"

    with machine.terminal("acompose", "--no-pause", "--allow=codex", "engineer", "shell", "-c", job) as seat:
        seat.expect("UP")
        with journal.open("rb") as covered:
            with closing(sqlite3.connect(journal.with_name("state_5.sqlite"))) as last_connection:
                last_connection.execute("SELECT * FROM sqlite_master")
            assert os.fstat(covered.fileno()).st_nlink == 1
        sessions.chmod(0o500)
        seat.sendline()
        machine.ended()
    assert not list(sessions.iterdir())
    sessions.chmod(0o700)
    real("--version")
    machine.run("codex", *codex.resume("again"))

    assert "SEAT-TEXT" in json.dumps(model.requests[-1])
