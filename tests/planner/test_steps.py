"""Each step is made to fail for real, and its class holds."""

import fcntl
import json
import os
import re
import shutil
import sys

import pytest

from policies.steps import STEPS, all_before, before_exec, in_phase
from tests.rig.machine import ROOT
from tests.rig.provider import HOST_CONFIG, PROVIDER, with_provider


@pytest.fixture(autouse=True)
def ready(machine):
    machine.inventory()
    machine.probe("claude")


def outcomes(record):
    return {step["name"]: step["outcome"] for step in record["steps"]}


def nested(machine):
    machine.acompose("--repo-scope", "engineer", "claude")
    machine.env["AGENT_COMPOSE_LAUNCH"] = "1"


def blocked_converge(machine):
    with_provider(machine)
    machine.write("~/.agent-compose/COMPOSED.md/in-the-way", "")


def missing_appendix(machine):
    with_provider(machine)
    machine.write(HOST_CONFIG, "operating_context: [acme/kit]\nappendix: [{path: gone.md, roles: [engineer]}]\n")


WARNINGS = {
    "host-converge": blocked_converge,
    "person": lambda machine: machine.write(HOST_CONFIG, "person_source: [\n"),
    "operating-base": missing_appendix,
    "workspace-context": lambda machine: machine.write(".oxagen/workspace.json", "{nope"),
    "role-composition": lambda machine: machine.env.update(AGENT_COMPOSE_MODEL_TIER="tiny"),
    "runtime-home": lambda machine: machine.write("~/.agent-compose/homes", "a file"),
    "telemetry": lambda machine: machine.write(HOST_CONFIG, "telemetry: {otlp_metrics_endpoint: nowhere}\n"),
    "audit": lambda machine: machine.write("~/.agent-compose/audit", "a file"),
}
REFUSALS = {
    "launch-depth": lambda machine: machine.env.update(AGENT_COMPOSE_LAUNCH="1", AGENT_COMPOSE_LAUNCH_DEPTH="1"),
    "state-directory": lambda machine: machine.write("~/.agent-compose", "a file"),
    "policy": lambda machine: machine.write("~/.oxagen/managed.json", {"launch": {"roles": ["writer"]}}),
    "projection-guard": nested,
    "role-composition-repo-scope": lambda machine: machine.write(".claude/skills", "a file"),
    "mcp-scope": lambda machine: machine.path("~/.mcporter/mcporter.json").unlink(),
}


@pytest.mark.parametrize("step", WARNINGS)
def test_a_warn_step_degrades_the_launch_and_the_model_is_told(machine, step):
    WARNINGS[step](machine)

    done = machine.acompose("engineer", "claude")

    assert f"{step} did not load" in done.stderr
    assert f"- {step}: " in " ".join(json.loads(done.stdout)["argv"])
    if step != "audit":
        assert step in machine.audit("launch")[-1]["degraded"]


@pytest.mark.parametrize("step", REFUSALS)
def test_a_refuse_step_stops_the_launch_in_one_line(machine, step):
    REFUSALS[step](machine)
    before = sorted(machine.project.rglob("*.md"))

    done = machine.acompose("--repo-scope", "engineer", "claude", status=1)

    assert re.fullmatch(f"agent-compose: {step} refused the launch: .+\n", done.stderr)
    assert done.stdout == ""
    assert sorted(machine.project.rglob("*.md")) == before
    if step != "state-directory":
        assert outcomes(machine.audit("refused")[-1])[step] == "refused"


def test_a_required_audit_refuses_before_the_workspace_changes(machine):
    machine.write("~/.oxagen/managed.json", {"launch": {"steps": {"audit": "refuse"}}})
    assert "requires the audit" in machine.acompose("--spec-out", "spec", "engineer", "claude", status=1).stderr
    shutil.rmtree(machine.state / "audit")
    WARNINGS["audit"](machine)

    assert "audit did not load" in machine.acompose("--repo-scope", "engineer", "claude", status=1).stderr
    assert os.listdir(machine.project) == [".git"]


