import json
import re

from policies.mcp.servers import FoundServer
from supervisor.mcp.selection import admit_command

INVENTORY = "~/.mcporter/mcporter.json"


def servers(machine):
    return json.loads(machine.read(INVENTORY))["mcpServers"]


def selected(machine, role, **options):
    return machine.json("mcp", "--role", role, "--json", **options)["selected"]


def project_server(machine, directory="~/project", **definition):
    return machine.write(f"{directory}/.mcp.json", {"mcpServers": {"db": definition}})


def test_a_project_server_joins_one_role_in_one_workspace_as_it_was_approved(machine):
    script = machine.write("tools/db.js", "")
    file = project_server(machine, command="node", args=["tools/db.js"], **{"x-aos": {"allTools": True}})

    machine.run("sh", "-c", admit_command(FoundServer("db", "project", file, {}), "engineer"))
    project_server(machine, command="changed")

    scope = {"roles": ["engineer"], "workspaces": [str(machine.project)]}
    assert servers(machine) == {"db": {"command": "node", "args": [str(script)], "x-aos": scope}}
    assert selected(machine, "engineer", cwd=script.parent) == ["db"]
    assert selected(machine, "engineer", cwd=machine.home) == []
    assert selected(machine, "writer") == []


def test_a_changed_project_server_needs_replace(machine):
    project_server(machine, command="first")
    machine.acompose("mcp", "import", "db", "--role", "engineer")
    project_server(machine, command="second")

    refused = machine.acompose("mcp", "import", "db", "--role", "engineer", status=1)
    assert "--replace" in refused.stderr
    assert servers(machine)["db"]["command"] == "first"

    machine.acompose("mcp", "import", "db", "--replace")
    assert servers(machine)["db"]["command"] == "second"
    assert servers(machine)["db"]["x-aos"]["roles"] == ["engineer"]


def test_an_import_reaches_no_role_and_workspace_that_was_not_asked_for(machine):
    project_server(machine, command="db")
    other = project_server(machine, "~/other", command="db").parent

    machine.acompose("mcp", "import", "db", "--role", "engineer")
    machine.acompose("mcp", "import", "db", "--role", "reviewer")
    machine.acompose("mcp", "import", "db", "--role", "writer", cwd=other)

    assert {name: each["x-aos"] for name, each in servers(machine).items()} == {
        "db": {"roles": ["engineer", "reviewer"], "workspaces": [str(machine.project)]},
        "db-other": {"roles": ["writer"], "workspaces": [str(other)], "originalName": "db"},
    }


def test_a_name_with_two_definitions_must_be_chosen(machine):
    project_server(machine, command="theirs", env={"K": "hunter2"})
    machine.write("~/.codex/config.toml", '[mcp_servers.db]\ncommand = "mine"\n')

    listing = machine.acompose("mcp", "import", "--json").stdout
    refused = machine.acompose("mcp", "import", "db", status=1)
    machine.acompose("mcp", "import", "db", "--from", "codex")

    assert {(each["command"], each["scope"]) for each in json.loads(listing)} == {
        ("theirs", "project"),
        ("mine", "user"),
    }
    assert "hunter2" not in listing
    assert "--from ~/project/.mcp.json" in refused.stderr
    assert servers(machine) == {"db": {"command": "mine"}}


def test_a_program_with_a_space_in_its_name_is_not_split(machine):
    machine.write("~/.claude.json", {"mcpServers": {"db": {"command": "${HOME}/My Tools/db"}}})

    machine.acompose("mcp", "import", "db")

    assert servers(machine)["db"]["command"] == ["${HOME}/My Tools/db"]


def test_the_next_launch_gets_what_the_cards_command_admitted(machine):
    machine.inventory()
    machine.probe("claude")
    project_server(machine, command="db")

    def launched():
        (flag,) = [word for word in machine.json("engineer", "claude")["argv"] if word.startswith("--mcp-config=")]
        return json.loads(machine.read(flag.partition("=")[2]))["mcpServers"]

    assert launched() == launched() == {}
    card = re.sub(r"[\s│╰]+", " ", machine.acompose("--dry-run", "engineer", "claude").stdout)
    machine.run("sh", "-c", re.search(r"agent-compose mcp import .*?\.mcp\.json", card)[0])

    assert list(launched()) == ["db"]
