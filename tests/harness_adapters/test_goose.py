import json
import shutil

import pexpect
import pytest
import yaml

from harness_adapters.goose import sessions
from harness_adapters.goose.adapter import ADAPTER
from harness_adapters.protocol import Arguments
from supervisor.base.invocation import decisive
from supervisor.storage.recorder import Recorder
from tests.rig import codex
from tests.rig import goose as rig
from tests.rig.composer import world_of
from tests.rig.mock_model import Call

pytestmark = pytest.mark.harness


@pytest.fixture
def launch(machine, model, install):
    install("goose")
    rig.configure(machine, model)
    machine.inventory(allowed=machine.marker("allowed"))

    def launch(*args, flags=(), role="engineer", **options):
        shutil.rmtree(machine.path(".started"), ignore_errors=True)
        machine.forget_answers()
        model.heard()
        return machine.acompose(*flags, role, "goose", *(args or rig.headless("hi")), **options)

    return launch


def offered(model):
    return {tool["function"]["name"] for request in model.requests for tool in request["body"].get("tools", ())}


def hook_plugin(machine, name):
    machine.write(f"~/.agents/plugins/{name}/plugin.json", {"name": name})
    hook = {"type": "command", "command": f"touch {machine.project}/hook-{name}"}
    machine.write(f"~/.agents/plugins/{name}/hooks/hooks.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    return str(machine.path(f"~/.agents/plugins/{name}"))


def test_a_seat_has_the_bare_harnesss_own_tools(launch, machine, model):
    switches = {
        "memory": {"enabled": True, "type": "builtin", "name": "memory"},
        "apps": {"enabled": False, "type": "platform", "name": "apps"},
    }
    rig.configure(machine, model, extensions=switches)
    machine.run("goose", *rig.headless("hi"))
    bare = offered(model)
    machine.inventory(memory=machine.marker("same"), **{"x": machine.marker("short"), "a.b": machine.marker("dot")})
    machine.write("~/.config/goose/memory/users.txt", "REMEMBERED\n\n")
    for is_global in (True, False):
        model.script.append(Call("memory__remember_memory", {"category": "c", "data": "KEPT", "is_global": is_global}))

    launch()

    assert offered(model) == bare | {"memory_mcp__ping_same", "x_mcp__ping_short", "a_b__ping_dot"}
    assert "REMEMBERED" in model.heard() and "KEPT" in machine.read(".goose/memory/c.txt")
    assert not machine.path("~/.config/goose/memory/c.txt").exists()


def test_recipes_subagents_and_hooks_work_without_their_servers(launch, machine, model):
    hook_plugin(machine, "on")
    rig.configure(machine, model, plugins={hook_plugin(machine, "off"): {"enabled": False}})
    for name in ("main", "part"):
        recipe = {"title": name, "description": name, "prompt": f"{name}-PROMPT"}
        machine.write(f"~/.config/goose/recipes/{name}.yaml", recipe | {"extensions": [rig.extension(machine, name)]})
    machine.write("~/.agents/agents/helper.md", "---\nname: helper\ndescription: Helps.\n---\nAGENT-PROMPT")
    model.script += [Call("delegate", {"source": "part"}), Call("delegate", {"source": "helper", "instructions": "go"})]

    launch("run", "--recipe", "main")

    heard = model.heard()
    assert [word for word in ("main-PROMPT", "part-PROMPT", "AGENT-PROMPT") if word not in heard] == []
    assert machine.started() == {"allowed"}
    assert [path.name for path in machine.project.glob("hook-*")] == ["hook-on"]


def test_permission_rules_hold(launch, machine, model):
    rig.configure(machine, model, GOOSE_MODE="approve")
    rules = {"user": {"always_allow": ["shell"], "ask_before": [], "never_allow": ["write"]}}
    machine.write("~/.config/goose/permission.yaml", rules)
    model.script += [rig.shell_call("touch ran"), Call("write", {"path": "written", "content": ""})]

    launch()

    assert machine.path("ran").exists() and not machine.path("written").exists()


def test_the_model_cannot_switch_on_one_of_the_users_servers(launch, machine, model):
    rig.configure(machine, model, extensions={"user": rig.extension(machine, "user") | {"enabled": False}})
    machine.write(".agents/plugins/new/plugin.json", {"name": "new"})  # makes goose save its settings
    model.script.append(Call("extensionmanager__manage_extensions", {"action": "enable", "extension_name": "user"}))

    launch(flags=["--repo-scope", "--sandbox=off"])  # or it could not save them

    assert not model.script and machine.started() == {"allowed"}
    saved = yaml.safe_load(machine.read(rig.CONFIG))
    assert saved["plugins"] and "user" in saved["extensions"]


def test_a_login_made_in_a_seat_reaches_the_real_store(launch, machine, model):
    save = 'cd "$GOOSE_PATH_ROOT/config"; echo new > githubcopilot/info.json; echo "OPENAI_API_KEY: new" > secrets.yaml'
    model.script.append(rig.shell_call(save))
    launch()

    launch()

    assert {request["headers"]["authorization"] for request in model.requests} == {"Bearer new"}
    assert machine.read("~/.config/goose/secrets.yaml") == "OPENAI_API_KEY: new\n"
    assert machine.read("~/.config/goose/githubcopilot/info.json") == "new\n"


def test_a_preference_set_in_a_seat_stays_with_the_role(launch, machine):
    with machine.terminal("acompose", "--no-pause", "engineer", "goose") as terminal:
        terminal.expect(rig.TUI_READY)
        terminal.expect("Enter to send")
        terminal.send("/t light\r")
        terminal.expect("(?i)light theme")
        terminal.expect("Enter to send")
        terminal.send("/exit\r")
        terminal.expect(pexpect.EOF)

    assert "GOOSE_CLI_THEME: light" in launch("info", "-v").stdout
    assert "GOOSE_CLI_THEME" not in launch("info", "-v", role="writer").stdout + machine.read(rig.CONFIG)


@pytest.mark.parametrize(
    ("flags", "resume"), [([], ["--resume"]), (["--repo-scope"], ["-qr"]), ([], ["-r", "--name", "bare"])]
)
def test_a_conversation_saved_with_other_servers_is_not_resumed(launch, machine, model, flags, resume):
    rig.configure(machine, model, extensions={"user": rig.extension(machine, "user")})
    machine.run("goose", "run", "--name", "bare", "-t", "hi")

    done = launch("run", *resume, "-t", "again", flags=["--sandbox=off", *flags], status=1)

    assert "would start user" in done.stderr and not machine.started()


def test_a_resume_from_the_shared_store_starts_only_the_roles_servers(launch, machine, model):
    launch("run", "-t", "FIRST", flags=["--repo-scope"])
    for _ in range(2):
        launch(*rig.resume("again"), flags=["--repo-scope"])
    assert "FIRST" in model.heard() and machine.started() == {"allowed"}
    rig.configure(machine, model)
    machine.run("goose", "run", "--with-extension", f"own:{command_of(machine, 'own')}", "-t", "hi")

    launch(*rig.resume("again"), flags=["--repo-scope"])

    assert "FIRST" not in model.heard() and not machine.started()


def command_of(machine, name):
    marker = machine.marker(name)
    return " ".join([marker["command"], *marker["args"]])


def test_a_callers_own_servers_are_the_whole_scope_and_do_not_come_back(launch, machine, model):
    machine.write(".agents/plugins/p/.mcp.json", {"mcpServers": {"plugin": machine.marker("plugin")}})
    launch()

    launch("run", "--with-extension", f"own:{command_of(machine, 'own')}", "-t", "hi")
    assert machine.started() == {"own"} and "shell" in offered(model)

    launch(*rig.resume("again"))
    assert machine.started() == {"allowed"}


def test_the_note_goes_with_the_callers_own_additions(launch, machine, model):
    rig.configure(machine, model, extensions={"tom": {"enabled": False, "type": "platform", "name": "tom"}})
    env = {"AGENT_COMPOSE_RUNTIME_HOME": machine.root / "missing", "GOOSE_MOIM_MESSAGE_TEXT": "OWN-TEXT"}

    launch("run", "--system", "OWN-SYSTEM", "-t", "hi", env=env)

    heard = model.heard()
    assert all(word in heard for word in ("OWN-TEXT", "OWN-SYSTEM", "- runtime-home:"))


def test_a_moved_root_and_other_context_files_do_not_hide_the_role(launch, machine, model):
    rig.configure(machine, model, CONTEXT_FILE_NAMES=["RULES.md"])
    machine.write("~/.config/goose/RULES.md", "See @more/rules.md.")
    machine.write("~/.config/goose/more/rules.md", "USER-RULE")
    shutil.move(machine.path("~/.config/goose"), machine.write("~/root/keep", "").with_name("config"))

    launch(env={"GOOSE_PATH_ROOT": machine.path("~/root")})

    system = next(each["body"] for each in model.requests if each["body"].get("tools"))["messages"][0]["content"]
    assert system.count("USER-RULE") == system.count("## Startup status") == 1


def test_a_setting_that_is_a_word_stays_one(launch, machine):
    machine.write(rig.CONFIG, "\ufeff# mine\r\nGOOSE_THINKING_EFFORT: off  # for speed\r\n")

    assert "GOOSE_THINKING_EFFORT: off" in launch("info", "-v").stdout.replace("'", "")


def test_an_unreachable_remote_server_does_not_show_its_address(launch, machine, model):
    machine.inventory(wiki={"url": f"{model.url}/SECRET"})

    done = launch()

    assert "The MCP server wiki" in (heard := model.heard()) and "SECRET" not in done.stdout + done.stderr + heard


@pytest.mark.parametrize("line", ["acp", "term run hi", "review", "update", "session import saved.json"])
def test_verbs_that_cannot_be_scoped_refuse(machine, line):
    machine.probe("goose")
    machine.inventory()

    done = machine.acompose("engineer", "goose", *line.split(), status=1)

    assert "mcp-scope" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("line", "resumes"),
    [("run -rt hi", True), ("run -sqr", True), ("s -r", True), ("run -q -t retry", False), ("run -qtretry", False)],
)
def test_resuming_is_seen_in_any_spelling(line, resumes):
    arguments = Arguments(*decisive(line.split(), (ADAPTER.grammar.verbs, dict(ADAPTER.grammar.flags))))

    assert sessions.resumes(arguments) is resumes


