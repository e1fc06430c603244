"""What a role launch promises in every harness of the registry, seen with the real program and the mock model."""

import json
import re
import shlex
import shutil

import pytest

from harness_adapters import adapter_for
from tests.rig.harnesses import AGENTS, CONTRACT, driver
from tests.rig.mock_model import MockModel, as_json, replying_only_when
from tests.rig.remote_mcp import mcp_reply

pytestmark = pytest.mark.harness

# Each harness expands, trims or quotes some part of this.
AWKWARD = " hunter2 \"a\" 'b' {env:HOME} {file:x} $HOME ${HOME} `id` \\ é\n"
NO_HOME = ("~/.agent-compose/homes", "a file")


class RemoteServer(MockModel):
    """The marker server over streamable HTTP."""

    def answer(self, path, body):
        return mcp_reply(body, "ping_private" if "?" in path else "ping_plain")


class RemoteServerBeyondProxy(RemoteServer):
    """On a loopback address that a seat reaches only through the proxy."""

    def server_bind(self):
        self.server_address = ("127.0.0.2", 0)
        super().server_bind()


@pytest.fixture(params=AGENTS)
def name(request):
    return request.param


def first_turn(model):
    """The first request with tools. Some harnesses also ask for a title."""
    return json.dumps(next(body for body in json.loads(model.heard()) if body.get("tools")), ensure_ascii=False)


def test_the_harness_has_a_whole_driver(name):
    assert CONTRACT.keys() - vars(driver(name)).keys() == set()


def test_the_planted_servers_do_start_in_the_bare_harness(machine, model, name, rig):
    planted = rig.plant_servers(machine, model)

    with replying_only_when(model, lambda: machine.started() == planted):
        machine.run(name, *rig.headless("hi"))

    assert machine.started() == planted > {"allowed"}
    assert "RIG_PLANTED" in machine.read(".started/allowed")


def plant_context(machine, name, rig, place):
    """Write the user's and the project's instructions and skills. Return the skills that should arrive."""
    layout = adapter_for(name).layout
    machine.write(f"~/{rig.DIRECTORY}/{rig.USERS_RULES}", "USERS-TEXT")
    # A projection into the checkout could hide or replace this file.
    at_risk = (*layout.repo.displaces, layout.repo.instructions)[0]
    machine.write("AGENTS.md" if place == "outside git" else at_risk, "PROJECTS-TEXT")
    users = [machine.skill(f"~/{folder}", f"of-user-{at}").name for at, folder in enumerate(rig.SKILL_FOLDERS)]
    for folder in rig.SKILL_FOLDERS if place != "repo-scope" else ():
        machine.skill(f"~/{folder}", "role-reviewer")
    return [machine.skill(layout.repo.skills, "of-project").name, *(users if place != "prepared" else ())]


# Gemini refuses a role with servers in the last three, as its own tests show.
PLACES = ["staged", "outside git", "repo-scope", "prepared", "no home"]


