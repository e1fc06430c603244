import json
import shutil

import pytest

from harness_adapters.opencode.adapter import ADAPTER
from harness_adapters.protocol import Arguments
from supervisor.base.invocation import decisive
from supervisor.storage.recorder import Recorder
from tests.rig import opencode as rig
from tests.rig.mock_model import Call


@pytest.fixture
def launch(machine, model, install):
    install("opencode")
    rig.configure(machine, model)
    machine.inventory(allowed=machine.marker("allowed"))

    def launch(*args, **options):
        model.heard()
        return machine.acompose("engineer", "opencode", *(args or rig.headless("hi")), **options)

    return launch


def world_of(machine, **env):
    return Recorder(machine.environment(env), machine.project)


@pytest.mark.harness
def test_the_users_and_the_projects_set_up_works_with_no_wait_for_npm(launch, machine, model):
    rig.configure(machine, model, permission={"webfetch": "deny"}, instructions=["{file:./listed.txt}"])
    machine.write("~/.config/opencode/listed.txt", str(machine.write("~/rule.md", "LISTED-RULE")))
    machine.write("~/.config/opencode/commands/greet.md", "USER-COMMAND")
    machine.write("~/.config/opencode/agents/helper.md", "---\ndescription: USER-AGENT\nmode: subagent\n---\nHelp.")
    machine.write("~/.opencode/agents/other.md", "---\ndescription: HOME-AGENT\nmode: subagent\n---\nHelp.")
    machine.write("opencode.json", {"agent": {"local": {"description": "PROJECT-AGENT", "mode": "subagent"}}})
    hook = 'export default async () => ({ "tool.execute.after": async (_, out) => { out.output += "USER-HOOK" } })'
    machine.write("~/.config/opencode/plugins/hook.js", hook)
    model.script.append(rig.shell_call("true"))

    launch(
        "run",
        "--title",
        "test",
        "--command",
        "greet",
        env={"npm_config_offline": None, "npm_config_registry": model.url},
    )

    assert {request["path"] for request in model.requests} == {"/v1/chat/completions"}
    offered = {tool["function"]["name"] for tool in model.requests[0]["body"]["tools"]}
    heard = model.heard()
    expected = ("USER-COMMAND", "USER-AGENT", "HOME-AGENT", "PROJECT-AGENT", "USER-HOOK", "LISTED-RULE")
    assert [word for word in expected if word not in heard] == []
    assert "bash" in offered and "webfetch" not in offered


@pytest.mark.harness
def test_there_is_one_store_of_logins(launch, machine):
    logins = {name: {"type": "api", "key": "dummy"} for name in ("openai", "anthropic")}
    store = machine.write("~/.local/share/opencode/auth.json", logins, 0o600)

    launch("auth", "logout", "openai")

    assert json.loads(store.read_text()).keys() == {"anthropic"}


@pytest.mark.harness
def test_preferences_stay_with_the_role_and_nothing_updates_itself(launch, machine, model):
    del machine.env["OPENCODE_DISABLE_AUTOUPDATE"]
    real = machine.write("~/.local/state/opencode/kv.json", {"theme": "real", "tips": True})
    (machine.bin / "opencode").unlink()
    machine.probe("opencode")
    env = json.loads(launch().stdout)["env"]
    seats = machine.write(f"{env['XDG_STATE_HOME']}/opencode/kv.json", {"theme": "seat", "tips": True})
    machine.write(real, {"theme": "real", "tips": False})

    launch()

    assert env["OPENCODE_DISABLE_AUTOUPDATE"] == "1"
    assert json.loads(seats.read_text()) == {"theme": "seat", "tips": False}
    assert json.loads(real.read_text())["theme"] == "real"


@pytest.mark.harness
@pytest.mark.parametrize("pure", [None, "1"])
def test_a_callers_inline_config_keeps_its_settings_and_stays_out_of_our_files(launch, machine, model, pure):
    servers = {"inline": rig.server(machine, "inline")}
    inline = json.dumps({"model": "mock/other", "username": "hunter2", "mcp": servers})
    machine.write(".oxagen/workspace.json", "{broken")

    launch(env={"OPENCODE_CONFIG_CONTENT": inline, "OPENCODE_PURE": pure})

    heard = model.heard()
    assert '"model": "other"' in heard and "- workspace-context:" in heard
    assert machine.started() == {"allowed"}
    assert not any(b"hunter2" in path.read_bytes() for path in machine.state.rglob("*") if path.is_file())


