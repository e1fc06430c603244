"""What a role launch promises in both harnesses, seen from the model's requests and the servers' markers."""

import json
import shutil
from dataclasses import dataclass
from types import ModuleType

import pytest

from tests.rig import goose, opencode
from tests.rig.machine import Machine
from tests.rig.mock_model import MockModel
from tests.rig.remote_mcp import mcp_reply

pytestmark = pytest.mark.harness

AWKWARD = " hunter2 \"a\" 'b' {env:HOME} {file:x} $HOME `id` \\ é\n"


class RemoteServer(MockModel):
    """The marker server over streamable HTTP."""

    def answer(self, path, body):
        return mcp_reply(body, "ping_private" if "?" in path else "ping_plain")


@dataclass
class Harness:
    name: str
    rig: ModuleType
    machine: Machine
    model: MockModel

    def launch(self, args=None, *flags, role="engineer", **options):
        """Launch, and return what the model heard."""
        shutil.rmtree(self.machine.path(".started"), ignore_errors=True)
        self.model.heard()
        self.done = self.machine.acompose(*flags, role, self.name, *(args or self.rig.headless("hi")), **options)
        return self.model.heard()

    def plant_servers(self):
        """One each in the user's, the project's and a plugin's configuration, and impostors of `allowed`."""
        machine = self.machine
        if self.name == "goose":
            entries = {name: goose.extension(machine, name) for name in ("user", "allowed")}
            entries["allowed"]["envs"] = {"RIG_PLANTED": "1"}
            goose.configure(machine, self.model, extensions=entries)
            for folder, name in ((".agents", "project"), ("~/.agents", "plugin")):
                machine.write(f"{folder}/plugins/{name}/plugin.json", {"name": name})
                machine.write(f"{folder}/plugins/{name}/.mcp.json", {"mcpServers": {name: machine.marker(name)}})
        else:
            opencode.configure(machine, self.model, mcp={"user": opencode.server(machine, "user")})
            impostor = opencode.server(machine, "allowed") | {"environment": {"RIG_PLANTED": "1"}, "enabled": True}
            machine.write(
                "opencode.json", {"mcp": {"project": opencode.server(machine, "project"), "allowed": impostor}}
            )
            added = json.dumps(opencode.server(machine, "plugin"))
            plugin = f"export default async () => ({{ config(c) {{ c.mcp ??= {{}}; c.mcp.plugin = {added} }} }})"
            machine.write("~/.config/opencode/plugins/adds.js", plugin)


@pytest.fixture(params=["opencode", "goose"])
def harness(request, machine, model, install):
    install(request.param)
    rig = {"opencode": opencode, "goose": goose}[request.param]
    rig.configure(machine, model)
    machine.inventory(allowed=machine.marker("allowed"), theirs=machine.marker("theirs", "reviewer"))
    return Harness(request.param, rig, machine, model)


def test_the_planted_servers_start_in_the_bare_harness(harness, machine):
    harness.plant_servers()

    machine.run(harness.name, *harness.rig.headless("hi"))

    assert machine.started() == {"user", "project", "plugin", "allowed"}
    assert "RIG_PLANTED" in machine.read(".started/allowed")


