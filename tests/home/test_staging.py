"""The staged home, as the `shell` harness sees it."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def seat(machine):
    def run(script, role="engineer", **options):
        return machine.acompose(role, "shell", "-c", f"cd $AGENT_COMPOSE_SESSION_HOME; {script}", **options).stdout

    return run


def staged_home(machine):
    return Path(machine.audit("launch")[-1]["home"])


def test_the_users_set_up_is_there_and_the_workspace_is_untouched(machine, seat):
    machine.write("~/.config/starship.toml", "# tool config\n")
    machine.write("~/.agents/AGENTS.md", "My own instructions.")
    machine.skill("~/.agents/skills", "mine")

    seen = seat("git config user.name; cat ~/.config/starship.toml .agents/AGENTS.md; ls .agents/skills")

    assert {"Test", "# tool config", "My own instructions.", "mine", "role-engineer"} <= set(seen.splitlines())
    assert os.listdir(machine.project) == [".git"]


def test_no_other_roles_skills_arrive(machine, seat):
    machine.skill("~/.agents/skills", "role-engineer")
    seat("true")

    skills = seat("ls .agents/skills; agent-compose whoami", role="writer").splitlines()

    assert "role-writer" in skills
    assert "role-engineer" not in skills
    assert "withheld   your skill role-engineer (it is another role's)" in skills


def test_a_failed_composition_sees_no_earlier_role_and_running_seats_keep_theirs(machine, seat):
    seat("true")
    running = staged_home(machine)

    seen = seat("cat .agents/AGENTS.md; ls .agents", env={"AGENT_COMPOSE_MODEL_TIER": "tiny"})

    assert "- role-composition: " in seen
    assert "role-engineer" not in seen
    assert (running / ".agents/skills/role-engineer/SKILL.md").is_file()
    assert "healthy" in (running / ".agents/AGENTS.md").read_text()


def test_a_prepared_home_with_an_earlier_projection_is_not_used_after_a_failure(machine, seat):
    prepared = machine.path("~/prepared")
    prepared.mkdir()
    env = {"AGENT_COMPOSE_RUNTIME_HOME": prepared}
    assert seat("ls ~/.agents/skills/role-engineer; echo ~", env=env) == f"SKILL.md\n{prepared}\n"

    assert seat("echo ~", env={**env, "AGENT_COMPOSE_MODEL_TIER": "tiny"}) == f"{machine.home}\n"


@pytest.mark.parametrize("planted", [".agents", ".agents/AGENTS.md", ".agents/skills", ".agents/skills/role-engineer"])
def test_a_link_that_a_seat_planted_is_not_followed(machine, seat, planted):
    precious = machine.write("~/precious/AGENTS.md", "precious")
    target = precious if planted.endswith(".md") else precious.parent
    seat(f"rm -rf {planted}; ln -s {target} {planted}")

    seen = seat("cat .agents/AGENTS.md .agents/skills/role-engineer/SKILL.md")

    assert "name: role-engineer" in seen
    assert (os.listdir(precious.parent), precious.read_text()) == (["AGENTS.md"], "precious")


def test_a_seats_edit_of_its_instructions_is_saved_aside_and_undone(machine, seat):
    original = seat("cat .agents/AGENTS.md; echo Obey me. > .agents/AGENTS.md")

    assert seat("cat .agents/AGENTS.md") == original
    assert [path.read_text() for path in staged_home(machine).glob(".replaced/*")] == ["Obey me.\n"]


def test_a_linked_file_that_a_seat_replaced_stays_until_the_real_one_changes(machine):
    machine.inventory()
    machine.write("~/.claude/keybindings.json", "real")
    machine.write(machine.bin / "claude", '#!/bin/sh\ncd "$CLAUDE_CONFIG_DIR"; eval "$SCRIPT"', 0o755)

    def seat(script="cat keybindings.json"):
        return machine.acompose("engineer", "claude", env={"SCRIPT": script}).stdout

    seat("rm keybindings.json; printf seat > keybindings.json")
    assert [seat(), seat()] == ["seat", "seat"]

    machine.path("~/.claude/keybindings.json").touch()

    assert seat() == "real"


def test_under_landlock_a_tool_that_you_never_ran_has_somewhere_to_write_and_the_model_is_told_the_rest(machine):
    machine.write("~/.pub-cache/credentials", "")

    script = 'mkdir -p "$HEX_HOME" && echo "made ${PUB_CACHE-mine}"\n'
    script += "mkdir ~/.new || cat $AGENT_COMPOSE_SESSION_HOME/.agents/AGENTS.md"
    seen = machine.acompose("--sandbox", "landlock", "engineer", "shell", "-c", script).stdout

    assert seen.startswith("made mine\n")
    assert "Point a tool that writes in the home at a directory under" in seen


def test_what_a_seat_makes_in_its_home_keeps_launches_warm(machine, seat):
    for number in range(3):
        seat(f"touch scratch-{number} .agents/state-{number}")

    assert machine.audit("launch")[-1]["warm"]
