import os

import yaml

from supervisor.config.agents import SEED
from tests.rig.installs import build
from tests.rig.machine import ROOT
from tests.test_upgrade import RELEASE

CHOICE = "docs/agents/agent-cli.md"
DRY_RUN = ("dispatch", "--name=task", "--prompt-file=README.md", "--dry-run")


def written(machine):
    return yaml.safe_load(machine.read(CHOICE).split("```yaml")[1].split("```")[0])


def test_the_users_table_extends_ours_and_shows_what_is_installed(machine):
    machine.probe("mine")
    machine.write("~/.agent-compose/agents-seed.md", "```yaml\nagents:\n- {name: mine, binary: mine, args: go}\n```")
    machine.acompose("agent", "select", "MINE")

    rows = {row["name"]: row for row in machine.json("agent", "list", "--json")}

    assert list(rows) == ["claude", "codex", "opencode", "goose", "pi", "gemini", "mine"]
    assert [rows["mine"][key] for key in ("installed", "selected")] == [True, True]
    assert [rows["pi"][key] for key in ("installed", "selected")] == [False, False]


def test_the_menu_asks_until_the_answer_is_installed_and_replaces_the_file(machine):
    machine.probe("goose")
    machine.write(CHOICE, "broken: [")

    with machine.terminal("acompose", "agent", "select") as menu:
        for answer, reply in (
            ("pi", "Agent 'pi' not found on PATH"),
            ("gose", "did you mean 'goose'"),
            ("4", "Selected"),
        ):
            menu.expect_exact("[goose]: ")
            menu.sendline(answer)
            menu.expect_exact(reply)
        assert menu.wait() == 0

    assert written(machine) == {"selected": "goose", "binary": "goose", "args": "run -i {prompt}"}
    assert [path.name for path in machine.path("docs/agents").iterdir()] == ["agent-cli.md"]


def test_nothing_is_written_without_an_answer_or_through_a_link_out(machine):
    machine.probe("pi")
    assert "nothing was selected" in machine.acompose("agent", "select", status=1).stderr
    machine.path("docs/agents").mkdir(parents=True)
    machine.path(CHOICE).symlink_to(machine.write("~/notes", "mine"))

    assert "leaves the checkout" in machine.acompose("agent", "select", "pi", status=1).stderr
    assert machine.read("~/notes") == "mine"


def test_a_missing_choice_or_binary_fails_before_anything_is_made(repository):
    words = DRY_RUN[:-1]
    assert "agent-compose agent select" in repository.acompose(*words, status=1).stderr
    repository.write(CHOICE, "selected: x\nbinary: absent\nargs: ''\n")

    message = repository.acompose(*words, status=1).stderr

    assert "Agent 'absent' not found on PATH — rerun /setup-skills to reconfigure." in message
    assert "agent-compose agent select" in message
    assert not repository.path("~/project-task").exists()


def test_args_that_differ_from_the_table_need_trust_each_time_they_change(repository):
    repository.probe("pi")
    repository.write(CHOICE, "\ufeff```yaml\r\nselected: pi\r\nbinary: pi\r\nargs: ' -p'\r\n```\r\n")
    assert "pi -p < PROMPT" in repository.acompose(*DRY_RUN, "--bare").stdout

    for args in ("-p --model a", "-p --model b"):
        repository.write(CHOICE, f"selected: pi\nbinary: pi\nargs: {args}\n")
        assert "agent-compose trust" in repository.acompose(*DRY_RUN, "--bare", status=1).stderr
        repository.acompose("trust", "--yes")
        assert f"pi {args} < PROMPT" in repository.acompose(*DRY_RUN, "--bare").stdout


def test_each_row_of_the_first_release_selects_todays_row(repository):
    released = build("git", "show", f"{RELEASE}:supervisor/dispatch/agents-seed.md", cwd=ROOT).stdout

    for row in yaml.safe_load(os.fsdecode(released).split("```")[1][4:])["agents"]:
        repository.probe(row["binary"])
        repository.write(CHOICE, {"selected": row["name"], "binary": row["binary"], "args": row["args"]})

        stored, named = (
            repository.json(*DRY_RUN, "--bare", "--json", *flags) for flags in ((), ("--agent", row["name"]))
        )

        assert stored[0]["command"] == named[0]["command"]
        if row["name"] == "codex":
            assert repository.json("trust", "--yes", "--json") == []


def test_every_role_gets_the_two_skills_and_they_hold_no_table(machine):
    machine.inventory()
    machine.probe("claude")
    seat = machine.json("--sandbox", "off", "writer", "claude")
    binaries = [row["binary"] for row in yaml.safe_load(SEED.read_text().split("```")[1][4:])["agents"]]

    for skill, call in (("setup-skills", "agent select"), ("implement-issue", "dispatch --name")):
        text = machine.read(f"{seat['env']['AGENT_COMPOSE_SESSION_HOME']}/.claude/skills/{skill}/SKILL.md")
        assert f"agent-compose {call}" in text
        assert not set(binaries) & {word.strip("`.,") for word in text.lower().split()}
