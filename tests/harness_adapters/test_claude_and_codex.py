"""In Claude Code and Codex, one directory holds their settings and the conversations that seats share."""

import json

import pytest

from harness_adapters import adapter_for

pytestmark = pytest.mark.harness


@pytest.fixture(params=["claude", "codex"])
def name(request):
    return request.param


def test_conversations_pass_between_the_bare_harness_and_seats_which_are_warm_by_the_third(machine, model, name, rig):
    machine.acompose("engineer", name, *rig.headless("OLDEST"))
    machine.ended()
    machine.run(name, *rig.headless("BARE"))
    machine.acompose("engineer", name, *rig.resume("SEAT"))
    assert "OLDEST" not in json.dumps(model.requests[-1])
    assert "BARE" in json.dumps(model.requests[-1])

    machine.acompose("engineer", name, "--model", "another", *rig.headless("SECOND"))
    machine.acompose("engineer", name, *rig.headless("NEWEST"))
    assert machine.audit("launch")[-1]["warm"]

    machine.ended()
    machine.acompose("gc")
    machine.run(name, *rig.resume("again"))
    assert "NEWEST" in json.dumps(model.requests[-1])


def test_the_interface_asks_nothing_again_and_its_third_launch_is_warm(machine, model, name, rig):
    machine.inventory(allowed=machine.marker("allowed"))
    rig.plant_servers(machine, model)

    for _ in range(3):
        with machine.terminal("acompose", "--no-pause", "engineer", name, "hi") as seat:
            seat.sees("MOCK-OK")

    assert machine.audit("launch")[-1]["warm"]
    assert machine.started() <= {"allowed"}


