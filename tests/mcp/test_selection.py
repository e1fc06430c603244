import json

import pytest

from policies.config.launch_policy import McpRules
from policies.errors import BadInput
from policies.mcp.tool_scope import permits
from supervisor.mcp.selection import inventory_path, select_servers
from supervisor.mcp.tool_limits import is_denied
from supervisor.roles.roster import current_roster
from supervisor.storage.recorder import Recorder

INVENTORY = "~/.mcporter/mcporter.json"


@pytest.fixture
def select(machine):
    roster = current_roster(Recorder(machine.env, machine.project))

    def run(role="engineer", deny=(), cwd=None, **env):
        world = Recorder(machine.environment(env), cwd or machine.project)
        return select_servers(world, roster, role, McpRules(deny=deny))

    return run


def names(selection):
    return [server.name for server in selection.servers]


def scoped(**scope):
    return {"command": "true", "x-aos": scope}


def test_a_role_gets_the_untagged_servers_and_its_own(machine, select):
    machine.inventory(z=scoped(roles=[]), mine=scoped(roles=["Engineer"]), other=scoped(roles=["writer"]), a=scoped())

    selection = select()

    assert names(selection) == ["a", "mine", "z"]
    assert selection.omitted == {"other": "only for writer"}
    assert selection.summary == "MCP servers for engineer: 3 selected (1 role-tagged), 1 omitted"


def test_a_denial_takes_globs_in_any_case_and_follows_a_renamed_import(machine, select):
    machine.inventory(
        **{"Prod-DB": scoped(), "x": scoped(originalName="prod-cache"), "a[1]": scoped(), "dev": scoped()}
    )

    assert names(select(deny=("PROD-*", "a[1]"))) == ["dev"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"command": "run  'a b' \"c'd\" e\\ f '' 'g\\'h'"}, ["run", "a b", "c'd", "e f", "g'h"]),
        ({"command": "run it", "args": ["a"]}, ["run it", "a"]),
        ({"command": ["run", "a b"], "args": ["ignored"]}, ["run", "a b"]),
        ({"executable": "run a", "args": [], "env": None}, ["run", "a"]),
        ({"command": "run x${V}y $env:V $V ${NO:-d} ${V:-d}"}, ["run", "xv wy", "v w", "$V", "d", "v w"]),
        ({"command": "${HOME}/bin/run"}, ["{home}/bin/run"]),
        ({"command": "./bin/run"}, ["{home}/.mcporter/bin/run"]),
        ({"command": "./my server"}, ["{home}/.mcporter/my server"]),
        ({"command": "node server.js other.js ."}, ["node", "{home}/.mcporter/server.js", "other.js", "."]),
    ],
)
def test_commands_are_read_as_mcporter_reads_them(machine, select, entry, words):
    machine.inventory(s=entry)
    machine.write("~/.mcporter/server.js", "")
    machine.write("~/.mcporter/my server", "")

    (server,) = select(V="v w").servers

    assert [server.command, *server.args] == [word.format(home=machine.home) for word in words]
    assert server.cwd is None


def test_a_relative_cwd_starts_from_the_inventory(machine, select):
    machine.inventory(s={"command": "./run", "args": ["x.js"], "cwd": "../work"})

    (server,) = select().servers

    assert (server.command, server.args, server.cwd) == (f"{machine.home}/work/run", ("x.js",), f"{machine.home}/work")


def test_env_values_expand_and_unset_ones_are_dropped_with_a_warning(machine, select):
    env = {"A": "${V}", "B": "${NO:-d}", "C": "${NO-d}", "D": "$env:V", "E": "x${V}", "F": "${NO}", "G": "$V"}
    machine.inventory(s={"command": "run", "env": env})

    selection = select(V="${NO}")

    assert selection.servers[0].env == {"A": "${NO}", "B": "d", "C": "d", "D": "${NO}", "E": "x${NO}", "G": "$V"}
    assert selection.warnings == ("MCP server s starts without env F, because $NO is not set",)


