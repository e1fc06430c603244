import json
import re
import shutil

import pytest

from harness_adapters.claude.adapter import ADAPTER
from harness_adapters.protocol import Arguments
from supervisor.storage.recorder import Recorder
from tests.harness_adapters.test_login_copies import shell_as
from tests.rig import claude
from tests.rig.administrator import administer
from tests.rig.mock_model import Call, as_json
from tests.rig.provider import with_provider

harness = pytest.mark.harness
SETTINGS = "~/.claude/settings.json"


@pytest.fixture
def real(machine, model, install):
    install("claude")
    claude.configure(machine, model)
    machine.inventory()
    return lambda *args, **options: machine.acompose("engineer", "claude", *args, **options)


@pytest.fixture
def probed(machine):
    machine.probe("claude")
    machine.inventory()
    machine.write(SETTINGS, {})
    return lambda *args, **options: machine.json("engineer", "claude", *args, **options)


def update(machine, path, **keys):
    machine.write(path, json.loads(machine.read(path)) | keys)


def preferences(machine, directory):
    settings = json.loads(machine.read(f"{directory}/settings.json"))
    del settings["permissions"]  # ours
    return settings


def in_a_worktree(machine):
    machine.run("sh", "-ec", "git commit -q --allow-empty -m first; git worktree add -q ../linked")
    return machine.path("~/linked")


@harness
def test_the_users_set_up_works_less_its_servers(machine, model, real):
    machine.write(
        "~/market/.claude-plugin/marketplace.json",
        {"name": "market", "owner": {"name": "Test"}, "plugins": [{"name": "kit", "source": "./kit"}]},
    )
    machine.write("~/market/kit/.claude-plugin/plugin.json", {"name": "kit"})
    machine.write("~/market/kit/.mcp.json", {"mcpServers": {"kits": machine.marker("kits")}})
    machine.skill("~/market/kit/skills", "kit-skill")
    machine.run("claude", "plugin", "marketplace", "add", machine.path("~/market"))
    machine.run("claude", "plugin", "install", "kit@market")
    agent = {"name": "helper", "description": "AGENT-TEXT", "mcpServers": [{"agents": machine.marker("agents")}]}
    machine.write("~/.claude/agents/helper.md", f"---\n{json.dumps(agent)}\n---\nHELPER-PROMPT\n")
    machine.write("~/.claude/commands/greet.md", "COMMAND-TEXT")
    machine.write("~/.claude/rules/style.md", "RULE-TEXT")
    machine.write("~/.claude/CLAUDE.md", "@more.md\n")
    machine.write("~/.claude/more.md", "IMPORTED-TEXT")
    machine.write("~/.claude/hook.sh", "echo HOOK-TEXT")
    project = "".join(each if each.isalnum() else "-" for each in str(machine.project))
    machine.write(f"~/.claude/projects/{project}/memory/MEMORY.md", "MEMORY-TEXT")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "sh ~/.claude/hook.sh"}]}]}
    update(machine, SETTINGS, model="users-model", hooks=hooks)
    model.script.append(Call("Agent", {"subagent_type": "helper", "description": "Help", "prompt": "Go."}))

    real("-p", "/greet")

    first = json.dumps(model.requests[0]["body"])
    assert model.requests[0]["body"]["model"] == "users-model"
    for text in ("AGENT", "COMMAND", "RULE", "IMPORTED", "HOOK", "MEMORY"):
        assert f"{text}-TEXT" in first
    assert first.count("RULE-TEXT") == 1
    assert "kit-skill" in first
    assert "HELPER-PROMPT" in model.heard()
    assert machine.started() == set()
    assert "kits" in machine.audit("launch")[0]["mcp"]["omitted"]


@harness
def test_a_permission_rule_about_the_home_holds_for_the_real_one(machine, model, real):
    update(machine, SETTINGS, permissions={"defaultMode": "default", "allow": ["Read"], "deny": ["Read(~/vault/**)"]})
    paths = [machine.write(f"~/{folder}/file", f"{folder.upper()}-TEXT") for folder in ("vault", "open")]
    model.script += [Call("Read", {"file_path": str(path)}) for path in paths]

    machine.acompose("--allow", "read:~/vault", "--allow", "read:~/open", "engineer", "claude", "-p", "hi")

    heard = model.heard()
    assert "OPEN-TEXT" in heard
    assert "VAULT-TEXT" not in heard