def test_the_users_own_directory_is_honoured(machine, model, name, rig):
    own = machine.path(f"~/.{name}").rename(machine.home / "own")  # its links into ~/dotfiles are relative
    machine.env[{"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}[name]] = str(own)
    machine.write(own / adapter_for(name).layout.repo.instructions, "USERS-TEXT")

    machine.acompose("engineer", name, *rig.headless("hi"))

    assert "USERS-TEXT" in model.heard()
    machine.ended()
    assert any(own.rglob("*.jsonl"))
    assert not machine.path(f"~/.{name}").exists()


def link_from_dotfiles(machine, path, text, mode=None):
    """As a dotfile manager does that links every file by itself."""
    link = machine.path(f"~/{path}")
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(machine.write(f"~/dotfiles/linked/{path}", text, mode))


def test_a_set_up_that_is_linked_from_elsewhere_loads_and_runs_less_others_secrets(machine, model, name, rig):
    skill = "---\nname: {0}\ndescription: The {0} skill.\n---\nSKILL-TEXT\n"
    for at, folder in enumerate(rig.SKILL_FOLDERS):
        machine.path(f"~/{folder}").mkdir(parents=True, exist_ok=True)
        machine.path(f"~/{folder}/far-{at}").symlink_to(machine.skill("~/code/skills", f"far-{at}"))
    logs = f"~/hook.log ~/.{name}/hook.log"
    machine.write(f"~/.{name}/hook.log", "")
    link_from_dotfiles(machine, f".{name}/done.sh", f"#!/bin/sh\nset -e; date | tee -a {logs}; touch ended\n", 0o755)
    variables = {"GITHUB_TOKEN": "hunter2", "COLOUR": "PLAIN-TEXT"}
    expected = ["far-0", "PLAIN-TEXT", "RULES-TEXT"]
    if name == "claude":
        link_from_dotfiles(machine, ".claude/CLAUDE.md", "RULES-TEXT\n@~/notes/style.md\n")
        machine.write("~/notes/style.md", "@more/deep.md\n")
        machine.write("~/notes/more/deep.md", "IMPORTED-TEXT")
        link_from_dotfiles(machine, ".claude/skills/by-file/SKILL.md", skill.format("by-file"))
        link_from_dotfiles(machine, ".claude/rules/team/style.md", "RULE-TEXT")
        machine.write("~/keys/anthropic", "helpers-key")
        machine.env["ANTHROPIC_API_KEY"] = None
        stop = {"Stop": [{"hooks": [{"type": "command", "command": "~/.claude/done.sh || exit 2"}]}]}
        machine.write(
            "~/.claude/settings.json", {"hooks": stop, "env": variables, "apiKeyHelper": "cat ~/keys/anthropic"}
        )
        expected += ["IMPORTED-TEXT", "by-file", "RULE-TEXT"]
    else:
        link_from_dotfiles(machine, ".codex/AGENTS.md", "RULES-TEXT")
        machine.write("~/.codex/.env", "STRIPE_SECRET_KEY='hunter2'\nOTHER=DOTENV-TEXT\n")
        base = machine.write("~/notes/base.md", "BASE-TEXT")
        own = {"notify": [str(machine.path("~/.codex/done.sh"))], "shell_environment_policy": {"set": variables}}
        rig.configure(machine, model, model_instructions_file=str(base), **own)
        expected += ["far-1", "BASE-TEXT", "DOTENV-TEXT"]
    machine.write("~/notes/diary.md", "hunter2")
    machine.write("job", f"env; grep -rsh hunter''2 ~/.{name} ~/notes ~/dotfiles $AGENT_COMPOSE_SESSION_HOME")
    model.script.append(rig.shell_call("sh job"))

    machine.acompose("engineer", name, *rig.UNCONFINED, *rig.headless("hi"))

    assert len([each for each in model.requests if each["body"].get("tools")]) == 2
    assert name != "claude" or model.requests[-1]["headers"]["x-api-key"] == "helpers-key"
    heard = model.heard()
    assert [text for text in expected if text not in heard] == [] and "hunter2" not in heard
    assert name != "claude" or machine.path("ended").exists()  # Codex does not wait for its `notify`
    assert not machine.path("~/hook.log").exists() and machine.read(f"~/.{name}/hook.log") == ""


def test_the_picker_shows_what_the_other_side_said_and_no_other_project(machine, model, name, rig):
    picker = {"claude": ["--resume"], "codex": ["resume", "--all"]}[name]
    machine.run("git", "init", "-q", other := machine.path("~/other"))
    machine.run(name, *rig.headless("FOREIGNTEXT"), cwd=other)
    machine.acompose("engineer", name, "--version")

    with machine.terminal(name, "FIRSTTEXT") as bare:
        bare.sees("MOCK-OK")
    with machine.terminal("acompose", "--no-pause", "engineer", name, *picker) as seat:
        assert "FOREIGNTEXT" not in seat.sees("FIRSTTEXT")
        seat.send("\r")
        seat.sees(f"MOCK-OK.*{rig.TUI_READY}")
        seat.send("SECONDTEXT")
        seat.sees("SECONDTEXT")
        seat.delaybeforesend = 0.5  # Codex takes an Enter that follows at once for part of a paste
        seat.send("\r")
        seat.sees("SECONDTEXT.*MOCK-OK")
    machine.ended()
    machine.run(name, *rig.resume("again"))

    assert all(text in json.dumps(model.requests[-1]) for text in ("FIRSTTEXT", "SECONDTEXT"))
    assert "SECONDTEXT" in machine.read(f"~/.{name}/history.jsonl")


@pytest.mark.parametrize("flags", [[], ["--repo-scope"]])
def test_under_landlock_this_repositorys_conversations_are_shared_and_no_others(machine, model, name, rig, flags):
    machine.run("git", "init", "-q", other := machine.path("~/other"))
    machine.run(name, *rig.headless("FOREIGNTEXT"), cwd=other)
    machine.run(name, *rig.headless("BARETEXT"))
    machine.write(
        "job",
        f"grep -D skip -Rso 'FOREIGN[T]EXT' ~/.{name} ~/.agent-compose; echo {{}} >~/.{name}/hooks.json; echo RAN$?",
    )
    model.heard()
    model.script.append(rig.shell_call("sh job"))

    machine.acompose("--sandbox=landlock", *flags, "engineer", name, *rig.UNCONFINED, *rig.resume("SEATTEXT"))

    heard = model.heard()
    assert "BARETEXT" in heard and "RAN2" in heard and "FOREIGNTEXT" not in heard
    machine.ended()
    machine.run(name, *rig.resume("again"))
    assert "SEATTEXT" in model.heard()