def test_another_roles_projection_degrades_until_it_is_removed(machine):
    machine.acompose("--repo-scope", "operator", "claude")
    machine.write("CLAUDE.md", machine.read("CLAUDE.md") + "My edit.")
    below = machine.write("sub/file", "").parent

    told = machine.json("reviewer", "claude", cwd=below)["argv"]
    machine.acompose("unproject")
    machine.acompose("reviewer", "claude", cwd=below)

    assert "another role is projected into" in " ".join(told)
    assert [record["degraded"] for record in machine.audit("launch")[1:]] == [["workspace-context"], []]
    assert [path.read_text()[-8:] for path in machine.project.rglob("*.md")] == ["My edit."]


@pytest.mark.parametrize("step", ["role-composition", "runtime-home"])
def test_policy_can_raise_a_warn_step(machine, step):
    machine.write("~/.oxagen/managed.json", {"launch": {"steps": {step: "refuse"}}})
    WARNINGS[step](machine)

    assert f"{step} refused the launch" in machine.acompose("engineer", "claude", status=1).stderr


def test_policy_cannot_lower_a_refuse_step(machine):
    machine.write("~/.oxagen/user.json", {"launch": {"steps": {"mcp-scope": "warn"}}})
    REFUSALS["mcp-scope"](machine)

    assert machine.acompose("engineer", "claude", status=1).stdout == ""


def test_a_selector_given_twice_degrades(machine):
    """Only a launcher that builds its own environment block can do this."""
    entries = [f"{name}={value}" for name, value in machine.env.items()]
    entries += ["AGENT_COMPOSE_MODEL_TIER=oss", "AGENT_COMPOSE_MODEL_TIER=frontier", "KEPT=first", "KEPT=second"]
    script = (
        "import ctypes, sys; words = lambda items: (ctypes.c_char_p * (len(items) + 1))(*map(str.encode, items));"
        "ctypes.CDLL(None).execve(sys.argv[1].encode(), words(sys.argv[1:4]), words(sys.argv[4:]))"
    )

    done = machine.run(sys.executable, "-c", script, machine.bin / "acompose", "engineer", "claude", *entries)

    env = json.loads(done.stdout)["env"]
    assert "selector-environment did not load" in done.stderr
    assert env["KEPT"] == "first"
    assert "AGENT_COMPOSE_MODEL_TIER" not in env


@pytest.mark.parametrize(
    ("lock", "flags", "status", "message"),
    [
        ("~/.agent-compose/homes/*.lock", (), 0, "runtime-home did not load: no result after 3 s"),
        ("~/project/.agent-compose/lock", ("--repo-scope",), 1, "repo-scope refused the launch: no result after 3 s"),
    ],
)
def test_a_hung_step_fails_by_its_class_and_is_not_remembered(machine, lock, flags, status, message):
    machine.acompose(*flags, "engineer", "claude")
    machine.write("~/.oxagen/user.json", {"vision": {"statement": "Changed."}})

    with next(machine.home.glob(lock[2:])).open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        done = machine.acompose(*flags, "engineer", "claude", env={"AGENT_COMPOSE_STEP_TIMEOUT": 3}, status=status)

    assert message in done.stderr
    assert "did not load" not in machine.acompose(*flags, "engineer", "claude").stderr


def test_the_earliest_refusal_is_the_one_reported(machine):
    for step in ("launch-depth", "state-directory"):
        REFUSALS[step](machine)

    assert "launch-depth refused" in machine.acompose("engineer", "claude", status=1).stderr


@pytest.mark.parametrize("config", ["person_source: gone\n", "person_source: gone\nsorces: []\n"])
def test_an_external_only_person_that_cannot_load_refuses(machine, config):
    machine.write(HOST_CONFIG, f"person_policy: external-only\n{config}")

    assert "policy refused the launch: the external-only" in machine.acompose("engineer", "shell", status=1).stderr