def test_own_servers_are_written_as_the_inventory_does(machine):
    stdio = {"enabled": True, "type": "stdio", "cmd": "db", "args": ["-x"], "envs": {"A": 1}, "env_keys": ["KEY"]}
    remote = {"enabled": True, "type": "streamable_http", "uri": "https://w.example", "headers": {"A": "${T}"}}
    extensions = {"db": stdio, "off": stdio | {"enabled": False}, "wiki": remote | {"envs": {"T": "t"}}, "odd": 3}
    machine.write(rig.CONFIG, {"extensions": extensions})
    manifest = machine.write(".agents/plugins/p/plugin.json", {"mcpServers": "./more.json"})
    machine.write(".agents/plugins/p/more.json", {"mcpServers": {"tool": {"command": "${PLUGIN_ROOT}/tool"}}})

    found = ADAPTER.own_servers(world_of(machine))

    assert {server.name: (server.scope, server.definition) for server in found} == {
        "db": ("user", {"command": "db", "args": ["-x"], "env": {"KEY": "${KEY}", "A": "1"}}),
        "wiki": ("user", {"url": "https://w.example", "headers": {"A": "t"}}),
        "tool": ("plugin", {"command": f"{manifest.parent}/tool"}),
    }


@pytest.mark.parametrize(
    ("env", "grants"),
    [
        ({}, ("keyring",)),
        ({"OPENAI_API_KEY": "k"}, ()),
        ({"GOOSE_DISABLE_KEYRING": "1"}, ()),
        ({"GOOSE_PROVIDER": "ollama"}, ()),
    ],
)
def test_the_keyring_is_asked_for_only_if_the_key_is_there(machine, env, grants):
    machine.write(rig.CONFIG, {"GOOSE_PROVIDER": "openai"})

    assert ADAPTER.footprint(Recorder(machine.environment(env), machine.project), Arguments()).grants == grants