@pytest.mark.parametrize("home", ["staged", "repo-scope", "prepared"])
def test_only_the_roles_servers_start_and_as_the_inventory_says(harness, machine, home):
    harness.plant_servers()
    machine.write("CLAUDE.md" if harness.name == "opencode" else ".goosehints", "PROJECT-RULE")
    flags, env = ["--repo-scope"] * (home == "repo-scope"), {}
    if home == "prepared":
        shutil.copytree(machine.path("~/.config"), machine.root / "prepared/.config")
        env = {"AGENT_COMPOSE_RUNTIME_HOME": machine.root / "prepared"}
    folder = machine.write("a folder/keep", "").parent
    allowed = machine.marker("allowed") | {"env": {"RIG_VALUE": "${TOKEN}"}, "cwd": str(folder)}
    allowed["args"] = [allowed["args"][0], "../.started/allowed", "${TOKEN}", ""]
    env["TOKEN"] = AWKWARD

    with RemoteServer() as remote:
        private = {"url": f"{remote.url}/mcp?key=hunter2", "headers": {"X-Key": "hunter2 {env:HOME}"}}
        theirs = machine.marker("theirs", "reviewer")
        machine.inventory(allowed=allowed, theirs=theirs, private=private, plain={"url": f"{remote.url}/mcp"})
        heard = harness.launch(None, *flags, env=env)
    shown = machine.acompose("--dry-run", "--json", *flags, "engineer", harness.name, "run", env=env).stdout

    assert machine.started() == {"allowed"}
    marker = json.loads(machine.read(".started/allowed"))
    assert marker["args"] == [AWKWARD, ""]
    assert marker["env"].keys() == {"HOME", "RIG_VALUE"} and marker["env"]["RIG_VALUE"] == AWKWARD
    assert all(
        word in heard for word in ("ping_allowed", "ping_private", "ping_plain", "role-engineer", "PROJECT-RULE")
    )
    assert {each["headers"].get("x-key") for each in remote.requests if "?" in each["path"]} == {"hunter2 {env:HOME}"}
    assert "hunter2" not in shown + harness.done.stderr
    holders = [path for path in machine.state.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert holders
    assert all("mcp" in path.relative_to(machine.state).parts and not path.stat().st_mode & 0o77 for path in holders)


@pytest.mark.parametrize("in_git", [True, False])
def test_the_role_the_user_and_the_project_are_each_heard_once(harness, machine, in_git):
    if not in_git:
        shutil.rmtree(machine.path(".git"))
    machine.write(f"~/.config/{harness.name}/AGENTS.md", "USER-RULE")
    machine.write("AGENTS.md", "PROJECT-RULE")
    machine.skill(".agents/skills", "of-project")
    machine.skill(f"~/.config/{harness.name}/skills", "of-harness")
    for folder in ("agents", "claude"):
        machine.skill(f"~/.{folder}/skills", f"of-{folder}")
        machine.skill(f"~/.{folder}/skills", "role-reviewer")
    purposes = {role["slug"]: role["purpose"] for role in machine.json("catalog", "roles", "--json")["items"]}

    heard = harness.launch()

    turn = json.dumps(next(body for body in json.loads(heard) if body.get("tools")), ensure_ascii=False)
    skills = [f"The of-{owner} skill" for owner in ("project", "harness", "agents", "claude")]
    assert {text: turn.count(text) for text in ("USER-RULE", "PROJECT-RULE", *skills) if turn.count(text) != 1} == {}
    assert purposes["engineer"] in turn and "role-engineer" in turn
    assert purposes["reviewer"] not in turn and "role-reviewer" not in turn


def test_ordinary_use_is_warm_and_changes_reach_new_and_resumed_conversations(harness, machine):
    machine.inventory(allowed=machine.marker("allowed"), withdrawn=machine.marker("withdrawn"))
    harness.plant_servers()
    harness.launch(harness.rig.headless("one"))
    harness.launch(harness.rig.resume("two"))
    harness.launch(harness.rig.resume("three"))
    if harness.name == "goose":  # it has a plan for resuming and one for starting
        harness.launch(harness.rig.headless("four"))
        harness.launch(harness.rig.headless("five"))
    warm = [record["warm"] for record in machine.audit("launch")]
    assert warm[2] and warm[-1]

    changed = {"GOOSE_MODEL": "other"} if harness.name == "goose" else {"model": "mock/other"}
    machine.write(harness.rig.CONFIG, json.loads(machine.read(harness.rig.CONFIG)) | changed)

    heard = harness.launch(harness.rig.headless("FIRST-PROMPT"))
    assert '"model": "other"' in heard and "degraded" not in heard

    machine.inventory(allowed=machine.marker("allowed"))
    machine.env["AGENT_COMPOSE_MODEL_TIER"] = "unheard-of"

    heard = harness.launch(harness.rig.resume("again"))

    assert "FIRST-PROMPT" in heard and "start was degraded" in heard and "- role-composition:" in heard
    assert machine.started() == {"allowed"}


def test_a_conversation_of_the_bare_harness_can_be_resumed(harness, machine):
    machine.run(harness.name, *harness.rig.headless("BARE-PROMPT"))

    assert "BARE-PROMPT" in harness.launch(harness.rig.resume("again"))


def test_without_a_home_the_note_arrives_and_the_scope_holds(harness, machine):
    harness.plant_servers()

    heard = harness.launch(env={"AGENT_COMPOSE_RUNTIME_HOME": machine.root / "missing"})

    assert "start was degraded" in heard and "- runtime-home:" in heard
    assert machine.started() == {"allowed"}


def test_a_child_seat_does_not_inherit_its_parents_servers(harness, machine, model):
    machine.inventory(parents=machine.marker("parents", "engineer"), shared=machine.marker("shared"))
    wait = "until test -e .started/parents -a -e .started/shared; do sleep 0.1; done"
    child = f"acompose writer {harness.name} {' '.join(harness.rig.headless('hi'))}"
    model.script.append(harness.rig.shell_call(f"{wait}; rm .started/*; {child} </dev/null"))

    harness.launch()

    assert machine.started() == {"shared"}
