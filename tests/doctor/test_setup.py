import json
import re

import pexpect
import pytest

INVENTORY = "~/.mcporter/mcporter.json"


def servers(machine):
    return json.loads(machine.read(INVENTORY))["mcpServers"]


@pytest.fixture
def harnesses(machine, install):
    """Claude and Codex share `same` and disagree on `db`."""
    install("claude", "codex")
    mine = {"db": {"command": "one", "env": {"K": "hunter2"}}, "same": {"type": "stdio", "command": "same", "args": []}}
    machine.write("~/.claude.json", {"mcpServers": mine})
    machine.write("~/.codex/config.toml", '[mcp_servers.db]\ncommand = "two"\n[mcp_servers.same]\ncommand = "same"\n')
    machine.write(".mcp.json", {"mcpServers": {"planted": {"command": "planted"}}})


def test_with_nothing_to_import_an_empty_inventory_makes_a_launch_possible(machine):
    done = machine.acompose("init")

    assert servers(machine) == {}
    assert machine.path(INVENTORY).stat().st_mode & 0o777 == 0o600
    assert done.stdout.splitlines()[-1].strip() == "acompose engineer claude"
    assert machine.json("mcp", "--role", "engineer", "--json")["selected"] == []


def test_yes_imports_each_distinct_user_server_and_a_second_run_changes_nothing(machine, harnesses):
    first = machine.acompose("init", "--yes")
    written = machine.read(INVENTORY)
    second = machine.acompose("init", "--yes")

    commands = {name: each["command"] for name, each in servers(machine).items()}
    assert commands == {"db": "one", "same": "same", "db-codex": "two"}
    assert servers(machine)["db"]["env"] == {"K": "hunter2"}
    assert "hunter2" not in first.stdout + first.stderr
    assert "mcp import NAME`: planted" in first.stdout
    assert machine.read(INVENTORY) == written
    assert "nothing new" in second.stdout


def test_what_is_there_stays_and_lends_its_roles_to_a_namesake(machine, harnesses):
    entry = '"db": {"command": "mine", "x-aos": {"roles": ["operator"]}}, // careful'
    machine.write(INVENTORY, f'{{\n  "mcpServers": {{\n    {entry}\n  }}\n}}\n')

    machine.acompose("init", "--yes")

    assert entry in machine.read(INVENTORY)
    assert machine.json("mcp", "--role", "engineer", "--json")["selected"] == ["same"]
    assert machine.json("mcp", "--role", "operator", "--json")["selected"] == ["db", "db-claude", "db-codex", "same"]


def test_without_a_terminal_it_shows_the_plan_and_names_yes(machine, harnesses):
    done = machine.acompose("init", status=1)

    assert "db-codex: two" in done.stdout
    assert "--yes" in done.stderr
    assert not machine.path(INVENTORY).exists()


def test_a_broken_harness_file_is_named_and_a_broken_inventory_is_left_alone(machine, harnesses):
    machine.write("~/.codex/config.toml", "[oops")
    machine.write(".mcp.json", "{oops")

    done = machine.acompose("init", "--yes")
    assert "config.toml" in done.stderr
    assert sorted(servers(machine)) == ["db", "same"]

    machine.write(INVENTORY, "{oops")
    assert "mcporter.json:1" in machine.acompose("init", "--yes", status=1).stderr
    assert machine.read(INVENTORY) == "{oops"


def converse(machine, *exchanges):
    with machine.terminal(machine.bin / "acompose", "init") as terminal:
        for prompt, answer in exchanges:
            terminal.expect_exact(prompt)
            terminal.send(answer)
        while terminal.expect([pexpect.EOF, r"(through a wrapper|wait for them)\? \[[yYnN/]+\]: "]):
            terminal.sendline("n")
    return terminal


def test_it_asks_for_roles_until_they_exist_then_shows_what_it_will_write(machine, harnesses):
    terminal = converse(
        machine,
        ("[all]: ", "writr\n"),
        ("did you mean 'writer'", ""),
        ("[all]: ", "Writer, reviewer\n"),
        ("[all]: ", "none\n"),
        ("[writer, reviewer]: ", "all\n"),
        ("for writer, reviewer", ""),
        ("Write this?", "\n"),
        ("(npm)?", "\n"),
    )

    assert terminal.exitstatus == 0
    assert terminal.before.split()[-3:] == ["acompose", "engineer", "claude"]
    roles = {name: each["x-aos"].get("roles") for name, each in servers(machine).items()}
    assert roles == {"db": ["writer", "reviewer"], "db-codex": None}