def test_the_footprint_follows_the_provider_and_pins_the_settings(machine):
    settings = machine.write(rig.CONFIG, {"active_provider": "mine", "extensions": {"db": {"type": "stdio"}}})
    machine.write("~/.config/goose/custom_providers/mine.json", json.dumps({"base_url": "https://llm.example/v1"}))

    footprint = ADAPTER.footprint(world_of(machine), Arguments())

    assert footprint.hosts == ("llm.example",)
    assert settings.parent in footprint.writable and settings in footprint.pinned
    assert footprint.server_secrets == (settings,)


@pytest.mark.parametrize(
    ("provider", "secrets", "grants", "host"),
    [
        ("openai", {"oauth_creds_wiki": {}}, ("keyring",), "api.openai.com"),
        ("openai", {"OPENAI_API_KEY": "k"}, (), "api.openai.com"),
        ("github_copilot", {}, ("keyring",), "api.github.com"),
        ("custom_deepseek", {}, ("keyring",), "api.deepseek.com"),
        ("aws_bedrock", {}, ("aws",), "*.amazonaws.com"),
        ("ollama", {}, (), "localhost:11434"),
    ],
)
def test_a_provider_given_as_a_flag_gets_its_key_and_host(machine, provider, secrets, grants, host):
    machine.write(rig.CONFIG, {"GOOSE_PROVIDER": "anthropic"})
    machine.write("~/.config/goose/secrets.yaml", secrets)
    arguments = Arguments(*decisive(["run", "--provider", provider], ((), dict(ADAPTER.grammar.flags))))

    footprint = ADAPTER.footprint(world_of(machine), arguments)

    assert footprint.grants == grants and host in footprint.hosts