def test_a_bad_host_config_is_one_line_with_file_and_place(machine):
    machine.write(HOST_CONFIG, "sources:\n  - a\n - b\n")

    lines = [line for line in machine.acompose("engineer", "claude").stderr.splitlines() if "did not load" in line]

    assert len(lines) == 1
    assert "agent-compose.yaml:3: not valid YAML" in lines[0]


def test_a_bad_roster_is_one_line_with_file_and_place(machine):
    machine.write("~/.agent-compose/roster/person.yaml", "person: [\n")

    assert re.fullmatch(
        r"agent-compose: .*person\.yaml:\d+: .*\n", machine.acompose("engineer", "claude", status=1).stderr
    )


def test_a_missing_harness_refuses_before_the_workspace_changes(machine):
    done = machine.acompose("--repo-scope", "engineer", "codex", status=1)

    assert "codex was not found on PATH" in done.stderr
    assert os.listdir(machine.project) == [".git"]


@pytest.mark.parametrize("command", ["engineer claude", "compose"])
def test_the_former_state_directory_moves_and_leaves_a_link(machine, command):
    machine.write("~/.config/agent-compose/kept.txt", "kept")

    machine.acompose(*command.split())

    assert machine.read("~/.agent-compose/kept.txt") == "kept"
    assert machine.path("~/.config/agent-compose").readlink() == machine.state


def test_a_provider_reaches_the_role_and_the_host_converges(machine):
    with_provider(machine)

    seen = machine.acompose(
        "engineer",
        "shell",
        "-c",
        "cat $AGENT_COMPOSE_SESSION_HOME/.agents/AGENTS.md; ls $AGENT_COMPOSE_SESSION_HOME/.agents/skills",
    ).stdout

    assert "skill-1" in seen
    assert str(machine.path(PROVIDER / "AGENTS.md")) in seen or "Work with care." in seen
    assert outcomes(machine.audit("launch")[-1])["host-converge"] == "ok"


def test_the_docs_list_the_table():
    text = (ROOT / "docs/launching.md").read_text()

    rows = re.findall(r"^\| `([a-z-]+)` \| (warn|refuse) \| ([a-z, -]+) \|", text, re.M)

    assert rows == [(step.name, step.step_class, ", ".join(step.phases)) for step in STEPS]


def test_the_plan_waits_for_every_other_step_of_the_planner():
    table = {step.name: step for step in in_phase("planner")}

    assert all_before("plan", table) == table.keys() - {"plan"}


@pytest.mark.parametrize(("raised", "last"), [({}, "audit"), ({"audit": "refuse"}, "launch-pause")])
def test_whatever_can_refuse_comes_before_the_pause(raised, last):
    assert before_exec(raised)[-1] == last


def test_a_held_lock_on_the_caches_times_out_like_any_step(machine):
    launch = ("--repo-scope", "engineer", "claude")
    machine.acompose(*launch)
    machine.write("~/.oxagen/user.json", {"vision": {"statement": "Changed."}})

    with next(machine.state.glob("homes/*.lock")).open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        done = machine.acompose(*launch, env={"AGENT_COMPOSE_STEP_TIMEOUT": 3})

    assert "caches did not load: no result after 3 s" in done.stderr
    assert machine.audit("launch")[-1]["degraded"] == ["caches"]


def test_the_real_home_as_a_prepared_one_is_refused_before_anything_is_written_there(machine):
    def files():
        return {path: path.lstat().st_mtime_ns for path in machine.home.glob(".claude/**/*")}

    before = files()

    done = machine.acompose("engineer", "claude", env={"AGENT_COMPOSE_RUNTIME_HOME": machine.home}, status=1)

    assert "sandbox refused the launch: AGENT_COMPOSE_RUNTIME_HOME is" in done.stderr
    assert outcomes(machine.audit("refused")[-1])["sandbox"] == "refused"
    assert files() == before