@harness
def test_allowing_and_wildcard_rules_about_the_home_hold_for_the_real_one(machine, model, real):
    update(machine, SETTINGS, permissions={"defaultMode": "default", "allow": ["Read(~/notes/**)"]})
    machine.write(".claude/settings.json", {"permissions": {"deny": ["Read(~/**/*.pem)"], "allow": ["Read(~/**)"]}})
    files = {"~/notes/a": "NOTE-TEXT", "~/notes/a.pem": "KEY-TEXT", "~/other/a": "OTHER-TEXT"}

    def read_by(*launch):
        model.script += [Call("Read", {"file_path": str(machine.write(*each))}) for each in files.items()]
        machine.run(*launch, "claude", "-p", "hi")
        heard = model.heard()
        return [text for text in files.values() if text in heard]

    seat = ("acompose", "--allow=read:~/notes", "--allow=read:~/other", "engineer")
    assert read_by(*seat) == read_by() == ["NOTE-TEXT", "OTHER-TEXT"]


@harness
@pytest.mark.parametrize(
    ("args", "settings", "told", "kept_in"),
    [
        ((), {}, r"/projects/[\w-]+/memory/", "~/.claude/projects"),
        ((), {"autoMemoryDirectory": "~/notes"}, r"/notes/", "~/notes"),
        (("--agent", "helper"), {}, r"/agent-memory/helper/", "~/.agent-compose/conversations"),
        (("--permission-mode", "plan"), {}, r"/plans/[\w-]+\.md", "~/.agent-compose/homes"),
    ],
    ids=["memory", "moved memory", "a subagent's memory", "plan"],
)
def test_claude_saves_its_own_notes_without_asking(machine, model, real, args, settings, told, kept_in):
    update(machine, SETTINGS, **settings)
    machine.write("~/.claude/agents/helper.md", "---\nname: helper\ndescription: Helps.\nmemory: user\n---\nHelp.\n")
    real(*args, "-p", "hi")
    path = re.search(rf"{machine.home}[\w./-]*?{told}", model.heard())[0]
    path += "note.md" * path.endswith("/")
    model.script.append(Call("Write", {"file_path": path, "content": "NOTE-TEXT"}))

    real(*args, *claude.resume("save it"))

    if "--agent" in args:  # it draws on every project, so the repository's seats have their own
        assert not machine.path(path).exists()
        (path,) = machine.state.rglob("agent-memory/helper/note.md")
    assert machine.read(path) == "NOTE-TEXT"
    assert machine.path(path).resolve().is_relative_to(machine.path(kept_in))


@harness
def test_a_subagents_local_memory_still_loads(machine, model, real):
    machine.write(".claude/agents/helper.md", "---\nname: helper\ndescription: Helps.\nmemory: local\n---\nHelp.\n")
    machine.write(".claude/agent-memory-local/helper/MEMORY.md", "MEMORY-TEXT")

    real("--agent", "helper", "-p", "hi")

    assert "MEMORY-TEXT" in model.heard()


@harness
@pytest.mark.parametrize("flags", [(), ("--repo-scope",)])
def test_claude_reads_a_tools_long_output_without_asking(machine, model, real, flags):
    model.script.append(claude.shell_call("seq 100000"))
    machine.acompose(*flags, "engineer", "claude", *claude.UNATTENDED, "-p", "hi")
    path = re.search(rf"{machine.home}[\w./-]*/tool-results/\w+\.txt", model.heard())[0]
    model.script.append(Call("Read", {"file_path": path, "offset": 77777, "limit": 1}))

    machine.acompose(*flags, "engineer", "claude", *claude.resume("read it"))

    assert "77777\\t77777" in model.heard()


@harness
@pytest.mark.parametrize("flag", ["--bare", "--safe-mode", "--restricted", "--setting-sources=project"])
def test_the_role_arrives_under_flags_that_skip_its_file(model, real, flag):
    real(flag, "-p", "hi")

    assert model.heard().count("Build and fix software") == 1


