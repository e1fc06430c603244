"""The manual's examples work: commands run on a terminal with the real harnesses, and files load where they belong."""

import re
import shlex
import shutil
import tempfile
from pathlib import Path

import click
import pexpect
import pytest

from supervisor.base.invocation import with_verb
from supervisor.cli.root import root
from tests.rig import claude, codex, gemini, goose, opencode, pi
from tests.rig.machine import FIXTURES, ROOT, eventually
from tests.rig.tmux import Tmux, commit
from tests.test_project import PAGES, commands

HARNESSES = {"claude": claude, "codex": codex, "gemini": gemini, "goose": goose, "opencode": opencode, "pi": pi}
OUR_COMMAND = re.compile(r"(^|[&|] |\$\(|exec )(acompose|agent-compose|scripts/run) ")
QUESTIONS = [r"Press Enter to continue", r"\[Y/n\]: ", r"\[y/N\]: "]
# What a command that waits for the user shows once it is up.
WAITING = {
    r"claude --resume": r"Resume|No conversations",
    r"--follow": r"refused",
    r"ps --watch": r"Quit",
    r" shell$": r"\n[$#] ",
    r" goose( session.*)?$": goose.TUI_READY,
    r" pi( --continue)?$": pi.TUI_READY,
    r" codex( resume.*| -- .*)?$": codex.TUI_READY,
    r'(?<!select) claude( "\$@")?$|^acompose settings( ".*")?$': claude.TUI_READY,
}
ONLY_PARSED = {
    "acompose serve": "it takes a fixed port",
    "acompose config pull --server http://127.0.0.1:7750": "it needs that server",
    "acompose join https://config.example.com/login#SECRET": "it needs that server",
    "acompose web": "it needs that server",
    "acompose config push": "it needs that server",
    "acompose audit export --endpoint http://localhost:4318": "it needs a collector on that port",
    "acompose land issue-42": "it needs a child that has committed, as in tests/landing",
    "acompose engineer opencode": "OpenCode's interface is slow to start, and the sandbox's tests start it",
    "acompose engineer opencode --continue": "the same",
    "acompose engineer gemini": "Gemini's interface is slow to start, and the conformance tests start it",
    "acompose engineer gemini --resume": "the same",
}
# For each example file: its page, a word in it, where it belongs, and a command that reads it.
FILES = [
    (
        "bundles",
        "cascade",
        "layouts.yaml",
        "AGENT_COMPOSE_LAYOUTS=layouts.yaml acompose {refresh} --layout mine -- true",
    ),
    ("config", "sources", ".oxagen/workspace.json", "acompose config lint"),
    ("dispatch", "selected", "docs/agents/agent-cli.md", "acompose dispatch --name x --prompt-file task.md --dry-run"),
    ("dispatch", "agents:", "~/.agent-compose/agents-seed.md", "acompose agent list | grep claude-tests"),
    ("governance", "launch", "~/.oxagen/managed.json", "acompose config lint"),
    ("host", "appendix", "~/.agent-compose/agent-compose.yaml", "acompose config validate"),
    ("host", "catalogues", "~/.config/aos/catalogues.json", "{host}; acompose compose 2>&1 | grep /var/cache/kit"),
    ("mcp", "mcpServers", "~/.mcporter/mcporter.json", "acompose mcp | grep wiki"),
    ("requests", "compose {", "agent.kdl", "acompose compose agent.kdl"),
    ("requests", "instruction", "team/source.kdl", "acompose compose agent.kdl"),
    ("requests", "repositories", "handbook/.agents/roles.kdl", "acompose compose agent.kdl"),
    ("roles", "purpose", "~/.agent-compose/roster/data/role-auditor/role.yaml", "acompose role show auditor"),
    ("sandbox", "launch", ".oxagen/workspace.json", "acompose config lint"),
    ("teams", "packages", "~/.oxagen/managed.json", "acompose config lint"),
    ("tokens", "launch", "~/.oxagen/user.json", "acompose why '$SHOP_KEY' --role engineer | grep api.example.com"),
]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [text for language, text in found if language in languages]


