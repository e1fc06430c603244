"""What a Claude Code seat gets of the user's set-up and the role's, and what it may write."""

import json
import re

import pytest

from tests.harness_adapters.test_login_copies import shell_as
from tests.rig import claude
from tests.rig.claude import SETTINGS, link_the_login, update
from tests.rig.mock_model import Call
from tests.rig.provider import with_provider


def preferences(machine, directory):
    settings = json.loads(machine.read(f"{directory}/settings.json"))
    del settings["permissions"]  # ours
    return settings


@pytest.mark.harness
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


@pytest.mark.harness
def test_a_permission_rule_about_the_home_holds_for_the_real_one(machine, model, real):
    update(machine, SETTINGS, permissions={"defaultMode": "default", "allow": ["Read"], "deny": ["Read(~/vault/**)"]})
    paths = [machine.write(f"~/{folder}/file", f"{folder.upper()}-TEXT") for folder in ("vault", "open")]
    model.script += [Call("Read", {"file_path": str(path)}) for path in paths]

    machine.acompose("--allow", "read:~/vault", "--allow", "read:~/open", "engineer", "claude", "-p", "hi")

    heard = model.heard()
    assert "OPEN-TEXT" in heard
    assert "VAULT-TEXT" not in heard


@pytest.mark.harness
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


@pytest.mark.harness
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


@pytest.mark.harness
def test_a_subagents_local_memory_still_loads(machine, model, real):
    machine.write(".claude/agents/helper.md", "---\nname: helper\ndescription: Helps.\nmemory: local\n---\nHelp.\n")
    machine.write(".claude/agent-memory-local/helper/MEMORY.md", "MEMORY-TEXT")

    real("--agent", "helper", "-p", "hi")

    assert "MEMORY-TEXT" in model.heard()


@pytest.mark.harness
@pytest.mark.parametrize("flags", [(), ("--repo-scope",)])
def test_claude_reads_a_tools_long_output_without_asking(machine, model, real, flags):
    model.script.append(claude.shell_call("seq 100000"))
    machine.acompose(*flags, "engineer", "claude", *claude.UNATTENDED, "-p", "hi")
    path = re.search(rf"{machine.home}[\w./-]*/tool-results/\w+\.txt", model.heard())[0]
    model.script.append(Call("Read", {"file_path": path, "offset": 77777, "limit": 1}))

    machine.acompose(*flags, "engineer", "claude", *claude.resume("read it"))

    assert "77777\\t77777" in model.heard()


@pytest.mark.harness
@pytest.mark.parametrize("flag", ["--bare", "--safe-mode", "--restricted", "--setting-sources=project"])
def test_the_role_arrives_under_flags_that_skip_its_file(model, real, flag):
    real(flag, "-p", "hi")

    assert model.heard().count("Build and fix software") == 1


def test_keybindings_that_the_bare_harness_saves_during_a_seat_stay_and_a_seats_do_not(machine):
    link_the_login(machine)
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


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_seat_can_write_what_sessions_write_and_plant_nothing_that_the_bare_harness_obeys(machine, is_linked):
    machine.inventory()
    if is_linked:
        link_the_login(machine)
    machine.write("~/.claude/teams/old", "")
    plant = " ".join(f"{machine.home}/.claude/{name}" for name in ("AGENTS.md", "remote-settings.json", "teams/new"))
    script = (
        f'mkdir -p "$CLAUDE_CONFIG_DIR/teams/own" && echo own; for each in {plant}; do echo >$each && echo $each; done'
    )
    machine.write(machine.bin / "claude", f"#!/bin/sh\n{script}\n", 0o755)

    assert machine.acompose("engineer", "claude", status=None).stdout == "own\n"
    why = machine.json("why", machine.path("~/.claude/new"), "--role", "engineer", "--harness", "claude", "--json")
    assert why["access"] == ("writable" if is_linked else "absent")


@pytest.mark.harness
def test_the_role_arrives_in_a_chosen_config_directory(machine, model, real):
    chosen = machine.write(machine.root / "chosen/settings.json", {"model": "chosen-model"}).parent

    real("-p", "hi", env={"AGENT_COMPOSE_CLAUDE_CONFIG_DIR": chosen})

    heard = model.heard()
    assert all(text in heard for text in ("chosen-model", "Build and fix software", "role-engineer"))


@pytest.mark.harness
def test_outside_git_the_real_homes_skills_of_other_roles_stay_out(machine, model, real):
    with_provider(machine)
    machine.skill("~/.claude/skills", "users-skill")
    scratch = machine.skill("~/scratch/.claude/skills", "projects-skill").parents[2]

    real("-p", "hi", cwd=scratch)

    heard = model.heard()
    assert machine.path("~/.claude/skills/role-operator").exists() and "role-operator" not in heard
    assert [heard.count(f"- {name}") for name in ("role-engineer", "users-skill", "projects-skill")] == [1, 1, 1]


@pytest.mark.harness
def test_a_home_with_pattern_characters_in_its_name_loads_once(machine, model, real):
    home = machine.root / "me (work) [1]"
    machine.write(home / ".claude/CLAUDE.md", "USERS-TEXT")
    machine.write(home / ".mcporter/mcporter.json", {"mcpServers": {}})
    project = machine.write(home / "project/AGENTS.md", "PROJECTS-TEXT").parent

    real("-p", "hi", env={"HOME": home}, cwd=project)

    heard = model.heard()
    assert heard.count("USERS-TEXT") == heard.count("PROJECTS-TEXT") == 1


def test_the_interface_shows_the_role_unless_the_user_chose_otherwise(machine, probed):
    def shown(*args):
        argv = probed(*args)["argv"]
        assert argv.count("--settings") == 1
        return json.loads(machine.read(argv[argv.index("--settings") + 1]))

    settings = shown()
    assert settings["theme"] == "custom:aos-engineer"
    assert settings.keys() == {"theme", "spinnerVerbs", "spinnerTipsEnabled", "spinnerTipsOverride"}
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


def test_the_warning_about_skipping_permissions_is_accepted_once_for_sandboxed_seats(machine, probed):
    accepted = {"skipDangerousModePermissionPrompt": True}
    update(machine, f"{probed()['env']['CLAUDE_CONFIG_DIR']}/settings.json", **accepted)

    def in_new_home(*flags):
        return preferences(machine, machine.json(*flags, "engineer", "claude")["env"]["CLAUDE_CONFIG_DIR"])

    assert in_new_home("--allow", "push") == accepted
    assert in_new_home("--sandbox", "off") == {}


@pytest.mark.parametrize("memory", ["~/", "~/notes", "~/notes/vault", "~/notes/vault/memory", "/proc/unplugged/memory"])
def test_a_moved_memory_directory_neither_opens_a_read_only_workspace_nor_refuses(machine, memory):
    machine.inventory()
    machine.write(SETTINGS, {"autoMemoryDirectory": memory})
    machine.write(machine.bin / "claude", "#!/bin/sh\ntouch new memory/new; echo started", 0o755)
    vault = machine.write("~/notes/vault/memory/old", "").parents[1]

    assert machine.acompose("reviewer", "claude", cwd=vault).stdout == "started\n"

    assert not list(vault.rglob("new"))
