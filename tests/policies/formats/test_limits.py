import re
import resource
from pathlib import Path

import pytest

from harness_adapters.claude import config
from policies import world
from policies.errors import BadInput
from policies.formats import documents, frontmatter, kdl
from policies.sandbox import domains
from supervisor.config import agents
from supervisor.config.index import locations, scanner
from supervisor.roles import skill_trees
from supervisor.sync import protocol

UNITS = {"KiB": 1 << 10, "MiB": 1 << 20}
BOMB = "l0: &l0 x\n" + "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 30))


def test_the_page_states_the_limits_of_the_code():
    page = (Path(__file__).parents[3] / "docs/limits.md").read_text()

    rows = re.findall(r"^\| .* \| ([\d,]+) ?(\w*) \|$", page, re.M)

    assert [int(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in rows] == [
        world.MAX_FILE_BYTES,
        documents.MAX_DEPTH,
        documents.MAX_VALUES,
        documents.MAX_JSON_VALUES,
        kdl.MAX_KDL_BYTES,
        kdl.MAX_KDL_DIGITS,
        frontmatter.MAX_FRONTMATTER,
        skill_trees.MAX_SKILL_ENTRIES,
        skill_trees.MAX_DEPTH,
        skill_trees.MAX_BUNDLE_BYTES,
        agents._MAX_BYTES,
        domains.MAX_HOST,
        scanner.MAX_FILE_BYTES,
        locations.MAX_DIRECTORIES,
        protocol.MAX_BODY_BYTES,
        config._MAX_STATE_BYTES,
    ]


@pytest.mark.parametrize(
    ("parse", "make", "limit"),
    [
        (documents.parse_own_json, lambda n: "[" * n + "]" * n, 64),
        (documents.parse_own_json, lambda n: "[" + ",".join(['","'] * n) + "]", 200_000),
        (documents.parse_json, lambda n: '[","' + ",0" * (n - 1) + "]", 2_000_000),
        (documents.parse_toml, lambda n: 'a = ["""\\",\n"""", ' + "'.', " * (n - 3) + "','] # ,", 200_000),
        (documents.parse_yaml, lambda n: "[" * n + "]" * n, 64),
        (documents.parse_yaml, lambda n: f"- &a {'[' * 32}{']' * 32}\n- {'[' * (n - 33)}*a{']' * (n - 33)}", 64),
        (documents.parse_toml, lambda n: "a." * (n - 1) + "a = 1", 64),
        (documents.parse_toml, lambda n: "[a.b]\nc = " + "[" * (n - 3) + "]" * (n - 3), 64),
        (kdl.parse_kdl, lambda n: "a {\n" * n + "b\n" + "}\n" * n, 64),
        (kdl.parse_kdl, lambda n: "a " + "1" * n, 1000),
        (frontmatter.split_frontmatter, lambda n: f"---\na: {'b' * (n - 4)}\n---\n", 128_000),
    ],
)
def test_a_limit_is_met_and_not_passed(parse, make, limit):
    assert parse(make(limit), "f")

    with pytest.raises(BadInput, match=f"^f.*{limit:,}"):
        parse(make(limit + 1), "f")


@pytest.mark.parametrize(
    ("path", "make", "command", "message"),
    [
        ("~/.agent-compose/agent-compose.yaml", lambda: BOMB, "config validate", "once aliases expand"),
        ("~/.oxagen/user.json", lambda: "[" + "{}," * 5_000_000 + "]", "config get vision", "200,000 values"),
        ("~/.mcporter/mcporter.json", lambda: "[" * 100_000, "mcp", "64 deep"),
        (
            "~/.claude.json",
            lambda: "[" + "{}," * 10_000_000 + "]",
            "mcp import x --from ../.claude.json",
            "2,000,000 values",
        ),
        ("r.kdl", lambda: "a {" * 250_000 + "}" * 250_000, "compose r.kdl", "64 deep"),
        ("~/.codex/config.toml", lambda: "a." * 5_000_000 + "a = 1", "--dry-run engineer codex", "64 deep"),
        ("~/.codex/config.toml", lambda: "[[a]]\n" * 2_000_000, "--dry-run engineer codex", "200,000 values"),
    ],
)
def test_a_command_refuses_a_bomb_in_little_time_and_memory(machine, path, make, command, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    machine.inventory()
    machine.write(path, make())

    result = machine.acompose(*command.split(), status=1, preexec_fn=cap)

    assert re.search(f"{Path(path).name}.*{message}", result.stderr)