def our_commands(page):
    lines = [line for block in blocks(page, "sh", "bash", "shell") for line in block.splitlines()]
    return [re.sub(r"\s+# .*", "", line) for line in lines if OUR_COMMAND.search(line)]


def sessions(page):
    """Each command in a console block, and the lines that it prints."""
    runs = [run for block in blocks(page, "console") for run in re.split(r"^\$ ", block, flags=re.M)[1:]]
    return [(first, rest) for first, *rest in map(str.splitlines, runs)]


@pytest.fixture
def reader(machine):
    """A machine with the files that the examples take for granted."""
    shutil.copytree(FIXTURES / "request", machine.project, dirs_exist_ok=True)
    shutil.copytree(FIXTURES / "request", machine.path("~/team"))
    machine.path("~/team/agent.kdl").rename(machine.path("~/team/scribe.kdl"))
    for folder in ("~/bin", "~/data"):
        machine.path(folder).mkdir()
    machine.write("task.md", "Say hello.\n")
    machine.inventory()
    commit(machine)
    return machine


@pytest.fixture
def tmux(reader, install):
    install("tmux")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # a socket's path is limited to about 100 bytes
        server = Tmux(reader, Path(directory))
        yield server
        server.end()


def type_in(machine, line):
    """Run a line as a reader would, taking each default. It must succeed, or come up and wait."""
    waiting = [shown for typed, shown in WAITING.items() if re.search(typed, line)][:1]
    script = f"exec {line.removeprefix('exec ')}" if waiting else line
    with machine.terminal("bash", "-c", script, env={"GITHUB_TOKEN": "dummy"}) as terminal:
        terminal.delaybeforesend = None
        while (seen := terminal.expect([*QUESTIONS, pexpect.EOF, *waiting])) < len(QUESTIONS):
            terminal.sendline()
        ended = seen == len(QUESTIONS)
        assert (ended, terminal.wait() if ended else 0) == (not waiting, 0), f"{line}\n{terminal.before}"


def filled_in(machine, line):
    if "BUNDLE" in line:
        line = line.replace("BUNDLE", machine.json("--dry-run", "--json", "engineer", "shell")["bundle"])
    if "3fa9" in line:
        line = line.replace("3fa9", machine.audit("launch")[0]["launch_id"][:4])
    return line.replace("scripts/run", "acompose")  # the tests already run in the environment that it sets up


