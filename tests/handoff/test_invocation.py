import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.errors import Failure
from supervisor.base.invocation import LAUNCH_FLAGS, decisive, parse, with_verb

GRAMMAR = (("run",), {"--resume": 0, "-c": 1, "--config": 1, "--files": -1})


@pytest.mark.parametrize(
    ("argv", "verb"),
    [
        ("engineer claude", "launch"),
        ("--no-pause engineer claude", "launch"),
        ("--spec-out=f engineer claude", "launch"),
        ("role.kdl --layout claude -- claude", "compose"),
        ("-- claude", "compose"),
        ("--reapply", "compose"),
        ("--explain role.kdl", "compose"),
        ("--dryrun engineer claude", "launch"),
        ("audit claude", "launch"),
    ],
)
def test_acompose_supplies_the_verb(argv, verb):
    assert with_verb(argv.split()) == [verb, *argv.split()]


@pytest.mark.parametrize("word", ["protocol", "shared"])
def test_only_a_registered_harness_turns_a_verb_into_a_role(word):
    assert with_verb(["verify", word]) == ["verify", word]


def test_shim_keeps_its_harness():
    assert with_verb(["shim", "claude"]) == ["shim", "claude"]


def test_flags_after_the_harness_are_the_harnesses():
    invocation, args = parse(["launch", "--allow", "a", "--allow=b", "r", "claude", "--dry-run", "--help"])

    assert invocation == {"form": "role", "allow": ("a", "b"), "role": "r", "harness": "claude"}
    assert args == ["--dry-run", "--help"]


@pytest.mark.parametrize(
    ("args", "found"),
    [
        ("", (None, ())),
        ("run hello", ("run", ())),
        ("hello run --resume=7", ("", (("--resume", ()),))),
        (
            "-c a=1 hi -cb=2 -c=d --config=e",
            ("", (("-c", ("a=1",)), ("-c", ("b=2",)), ("-c", ("d",)), ("--config", ("e",)))),
        ),
        ("--files a b --other c --files=d e", ("", (("--files", ("a", "b")), ("--files", ("d",))))),
        ("-- --resume", ("", ())),
    ],
)
def test_the_planner_sees_only_decisive_arguments(args, found):
    assert decisive(args.split(), GRAMMAR) == found


@given(
    st.lists(
        st.sampled_from([*LAUNCH_FLAGS, "launch", "compose", "--", "--layout", "-c", "=", ""]) | st.text(max_size=4)
    )
)
def test_any_command_line_parses_or_is_a_usage_error(argv):
    with contextlib.suppress(Failure):
        if parsed := parse(with_verb(argv)):
            args = parsed[1]
            assert argv[len(argv) - len(args) :] == args
            assert all(name in GRAMMAR[1] for name, _ in decisive(args, GRAMMAR)[1])


@pytest.mark.parametrize(
    ("argv", "status", "message"),
    [
        ("enginer shell", 1, "did you mean 'engineer'"),
        ("claude engineer", 2, "the role comes first"),
        ("engineer claud", 2, "did you mean 'claude'"),
        ("confg get", 2, "did you mean 'config'"),
        ("engineer", 2, "acompose ROLE HARNESS"),
        ("--no-pause --dryrun engineer claude", 2, "did you mean '--dry-run'"),
        ("--allow ssh dispatch --name a", 2, "as in: acompose dispatch --allow GRANT"),
        ("--json config get", 2, "config is a command, and flags that come first are only for a launch"),
        ("launch engineer", 2, "ROLE HARNESS"),
        ("compose role.kdl -- true", 2, "needs --layout"),
        ("compose role.kdl --layout claude --verbose -- true", 2, "do not go with a request"),
        ("compose --", 2, "a command must follow"),
    ],
)
def test_a_mistake_gets_one_line_and_the_nearest_match(machine, argv, status, message):
    (line,) = machine.acompose(*argv.split(), status=status).stderr.splitlines()

    assert line.startswith("agent-compose: ")
    assert message in line
