import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

INVENTORY = "~/.mcporter/mcporter.json"
TYPED = """\ufeff{
\t// my servers
\t"imports": [],
\t"mcpServers": {
\t\t"notes": { "command": "notes", "lifecycle": "keep-alive" }, // daily
\t},
}
""".replace("\n", "\r\n")


def servers(machine):
    return json.loads(machine.read(INVENTORY))["mcpServers"]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_add_makes_a_private_inventory_and_no_listing_shows_a_secret(machine):
    machine.write("tools/server.py", "")
    local = ("local", "--role", "Writer", "-e", "PASSED", "-e", "K=hunter2", "--", "python3", "tools/server.py", "-v")

    shown = [
        machine.acompose("mcp", "add", *local),
        machine.acompose("mcp", "add", "wiki", "https://x.example/?k=hunter2", "-H", "Authorization: Bearer ${T}"),
        machine.acompose("mcp", env={"T": "hunter2"}),
        machine.acompose("mcp", "--json", env={"T": "hunter2"}),
    ]

    assert servers(machine) == {
        "local": {
            "command": "python3",
            "args": [str(machine.project / "tools/server.py"), "-v"],
            "env": {"PASSED": "${PASSED}", "K": "hunter2"},
            "x-aos": {"roles": ["writer"]},
        },
        "wiki": {"url": "https://x.example/?k=hunter2", "headers": {"Authorization": "Bearer ${T}"}},
    }
    assert mode(machine.path(INVENTORY)) == 0o600
    assert not any("hunter2" in done.stdout + done.stderr for done in shown)
    assert json.loads(shown[-1].stdout)["servers"][1]["headers"] == {"Authorization": "Bearer ${T}"}


def test_a_role_listing_is_a_summary_then_kept_then_omitted(machine):
    other = machine.write("other.json", {"mcpServers": {name: machine.marker(name) for name in ("b", "prod")}})
    machine.inventory(a=machine.marker("a", "writer"), b=machine.marker("b", "engineer"))
    machine.write("~/.oxagen/user.json", {"launch": {"mcp": {"deny": ["PROD"]}}})

    lines = machine.acompose("mcp", "--role", "engineer").stdout.splitlines()
    listing = machine.json("mcp", "--role", "writer", "--inventory", other.name, "--json")

    assert lines == ["MCP servers for engineer: 1 selected (1 role-tagged), 1 omitted", "+ b", "- a"]
    assert listing["selected"] == ["b"]
    assert listing["omitted"] == [{"name": "prod", "reason": "denied by policy (launch.mcp.deny)", "admit": None}]


def test_a_person_source_supplies_the_roles(machine):
    machine.write("crew/person.yaml", "person: crew\n")
    machine.write("crew/roles/scribe.yaml", "role: scribe\npurpose: Writes things down.\n")
    machine.inventory(a=machine.marker("a", "scribe"))

    assert "+ a" in machine.acompose("mcp", "--role", "scribe", "--person-source", "crew").stdout
    assert "unknown role 'scribe'" in machine.acompose("mcp", status=1).stderr


def test_edits_keep_comments_the_link_and_the_mode_until_a_secret_is_added(machine):
    real = machine.write("~/dotfiles/mcporter.json", TYPED, 0o644)
    machine.path("~/.mcporter").mkdir()
    machine.path(INVENTORY).symlink_to(real)

    machine.acompose("mcp", "add", "extra", "--", "npx", "-y", "extra")
    machine.acompose("mcp", "tag", "notes", "writer")
    assert mode(real) == 0o644
    machine.acompose("mcp", "add", "secret", "-e", "K=hunter2", "--", "run")
    machine.acompose("mcp", "tag", "notes", "--every-role")
    machine.acompose("mcp", "remove", "extra", "secret")

    assert real.read_bytes() == TYPED.encode()
    assert machine.path(INVENTORY).is_symlink()
    assert mode(real) == 0o600


@pytest.mark.parametrize(
    ("text", "args", "status", "message"),
    [
        ('{\n"mcpServers": {oops}', ("add", "x", "run"), 1, "mcporter.json:2: not valid JSON"),
        ('{"mcpServers": []}', ("add", "x", "run"), 1, "should be an object"),
        (TYPED, ("add", "notes", "other"), 1, "already has another server 'notes'"),
        (TYPED, ("add", "x", "--role", "writr", "run"), 1, "did you mean 'writer'"),
        (TYPED, ("add", "x", "--role", "", "run"), 2, "name is empty"),
        (TYPED, ("add", "x", "\udcff"), 1, "command should be text"),
        (TYPED, ("add", "x"), 2, "either a URL or"),
        (TYPED, ("remove", "notes", "nots"), 1, "unknown server 'nots'"),
        (TYPED, ("tag", "note", "writer"), 1, "did you mean 'notes'"),
    ],
)
def test_a_refused_edit_changes_nothing(machine, text, args, status, message):
    path = machine.write(INVENTORY, text)

    done = machine.acompose("mcp", *args, status=status)

    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert path.read_bytes() == text.encode()


def test_removing_a_tag_never_widens_and_can_repair_the_inventory(machine):
    machine.inventory(a=machine.marker("a", "writer", "retired"), b=machine.marker("b"), broken={"args": 1})

    machine.acompose("mcp", "tag", "a", "--remove", "retired")
    refused = machine.acompose("mcp", "tag", "a", "--remove", "writer", status=1)
    machine.acompose("mcp", "tag", "b", "--remove", "writer")
    machine.acompose("mcp", "remove", "broken")

    assert "would go to every role" in refused.stderr
    assert machine.json("mcp", "--role", "writer", "--json")["selected"] == ["a"]
    assert machine.json("mcp", "--role", "engineer", "--json")["selected"] == ["b"]


def test_the_shown_commands_admit_the_servers(machine):
    machine.inventory(**{"-it's odd": machine.marker("a", "writer"), "b": {"command": "run", "allowedTools": ["x"]}})

    for omitted in machine.json("mcp", "--role", "engineer", "--json")["omitted"]:
        machine.run("sh", "-c", omitted["admit"])

    assert machine.json("mcp", "--role", "engineer", "--json")["selected"] == ["-it's odd", "b"]


def test_concurrent_edits_all_arrive(machine):
    names = [f"s{number}" for number in range(5)]

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: machine.acompose("mcp", "add", name, "run"), names))

    assert sorted(servers(machine)) == names