@pytest.mark.harness
@pytest.mark.parametrize("page", [page for page in PAGES if our_commands(page)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_order(page, reader, model, install, tmux):
    lines = [line for line in our_commands(page) if line not in ONLY_PARSED]
    for name, harness in HARNESSES.items():
        if name == "claude" or any(re.search(rf"\b{name}\b", line) for line in lines):
            install(name)
            harness.configure(reader, model)
    if page.name in ("audit.md", "records.md"):
        reader.acompose("engineer", "shell", "-c", "true")
        reader.acompose("nobody", "shell", status=1)

    for line in lines:
        type_in(reader, filled_in(reader, line))
        if " dispatch " in line:
            assert "MOCK-OK" in reader.acompose("wait", reader.audit("dispatch")[-1]["launch_id"]).stdout

    assert [launch["degraded"] for launch in reader.audit("launch") if launch["degraded"]] == []


@pytest.mark.parametrize("line", ONLY_PARSED)
def test_a_command_that_cannot_run_here_is_in_the_docs_and_parses(line):
    assert any(line in [*our_commands(page), *dict(sessions(page))] for page in PAGES)
    words = with_verb(shlex.split(line)[1:])
    command = root
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.get_command(click.Context(command), words.pop(0))

    assert command.make_context("acompose", words).args == []


def test_every_console_session_is_checked_here():
    typed = {line for page in PAGES for line, _ in sessions(page) if OUR_COMMAND.search(line)}

    assert len(typed - ONLY_PARSED.keys()) == 4, "hold the new one to its real output, as below"


@pytest.mark.harness
def test_the_readmes_launch_is_a_real_one(machine, model, install):
    line, shown = sessions(ROOT / "README.md")[0]
    install("claude", "bwrap")
    machine.project = machine.project.rename(machine.path("~/shop"))
    claude.configure(machine, model)
    machine.inventory(
        **{"github": machine.marker("github", "engineer"), "prod-db": machine.marker("prod-db", "operator")}
    )

    with machine.terminal(*line.split(), env={"NO_COLOR": "1"}) as terminal:
        terminal.expect(QUESTIONS[0])
        assert (terminal.before + terminal.after).splitlines() == shown
        terminal.sendline()
        terminal.sees(claude.TUI_READY)
        assert eventually(machine.started) == {"github"}


def test_the_readmes_undo_is_a_real_one(machine, install):
    _, (harm, warning), (undo, plan) = sessions(ROOT / "README.md")
    install("bwrap")
    machine.project = machine.project.rename(machine.path("~/shop"))
    machine.write(".gitignore", ".env\n")
    machine.write("src/cart.py", "ITEMS = []\n")
    commit(machine)
    machine.write(".env", "PORT=3000\n")

    with machine.terminal("sh", "-c", f"{harm}; exec sleep 60", env={"NO_COLOR": "1"}) as terminal:
        if terminal.expect([QUESTIONS[0], warning_line := r"agent-compose: [^\r]* undo[^\r]*\r"]) == 0:
            terminal.sendline()
            terminal.expect(warning_line)
        said = terminal.after.strip()
    undone = machine.run("sh", "-c", f"{undo} 2>&1").stdout

    assert (machine.read("src/cart.py"), machine.read(".env")) == ("ITEMS = []\n", "PORT=3000\n")
    varying = re.compile(r"\b[0-9a-f]{8}\b|[\d.]+s ago")
    assert varying.sub("_", f"{said}\n{undone}").splitlines() == [varying.sub("_", line) for line in warning + plan]


def test_the_refusal_of_a_locked_value_is_a_real_one(machine):
    ((line, shown),) = sessions(ROOT / "docs/config.md")
    machine.write("~/.oxagen/managed.json", {"vcs": {"branch": {"convention": "{type}/{slug}"}}})

    assert machine.run("sh", "-c", line, status=1).stderr.splitlines() == shown


def example_files():
    for page in PAGES:
        for number, text in enumerate(blocks(page, "json", "jsonc", "yaml", "kdl"), 1):
            yield pytest.param(page.stem, text, id=f"{page.name}-{number}")


@pytest.mark.parametrize(("page", "text"), list(example_files()))
def test_an_example_file_loads_where_it_belongs(page, text, reader, install):
    places = [(path, script) for name, word, path, script in FILES if name == page and word in text]
    assert len(places) == 1, "give this example one row in FILES"
    ((path, script),) = places
    script = script.format(refresh="compose agent.kdl", host="echo '{}' > ~/.agent-compose/agent-compose.yaml")
    if "dispatch" in script:
        install("goose", "tmux")
    reader.state.mkdir()
    reader.write("~/.agent-compose/roster/overlay.yaml", "layers_over: core\n")

    reader.write(path, text)
    reader.run("sh", "-c", script)

    reader.write(path, text + "\n{ ]: [\n")
    assert reader.run("sh", "-c", script, status=None).returncode != 0, "that command does not read the file"


def test_no_summary_in_our_help_is_cut_short():
    helps = {words: each.get_help(click.Context(each)) for words, each in commands()}

    assert [words for words, text in helps.items() if re.search(r"^  [a-z]+  .*\w\.\.\.$", text, re.M)] == []