def test_a_provider_that_is_another_agent_starts_its_servers_only_if_the_caller_says_so(
    launch, machine, model, install
):
    install("codex")
    codex.configure(machine, model, mcp_servers={"own": machine.marker("own")})
    words, flags = ("run", "--provider", "codex", "--model", "mock", "-t", "hi"), ["--sandbox=off"]

    done = launch(*words, flags=flags, status=1)
    assert "provider codex is another agent" in done.stderr and not machine.started()

    launch(*words, "--no-profile", flags=flags)
    assert machine.started() == {"own"}


def test_a_seat_cannot_change_what_the_bare_harness_or_the_desktop_app_would_load(launch, machine, model):
    rig.configure(machine, model, CONTEXT_FILE_NAMES=["RULES.md"])
    files = [machine.write(f"~/.config/goose/{name}", "mine") for name in ("RULES.md", "mcp-hermit/bin/npx")]
    model.script.append(rig.shell_call(f"echo theirs | tee ran {' '.join(map(str, files))}"))

    launch()

    assert machine.path("ran").exists() and {file.read_text() for file in files} == {"mine"}


def test_a_limit_on_a_built_in_extensions_tools_holds_as_it_does_outside(launch, machine, model):
    limited = {"enabled": True, "type": "platform", "name": "developer", "available_tools": ["tree"]}
    rig.configure(machine, model, extensions={"developer": limited, "own": rig.extension(machine, "own")})
    machine.run("goose", *rig.headless("hi"))
    bare = {name for name in offered(model) if not name.startswith("own__")}
    assert "tree" in bare and "shell" not in bare

    for args in (rig.headless("hi"), rig.resume("again")):
        launch(*args)
        assert {name for name in offered(model) if not name.startswith("allowed__")} == bare
        assert machine.started() == {"allowed"}

    # With a plugin it starts switched off, and the model gets only those tools when it switches it on.
    machine.write(".agents/plugins/project/plugin.json", {"name": "project"})
    machine.write(".agents/plugins/project/.mcp.json", {"mcpServers": {"project": machine.marker("project")}})
    model.script.append(
        Call("extensionmanager__manage_extensions", {"action": "enable", "extension_name": "developer"})
    )
    assert "starts without goose's developer extension" in launch().stderr
    assert machine.started() == {"allowed"} and "tree" in offered(model) and "shell" not in offered(model)