@pytest.mark.parametrize(
    ("name", "place"), [(name, place) for name in AGENTS for place in PLACES[: 2 if name == "gemini" else None]]
)
def test_a_seat_gets_its_roles_servers_and_context_and_no_other_roles(machine, model, name, rig, place):
    """One launch serves both, since starting the harness is what takes the time."""
    rig.plant_servers(machine, model)
    launch, args = ["--repo-scope"] * (place == "repo-scope"), rig.headless("hi")
    if place == "outside git":
        shutil.rmtree(machine.path(".git"))
        args += rig.OUTSIDE_GIT
    if place == "prepared":
        shutil.copytree(machine.home / rig.DIRECTORY, machine.root / "prepared" / rig.DIRECTORY)
        machine.env["AGENT_COMPOSE_RUNTIME_HOME"] = machine.root / "prepared"
    if place == "no home":
        machine.write(*NO_HOME)
    skills = plant_context(machine, name, rig, place)
    if place in ("repo-scope", "prepared"):  # these are the same place for every role
        machine.acompose(*launch, "writer", name, "--version")
    machine.env["TOKEN"] = AWKWARD
    machine.write(".gitignore", ".started\n")  # or OpenCode's record of changed files would hold the marker's token
    folder = machine.write("a folder/keep", "").parent
    allowed = machine.marker("allowed", "engineer") | {"env": {"RIG_VALUE": "${TOKEN}"}, "cwd": str(folder)}
    allowed["x-aos"]["trustsWorkspace"] = True
    allowed["args"] = [allowed["args"][0], "../.started/allowed", "${TOKEN}", ""]

    with RemoteServer() as remote:
        machine.inventory(
            allowed=allowed,
            theirs=machine.marker("theirs", "reviewer"),
            private={"url": f"{remote.url}/mcp?key=hunter2", "headers": {"X-Key": "hunter2 {env:HOME}"}},
            plain={"url": f"{remote.url}/mcp"},
            headed={"url": f"{remote.url}/api/mcp", "headers": {"X-Key": "hunter2"}},
            **{"odd.name here": machine.marker("odd")},
        )
        done = machine.acompose(*launch, "engineer", name, *args)
    shown = machine.acompose("--dry-run", "--json", *launch, "engineer", name, *args).stdout

    assert machine.started() == {"allowed", "odd"}
    marker = json.loads(machine.read(".started/allowed"))
    assert marker["args"] == [AWKWARD, ""]
    assert marker["env"].keys() == {"HOME", "RIG_VALUE"} and marker["env"]["RIG_VALUE"] == AWKWARD
    keys = {each["path"]: each["headers"].get("x-key") for each in remote.requests if "well-known" not in each["path"]}
    assert keys == {"/mcp": None, "/mcp?key=hunter2": "hunter2 {env:HOME}", "/api/mcp": "hunter2"}
    assert {"user", "project", "theirs"} <= set(machine.audit("launch")[0]["mcp"]["omitted"]) or place != "staged"
    assert "hunter2" not in shown + done.stderr
    machine.ended()
    # A checkpoint has the marker's own file, which is in the workspace.
    stored = (path for path in machine.state.rglob("*") if "checkpoints" not in path.relative_to(machine.state).parts)
    holders = [path for path in stored if path.is_file() and b"hunter2" in path.read_bytes()]
    assert holders
    assert [path for path in holders if machine.state / "mcp" not in path.parents or path.stat().st_mode & 0o77] == []

    turn = first_turn(model)
    assert all(tool in turn for tool in ("ping_allowed", "ping_private", "ping_plain"))
    if place == "no home":
        assert "start was degraded" in turn and "- runtime-home: " in turn
        return
    counts = {text: turn.count(text) for text in ("Build and fix software", "USERS-TEXT", "PROJECTS-TEXT")}
    counts |= {skill: turn.count(f"The {skill} skill") or turn.count(f"- {skill}") for skill in skills}
    assert counts == dict.fromkeys(counts, 1)
    assert "role-engineer" in turn and "role-writer" not in turn and "role-reviewer" not in turn
    assert place != "prepared" or "of-user" not in turn


def test_no_other_roles_skills_arrive_from_a_converged_home(machine, model, name, rig):
    machine.write("~/rules/AGENTS.md", "BASE-RULE")
    machine.write("~/.agent-compose/agent-compose.yaml", {"sources": ["~/rules/AGENTS.md"]})
    for folder in ("~/.agents/skills", "~/.claude/skills"):
        machine.skill(folder, "role-reviewer")
    layout = adapter_for(name).layout
    machine.skill(f"~/{layout.home.skills}", "of-user")
    machine.skill(layout.repo.skills, "of-project")
    machine.acompose("compose")
    machine.run(name, *rig.headless("hi"))
    assert "role-writer" in model.heard()

    machine.acompose("--sandbox", "off", "engineer", name, *rig.headless("hi"))

    turn = first_turn(model)
    assert [word for word in ("role-writer", "role-reviewer") if word in turn] == []
    assert [word for word in ("role-engineer", "of-user", "of-project") if word not in turn] == []
    assert turn.count("BASE-RULE") == 1
    assert all(turn.count(f"{skill}/SKILL.md") <= 1 for skill in ("role-engineer", "of-user"))


# These two keep a conversation's first system prompt, so with no home the note needs another way in.
@pytest.mark.parametrize(
    ("name", "step"), [*((name, "person") for name in AGENTS), ("claude", "runtime-home"), ("codex", "runtime-home")]
)
def test_a_bare_conversation_resumes_and_is_told_of_a_degraded_launch(machine, model, name, rig, step):
    machine.run(name, *rig.headless("EARLIER"))
    model.heard()
    machine.write(*(NO_HOME if step == "runtime-home" else ("~/.agent-compose/agent-compose.yaml", "nö_such_key: 1\n")))

    machine.acompose("engineer", name, *rig.resume("hi"))

    heard = model.heard()
    assert "EARLIER" in heard and f"- {step}: " in heard


