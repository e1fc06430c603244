"""Rules that hold for the whole product."""

import ast
import os
import re
from pathlib import Path

import click
import pytest

from supervisor.base.installation import PACKAGES
from supervisor.cli.root import root
from tests.rig.machine import ROOT

# supervisord owns the import name `supervisor` too, and both must run from one environment.
SUPERVISORD_MODULES = """childutils compat confecho datatypes dispatchers events http http_client loggers medusa options
pidproxy poller process rpcinterface scripts skel socket_manager states supervisorctl supervisord templating tests ui
web xmlrpc""".split()  # noqa: SIM905
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(command=root, words=()):
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


def possessive_plain_groups(pattern):
    """The start of each group, or each value put into an f-string, that has `*+` or the like but is not atomic."""
    starts = []
    for found in re.finditer(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\(|([)\0])((?:[*+?]|\{[\d,]+\})\+)?", pattern):
        if found[0] == "(":
            starts.append(found.start())
        start = starts.pop() if found[1] == ")" and starts else found.start()
        if found[2] and not pattern.startswith("(?>", start):
            yield pattern[start : found.end()]


def test_no_pattern_is_one_that_early_releases_of_python_3_11_match_wrongly():
    """Debian 12's 3.11.2 keeps what a failed round of `(?:...)*+` consumed. It gets `(?>...)*+` right."""
    assert list(possessive_plain_groups("(?>a|[(]b)*+(?:ab)++\0*+")) == ["(?:ab)++", "\0*+"]
    found = []
    for path in (path for package in PACKAGES for path in Path(package).rglob("*.py")):
        if not re.search(r"[)}][*+?]?\+", source := path.read_text()):
            continue
        pending = [ast.parse(source)]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.JoinedStr):
                found += possessive_plain_groups(
                    "".join(each.value if isinstance(each, ast.Constant) else "\0" for each in node.values)
                )
            elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
                found += possessive_plain_groups(os.fsdecode(node.value))
            else:
                pending += ast.iter_child_nodes(node)

    assert found == []


def test_no_module_of_ours_hides_one_of_supervisords():
    assert not {path.stem for path in (ROOT / "supervisor").iterdir()} & set(SUPERVISORD_MODULES)


def test_every_commands_help_has_an_example():
    assert [words for words, command in commands() if "Example" not in (command.help or "")] == []


def test_every_option_says_what_it_is_for():
    options = [(words, each) for words, command in commands() for each in command.params]

    assert [(words, each.name) for words, each in options if isinstance(each, click.Option) and not each.help] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("acompose eng", "engineer"),
        ("acompose engineer cod", "codex"),
        ("agent-compose config exp", "explain"),
    ],
)
def test_completion_in_fish(machine, install, words, offered):
    install("fish")

    done = machine.run("fish", "-c", f"acompose completion fish | source; complete --do-complete '{words}'")

    assert done.stdout.split()[0] == offered


def test_completion_in_bash(machine):
    script = (
        'eval "$(acompose completion bash)"; COMP_WORDS=(acompose rev); COMP_CWORD=1; _acompose_completion acompose'
    )

    assert machine.run("bash", "-c", f"{script}; echo $COMPREPLY").stdout == "reviewer\n"


def test_completion_in_zsh(machine, install):
    install("zsh")
    machine.write("~/.zshrc", 'PS1="ready> "; autoload compinit; compinit -u; eval "$(acompose completion zsh)"')

    with machine.terminal("zsh", "-i") as terminal:
        terminal.expect("ready> ")
        terminal.send("acompose resea\t")
        assert terminal.expect(["rcher", "not found"]) == 0


def test_one_file_asks_which_system_this_is():
    """Otherwise `rig/mac.py` would not switch all of the product."""
    sources = [path for package in PACKAGES for path in package.rglob("*.py")]

    asking = [path for path in sources if re.search(r"sys\.platform|platform\.system|\.sysname", path.read_text())]

    assert asking == [ROOT / "policies/__init__.py"]


def test_one_file_imports_cpythons_private_modules():
    sources = [path for package in PACKAGES for path in package.rglob("*.py")]

    importers = [path.name for path in sources if re.search(r"^ *(import|from) _[a-z]", path.read_text(), re.M)]

    assert importers == ["cpython.py"]
