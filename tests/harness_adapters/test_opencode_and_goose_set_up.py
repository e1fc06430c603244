"""The user's set-up works in a private home, wherever links lead, and others' secrets in it stay out."""

import pytest

from tests.rig import goose, opencode

pytestmark = pytest.mark.harness

SEARCH = "grep -rhos 'SECRET-[a-z]*' ~/ | sort -u; echo searched-$((1 + 1))"


def link(machine, path, target):
    machine.path(path).parent.mkdir(parents=True, exist_ok=True)
    machine.path(path).symlink_to(target)


@pytest.mark.parametrize("flags", [[], ["--repo-scope"], ["--sandbox=landlock"]])
def test_opencodes_set_up_works(machine, model, install, flags):
    install("opencode")
    machine.inventory()
    machine.path("AGENTS.md").unlink(missing_ok=True)
    machine.write("~/notes/style.md", "RULE-FROM-A-GLOB")
    machine.write("~/notes/diary.txt", "SECRET-diary")
    machine.write("~/prompts/build.txt", "PROMPT-FROM-A-FILE")
    machine.write("~/.config/opencode/token", "SECRET-file")
    machine.skill("~/more-skills", "far-skill")
    formatter = machine.write("~/scripts/format.sh", '#!/bin/sh\necho formatted > "$1"\n', 0o755)
    helper = machine.write("~/dotfiles/helper.md", "---\ndescription: LINKED-AGENT\nmode: subagent\n---\nHelp.\n")
    link(machine, "~/.config/opencode/agents/helper.md", helper)
    machine.write("~/code/plugin/package.json", {"type": "module"})
    machine.write("~/code/plugin/.env", "SECRET-env")
    machine.write("~/code/plugin/lib/text.js", "export const text = 'PLUGIN-RAN'")
    hook = "'experimental.chat.system.transform': async (_, out) => { out.system.push(text) }"
    code = f"import {{ text }} from '../lib/text.js'\nexport default async () => ({{ {hook} }})"
    link(machine, "~/.config/opencode/plugins/mine.js", machine.write("~/code/plugin/src/index.js", code))
    remote = {"type": "remote", "url": f"{model.url}/mcp"}
    variables = {"LINT_TOKEN": "plain" if "--repo-scope" in flags else "SECRET-formatter"}
    opencode.configure(
        machine,
        model,
        instructions=["~/notes/*.md"],
        agent={"build": {"prompt": "{file:~/prompts/build.txt}"}},
        skills={"paths": ["~/more-skills"]},
        formatter={"mine": {"command": [str(formatter), "$FILE"], "extensions": [".xyz"], "environment": variables}},
        mcp={"one": remote | {"headers": {"A": "{file:token}", "B": "SECRET-usual"}}},
        permission={"external_directory": "allow"},
    )
    other = {"instructions": [str(machine.write("~/other.md", "RULE-FROM-DOT-OPENCODE"))]}
    machine.write("~/.opencode/opencode.json", other | {"mcp": {"two": remote | {"headers": {"A": "SECRET-other"}}}})
    machine.write("~/.cache/opencode/bin/tool", "CACHED-TOOL")
    model.script += [
        opencode.Call("write", {"filePath": str(machine.path("a.xyz")), "content": "raw"}),
        opencode.shell_call(f"cat ~/.cache/opencode/bin/tool; touch ~/.cache/opencode/bin/new; {SEARCH}"),
    ]

    done = machine.acompose(*flags, "engineer", "opencode", *opencode.headless("hi"))

    heard = model.heard()
    wanted = ["RULE-FROM-A-GLOB", "PROMPT-FROM-A-FILE", "far-skill", "LINKED-AGENT", "PLUGIN-RAN", "CACHED-TOOL"]
    wanted += ["searched-2", *["RULE-FROM-DOT-OPENCODE"] * ("--sandbox=landlock" not in flags)]
    assert [each for each in wanted if each not in heard] == [], done.stderr
    assert "SECRET-" not in heard.replace("SECRET-[", "")
    assert machine.read("a.xyz") == "formatted\n"
    assert not machine.path("~/.cache/opencode/bin/new").exists()


def test_gooses_set_up_works(machine, model, install):
    install("goose")
    machine.inventory()
    goose.configure(machine, model, GITHUB_TOKEN="SECRET-setting")
    machine.write("~/.config/goose/config.yaml.bak", "A: SECRET-backup")
    machine.write("~/dotfiles/diary.txt", "SECRET-diary")
    agent = "---\nname: helper\ndescription: LINKED-AGENT\n---\nHelp.\n"
    link(machine, "~/.goose/agents", machine.write("~/dotfiles/agents/helper.md", agent).parent)
    machine.write("~/recipes/far.yaml", {"title": "Far", "description": "Far", "prompt": "RECIPE-FROM-THE-PATH"})
    script = machine.write("~/scripts/hook.sh", f"#!/bin/sh\ntouch {machine.project}/hooked\n", 0o755)
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": str(script)}]}]}}
    plugin = machine.write("~/dotfiles/mine/hooks/hooks.json", hooks).parents[1]
    machine.write(plugin / "plugin.json", {"name": "mine"})
    machine.write(plugin / ".mcp.json", {"mcpServers": {"db": {"command": "db", "env": {"A": "SECRET-plugin"}}}})
    link(machine, "~/.agents/plugins/mine", plugin)
    server = goose.extension(machine, "db") | {"envs": {"A": "SECRET-team"}}
    team = {"GOOSE_MODEL": "gpt-4o", "extensions": {"db": server}}
    env = {
        "GOOSE_RECIPE_PATH": machine.path("~/recipes"),
        "GOOSE_MOIM_MESSAGE_FILE": machine.write("~/reminder.md", "REMINDER-FROM-A-FILE"),
        "GOOSE_ADDITIONAL_CONFIG_FILES": machine.write("~/team/goose.yaml", team),
    }
    model.script += [goose.Call("load", {}), goose.shell_call(SEARCH)]

    done = machine.acompose("engineer", "goose", "run", "--recipe", "far", env=env)

    heard = model.heard()
    wanted = ["RECIPE-FROM-THE-PATH", "LINKED-AGENT", "REMINDER-FROM-A-FILE", "searched-2"]
    assert [each for each in wanted if each not in heard] == [], done.stderr
    assert "SECRET-" not in heard.replace("SECRET-[", "")
    assert machine.path("hooked").exists()
