import json
import shutil

from tests.rig.machine import FIXTURES

FILE = ".oxagen/workspace.json"


def build(machine, *words, **options):
    return machine.json("config", "build", "--json", *words, **options)


def names(index, key):
    return [entry["name"] for entry in index[key]]


def test_every_harness_is_indexed_at_both_scopes(machine):
    for number, place in enumerate(
        [".claude", ".agents", ".oxagen", ".cursor", ".codex", ".opencode", ".goose", "~/.claude", "~/.codex"]
    ):
        machine.skill(f"{place}/skills", f"s{number}")
    machine.write(".claude/agents/critic.md", "---\nname: critic\ntools: Read, Bash(git add:*, git diff:*)\n---\n")
    machine.write("~/.oxagen/agents/planner.toml", 'name = "planner"\ntools = ["Read"]\n')
    machine.write(".cursor/commands/db/reset.md", "Reset it.")
    machine.write(".oxagen/tools/ping.json", {"name": "ping", "inputSchema": {"type": "object"}})
    machine.write(".cursor/rules/web/style.mdc", "Be brief.")
    machine.write(".mcp.json", {"mcpServers": {"claude": {"command": "x"}}})
    machine.write("~/.cursor/mcp.json", {"mcpServers": {"cursor": {"url": "https://mcp.example"}}})
    machine.write("~/.codex/config.toml", '[mcp_servers.codex]\ncommand = "x"\n')
    machine.write("opencode.json", {"mcp": {"opencode": {"type": "local", "command": ["x"]}}})
    machine.write(
        "~/.config/goose/config.yaml",
        "extensions:\n  goose: {name: goose, type: stdio, cmd: x, args: [], enabled: true}\n",
    )
    machine.inventory(inventory={"command": "x"})

    index = build(machine, cwd=machine.path(".cursor/rules"))

    assert names(index, "skills") == [f"s{number}" for number in range(9)]
    assert [(each["name"], each["scope"], each["tools"]) for each in index["agents"]] == [
        ("critic", "workspace", ["Read", "Bash(git add:*, git diff:*)"]),
        ("planner", "user", ["Read"]),
    ]
    assert index["commands"] == [{"name": "db:reset", "scope": "workspace", "path": ".cursor/commands/db/reset.md"}]
    assert index["customTools"][0]["schema"] == {"type": "object"}
    assert names(index, "mcpServers") == ["claude", "codex", "cursor", "goose", "inventory", "opencode"]
    assert [each["transport"] for each in index["mcpServers"][1:3]] == ["stdio", "streamable-http"]
    assert {"path": ".cursor/rules/web/style.mdc", "scope": "workspace", "kind": "conventions"} in index["sourceFiles"]


def test_workspace_beats_user_and_both_are_recorded(machine):
    machine.skill("~/.claude/skills", "deploy")
    machine.skill(".agents/skills", "deploy")

    index = build(machine)

    (skill,) = index["skills"]
    assert (skill["scope"], skill["shadows"]) == (
        "workspace",
        [{"scope": "user", "path": "~/.claude/skills/deploy/SKILL.md"}],
    )
    assert len(index["sourceFiles"]) == 2


def test_a_rebuild_changes_no_byte_and_a_change_leaves_authored_text_alone(machine):
    authored = "// ours\n" + (FIXTURES / "config/workspace.json").read_text()
    machine.write(FILE, authored)
    machine.skill(".claude/skills", "old")
    index = build(machine)
    assert index["conventionsByLanguage"] == {"python": ["paths"]}
    built = machine.write(FILE, machine.read(FILE).replace(index["generatedAt"], "2020-01-01T00:00:00Z")).read_bytes()

    assert "No change" in machine.acompose("config", "build").stdout
    assert machine.path(FILE).read_bytes() == built
    machine.acompose("config", "lint")

    machine.skill(".claude/skills", "new")
    shutil.rmtree(machine.path(".claude/skills/old"))
    added, removed = machine.acompose("config", "lint", status=1).stdout.splitlines()
    assert (
        "skills added since the index was built: new" in added and "removed since the index was built: old" in removed
    )
    assert not build(machine)["generatedAt"].startswith("2020")
    assert machine.read(FILE).startswith(authored.removesuffix("\n}\n"))


def test_no_secret_and_no_home_path_is_written(machine):
    servers = {
        "a": {"command": "x", "args": ["--key=SECRET"], "env": {"K": "SECRET"}},
        "b": {"url": "https://mcp.example/SECRET", "headers": {"Authorization": "SECRET"}},
    }
    machine.write("~/.claude.json", {"mcpServers": servers, "primaryApiKey": "SECRET"})
    machine.write("~/.claude/skills/s/SKILL.md", f"---\ndescription: Reads file://{machine.home}/notes\n---\n")
    machine.write(".oxagen/tools/t.json", {"env": {"K": "SECRET"}})

    index = build(machine)

    assert names(index, "mcpServers") == ["a", "b"] and index["skills"][0]["description"] == "Reads file://~/notes"
    assert "SECRET" not in machine.read(FILE) and str(machine.home) not in machine.read(FILE)


def test_each_bad_file_is_named_and_the_rest_is_indexed(machine):
    machine.write(
        ".claude/skills/loose/SKILL.md", "\ufeff---\r\nname: loose\r\ndescription: Use when: asked\r\n---\r\n"
    )
    machine.write(".claude/skills/binary/SKILL.md", b"\xff\xfe")
    machine.path(".claude/skills/loop").symlink_to("loop")
    machine.write(".claude/commands/fine.md", "")
    machine.path(".claude/commands/again").symlink_to(".")
    machine.write(".oxagen/tools/bad.json", "{")
    machine.write(".cursor/mcp.json", {"mcpServers": {"bad": {"args": []}, "good": {"command": "x"}}})

    done = machine.acompose("config", "build", "--json")

    index = json.loads(done.stdout)
    assert [skill["description"] for skill in index["skills"]] == ["Use when: asked"]
    assert (names(index, "commands"), names(index, "mcpServers")) == (["fine"], ["good"])
    assert len(done.stderr.splitlines()) == 4
    for name in ("binary/SKILL.md", "skills/loop", "bad.json", "mcpServers.bad"):
        assert name in done.stderr


def test_configured_sources_replace_the_defaults(machine):
    machine.write(FILE, {"sources": {"scan": ["workspace"], "workspace": {"skills": ["apps/*/skills"], "agents": []}}})
    for place in ("apps/web/skills", "apps/web/other", ".claude/skills", "~/.claude/skills"):
        machine.skill(place, place.replace("/", "-").strip(".~"))
    machine.write(".claude/agents/a.md", "")

    index = build(machine)

    assert (names(index, "skills"), index["agents"]) == (["apps-web-skills"], [])