def test_ordinary_use_is_warm_and_changes_reach_the_next_launch(machine, model, name, rig):
    def launch(args):
        shutil.rmtree(machine.path(".started"), ignore_errors=True)
        machine.acompose("engineer", name, *args)
        machine.ended()
        return model.heard()

    machine.inventory(allowed=machine.marker("allowed"), withdrawn=machine.marker("withdrawn"))
    rig.plant_servers(machine, model)
    for prompt in ("OLDEST", "two", "NEWEST"):
        heard = launch(rig.headless(prompt))
    assert machine.audit("launch")[-1]["warm"] and "degraded" not in heard
    machine.inventory(allowed=machine.marker("allowed"))
    machine.forget_answers()
    machine.env["AGENT_COMPOSE_MODEL_TIER"] = "unheard-of"

    heard = launch(rig.resume("again"))

    assert "NEWEST" in heard and "OLDEST" not in heard
    assert "start was degraded" in heard and "- role-composition:" in heard
    assert machine.started() == {"allowed"}


def test_the_login_works_and_is_hidden_from_other_harnesses(machine, model, name, rig):
    store = rig.log_in(machine, model, "users-token")
    read = ("engineer", "shell", "-c", f"cat {store}; true")

    machine.acompose("engineer", name, *rig.headless("hi"))

    turns = [request for request in model.requests if request["body"].get("tools")]
    assert {request["headers"].get("authorization") for request in turns} == {"Bearer users-token"}
    assert "users-token" not in machine.acompose(*read).stdout
    assert "users-token" in machine.acompose("--allow", name, *read).stdout


def test_a_child_seat_does_not_inherit_its_parents_servers(machine, model, name, rig):
    machine.inventory(parents=machine.marker("parents", "engineer"), shared=machine.marker("shared"))
    wait = "until test -e .started/parents -a -e .started/shared; do sleep 0.1; done"
    child = shlex.join(["acompose", "writer", name, *rig.UNCONFINED, *rig.headless("hi")])
    # Codex runs a login shell, which resets PATH.
    machine.write("job", f"{wait}; rm .started/*; PATH={machine.env['PATH']} {child} </dev/null >child.log 2>&1")
    # The second call is the child's, which would otherwise be done before a remembered server has started.
    model.script += [rig.shell_call("sh job"), rig.shell_call("until test -e .started/shared; do sleep 0.1; done")]

    machine.acompose("engineer", name, *rig.UNCONFINED, *rig.headless("hi"))

    assert machine.started() == {"shared"}, machine.read("child.log")


@pytest.mark.parametrize(("machine", "mode"), [("ordinary", "auto"), ("root", "landlock")], indirect=["machine"])
def test_a_tool_call_a_server_with_a_token_and_the_interface(machine, model, mode, name, rig):
    server = machine.marker("keyed") | {"env": {"RIG_TOKEN": "${GITHUB_TOKEN}"}, "x-aos": {"allow": ["aws"]}}
    server["env"]["SEEN"] = str(machine.path("seen"))
    server["args"] = ["-c", 'cat ~/.aws/credentials > "$SEEN"; exec "$0" "$@"', server["command"], *server["args"]]
    machine.inventory(keyed=server | {"command": "sh"})
    machine.write("~/.aws/credentials", "granted")
    machine.env["GITHUB_TOKEN"] = "the token"
    wait = "until test -e .started/keyed; do sleep 0.1; done"
    machine.write("~/.config/git/config", '[includeIf "gitdir:~/project/"]\npath = ~/.gitconfig-project\n')
    machine.write("~/.gitconfig-project", "[alias]\nmine = status\n")
    ask = 'echo "$(git config user.email) $(git config alias.mine) $HOME ${XDG_CONFIG_HOME-unset}" > asked'
    machine.write("job", f"{wait}; {ask}; touch inside {machine.home}/outside")
    model.script.append(rig.shell_call("sh job"))
    launch = ("acompose", "--no-pause", "--sandbox", mode, "engineer", name)
    launch += tuple(rig.UNCONFINED if mode == "landlock" else rig.UNATTENDED)

    machine.run(*launch, *rig.headless("hi"))
    with machine.terminal(*launch) as terminal:
        terminal.sees(rig.TUI_READY)
        terminal.close(force=True)

    assert machine.audit("launch")[-1]["sandbox"]["backend"] == {"auto": "bubblewrap"}.get(mode, mode)
    assert machine.path("inside").exists() and not machine.path("~/outside").exists()
    assert json.loads(machine.read(".started/keyed"))["env"]["RIG_TOKEN"] == "the token"
    assert machine.read("asked") == f"test@example.com status {machine.home} unset\n"
    assert machine.read("seen") == "granted"
    assert machine.audit("launch")[-1]["degraded"] == []


