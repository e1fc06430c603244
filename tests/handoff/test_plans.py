"""A warm launch is only ever a faster cold one."""

import json
import random
import shutil

import pytest

from supervisor.base import plans
from tests.rig.provider import HOST_CONFIG, PROVIDER, SKILLS, with_provider

# It reports everything that a seat is given, links followed.
SNAPSHOT = """#!/bin/sh
printf '%s\\n' "$@"
env | grep -vE '^AGENT_COMPOSE_(LAUNCH_ID|TRAIL)=' | sort
cd "$AGENT_COMPOSE_SESSION_HOME" && ls -A
find -L .claude/CLAUDE.md .claude/skills .claude/commands .claude/settings.json -type f \\
    -printf '%p %m\\n' -exec cat {} ';' 2>/dev/null | sort
for word; do case $word in --mcp-config=*) cat "${word#*=}";; esac; done
"""


def change_something(machine, chance):
    number, text = chance.randrange(4), f"Text {chance.randrange(1000):03}."
    skills = machine.path(chance.choice([SKILLS, "~/.claude/skills"]))
    skill = skills / f"{'skill' if skills == machine.path(SKILLS) else 'mine'}-{number + 1}"
    role = "~/.agent-compose/roster/data/role-engineer/role.yaml"

    def toggle(path, content):
        machine.path(path).unlink() if machine.path(path).exists() and number % 2 else machine.write(path, content)

    def rename():
        if skill.exists() and not (renamed := skill.with_name(f"{skill.name}-renamed")).exists():
            skill.rename(renamed)

    def own_role():
        machine.write("~/.agent-compose/roster/overlay.yaml", "layers_over: core\n")
        machine.write(role, f"role: engineer\npurpose: {text}\n")

    chance.choice(
        [
            lambda: machine.skill(skills, skill.name, text),
            lambda: shutil.rmtree(skill, ignore_errors=True),
            rename,
            own_role,
            lambda: machine.write(SKILLS / "skill-0/run.sh", "true", chance.choice([0o644, 0o755])),
            lambda: machine.write(PROVIDER / "AGENTS.md", text),
            lambda: toggle(
                HOST_CONFIG, f"operating_context: [acme/kit]\nsource_delivery: inline\nappendix: [{{text: {text}}}]"
            ),
            lambda: toggle(".oxagen/workspace.json", {"vision": {"statement": text}}),
            lambda: toggle("~/.oxagen/user.json", {"launch": {"mcp": {"deny": [f"server-{number}"]}}}),
            lambda: toggle("~/.claude/settings.json", {"model": text}),
            lambda: toggle("~/.claude/commands/mine.md", text),
            lambda: toggle(f"~/.claude/file-{number}", text),
            lambda: machine.inventory(
                **{f"server-{n}": {"command": "true", "env": {"K": "${KEY}"}} for n in range(number)}
            ),
            lambda: machine.env.update(KEY=text),
            lambda: machine.env.update(AGENT_COMPOSE_MODEL_TIER=chance.choice(["frontier", "frontier", "tiny"])),
        ]
    )()


@pytest.mark.parametrize("seed", range(3))
def test_after_any_change_a_launch_equals_a_cold_one(machine, seed):
    chance = random.Random(seed)
    with_provider(machine, 3)
    machine.inventory()
    machine.write(machine.bin / "claude", SNAPSHOT, 0o755)

    def launch():
        done = machine.acompose("--sandbox", "off", "engineer", "claude")
        return done.stdout, done.stderr

    launch(), launch()
    for _ in range(10):
        change_something(machine, chance)
        next_launch = launch()
        shutil.rmtree(machine.state / "plans")
        assert next_launch == launch() == launch()
        assert machine.audit("launch")[-1]["warm"]


@pytest.fixture
def warm(machine):
    """Launches, and says whether that was warm."""
    machine.inventory()
    machine.probe("claude")

    def launch(*args, **options):
        machine.acompose("engineer", "claude", *args, **options)
        return machine.audit("launch")[-1]["warm"]

    launch(), launch()
    assert launch()
    return launch


def test_prompts_and_unrelated_variables_stay_warm(machine, warm):
    assert warm("-p", "a new prompt", "--model", "other", env={"UNRELATED": "1"})


def test_two_terminals_can_take_turns(machine, warm):
    terminals = [{"SSH_AUTH_SOCK": machine.root / name} for name in "ab"]

    assert [warm(env=env) for env in terminals * 2] == [False, False, True, True]


def test_a_decisive_flag_gets_a_plan_of_its_own(machine, warm):
    assert [warm("--mcp-config", "mine.json"), warm("--mcp-config", "mine.json"), warm()] == [False, True, True]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + b"123456789"])
def test_a_damaged_plan_is_rebuilt(machine, warm, damage):
    for path in machine.state.glob("plans/*/*"):
        path.write_bytes(damage(path.read_bytes()))

    assert [warm(), warm()] == [False, True]


@pytest.mark.parametrize("folder", ["bundles", "homes", "mcp", "notes"])
def test_removed_state_is_made_again(machine, warm, folder):
    machine.all_ended()
    shutil.rmtree(machine.state / folder)

    assert not warm()
    assert (machine.state / folder).is_dir()


def test_no_secret_is_stored_outside_the_servers_own_file(machine):
    machine.probe("claude")
    machine.inventory(notes={"command": "true", "env": {"A": "${TOKEN}", "B": "literal-hunter2"}})
    machine.env["TOKEN"] = "variable-hunter2"

    argv = machine.json("engineer", "claude", "-p", "prompt-hunter2", "--model=value-hunter2")["argv"]
    shown = machine.acompose("--dry-run", "--json", "engineer", "claude", "-p", "prompt-hunter2").stdout

    stored = [path for path in machine.state.rglob("*") if path.is_file() and not path.is_symlink()]
    (holder,) = [path for path in stored if b"hunter2" in path.read_bytes()]
    assert (holder.parent.name, holder.stat().st_mode & 0o777) == ("mcp", 0o600)
    assert "hunter2" not in json.dumps(argv[:-3]) + shown


def test_a_remembered_answer_follows_the_roster(machine):
    before = [machine.acompose("catalog", "roles", "--json").stdout for _ in range(3)]
    machine.acompose("role", "new", "scribe", "--purpose", "Keep the docs true.")

    assert before[0] == before[2]
    assert "scribe" in [item["slug"] for item in machine.json("catalog", "roles", "--json")["items"]]


@pytest.mark.parametrize(
    "reshape",
    [
        lambda proof, plan: (proof | {"variables": {"HOME": "another version's"}}, {}),
        lambda proof, plan: ({"another": "shape"}, plan),
        lambda proof, plan: "another shape",
    ],
)
def test_a_plan_from_another_version_is_not_touched_before_its_proof_fails(machine, warm, reshape):
    for path in machine.state.glob("plans/*/*"):
        if path.name != plans.INDEX:
            path.write_bytes(plans.pack(reshape(*plans.unpack(str(path)))))

    assert [warm(), warm()] == [False, True]


def test_an_index_from_another_version_is_rebuilt(machine, warm):
    for path in machine.state.glob(f"plans/*/{plans.INDEX}"):
        path.write_bytes(plans.pack({"another": "shape"}))

    assert [warm(), warm()] == [False, True]