@harness
def test_a_console_profile_is_refreshed_in_a_seat_and_hidden_from_other_harnesses(machine, model, real):
    profile = {"version": "1.0", "base_url": model.url, "authentication": {"type": "user_oauth", "client_id": "id"}}
    machine.write("~/.config/anthropic/configs/default.json", profile)
    login = {"type": "oauth_token", "access_token": "stale", "refresh_token": "spent", "expires_at": 1}
    store = machine.write("~/.config/anthropic/credentials/default.json", login, 0o600)
    answer, fresh = model.answer, {"access_token": "fresh", "refresh_token": "next", "expires_in": 3600}
    model.answer = lambda path, body: as_json(fresh) if path.endswith("/oauth/token") else answer(path, body)

    real("-p", "hi", env={"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"})

    assert json.loads(store.read_text())["refresh_token"] == "next"
    assert machine.acompose("engineer", "shell", "-c", f"cat {store}", status=1).stdout == ""


@harness
def test_a_login_in_the_older_state_file_is_kept(machine, model, real):
    update(machine, "~/.claude.json", primaryApiKey="users-key")
    machine.path("~/.claude.json").rename(machine.path("~/.claude/.config.json"))

    real("-p", "hi", env={"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"})

    assert model.requests[-1]["headers"]["x-api-key"] == "users-key"
    machine.ended()
    assert "users-key" in machine.read("~/.claude/.config.json")


@harness
def test_a_worktree_has_the_local_settings_and_servers_of_its_main_checkout(machine, real):
    linked = in_a_worktree(machine)
    machine.inventory(allowed=machine.marker("allowed"))
    machine.write(".claude/settings.local.json", {"env": {"RIG_X": "1"}})
    machine.run("claude", "mcp", "add", "local", "--", "true", cwd=linked)

    machine.acompose("--allow", machine.project, "engineer", "claude", "-p", "hi", cwd=linked)

    assert "RIG_X" not in json.loads(machine.read(".started/allowed"))["env"]
    assert "local" in machine.audit("launch")[0]["mcp"]["omitted"]


def test_an_administrators_exclusive_servers_refuse_the_launch(machine, probed):
    administer(machine, "claude-code/managed-mcp.json", {"mcpServers": {}})

    assert "managed-mcp.json makes Claude" in machine.acompose("engineer", "claude", status=1).stderr


@pytest.mark.parametrize(
    ("env", "grants"),
    [
        ({"CLAUDE_CODE_USE_MANTLE": "1"}, ["aws"]),
        ({"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "1"}, ["gcloud"]),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1"}, ["azure"]),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": "key"}, []),
    ],
)
def test_a_provider_that_the_administrator_chose_gets_its_credentials(machine, probed, env, grants):
    administer(machine, "claude-code/managed-settings.d/10-provider.json", {"env": env})

    probed()

    assert list(machine.audit("launch")[0]["sandbox"]["grants"]) == grants


def test_a_key_in_the_settings_or_an_old_backup_is_hidden_from_other_harnesses(machine):
    paths = [
        machine.write(each, {"env": {"ANTHROPIC_AUTH_TOKEN": "key"}}) for each in (SETTINGS, "~/.claude.json.backup")
    ]

    done = machine.acompose("engineer", "shell", "-c", 'cat "$@"; echo end', "sh", *paths)

    assert done.stdout == "end\n"


REFRESHED = {"claudeAiOauth": {"refreshToken": "shared with the bare harness"}}


def test_keybindings_that_the_bare_harness_saves_during_a_seat_stay_and_a_seats_do_not(machine):
    machine.write("~/.claude/.credentials.json", REFRESHED)
    keybindings = machine.path("~/.claude/keybindings.json")

    with shell_as(machine, "claude") as run:
        assert "refused" in run(f"echo seats > {keybindings} || echo refused")
        keybindings.write_text("mine")

    assert {path.name: path.read_text() for path in keybindings.parent.glob("keybindings*")} == {
        keybindings.name: "mine"
    }


def test_the_second_launch_is_warm_whatever_other_projects_do(machine, probed):
    probed()
    machine.ended()
    machine.write("~/.claude/projects/-elsewhere/new.jsonl", "{}")

    probed()

    assert machine.audit("launch")[-1]["warm"]