@pytest.mark.parametrize(
    ("entry", "headers"),
    [
        ({"bearerToken": "${V}", "headers": {"authorization": "old"}}, {"Authorization": "Bearer v"}),
        ({"bearer_token_env": "V"}, {"Authorization": "Bearer v"}),
        ({"bearerTokenEnv": "WHOLE"}, {"Authorization": "Basic v"}),
        ({"headers": {"A": "$env:V", "B": "Bearer ${NO}"}}, {"A": "v"}),
        ({"url": "https://loses.example", "command": "loses"}, {}),
    ],
)
def test_remote_servers(machine, select, entry, headers):
    machine.inventory(s={"baseUrl": "https://${V}.example/mcp", **entry})

    (server,) = select(V="v", WHOLE="Basic v").servers

    assert (server.url, server.headers, server.command) == ("https://v.example/mcp", headers, "")


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "run ${NO}"}, "$NO is not set"),
        ({"url": "${V}"}, "does not expand to an http"),
    ],
)
def test_a_server_that_cannot_start_as_written_is_left_out_with_a_warning(machine, select, entry, reason):
    machine.inventory(s=entry, fine={"command": "run", "blockedTools": []}, off={"command": "run", "disabled": True})

    selection = select(V="hunter2")

    assert names(selection) == ["fine"]
    assert reason in selection.omitted["s"]
    assert len(selection.warnings) == 1
    assert "hunter2" not in repr(selection)


def test_no_value_is_in_a_repr(machine, select):
    machine.inventory(a={"command": "${V} ${V}", "cwd": "${V}", "env": {"K": "${V}"}}, b={"url": "https://x/${V}"})

    selection = select(V="hunter2")

    assert names(selection) == ["a", "b"]
    assert "hunter2" not in repr(selection)


@pytest.mark.parametrize(
    ("servers", "message"),
    [
        ({"s": scoped(roles=["writr"])}, r"mcpServers\.s\.x-aos\.roles: unknown role 'writr' \(did you mean 'writer'"),
        ({"s": scoped(role=["writer"])}, "unknown key 'role'"),
        ({"s": scoped(Workspaces=["/x"])}, "unknown key 'Workspaces'"),
        ({"s": scoped(workspaces=["relative"])}, "workspaces.0"),
        ({"s": scoped(roles="writer")}, "roles: should be a valid list"),
        ({"s": {"command": "run", "X-AOS": {}}}, "did you mean 'x-aos'"),
        ({"s": {"command": "run", "roles": ["writer"]}}, "did you mean 'x-aos.roles'"),
        ({"s": {"command": "run", "AllowedTools": []}}, "did you mean 'allowedTools'"),
        ({"s": {"args": ["hunter2"]}}, "needs a command or a url"),
        ({"s": {"url": "hunter2"}}, "should start with http"),
        ({"s": {"command": "run", "args": ["hunter2\0"]}}, r"s\.args\.0"),
        ({"s": {"command": ["run", 1]}}, "command should be"),
        ({"s": "hunter2"}, "should be an object"),
        ([], "should be an object of servers"),
    ],
)
def test_a_bad_entry_refuses_whichever_role_launches(machine, select, servers, message):
    path = machine.write(INVENTORY, {"mcpServers": servers})

    with pytest.raises(BadInput, match=message) as error:
        select()

    assert str(error.value).startswith(str(path))
    assert "hunter2" not in str(error.value)


def test_a_missing_inventory_names_init_and_a_misspelled_section_is_not_read_as_empty(machine, select):
    with pytest.raises(BadInput, match="agent-compose init"):
        select()

    machine.write(INVENTORY, {"mcpservers": {}})
    with pytest.raises(BadInput, match="mcpServers is missing"):
        select()


def test_jsonc_with_a_bom_and_crlf_is_found_in_the_canonical_home(machine, select):
    text = '\ufeff{\r\n// mine\r\n"imports": ["cursor"], "mcpServers": {"s": {"command": "${HOME}/run",},},\r\n}'
    path = machine.write("~/real/.mcporter/mcporter.jsonc", text)
    env = {"AOS_NATIVE_CANONICAL_HOME": str(machine.home / "real")}

    assert inventory_path(Recorder(machine.environment(env), machine.project)) == path
    assert select(**env).servers[0].command == f"{machine.home}/real/run"


def test_a_workspace_covers_its_subdirectories_and_real_worktrees_only(machine, select):
    machine.inventory(s=scoped(workspaces=["~/project"]))
    machine.run("git", "commit", "--allow-empty", "-m", "first")
    machine.run("git", "worktree", "add", "../linked")
    machine.write("~/pretender/.git", machine.read("~/linked/.git"))
    expected = {"project/a/b": ["s"], "linked/a": ["s"], "project-2": [], "pretender": [], "": []}
    for place in expected:
        (machine.home / place).mkdir(parents=True, exist_ok=True)

    assert {place: names(select(cwd=machine.home / place)) for place in expected} == expected


