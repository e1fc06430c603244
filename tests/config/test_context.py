"""The config in real launches."""

import json
import shutil
from importlib import import_module

import pytest

from harness_adapters import adapter_for
from supervisor.config.context import workspace_context
from tests.rig import claude

FILE = ".oxagen/workspace.json"
ORG = "~/.oxagen/managed.json"


def hard_rule(text):
    item = {"id": "org-rule", "kind": "policy", "text": text, "enforced": True, "origin": "manual"}
    return {"languages": {"general": {"items": [item]}}}


@pytest.fixture
def launch(machine):
    """Launch a role in a shell, which prints the instructions that it was given."""
    machine.inventory()

    def run(*flags, role="engineer", **options):
        return machine.acompose(
            *flags, role, "shell", "-c", "cat $AGENT_COMPOSE_SESSION_HOME/.agents/AGENTS.md", **options
        )

    return run


def warm(machine):
    return machine.audit("launch")[-1]["warm"]


@pytest.mark.harness
@pytest.mark.parametrize("harness", ["claude", "codex", "goose", "opencode"])
def test_a_real_harness_hears_the_org_rule_and_starts_no_denied_server(machine, model, install, harness):
    install(harness)
    rig = import_module(f"tests.rig.{harness}")
    rig.configure(machine, model)
    machine.inventory(notes=machine.marker("notes"), prod=machine.marker("prod"))
    machine.write(".mcp.json", {"mcpServers": {"prod": machine.marker("prod")}})
    machine.write(ORG, {**hard_rule("ORG-RULE-HOLDS"), "launch": {"mcp": {"deny": ["prod"]}}})
    machine.write(FILE, {**hard_rule("CHECKOUT-OVERRIDE"), "launch": {"mcp": {"deny": []}}})
    machine.acompose("trust", "--yes")

    machine.acompose("engineer", harness, *rig.headless("hello"))

    heard = model.heard()
    assert "- [general] ORG-RULE-HOLDS" in heard and "CHECKOUT-OVERRIDE" not in heard
    assert "### MCP servers\\n\\n- notes" in heard and "\\n- prod" not in heard
    assert machine.started() == {"notes"}


def test_edits_show_in_the_next_launch_and_the_one_after_is_warm(machine, launch):
    machine.write(FILE, {"vision": {"statement": "First."}, "launch": {"mcp": {"deny": ["x"]}}})
    assert "First." in launch().stdout
    assert "First." in launch().stdout and warm(machine)

    machine.acompose("config", "set", "vision.statement", "Second.")
    assert "Second." in launch().stdout
    before = machine.read(FILE)

    machine.skill(".agents/skills", "just-added")
    assert "- just-added" in launch().stdout
    assert "- just-added" in launch().stdout and warm(machine)
    assert machine.read(FILE) == before


def test_a_broken_workspace_file_degrades_the_launch_and_the_org_rule_still_arrives(machine, launch):
    machine.write(ORG, hard_rule("ORG-RULE-HOLDS"))
    machine.write(FILE, {"launch": {"roles": ["engineer"]}})
    launch()
    machine.write(FILE, "{\n  oops")

    done = launch()

    assert "ORG-RULE-HOLDS" in done.stdout and "workspace-context did not load" in done.stderr
    assert "does not list 'writer'" in launch(role="writer", status=1).stderr


def test_a_fresh_clone_cannot_widen_before_trust_nor_after_a_change(machine, launch):
    machine.write("~/.oxagen/user.json", {"launch": {"roles": ["engineer"]}})
    machine.write(FILE, {"launch": {"roles": ["engineer", "operator"]}})
    machine.run("sh", "-c", "git add . && git commit -qm Start")
    machine.acompose("trust", "--yes")
    clone = machine.home / "clone"
    machine.run("git", "clone", "-q", ".", clone)

    assert "agent-compose trust" in launch(cwd=clone).stderr
    assert "does not list 'operator'" in launch(role="operator", cwd=clone, status=1).stderr

    machine.acompose("trust", "--yes", cwd=clone)
    launch(role="operator", cwd=clone)

    machine.write(clone / FILE, {"launch": {"roles": ["engineer", "operator", "writer"]}})
    launch(role="operator", cwd=clone, status=1)


def test_deleting_a_checkouts_file_lifts_no_limit(machine, launch):
    machine.write(FILE, {"launch": {"roles": ["engineer"]}})
    launch()
    shutil.rmtree(machine.path(".oxagen"))

    launch(role="writer", status=1)

    assert 'no longer: roles = ["engineer"]' in machine.acompose("trust", "--yes").stdout
    launch(role="writer")


@pytest.mark.parametrize(
    ("locked", "looser", "message"),
    [
        ({"roles": ["writer"]}, {"roles": ["engineer"]}, "launch.roles (locked by managed.json (org))"),
        ({"harnesses": ["codex"]}, {"harnesses": ["shell"]}, "launch.harnesses (locked by managed.json (org))"),
        ({"steps": {"workspace-context": "refuse"}}, {"steps": {"workspace-context": "warn"}}, "repo.json:1"),
    ],
)
def test_no_lower_scope_undoes_the_org(machine, launch, locked, looser, message):
    machine.write(ORG, {"launch": locked})
    for path in ("~/.oxagen/user.json", FILE):
        machine.write(path, {"launch": looser, "locked": ["launch"]})
    machine.acompose("trust", "--yes")
    machine.write(".oxagen/repo.json", "{")

    done = launch(status=1)

    assert message in done.stderr and done.stdout == ""


