from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.dispatch.agents import Agent, Program, parse_choice, parse_table, render_choice
from policies.errors import BadInput

FILE = Path("agent-cli.md")
BARE = 'selected: demo\nbinary: demo-cli\nargs: "run -i {prompt}"\n'


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        f"# Title\n\n## Configuration\n\n```yaml\n{BARE}```\n\n| a | b |\n|---|---|\n",
        f"```sh\nnot: this\n```\n\n```\nnor: this\n```\n~~~ YAML\n{BARE}modelflag: -m\n~~~",
        f"Prose: here\n```\n{BARE}```\n",
    ],
)
def test_bare_and_fenced_forms_read_alike(text):
    choice = parse_choice(text, FILE)

    assert (choice.selected, choice.binary, choice.words) == ("demo", "demo-cli", ["run", "-i", "{prompt}"])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no YAML keys"),
        ("# Only\n\nprose", "no YAML keys"),
        (f"```yaml\n{BARE}", ":1: this code block never ends"),
        (f"```yaml\n{BARE}```\n```yaml\n{BARE}```", ":6: a second yaml block"),
        ("# Title\n\n```yaml\nselected: a\nargs: @{prompt}\n```", ":5: not valid YAML"),
        ("selected: a\nbinary: a\narg: x", "args is missing"),
        ("selected: a\nbinary: a\nargs: {prompt}", "one string, in quotes"),
        ("selected: a\nbinary: a\nargs: it's", "No closing quotation"),
        ("selected: a\nbinary: -c\nargs:", "name or path of a program"),
    ],
)
def test_a_malformed_choice_names_the_cause(text, problem):
    with pytest.raises(BadInput, match=problem):
        parse_choice(text, FILE)


def test_a_table_lists_a_name_once():
    with pytest.raises(BadInput, match="listed twice"):
        parse_table("agents: [{name: a, binary: a, args: ''}, {name: A, binary: b, args: ''}]", FILE)


def test_placeholders_become_one_word_and_are_filled_once():
    path = Path("/a b/$(x) {gitdir}\\1")
    program = Program(binary="a", args="@{prompt} --file={prompt} @@{prompt} 'two words'")

    assert program.arguments({"{prompt}": path}) == [str(path), f"--file={path}", f"@{path}", "two words"]


@given(st.text("ab -{}@#:`~\n*", max_size=30))
def test_a_written_choice_reads_back(args):
    agent = Agent(name="no", binary="1.0", args=args)

    choice = parse_choice(render_choice(agent), FILE)

    assert (choice.selected, choice.binary, choice.args) == ("no", "1.0", args)


def test_a_row_takes_one_string_where_it_has_a_list():
    row = "agents:\n- {name: a, binary: a, args: '', allow: aws, resume: --continue --last, markers: [ONE TWO]}"

    agent = parse_table(row, FILE)["a"]

    assert (agent.allow, agent.resume, agent.markers) == (("aws",), ("--continue", "--last"), ("ONE", "TWO"))