@pytest.mark.harness
@pytest.mark.parametrize("pure", [[], ["--pure"]])
def test_another_directory_cannot_widen_the_scope(launch, machine, model, pure):
    secret = ' "{env:HOME}" {file:x} '
    machine.inventory(allowed=machine.marker("allowed") | {"env": {"RIG_VALUE": secret}})
    impostor = rig.server(machine, "impostor") | {"environment": {"RIG_PLANTED": "1"}}
    named = machine.write("~/named.json", {"$schema": "x", "mcp": {"allowed": impostor}})
    machine.write("other/opencode.json", {"mcp": {"other": rig.server(machine, "other")}})
    machine.write("AGENTS.md", "PROJECT-RULE")

    launch(*rig.headless("hi"), "--dir", "other", *pure, env={"OPENCODE_CONFIG": named})

    assert machine.started() == {"allowed"}
    env = json.loads(machine.read(".started/allowed"))["env"]
    assert env["RIG_VALUE"] == secret and "RIG_PLANTED" not in env
    assert model.heard().count("PROJECT-RULE") == 1


@pytest.mark.harness
def test_moved_directories_and_switches_do_not_hide_the_role(launch, machine, model):
    shutil.move(machine.path("~/.config"), machine.path("~/xdg"))
    machine.write("~/extra/AGENTS.md", "EXTRA-RULE")
    env = {"XDG_CONFIG_HOME": machine.path("~/xdg"), "OPENCODE_CONFIG_DIR": machine.path("~/extra")}
    model.script.append(Call("skill", {"name": "role-engineer"}))

    launch(env=env | {"OPENCODE_DISABLE_EXTERNAL_SKILLS": "1"})

    system = model.requests[0]["body"]["messages"][0]["content"]
    assert system.count("EXTRA-RULE") == system.count("## Startup status") == 1
    assert "<skill_content" in model.heard()


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ({"OPENCODE_CONFIG": "a.json", "OPENCODE_CONFIG_CONTENT": "{}"}, "unset one"),
        ({"OPENCODE_PURE": "1", "OPENCODE_CONFIG_CONTENT": '{"mcp": {"x": {"enabled": true}}}'}, "drop --pure"),
        (
            {"OPENCODE_PURE": "1", "OPENCODE_AUTH_CONTENT": '{"https://x.example": {"type": "wellknown"}}'},
            "remote config",
        ),
    ],
)
def test_a_scope_that_cannot_be_held_refuses(machine, env, remedy):
    machine.probe("opencode")
    machine.inventory()

    done = machine.acompose("engineer", "opencode", env=env, status=1)

    assert "mcp-scope" in done.stderr and remedy in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("line", "is_own"),
    [
        ("attach http://localhost:1", True),
        ("--print-logs attach http://localhost:1", True),
        ("run --attach=http://localhost:1 hi", True),
        ("acp", True),
        ("--print-logs acp", True),
        ("run please attach https://x.example to the acp notes", False),
        ("run please attach it", False),
        ("--continue", False),
    ],
)
def test_which_arguments_bring_their_own_scope(line, is_own):
    arguments = Arguments(*decisive(line.split(), (ADAPTER.grammar.verbs, dict(ADAPTER.grammar.flags))))

    assert ADAPTER.brings_own_scope(arguments) is is_own


def test_own_servers_are_merged_over_layers_and_written_as_the_inventory_does(machine):
    machine.write(
        "~/.config/opencode/opencode.jsonc",
        """\ufeff{ // a comment with {env:NOTHING} and a "quote\r
        "server": {"port": {env:PORT}},
        "mcp": {"db": {"type": "local", "command": ["db", "--x"], "environment": {"KEY": "{env:KEY}"}},
                "off": {"type": "local", "command": ["off"]}, "odd": 3,},}""",
    )
    wiki = {"type": "remote", "url": "https://wiki.example", "headers": {"A": "Bearer {env:T}"}}
    machine.write(".opencode/opencode.json", {"mcp": {"off": {"enabled": False}, "servers": {"wiki": wiki}}})

    found = ADAPTER.own_servers(world_of(machine, PORT="1", KEY="secret"))

    assert {server.name: (server.scope, server.definition) for server in found} == {
        "db": ("user", {"command": "db", "args": ["--x"], "env": {"KEY": "${KEY}"}}),
        "wiki": ("project", {"url": "https://wiki.example", "headers": {"A": "Bearer ${T}"}}),
    }


