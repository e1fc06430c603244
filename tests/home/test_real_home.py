"""A seat keeps the real HOME: what tools and each real harness find there, compared with bare."""

import pytest

from tests.rig import goose
from tests.rig.harnesses import driver

pytestmark = pytest.mark.harness


ASK_GIT = 'echo "seen: $(git config user.email) $(git config alias.mine) $HOME ${XDG_CONFIG_HOME-unset}"'


@pytest.fixture
def harness(machine, model, install):
    def set_up(name, **settings):
        install(name)
        driver(name).configure(machine, model, **settings)
        machine.inventory()

        def run(*launch, args=(), command=None):
            """Run it bare, or after the words of a launch, and return what the model heard."""
            rig = driver(name)
            if command:
                model.script.append(rig.shell_call(command))
            machine.run(*launch, name, *args, *rig.headless("hi"), *(rig.UNATTENDED if name == "claude" else ()))
            return model.heard()

        return run

    return set_up


@pytest.fixture
def identity(machine):
    """An address that holds only beneath the home's `project`, and an alias in git's other file."""
    machine.write("~/.gitconfig-work", "[user]\nemail = work@example.com\n")
    conditional = '[includeIf "gitdir:~/project/"]\npath = ~/.gitconfig-work\n'
    machine.write("~/.gitconfig", machine.read("~/.gitconfig") + conditional)
    machine.write("~/.config/git/config", "[alias]\nmine = status\n")
    return f"seen: work@example.com status {machine.home} "


@pytest.mark.parametrize("sandbox", ["auto", "landlock", "off"])
def test_a_commit_has_the_identity_that_it_has_bare(machine, identity, sandbox):
    script = f"git commit -q --allow-empty -m x; git log -1 --format=%ae; {ASK_GIT}"
    bare = machine.run("sh", "-c", script).stdout

    assert machine.acompose("--sandbox", sandbox, "engineer", "shell", "-c", script).stdout == bare
    assert bare == f"work@example.com\n{identity}unset\n"


def test_git_finds_its_files_in_an_opencode_that_loads_no_plugin(harness, identity):
    assert identity in harness("opencode")("acompose", "engineer", args=["--pure"], command=ASK_GIT)


def test_a_skill_that_you_switched_off_in_codex_stays_off(machine, harness):
    off = machine.skill("~/.agents/skills", "switched-off") / "SKILL.md"
    machine.skill("~/.agents/skills", "role-reviewer")
    run = harness("codex", skills={"config": [{"path": str(off), "enabled": False}]})

    heard = run("acompose", "engineer")

    assert "role-engineer" in heard and "switched-off" not in heard and "role-reviewer" not in heard


@pytest.mark.parametrize("linked", [".claude", ".claude/CLAUDE.md"])
def test_claudes_imports_arrive_through_links(machine, harness, linked):
    run = harness("claude")
    machine.write("~/.claude/CLAUDE.md", "@../shared.md\n@beside.md\n@~/notes.md\n")
    machine.write("~/.claude/rules/style.md", "@~/style.md\n")
    real = machine.path(f"~/kept/{linked}")
    real.parent.mkdir(parents=True)
    machine.path(f"~/{linked}").rename(real)
    machine.path(f"~/{linked}").symlink_to(real)
    files = ("kept/shared", "kept/nested", "kept/.claude/beside", "notes", "style", "shared")
    for name in files:
        machine.write(f"~/{name}.md", f"TEXT-OF-{name}." + "\n\n@nested.md" * (name == "kept/shared"))

    bare, seat = (
        [name for name in files if f"TEXT-OF-{name}." in heard] for heard in (run(), run("acompose", "engineer"))
    )

    assert seat == bare == list(files[:-1])


def test_an_import_from_your_home_arrives_in_a_prepared_one(machine, harness):
    run = harness("claude")
    machine.write("~/.claude/CLAUDE.md", "@~/notes.md\n")
    machine.write("~/notes.md", "MY-NOTES")
    machine.env["AGENT_COMPOSE_RUNTIME_HOME"] = machine.write("~/prepared/file", "").parent

    assert "MY-NOTES" in run("acompose", "engineer")


def test_a_file_that_codexs_config_names_relatively_arrives(machine, harness):
    machine.write("~/prompts/base.md", "MY-PROMPT")
    run = harness("codex", model_instructions_file="../prompts/base.md")

    assert "MY-PROMPT" in run() and "MY-PROMPT" in run("acompose", "engineer")


def test_files_that_opencodes_config_names_relatively_arrive(machine, harness):
    machine.write("~/prompts/base.md", "MY-PROMPT")
    machine.write("~/prompts/rule.md", "MY-RULE")
    hook = '"experimental.chat.system.transform": async (_, out) => { out.system.push("MY-PLUGIN") }'
    machine.write("~/prompts/plugin.js", f"export default async () => ({{ {hook} }})")
    run = harness(
        "opencode",
        agent={"build": {"prompt": "{file:../../prompts/base.md}"}},
        instructions=["~/prompts/rule.md"],
        plugin=["../../prompts/plugin.js"],
    )

    for heard in (run(), run("acompose", "engineer")):
        assert [word for word in ("MY-PROMPT", "MY-RULE", "MY-PLUGIN") if word not in heard] == []


def test_servers_that_opencode_reads_in_place_are_hidden_from_other_harnesses(machine):
    server = {"type": "local", "command": ["true"], "environment": {"KEY": "hunter2"}}
    machine.write("~/.opencode/opencode.json", {"mcp": {"private": server}})

    seen = machine.acompose("engineer", "shell", "-c", "cat ~/.opencode/opencode.json; echo tried").stdout

    assert "tried" in seen and "hunter2" not in seen


def test_goose_is_not_told_of_a_switched_off_plugins_skills(machine, harness):
    for name in ("on", "off"):
        machine.write(f"~/.agents/plugins/{name}/plugin.json", {"name": name})
        machine.skill(f"~/.agents/plugins/{name}/skills", f"of-plugin-{name}")
    machine.skill("~/.agents/skills", "role-reviewer")
    run = harness("goose", plugins={str(machine.path("~/.agents/plugins/off")): {"enabled": False}})

    heard = run("acompose", "engineer")

    assert "The of-plugin-on skill" in heard and "of-plugin-off" not in heard and "role-reviewer" not in heard


def test_a_callers_own_skill_rules_do_not_bring_other_roles_skills_to_codex(machine, harness):
    off = machine.skill("~/.agents/skills", "switched-off") / "SKILL.md"
    machine.skill("~/.agents/skills", "role-reviewer")

    heard = harness("codex")("acompose", "engineer", args=["-c", f'skills.config=[{{path="{off}",enabled=false}}]'])

    assert "role-engineer" in heard and "switched-off" not in heard and "role-reviewer" not in heard


def test_a_resumed_goose_conversation_does_not_get_other_roles_skills(machine, model, harness):
    harness("goose")("acompose", "engineer")
    machine.skill("~/.agents/skills", "role-reviewer")

    machine.acompose("engineer", "goose", *goose.resume("again"))

    heard = model.heard()
    assert "role-engineer" in heard and "role-reviewer" not in heard


def test_resuming_a_bare_goose_conversation_says_that_it_lists_other_roles_skills(machine, model, harness):
    harness("goose")()
    machine.skill("~/.agents/skills", "role-reviewer")

    done = machine.acompose("engineer", "goose", *goose.resume("again"))

    assert "lists other roles' skills" in done.stderr and "role-reviewer" in model.heard()
