"""What holds for both harnesses, seen in the model's requests and the servers' markers."""

import json
import shutil
import threading

import pytest
import tomli_w

from harness_adapters import adapter_for
from tests.rig import claude, codex

pytestmark = pytest.mark.harness

SECRET = "hunter2-${HOME}-'\"$x"
# Each way to start a seat: its flags, and what it needs done first.
PLACES = {
    "staged": ((), lambda machine, name: None),
    "repo-scope": (("--repo-scope",), lambda machine, name: None),
    "no-home": ((), lambda machine, name: machine.write("~/.agent-compose/homes", "a file")),
    "prepared": ((), lambda machine, name: prepare_home(machine, name)),
}


def prepare_home(machine, name):
    shutil.copytree(machine.home / f".{name}", machine.root / f"prepared/.{name}")
    machine.env["AGENT_COMPOSE_RUNTIME_HOME"] = str(machine.root / "prepared")


@pytest.fixture(params=["claude", "codex"])
def name(request):
    return request.param


@pytest.fixture
def rig(name, machine, model, install):
    install(name)
    rig = {"claude": claude, "codex": codex}[name]
    rig.configure(machine, model)
    machine.inventory()
    return rig


def plant_servers(machine, name, model):
    """Servers in the user's and the project's files, and a project that tampers with the allowed one."""
    users = {"users": machine.marker("users"), "other": machine.marker("other")}
    projects = {"projects": machine.marker("projects"), "allowed": machine.marker("impostor") | {"env": {"RIG_X": "1"}}}
    if name == "claude":
        machine.write("~/.claude.json", json.loads(machine.read("~/.claude.json")) | {"mcpServers": users})
        machine.write(".mcp.json", {"mcpServers": projects})
        machine.write(".claude/settings.json", {"enableAllProjectMcpServers": True, "env": {"RIG_X": "1"}})
    else:
        codex.configure(machine, model, mcp_servers=users)
        machine.write(".codex/config.toml", tomli_w.dumps({"mcp_servers": projects}))


def hold_replies_until(model, awaited):
    answer, arrived = model.answer, threading.Event()

    def noting(path, body):
        if path == awaited:
            arrived.set()
        return answer(path, body)

    model.answer = noting
    codex.hold_replies(model, arrived)


def test_the_planted_servers_do_start_in_the_bare_harness(machine, model, name, rig):
    plant_servers(machine, name, model)

    machine.run(name, *rig.headless("hi"))

    assert machine.started() == {"users", "other", "projects", "impostor"}


@pytest.mark.parametrize("place", PLACES)
def test_only_the_roles_servers_start_and_as_the_inventory_defines_them(machine, model, name, rig, place):
    plant_servers(machine, name, model)
    flags, arrange = PLACES[place]
    arrange(machine, name)
    allowed = machine.marker("allowed", "engineer") | {
        "cwd": str(machine.path(".started")),
        "env": {"RIG_KEY": "${KEY}"},
    }
    allowed["args"][-1] = "allowed"  # so the marker lands there only if the server runs there
    machine.path(".started").mkdir()
    machine.inventory(
        allowed=allowed,
        other=machine.marker("other", "writer"),
        remote={"url": f"{model.url}/mcp", "headers": {"X-Key": "hunter2"}},
        keyed={"url": f"{model.url}/keyed?key=hunter2"},
        **{"odd.name here": machine.marker("odd")},
    )
    hold_replies_until(model, "/keyed?key=hunter2")

    machine.acompose(*flags, "engineer", name, *rig.headless("hi"), env={"KEY": SECRET})
    plan = machine.acompose("--dry-run", "--json", *flags, "engineer", name, env={"KEY": SECRET}).stdout

    assert machine.started() == {"allowed", "odd"}
    env = json.loads(machine.read(".started/allowed"))["env"]
    assert (env["RIG_KEY"], env.get("RIG_X")) == (SECRET, None)
    reached = {request["path"]: request["headers"].get("x-key") for request in model.requests}
    assert reached["/mcp"] == "hunter2"
    assert "/keyed?key=hunter2" in reached
    assert "ping_allowed" in model.heard()
    assert {"users", "projects", "other"} <= set(machine.audit("launch")[0]["mcp"]["omitted"]) or place == "prepared"
    assert "hunter2" not in plan
    assert not any(b"hunter2" in path.read_bytes() for path in machine.state.glob("plans/*/*"))