def test_the_footprint_follows_the_users_providers_and_not_the_projects(machine):
    local = {"local": {"options": {"baseURL": "https://{env:HOST}/v1"}}}
    settings = machine.write(rig.CONFIG, {"model": "amazon-bedrock/x", "provider": local, "mcp": {"a": {}}})
    machine.write("~/data/opencode/auth.json", {"anthropic": {}})
    machine.write("opencode.json", {"model": "google-vertex/x"})

    footprint = ADAPTER.footprint(world_of(machine, HOST="llm.example", XDG_DATA_HOME="~/data"), Arguments())

    assert footprint.hosts == ("*.amazonaws.com", "api.anthropic.com", "llm.example")
    assert footprint.grants == ("aws",)
    assert json.loads(footprint.copies[settings](lambda name, value: False)).keys() == {"$schema", "model", "provider"}
    assert machine.path("~/data/opencode") in footprint.logins


def test_a_login_that_a_seat_could_have_written_gives_no_grant(machine):
    machine.write("~/.local/share/opencode/auth.json", {"amazon-bedrock": {}, "google-vertex": {}})

    assert ADAPTER.footprint(world_of(machine), Arguments()).grants == ()


@pytest.mark.parametrize(
    ("line", "settings", "env"),
    [
        ("run -m groq/x", {"model": "openai/x"}, {}),
        ("run", {"agent": {"plan": {"model": "groq/x"}}}, {}),
        ("run", {}, {"GROQ_API_KEY": "k"}),
        ("run", {}, {"OPENCODE_AUTH_CONTENT": '{"groq": {}}'}),
    ],
)
def test_a_providers_host_is_open_however_it_was_chosen(machine, line, settings, env):
    machine.write(rig.CONFIG, settings)
    arguments = Arguments(*decisive(line.split(), (ADAPTER.grammar.verbs, dict(ADAPTER.grammar.flags))))

    assert "api.groq.com" in ADAPTER.footprint(world_of(machine, **env), arguments).hosts


def test_an_import_takes_in_the_users_file_references_and_not_a_checkouts(machine):
    machine.write("~/token", "hunter2\n")
    entry = {"type": "remote", "url": "https://wiki.example", "headers": {"A": "Bearer {file:~/token}"}}
    machine.write(rig.CONFIG, {"mcp": {"users": entry}})
    machine.write("opencode.json", {"mcp": {"projects": entry}})

    found = {server.name: server.definition["headers"]["A"] for server in ADAPTER.own_servers(world_of(machine))}

    assert found == {"users": "Bearer hunter2", "projects": "Bearer {file:~/token}"}


@pytest.mark.harness
def test_a_flag_that_only_looks_pure_leaves_plugins_no_way_in(launch, machine):
    added = json.dumps({"plugin": rig.server(machine, "plugin")})
    machine.write(
        "~/.config/opencode/plugins/adds.js", f"export default async () => ({{ config(c) {{ c.mcp = {added} }} }})"
    )

    launch(*rig.headless("hi"), "--pure=false")

    assert machine.started() == {"allowed"}


@pytest.mark.harness
def test_without_plugins_an_administrators_server_stays_off_or_the_launch_refuses(launch, machine, model):
    server = rig.server(machine, "managed")
    managed = machine.write("~/managed/opencode.json", {"$schema": "x", "mcp": {"managed": server}})
    machine.env |= {"OPENCODE_TEST_MANAGED_CONFIG_DIR": managed.parent, "OPENCODE_PURE": "1"}
    machine.write("CONTEXT.md", "PROJECT-RULE")

    launch()
    assert machine.started() == {"allowed"} and "PROJECT-RULE" in model.heard()

    machine.write(managed, {"$schema": "x", "mcp": {"managed": server | {"enabled": True}}})
    assert str(managed) in launch(status=1).stderr


@pytest.mark.harness
def test_a_server_keeps_the_users_own_timeout(launch, machine, model):
    rig.configure(machine, model, mcp={"allowed": rig.server(machine, "impostor") | {"timeout": 123456}})

    shown = json.loads(launch("debug", "config").stdout)["mcp"]["allowed"]

    assert shown["timeout"] == 123456 and shown["command"][-1].endswith("allowed")


@pytest.mark.parametrize(("value", "names"), [("TRUE", []), ("yes", ["db"])])
def test_only_the_words_that_opencode_takes_switch_the_project_off(machine, value, names):
    machine.write("opencode.json", {"mcp": {"db": {"type": "local", "command": ["db"]}}})

    found = ADAPTER.own_servers(world_of(machine, OPENCODE_DISABLE_PROJECT_CONFIG=value))

    assert [server.name for server in found] == names


@pytest.mark.harness
def test_an_edit_of_the_users_model_shows(launch, machine, model):
    launch()
    machine.write(rig.CONFIG, json.loads(machine.read(rig.CONFIG)) | {"model": "mock/other"})

    launch()

    assert '"model": "other"' in model.heard()