def test_an_allow_list_leaves_the_model_and_the_roles_remote_server(machine, model, name, rig):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"network": {"allow": []}}}})

    with RemoteServerBeyondProxy() as wiki:
        machine.inventory(wiki={"url": f"http://127.0.0.2:{wiki.server_port}/mcp", "headers": {"X-Key": "key"}})
        machine.acompose("engineer", name, *rig.UNATTENDED, *rig.headless("hi"))

    assert "ping_plain" in model.heard()
    assert f"127.0.0.1:{model.server_port}" in machine.audit("launch")[-1]["sandbox"]["network"]


def another_project(machine):
    """Its name begins like this project's, and is the same as `project/other` once Claude has encoded it."""
    machine.run("git", "init", "-q", other := machine.path("~/project-other"))
    machine.write("other/keep", "")
    return other


def holders(machine, text):
    """The files of the user's own, outside our state and the project, that hold `text`."""
    found = machine.run("grep", "-rls", "--exclude-dir=.agent-compose", text, machine.home, status=None).stdout
    return [path for path in found.splitlines() if not path.startswith(f"{machine.project}/")]


def test_other_projects_conversations_are_absent_also_those_held_while_the_seat_runs(machine, model, name, rig):
    other, launch = another_project(machine), ("acompose", "--no-pause", "--allow", name, "engineer", "shell")
    machine.run(name, *rig.headless("OURS-TEXT"))
    machine.run(name, *rig.headless("FOREIGN-TEXT"), cwd=other)
    places = " ".join(holders(machine, "FOREIGN-TEXT"))
    search = "grep -rhaos -e 'FOREIGN.TEXT' -e 'OURS.TEXT' ~ | sort -u > found"
    spoil = f"for each in {places}; do rm -f $each; mkdir -p ${{each%/*}}; echo PLANTED-$((6*7)) >> $each; done"

    with machine.terminal(*launch, "-c", f"echo UP; read line; {search}; {spoil}; echo DONE") as seat:
        seat.expect("UP")
        machine.run(name, *rig.resume("FOREIGN-TEXT and more"), cwd=other)
        seat.sendline()
        seat.expect("DONE")
    machine.ended()
    model.heard()
    machine.run(name, *rig.resume("again"), cwd=other)

    assert places and machine.read("found") == "OURS-TEXT\n"
    assert "FOREIGN-TEXT and more" in model.heard() and holders(machine, "PLANTED-42") == []


def test_conversations_pass_both_ways_between_bare_and_warm_seats_of_any_worktree(machine, model, name, rig):
    def heard_by(*launch, args, cwd=None):
        machine.run(*launch, name, *args, cwd=cwd)
        if launch:
            machine.ended()
        return set(re.findall(r"[A-Z]+-TEXT", model.heard()))

    machine.run("sh", "-ec", "git commit -q --allow-empty -m first; git worktree add -q ../linked")
    scope = ["--repo-scope"] if name == "goose" else []  # in a staged home, its new conversations stay with the role
    seat, linked = ("acompose", *scope, "engineer"), machine.path("~/linked")
    for text in ("one", "two", "SEAT-TEXT"):
        heard_by(*seat, args=rig.headless(text))
    assert heard_by(args=rig.resume("BACK-TEXT")) == {"SEAT-TEXT", "BACK-TEXT"}
    assert heard_by(*seat, args=rig.resume("on")) == {"SEAT-TEXT", "BACK-TEXT"}
    heard_by(*seat, args=rig.resume("on"))
    heard_by(args=rig.headless("BARE-TEXT"))

    assert heard_by(*seat, args=rig.resume("on")) == {"BARE-TEXT"}
    assert machine.audit("launch")[-1]["warm"] or name == "goose"  # goose's resume is planned from its conversation
    heard_by(*seat, args=rig.headless("LINKED-TEXT"), cwd=linked)
    assert heard_by(args=rig.resume("on"), cwd=linked) == {"LINKED-TEXT"}
    assert all(each["degraded"] == [] for each in machine.audit("launch"))


class RemoteServerWithTwoTools(RemoteServer):
    def answer(self, path, body):
        if body.get("method") != "tools/list":
            return super().answer(path, body)
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("get_page", "delete_page")]
        return as_json({"jsonrpc": "2.0", "id": body["id"], "result": {"tools": tools}})


def test_a_server_that_needs_the_harnesss_login_is_held_to_its_tools_or_left_out(machine, model, name, rig):
    can_limit = name in ("claude", "codex")

    with RemoteServerWithTwoTools() as wiki:
        machine.inventory(wiki={"url": f"{wiki.url}/mcp", "auth": "oauth", "blockedTools": ["delete_page"]})
        done = machine.acompose("engineer", name, *rig.UNATTENDED, *rig.headless("hi"))

    heard = model.heard()
    assert ("get_page" in heard, "delete_page" in heard) == (can_limit, False)
    assert ("wiki is left out" in done.stderr) == (not can_limit)