def test_the_proof_holds_the_variables_by_digest_only(machine):
    machine.inventory(s={"command": "run", "env": {"K": "${V}"}})
    world = Recorder(machine.environment({"V": "hunter2"}), machine.project)

    select_servers(world, current_roster(world), "engineer", McpRules())

    variables = world.seal()["variables"]
    assert variables["V"]
    assert "hunter2" not in json.dumps(variables)


@pytest.mark.parametrize(
    ("servers", "message"),
    [
        ('db: {command: "a", "x-aos": {roles: ["operator"]}},\ndb: {command: "a"}', ":2: 'db' is set twice"),
        ('db: {command: "a", Disabled: true}', "did you mean 'disabled'"),
    ],
)
def test_a_limit_in_the_inventory_is_never_dropped_unseen(machine, servers, message):
    machine.write("~/.mcporter/mcporter.json", f"{{mcpServers: {{{servers}}}}}")

    assert message in machine.acompose("mcp", status=1).stderr


def test_a_denial_holds_in_any_case_and_with_stray_spaces():
    assert is_denied(McpRules(deny=(" Prod-* ",)), "prod-db")


def test_mcporters_file_under_xdg_is_used_unless_the_usual_one_exists(machine, select):
    moved = machine.write("~/xdg/mcporter/mcporter.json", {"mcpServers": {"moved": scoped()}})

    assert names(select(XDG_CONFIG_HOME=moved.parents[1])) == ["moved"]

    machine.inventory(usual=scoped())
    assert names(select(XDG_CONFIG_HOME=moved.parents[1])) == ["usual"]


def test_a_server_can_be_added_as_sse(machine, select):
    machine.acompose("mcp", "add", "wiki", "https://wiki.example/sse", "--sse")

    assert [server.sse for server in select().servers] == [True]


@pytest.mark.parametrize(
    ("entry", "part"),
    [
        ({"command": "{project}/run"}, "its command"),
        ({"command": "only-in-project"}, "its command"),
        ({"command": "~/linked-to-project"}, "its command"),
        ({"command": "run", "cwd": "{project}/tools"}, "its cwd"),
        ({"command": "node tools/db.js"}, "its script"),
        ({"command": "node --max-old-space-size 100 ./absent"}, "its script"),
        ({"command": "node --env-file=./.env /srv/db.js"}, "its script"),
        ({"command": "uv run --project . serve"}, "its script"),
        ({"command": "npx -y file:."}, "its script"),
        ({"command": ["sh", "-c", "cd {project} && make serve"]}, "its script"),
        ({"command": "docker compose -f ./compose.yml run db"}, "its script"),
        ({"command": "python -m db", "env": {"PYTHONPATH": "/srv:{project}/src"}}, "its PYTHONPATH"),
        ({"command": "npx -y files-mcp . {project}/docs"}, None),
        ({"command": "uvx git-mcp --repository ."}, None),
        ({"command": "docker run -i -v {project}:/work image"}, None),
        ({"command": "node /srv/db.js --data=./db", "env": {"FILE": "{project}/db"}}, None),
        ({"command": "{project}/run", "x-aos": {"trustsWorkspace": True}}, None),
    ],
)
def test_a_server_with_a_secret_is_left_out_if_a_seat_can_change_its_code(machine, select, entry, part):
    machine.write("tools/db.js", "")
    machine.path("~/linked-to-project").symlink_to(machine.write("bin/only-in-project", "", 0o755))
    entry = json.loads(json.dumps(entry).replace("{project}", str(machine.project)))
    machine.inventory(keyed=entry | {"env": entry.get("env", {}) | {"LOGIN": "${V}"}})

    selection = select(V="word", PATH=f"{machine.project}/bin:{machine.env['PATH']}")

    assert selection.omitted.get("keyed", "").partition(", and")[0] == (f"a seat can change {part}" if part else "")
    assert not part or selection.admissions["keyed"] == "agent-compose mcp tag keyed --trust-workspace"