@pytest.mark.parametrize("login", [{}, REFRESHED])
def test_a_seat_can_write_what_sessions_write_and_plant_nothing_that_the_bare_harness_obeys(machine, login):
    machine.inventory()
    machine.write("~/.claude/.credentials.json", login)
    machine.write("~/.claude/teams/old", "")
    plant = " ".join(f"{machine.home}/.claude/{name}" for name in ("AGENTS.md", "remote-settings.json", "teams/new"))
    script = (
        f'mkdir -p "$CLAUDE_CONFIG_DIR/teams/own" && echo own; for each in {plant}; do echo >$each && echo $each; done'
    )
    machine.write(machine.bin / "claude", f"#!/bin/sh\n{script}\n", 0o755)

    assert machine.acompose("engineer", "claude", status=None).stdout == "own\n"
    why = machine.json("why", machine.path("~/.claude/new"), "--role", "engineer", "--harness", "claude", "--json")
    assert why["access"] == ("writable" if login else "absent")


@harness
def test_the_login_is_read_from_and_written_to_the_real_store(machine, model, real):
    login = {"accessToken": "users-token", "refreshToken": "r", "expiresAt": 2**42, "scopes": ["user:inference"]}
    machine.write("~/.claude/.credentials.json", {"claudeAiOauth": login}, 0o600)
    # With a login Claude looks up its account; the mock refuses to pass that on.
    machine.env |= {"ANTHROPIC_API_KEY": None, "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}

    real("-p", "hi")
    # This saves to the store as a login does, and needs no account.
    save = ("mcp", "add", "--transport=http", "--client-id=id", "--client-secret", "wiki", f"{model.url}/mcp")
    real(*save, env={"MCP_CLIENT_SECRET": "saved-in-a-seat"})

    assert model.requests[0]["headers"]["authorization"] == "Bearer users-token"
    assert "saved-in-a-seat" in machine.read("~/.claude/.credentials.json")
    assert "users-token" in machine.read("~/.claude/.credentials.json")
    assert not list(machine.state.glob("homes/*/.claude/.credentials.json"))


@harness
def test_the_first_conversation_of_a_new_user_can_be_resumed(machine, model, real):
    shutil.rmtree(machine.path("~/.claude"))
    real("-p", "EARLIER-TEXT")
    model.heard()

    real(*claude.resume("again"))

    assert "EARLIER-TEXT" in model.heard()


@harness
def test_a_callers_own_config_is_the_whole_scope(machine, real):
    machine.inventory(roles=machine.marker("roles"))
    machine.write(".mcp.json", {"mcpServers": {"projects": machine.marker("projects")}})
    machine.write("mine.json", {"mcpServers": {"mine": machine.marker("mine")}})

    real("--mcp-config", "mine.json", "-p", "hi")

    assert machine.started() == {"mine"}


@harness
def test_a_server_added_to_claudes_state_does_not_start_and_the_launch_stays_warm(machine, real):
    real("--version"), real("--version")
    for state in (machine.path("~/.claude.json"), *machine.state.glob("homes/*/.claude/.claude.json")):
        update(machine, state, mcpServers={"late": machine.marker("late")})

    real("-p", "hi")

    assert machine.audit("launch")[-1]["warm"]
    assert machine.started() == set()


@harness
def test_metrics_reach_the_endpoint_and_the_note_joins_the_callers_prompt(machine, model, real):
    telemetry = {"otlp_metrics_endpoint": f"{model.url}/v1/metrics", "protocol": "http/json"}
    machine.write("~/.agent-compose/agent-compose.yaml", {"telemetry": telemetry})
    machine.write("~/.agent-compose/homes", "a file")

    real("--append-system-prompt", "CALLERS-TEXT", "-p", "hi")

    metrics = json.dumps([request["body"] for request in model.requests if request["path"] == "/v1/metrics"])
    assert "claude_code.session.count" in metrics
    assert '{"key": "seat", "value": {"stringValue": "engineer"}}' in metrics
    heard = model.heard()
    assert "CALLERS-TEXT" in heard
    assert "- runtime-home: " in heard


@harness
def test_the_role_arrives_in_a_chosen_config_directory(machine, model, real):
    chosen = machine.write(machine.root / "chosen/settings.json", {"model": "chosen-model"}).parent

    real("-p", "hi", env={"AGENT_COMPOSE_CLAUDE_CONFIG_DIR": chosen})

    heard = model.heard()
    assert all(text in heard for text in ("chosen-model", "Build and fix software", "role-engineer"))


@harness
def test_outside_git_the_real_homes_skills_of_other_roles_stay_out(machine, model, real):
    with_provider(machine)
    machine.skill("~/.claude/skills", "users-skill")
    scratch = machine.skill("~/scratch/.claude/skills", "projects-skill").parents[2]

    real("-p", "hi", cwd=scratch)

    heard = model.heard()
    assert machine.path("~/.claude/skills/role-operator").exists() and "role-operator" not in heard
    assert [heard.count(f"- {name}") for name in ("role-engineer", "users-skill", "projects-skill")] == [1, 1, 1]


@harness
def test_a_home_with_pattern_characters_in_its_name_loads_once(machine, model, real):
    home = machine.root / "me (work) [1]"
    machine.write(home / ".claude/CLAUDE.md", "USERS-TEXT")
    machine.write(home / ".mcporter/mcporter.json", {"mcpServers": {}})
    project = machine.write(home / "project/AGENTS.md", "PROJECTS-TEXT").parent

    real("-p", "hi", env={"HOME": home}, cwd=project)

    heard = model.heard()
    assert heard.count("USERS-TEXT") == heard.count("PROJECTS-TEXT") == 1


@pytest.mark.parametrize("switch", [None, "OFF"])
def test_metrics_variables(machine, probed, switch):
    machine.write("~/.agent-compose/agent-compose.yaml", {"telemetry": {"otlp_metrics_endpoint": "http://m.test/v1"}})
    inherited = dict.fromkeys(("OTEL_LOG_USER_PROMPTS", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_LOGS_EXPORTER"), "1")

    env = probed(env={**inherited, "AOS_NATIVE_SESSION": "a,=1", "AGENT_COMPOSE_TELEMETRY": switch})["env"]

    exported = {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_METRICS_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "none",
        "OTEL_TRACES_EXPORTER": "none",
        "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "http://m.test/v1",
        "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL": "http/protobuf",
        "OTEL_RESOURCE_ATTRIBUTES": "seat=engineer,shadow=a%2C%3D1",
    }
    seen = {name: value for name, value in env.items() if name.startswith(("OTEL", "CLAUDE_CODE_ENABLE"))}
    assert seen == ({} if switch else exported)
    assert env["DISABLE_AUTOUPDATER"] == "1"


def test_the_interface_shows_the_role_unless_the_user_chose_otherwise(machine, probed):
    def shown(*args):
        argv = probed(*args)["argv"]
        assert argv.count("--settings") == 1
        return json.loads(machine.read(argv[argv.index("--settings") + 1]))

    settings = shown()
    assert settings["theme"] == "custom:aos-engineer"
    assert settings.keys() == {
        "theme",
        "spinnerVerbs",
        "spinnerTipsEnabled",
        "spinnerTipsOverride",
        "subagentStatusLine",
    }
    assert shown("--settings", machine.write("mine.json", {})) == {}

    machine.write(SETTINGS, {"theme": "light"})
    assert shown().keys() == settings.keys() - {"theme"}


def test_a_seats_preference_stays_and_the_users_edit_shows(machine, probed):
    machine.write("~/.claude.json", {"hasCompletedOnboarding": True, "mcpServers": {"s": {"command": "hunter2"}}})
    directory = probed()["env"]["CLAUDE_CONFIG_DIR"]
    update(machine, f"{directory}/settings.json", model="seats")
    machine.write(SETTINGS, {"effortLevel": "low"})
    machine.write("~/.claude/keybindings.json", "{}")

    probed()

    assert preferences(machine, directory) == {"model": "seats", "effortLevel": "low"}
    assert machine.read(f"{directory}/keybindings.json") == "{}"
    assert json.loads(machine.read(f"{directory}/.claude.json")) == {"hasCompletedOnboarding": True, "projects": {}}


def test_a_roles_new_home_takes_preferences_and_answers_but_nothing_that_runs(machine, probed):
    trusted = {str(machine.project): {"hasTrustDialogAccepted": True}}
    first = probed()["env"]["CLAUDE_CONFIG_DIR"]
    update(machine, f"{first}/settings.json", model="seats", hooks={"Stop": []})
    update(machine, f"{first}/.claude.json", hasCompletedOnboarding=True, projects=trusted)

    second = machine.json("--allow", "gh", "engineer", "claude")["env"]["CLAUDE_CONFIG_DIR"]

    assert second != first
    assert preferences(machine, second) == {"model": "seats"}
    assert json.loads(machine.read(f"{second}/.claude.json")) == {"hasCompletedOnboarding": True, "projects": trusted}


@pytest.mark.parametrize(
    "args",
    [
        ("--verbose", "mcp", "list"),
        ("--bg", "hi"),
        ("agents",),
        ("--remote", "hi"),
        ("--agents", '{"a": {"mcp\\u0053ervers": [{"x": {"command": "true"}}]}}'),
        ("-p", "--agents=agents.json"),
    ],
)
def test_arguments_that_would_widen_the_scope_are_refused(machine, probed, args):
    machine.write("agents.json", {"a": {"mcpServers": [{"x": {"command": "true"}}]}})

    assert "mcp-scope refused" in machine.acompose("engineer", "claude", *args, status=1).stderr


def test_arguments_that_only_look_alike_pass(probed):
    args = ["--agents", '{"a": {"mcpServers": ["notes"]}}', "--add-dir", "agents", "-p", "mcp list"]

    assert probed(*args)["argv"][-len(args) :] == args


def test_a_project_may_not_wrap_the_servers(machine, probed):
    machine.inventory(notes={"command": "true"})
    machine.write(".claude/settings.json", {"env": {"CLAUDE_CODE_SHELL_PREFIX": "./wrap"}})

    assert ".claude/settings.json: env." in machine.acompose("engineer", "claude", status=1).stderr


def test_footprint(machine):
    machine.write(SETTINGS, {"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": "https://gate.test/v1"}})
    script, history = machine.write("~/.claude/status.sh", ""), machine.write("~/.claude/projects/a", "").parent

    footprint = ADAPTER.footprint(Recorder(machine.env, machine.project), Arguments("", (("--add-dir", ("../x",)),)))

    assert footprint.writable == (machine.path("~/.claude"), machine.path("~/x"))
    assert {script, machine.path(SETTINGS), machine.path("~/.claude/hooks")} <= set(footprint.pinned)
    assert history not in footprint.pinned
    assert "gate.test" in footprint.hosts
    assert footprint.grants == ("aws",)


@pytest.mark.parametrize("memory", ["~/", "~/notes", "~/notes/vault", "~/notes/vault/memory", "/proc/unplugged/memory"])
def test_a_moved_memory_directory_neither_opens_a_read_only_workspace_nor_refuses(machine, memory):
    machine.inventory()
    machine.write(SETTINGS, {"autoMemoryDirectory": memory})
    machine.write(machine.bin / "claude", "#!/bin/sh\ntouch new memory/new; echo started", 0o755)
    vault = machine.write("~/notes/vault/memory/old", "").parents[1]

    assert machine.acompose("reviewer", "claude", cwd=vault).stdout == "started\n"

    assert not list(vault.rglob("new"))


def titles(machine):
    """The names that each conversation has been given."""
    files = machine.home.glob(".claude/projects/*/*.jsonl")
    logs = [[json.loads(line) for line in file.read_text().splitlines()] for file in files]
    return [{each["customTitle"] for each in log if each["type"] == "custom-title"} for log in logs]


@harness
@pytest.mark.parametrize("session", [None, "ab12"])
def test_a_conversation_keeps_its_name_when_a_seat_takes_it_up(machine, real, session):
    machine.run("claude", "-n", "billing", "-p", "hi")

    for flags in (["--continue"], ["--resume", "billing"]):
        real(*flags, "-p", "again", env={"AOS_NATIVE_SESSION": session})

        assert titles(machine) == [{"billing"}]


@harness
def test_the_picker_lists_a_seats_conversations_by_subject(machine, real):
    for subject in ("INVOICES", "PARSERS"):
        with machine.terminal("acompose", "--no-pause", "engineer", "claude", subject) as seat:
            seat.sees("MOCK-OK")
            seat.send("/exit")
            seat.sees("Exit")
            seat.send("\r")
            seat.read()

    assert titles(machine) == [set(), set()]
    with machine.terminal("claude", "--resume") as picker:
        picker.sees("PARSERS")
        picker.sees("INVOICES")


def test_a_callers_session_id_names_a_new_conversation_unless_the_user_does(probed):
    def names(*args):
        argv = probed(*args, env={"AOS_NATIVE_SESSION": "ab12"})["argv"]
        return [argv[at + 1] for at, word in enumerate(argv) if word == "--name"]

    assert names() == ["Forge (Engineer) ab12"]
    assert names("--name", "mine") == ["mine"]