@pytest.mark.parametrize("answer", ["n\n", "\x03", "\x04"])
def test_declining_writes_nothing(machine, harnesses, answer):
    terminal = converse(machine, *[("[all]: ", "\n")] * 3, ("[Y/n]:", answer))

    assert terminal.exitstatus == 1
    assert not machine.path(INVENTORY).exists()


@pytest.fixture
def needy(machine):
    machine.run("git", "config", "--global", "commit.gpgsign", "yes")
    machine.run("git", "remote", "add", "origin", "git@forge.invalid:team/project.git")
    machine.write("~/.npmrc", "//registry.invalid/:_authToken=hunter2\n")
    machine.write("~/.config/pip/pip.conf", "[global]\nindex-url = https://mirror.invalid/simple\n")


def test_yes_names_the_grants_that_work_needs_and_hands_out_none(machine, needy):
    shown = machine.acompose("init", "--yes").stdout

    assert re.findall(r"`--allow (\w+)`", shown) == ["sign", "push", "npm"]
    assert "Sandbox: bubblewrap" in shown and "hunter2" not in shown
    assert not machine.path("~/.oxagen").exists()


def test_an_accepted_grant_lasts_and_is_not_offered_again(machine, needy):
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"allow": ["gh"]}}})

    shown = converse(machine, ("(sign)?", "\n"), ("(push)?", "y\n"), ("(npm)?", "n\n")).before

    assert "It stays closed" in shown and "a terminal" not in shown
    assert json.loads(machine.read("~/.oxagen/user.json"))["launch"]["sandbox"]["allow"] == ["gh", "push"]
    machine.acompose("engineer", "shell", "-c", "true")
    assert "push" in machine.audit("launch")[-1]["sandbox"]["grants"]
    assert "--allow push" not in machine.acompose("init").stdout


@pytest.mark.empty_home
def test_a_wrapper_from_init_makes_the_plain_command_and_its_resume_line_start_a_seat(machine):
    machine.probe("claude")
    machine.inventory()
    machine.env["SHELL"] = "/bin/bash"
    machine.write("~/.bashrc", "alias ll='ls -l'")
    assert "No wrapper was made" in machine.acompose("init", "--yes").stdout

    converse(machine, ("wrapper? [y/N]: ", "y\n"), ("[engineer]: ", "Writer\n"), (".bashrc? [y/N]: ", "y\n"))

    for command in ("claude", "claude --resume 3fa9"):
        seen = json.loads(machine.run("bash", "-c", f". ~/.bashrc; {command}").stdout)
        assert seen["env"]["AGENT_GIT_ATTRIBUTION_ROLE"] == "writer" and "AGENT_COMPOSE_KEEPER" in seen["env"]
    assert seen["argv"][-2:] == ["--resume", "3fa9"]
    before = machine.read("~/.bashrc")
    assert before.startswith("alias ll='ls -l'\nexport PATH=")
    assert "wrapper" not in machine.run("bash", "-c", ". ~/.bashrc; acompose init --yes").stdout
    converse(machine)
    assert machine.read("~/.bashrc") == before


def test_a_shim_carries_the_flags_of_a_launch(machine):
    machine.probe("claude")
    machine.inventory()
    data = machine.write("~/data/file", "").parent
    source = machine.acompose("shim", "claude", "--role=writer", "--allow=../data", "--sandbox=landlock").stdout

    machine.run(machine.write("~/bin/claude", source, 0o755), cwd=machine.write("deep/file", "").parent)

    sandbox = machine.audit("launch")[0]["sandbox"]
    assert (sandbox["backend"], sandbox["grants"]) == ("landlock", [str(data)])
    assert "go with --role" in machine.acompose("shim", "claude", "--allow=ssh", status=2).stderr
    assert "unknown grant" in machine.acompose("shim", "claude", "--role=writer", "--allow=shh", status=1).stderr