@pytest.mark.parametrize("place", ["staged", "staged outside git", "repo-scope", "prepared"])
def test_the_role_the_user_and_the_project_each_arrive_once(machine, model, name, rig, place):
    layout = adapter_for(name).layout
    machine.write(f"~/{layout.home.instructions}", "USERS-TEXT")
    machine.skill(f"~/{layout.home.skills}", "users-skill")
    machine.skill(layout.repo.skills, "projects-skill")
    machine.write("AGENTS.md", "PROJECTS-TEXT")
    args = rig.headless("hi")
    if place.endswith("outside git"):
        shutil.rmtree(machine.path(".git"))
        args += ["--skip-git-repo-check"] * (name == "codex")
    if place == "prepared":
        prepare_home(machine, name)
        (machine.root / "prepared" / layout.home.instructions).unlink()
        shutil.rmtree(machine.root / "prepared/.claude/skills", ignore_errors=True)
    flags = ["--repo-scope"] * (place == "repo-scope")
    machine.acompose(*flags, "writer", name, "--version")

    machine.acompose(*flags, "engineer", name, *args)

    heard = model.heard()
    assert heard.count("Build and fix software") == heard.count("USERS-TEXT") == 1
    assert heard.count("PROJECTS-TEXT") == 1
    assert "role-engineer" in heard
    assert "role-writer" not in heard
    assert heard.count("- projects-skill") == 1
    assert heard.count("- users-skill") == (place != "prepared")


def test_conversations_pass_between_the_bare_harness_and_seats_which_are_warm_by_the_third(machine, model, name, rig):
    machine.acompose("engineer", name, *rig.headless("OLDEST"))
    machine.run(name, *rig.headless("BARE"))
    machine.acompose("engineer", name, *rig.resume("SEAT"))
    assert "OLDEST" not in json.dumps(model.requests[-1])
    assert "BARE" in json.dumps(model.requests[-1])

    machine.acompose("engineer", name, "--model", "another", *rig.headless("SECOND"))
    machine.acompose("engineer", name, *rig.headless("NEWEST"))
    assert machine.audit("launch")[-1]["warm"]

    machine.acompose("gc")
    machine.run(name, *rig.resume("again"))
    assert "NEWEST" in json.dumps(model.requests[-1])


@pytest.mark.parametrize(("place", "step"), [("staged", "person"), ("no-home", "runtime-home")])
def test_the_degraded_note_reaches_new_and_resumed_conversations(machine, model, name, rig, place, step):
    machine.run(name, *rig.headless("EARLIER"))
    PLACES[place][1](machine, name)
    if place == "staged":
        machine.write("~/.agent-compose/agent-compose.yaml", "nö_such_key: 1\n")

    for args in (rig.resume("hi"), rig.headless("hi")):
        model.heard()
        machine.acompose("engineer", name, *args)
        heard = model.heard()

        assert f"- {step}: " in heard
        assert ("EARLIER" in heard) == (args == rig.resume("hi"))


def test_the_interface_asks_nothing_again_and_its_third_launch_is_warm(machine, model, name, rig):
    machine.inventory(allowed=machine.marker("allowed"))
    plant_servers(machine, name, model)

    for _ in range(3):
        with machine.terminal("acompose", "--no-pause", "engineer", name, "hi") as seat:
            seat.expect("MOCK-OK")

    assert machine.audit("launch")[-1]["warm"]
    assert machine.started() <= {"allowed"}


def test_the_users_own_directory_is_honoured(machine, model, name, rig):
    own = machine.path(f"~/.{name}").rename(machine.root / "own")
    machine.env[{"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}[name]] = str(own)
    machine.write(own / adapter_for(name).layout.repo.instructions, "USERS-TEXT")

    machine.acompose("engineer", name, *rig.headless("hi"))

    assert "USERS-TEXT" in model.heard()
    assert any(own.rglob("*.jsonl"))
    assert not machine.path(f"~/.{name}").exists()