@pytest.mark.parametrize(
    ("arguments", "is_left_out"),
    [
        ("--api-key ${V}", True),
        ("--password=swordfish", True),
        ("--auth admin:${V}", True),
        ("postgres://me:${V}@db.test/app", True),
        ("--header 'X-Api-Key: ${V}'", True),
        ("db.test me ${DB_PASSWORD}", True),
        ("db.test ${V}", False),
        ("--auth oauth", False),
        ("--no-auth serve", False),
        ("--credentials login.json", False),
        ("--credentials /srv/db/login", False),
        ("postgres://db.test/app", False),
    ],
)
def test_a_secret_in_a_servers_arguments_reaches_a_seat_only_on_the_users_word(machine, select, arguments, is_left_out):
    machine.inventory(s={"command": f"run {arguments}"}, trusted=scoped(trustsWorkspace=True) | {"args": ["--token=a"]})

    selection = select(V="hunter2", DB_PASSWORD="hunter2")

    assert names(selection) == (["trusted"] if is_left_out else ["s", "trusted"])
    assert ("mcp tag s --trust-workspace" in "".join(selection.warnings)) == is_left_out
    assert "hunter2" not in repr(selection)


@pytest.mark.parametrize(
    ("script", "is_left_out"),
    [
        ("exec run $DB_PASSWORD", True),
        ('cd /; PORT=1 run "me:${DB_PASSWORD}" >&2', True),
        ("docker run -e PASS=$DB_PASSWORD image", True),
        ('PASS="$DB_PASSWORD" exec run $MODE', False),
        ('export PASS=$DB_PASSWORD; [ -n "$DB_PASSWORD" ] && printf %s "$DB_PASSWORD" | run', False),
    ],
)
def test_so_does_a_secret_that_a_shell_would_put_on_a_command_line(machine, select, script, is_left_out):
    machine.inventory(s={"command": "sh", "args": ["-c", script], "env": {"DB_PASSWORD": "hunter2", "MODE": "fast"}})

    assert names(select()) == ([] if is_left_out else ["s"])


def test_an_argument_that_refers_to_the_servers_own_env_is_left_for_the_server(machine, select):
    args = ["mcp-remote", "https://${V}.test", "--header", "Authorization:${LOGIN}"]
    machine.inventory(s={"command": "npx", "args": args, "env": {"LOGIN": "Bearer ${TOKEN}"}})

    (server,) = select(V="wiki", TOKEN="hunter2").servers

    assert server.args == ("mcp-remote", "https://wiki.test", "--header", "Authorization:${LOGIN}")
    assert server.env == {"LOGIN": "Bearer hunter2"}
    assert select(V="wiki").omitted == {"s": "$LOGIN is not set"}


def test_only_a_server_with_secrets_or_grants_is_kept_from_the_project(machine, select):
    machine.inventory(
        plain={"command": "run", "env": {"LOG_LEVEL": "debug", "FILE": "~/db", "BASE_URL": "https://db.test/v1"}},
        literal={"command": "run", "env": {"DB": "hunter2"}},
        argument={"command": "run --auth oauth"},
        granted=scoped(allow=["aws"]),
        implied={"command": "docker run image"},
        asked=scoped(trustsWorkspace=False),
    )

    assert [name for name, terms in select().terms.items() if not terms.avoids_workspace] == ["plain"]


def test_only_a_remote_server_that_may_need_the_harnesss_login_is_direct(machine, select):
    machine.inventory(
        bare={"url": "https://a.test/mcp?read_only=true"},
        marked={"url": "https://a.test/mcp", "auth": "oauth", "headers": {"Team": "a"}},
        public={"url": "https://a.test/mcp", "auth": "none"},
        headed={"url": "https://a.test/mcp", "bearerToken": "a"},
        keyed={"url": "https://a.test/mcp?apiKey=a"},
    )

    assert [name for name, terms in select().terms.items() if terms.is_direct] == ["bare", "marked"]


@pytest.mark.parametrize(
    "limit",
    [
        {"blockedTools": ["delete, drop_*"]},
        {"blockedTools": ["delete ", " DROP_*"]},
        {"blockedTools": ["delete"], "disabledTools": ["drop_all"]},
        {"allowedTools": ["get, list "]},
        {"x-aos": {"tools": {"engineer": ["get,list"]}}},
    ],
)
def test_lists_of_tools_hold_as_people_type_them(machine, select, limit):
    machine.inventory(s={"command": "true"} | limit)

    scope = select().terms["s"].tools

    assert [tool for tool in ("get", "list", "delete", "drop_all") if permits(scope, tool)] == ["get", "list"]


@pytest.mark.parametrize("limit", [{"blockTools": ["a"]}, {"blockedTools ": ["a"]}, {"x-aos": {"blockedTools": ["a"]}}])
def test_a_list_of_tools_under_the_wrong_key_is_refused(machine, select, limit):
    machine.inventory(s={"command": "true"} | limit)

    with pytest.raises(BadInput, match="'blockedTools'"):
        select()