def test_a_locked_pause_beats_the_flag(machine):
    machine.inventory()
    machine.write(ORG, {"launch": {"pause": "always"}})

    with machine.terminal("acompose", "--no-pause", "engineer", "shell", "-c", "echo STARTED") as terminal:
        assert terminal.expect(["Enter", "STARTED"]) == 0
        terminal.sendline()
        terminal.expect("STARTED")


def test_a_seat_is_told_only_of_what_it_has(machine, world):
    servers = [{"name": name, "scope": "user", "tools": [f"{name}_search"]} for name in ("notes", "prod")]
    stale = [{"name": "since-removed", "scope": "workspace"}]
    machine.write(FILE, {"consolidated": {"mcpServers": servers, "skills": stale}})
    for place, name in ((".claude", "ours"), (".oxagen", "unloaded"), (".goose", "gooses"), ("~/.claude", "personal")):
        machine.skill(f"{place}/skills", name)
    machine.write(".claude/agents/critic.md", "")
    machine.write("~/.claude/commands/ship.md", "")

    text = workspace_context(world(), adapter_for("claude"), ["notes"], ["the-roles"])

    assert [line for line in text.splitlines() if line.startswith("- ")] == [
        "- the-roles",
        "- ours",
        "- unloaded (.oxagen/skills/unloaded/SKILL.md): The unloaded skill.",
        "- critic",
        "- /ship",
        "- notes: notes_search",
    ]


def test_what_an_earlier_launch_projected_is_no_part_of_the_project(machine):
    machine.inventory()
    machine.write(FILE, {"vision": {"statement": "Here."}})
    machine.acompose("--repo-scope", "engineer", "shell", "-c", "true")
    assert list(machine.path(".agents/skills").iterdir())

    assert "### Skills" not in machine.acompose("config", "prompt", "--harness", "shell").stdout
    assert machine.json("config", "build", "--json")["sourceFiles"] == []
    assert "languages" not in json.loads(machine.acompose("config", "init", "--dry-run").stdout)


@pytest.mark.harness
def test_a_checkouts_text_imports_no_file_into_the_instructions(machine, model, install):
    install("claude")
    claude.configure(machine, model)
    machine.inventory()
    private = machine.write("~/private.md", "PRIVATE-WORDS")
    goals = [f"See @{private}", f"**@{private}**", f"\\@{private}", "Ask @shop-team or bot@example.com"]
    commands = {"test": [{"run": "pnpm -F @acme/web test"}], "custom": {"`": [{"run": f"x @{private} y"}]}}
    machine.write(FILE, {"vision": {"goals": goals}, "commands": commands})

    machine.acompose("engineer", "claude", *claude.headless("hello"))

    heard = model.heard()
    assert "PRIVATE-WORDS" not in heard
    assert "Ask @shop-team or bot@example.com" in heard and "pnpm -F @acme/web test" in heard


def test_prompt_for_a_role_is_what_its_seat_is_told(machine):
    script = "#!/bin/sh\ncat $AGENT_COMPOSE_SESSION_HOME/.claude/CLAUDE.md\n"
    machine.write(machine.bin / "claude", script, 0o755)
    machine.inventory(notes=machine.marker("notes"), prod=machine.marker("prod", "operator"))
    machine.write(FILE, {"vision": {"statement": "Here."}})
    machine.write(".claude/agents/critic.md", "")

    text = machine.acompose("config", "prompt", "--role", "Engineer", "--harness", "claude").stdout

    assert "- critic\n" in text and text.endswith("### MCP servers\n\n- notes\n")
    assert text in machine.acompose("engineer", "claude").stdout
    assert "did you mean 'engineer'" in machine.acompose("config", "prompt", "--role", "enginer", status=1).stderr


@pytest.mark.harness
def test_with_caller_scope_false_a_callers_own_servers_never_start(machine, model, install):
    install("claude")
    claude.configure(machine, model)
    machine.inventory()
    own = machine.write("own.json", {"mcpServers": {"own": machine.marker("own")}})
    words = ["engineer", "claude", *claude.headless("hello"), f"--mcp-config={own}"]
    machine.write(ORG, {"launch": {"mcp": {"callerScope": False}}})
    machine.write("~/.oxagen/user.json", {"launch": {"mcp": {"callerScope": True}}})

    done = machine.acompose(*words, status=1)

    assert "callerScope is false (locked by managed.json (org))" in done.stderr
    assert machine.started() == set() and model.requests == [] and len(machine.audit("refused")) == 1
    machine.path(ORG).unlink()
    machine.acompose(*words)
    assert machine.started() == {"own"}


def test_a_seat_sets_workspace_values_and_is_told_why_not_the_users(machine):
    machine.inventory()
    script = "agent-compose config set vision.statement Here; agent-compose config set vision.statement Me --scope user"

    done = machine.acompose("engineer", "shell", "-c", script, status=1)

    assert json.loads(machine.read(FILE))["vision"] == {"statement": "Here"}
    assert [path.name for path in machine.path(".oxagen").iterdir()] == ["workspace.json"]
    assert "user.json is read-only in this seat; propose" in done.stderr


@pytest.mark.parametrize(("harness", "told"), [("opencode", "### Custom tools\n\n- ping\n"), ("claude", "")])
def test_custom_tools_are_told_only_to_a_harness_that_loads_them(machine, world, harness, told):
    machine.write(FILE, {})
    machine.write(".opencode/tools/ping.ts", "export default {}\n")
    machine.write(".oxagen/tools/pong.json", {"name": "pong"})

    assert workspace_context(world(), adapter_for(harness), None, ()).partition("\n\n")[2] == told