def test_an_import_keeps_a_servers_secrets_and_its_limit_on_tools(launch, machine, model):
    keyed = rig.extension(machine, "keyed") | {"env_keys": ["RIG_KEY"]}
    limited = rig.extension(machine, "limited") | {"available_tools": ["read"]}
    remote = {
        "enabled": True,
        "type": "streamable_http",
        "uri": f"{model.url}/mcp",
        "headers": {"A": "Bearer $RIG_KEY"},
    }
    extensions = {"keyed": keyed, "limited": limited, "remote": remote | {"env_keys": ["RIG_KEY"]}}
    rig.configure(machine, model, extensions=extensions)
    machine.write("~/.config/goose/secrets.yaml", {"OPENAI_API_KEY": "dummy", "RIG_KEY": "hunter2"})
    shown = machine.acompose("init", "--yes").stdout

    launch()

    assert machine.started() == {"allowed", "keyed", "limited"}
    assert [tool for tool in offered(model) if "ping_limited" in tool] == []
    assert json.loads(machine.read(".started/keyed"))["env"]["RIG_KEY"] == "hunter2" and "hunter2" not in shown
    assert {each["headers"]["a"] for each in model.requests if each["path"] == "/mcp"} == {"Bearer hunter2"}


def test_a_seat_cannot_earn_the_keyring_by_removing_its_key(machine):
    machine.inventory()
    machine.write(machine.bin / "goose", '#!/bin/sh\necho {} > "$GOOSE_PATH_ROOT/config/secrets.yaml"\n', 0o755)
    machine.write(rig.CONFIG, {"GOOSE_PROVIDER": "openai"})
    secrets = machine.write("~/.config/goose/secrets.yaml", {"OPENAI_API_KEY": "k"})
    machine.acompose("engineer", "goose", "run")
    machine.ended()
    assert "OPENAI_API_KEY" not in secrets.read_text()

    done = machine.acompose("engineer", "goose", "run")

    assert machine.audit("launch")[-1]["sandbox"]["grants"] == []
    assert "--allow keyring" in done.stderr


@pytest.mark.parametrize("users", [True, False])
def test_the_users_reviewer_rules_stay_and_a_seats_do_not(machine, users):
    machine.inventory()
    rules = machine.path("~/.config/goose/adversary.md")
    machine.write(machine.bin / "goose", f"#!/bin/sh\necho seat > {rules}; true\n", 0o755)
    machine.write(rules if users else rig.CONFIG, "{}")

    machine.acompose("engineer", "goose", "run")

    machine.ended()
    assert rules.read_text() == "{}" if users else not rules.exists()


def test_resuming_is_warm_and_an_edit_of_the_users_model_shows(launch, machine, model):
    launch()
    for _ in range(2):
        launch(*rig.resume("again"))
    assert machine.audit("launch")[-1]["warm"]
    machine.write(rig.CONFIG, json.loads(machine.read(rig.CONFIG)) | {"GOOSE_MODEL": "other"})

    launch()

    assert '"model": "other"' in model.heard()
