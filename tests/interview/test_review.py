"""Proposals from seats, and their approval outside."""

import json
import shlex
import sys

import pexpect
import pytest

from policies.config.proposal import Proposal
from supervisor.config import inbox
from tests.rig.composer import world_of

FILE = ".oxagen/workspace.json"
VISION = {"vision": {"statement": "Sell socks."}}


@pytest.fixture
def propose(machine):
    def submit(values=VISION, scope="workspace"):
        inbox.submit(world_of(machine), Proposal(scope=scope, reason="You said so.", values=values), None)

    return submit


def review(machine, *answers):
    """Answer each question, after running it if it is a function. Returns the screen."""
    screen = ""
    with machine.terminal("acompose", "settings", "--review", env={"NO_COLOR": "1"}) as terminal:
        for answer in answers:
            terminal.expect(r"\[\w+\]: ")
            screen += terminal.before
            terminal.sendline(answer() if callable(answer) else answer)
        terminal.expect(pexpect.EOF)
        assert "Traceback" not in terminal.before
        return screen + terminal.before


def statuses(machine):
    return [entry.status for entry in inbox.entries(world_of(machine))]


def in_seat(machine, script, role="engineer", **options):
    machine.inventory()
    return machine.acompose(role, "shell", "-c", script, **options)


def test_only_what_is_approved_is_written_and_comments_stay(machine, propose):
    machine.write(FILE, '{\n  // ours\n  "version": 1\n}\n')
    propose({"vision": {"goals": ["Rejected"]}})
    propose()
    propose({"vision": {"principles": ["Later"]}})
    propose({"packageManagers": {"node": "pnpm"}}, "user")

    screen = review(machine, "n", "y", "", "YES")

    assert '+    "statement": "Sell socks."' in screen and "+++ ~/project/.oxagen/workspace.json" in screen
    assert (
        "// ours" in machine.read(FILE)
        and machine.json("config", "get", "vision", "--json")["value"] == VISION["vision"]
    )
    assert json.loads(machine.read("~/.oxagen/user.json"))["packageManagers"] == {"node": "pnpm"}
    listed = machine.json("settings", "--list", "--json")
    assert [each["status"] for each in listed] == ["rejected", "applied", "pending", "applied"]


def test_a_file_that_changes_during_the_question_is_shown_again(machine, propose):
    propose()

    def edit():
        machine.write(FILE, {"vision": {"statement": "Edited meanwhile."}})
        return "y"

    screen = review(machine, edit, "n")

    assert '-    "statement": "Edited meanwhile."' in screen and "Sell socks" not in machine.read(FILE)


def test_a_lock_that_arrives_during_the_question_wins(machine, propose):
    propose()

    def lock():
        machine.write("~/.oxagen/managed.json", {"vision": {"statement": "The org's."}})
        return "y"

    screen = review(machine, lock, "no")

    assert "locked by managed.json (org)" in screen
    assert not machine.path(FILE).exists() and statuses(machine) == ["failed"]


def test_the_diff_hides_nothing_and_the_terminal_obeys_none_of_it(machine, propose):
    propose({"vision": {"statement": "a\x1b[2J\x9b\u202e\U000e0041\u2028\u3164\u034f\ufe01b"}})

    assert r"a\u001b[2J\x9b\u202e\U000e0041\u2028\u3164\u034f\ufe01b" in review(machine, "n")


def test_approving_set_up_commands_is_not_trust(machine, propose):
    propose({"worktrees": {"setup": [{"run": "make"}]}})

    assert "only after agent-compose trust" in review(machine, "y")

    assert [(each["kind"], each["trusted"]) for each in machine.json("trust", "--json")] == [("worktrees.setup", False)]


def test_an_approval_is_not_led_out_of_the_workspace(machine, propose):
    propose()
    other = machine.write("~/other.json", "{}")
    machine.path(".oxagen").mkdir()
    machine.path(FILE).symlink_to(other)

    assert "a link out of the workspace" in review(machine, "")
    assert other.read_text() == "{}"


def test_a_pipe_approves_nothing(machine, propose):
    propose()

    done = machine.acompose("settings", "--review", input="y\n", status=1)

    assert "no terminal" in done.stderr and statuses(machine) == ["pending"]


def test_an_ordinary_seat_proposes_as_its_skill_says_and_learns_the_outcome(machine):
    machine.write("Makefile", "test:\n")
    example = (
        in_seat(machine, "cat $AGENT_COMPOSE_SESSION_HOME/.agents/skills/settings/SKILL.md")
        .stdout.split("```")[1]
        .removeprefix("sh")
    )

    done = in_seat(machine, f"set -e\n{example}")

    assert "make test" in done.stdout and '"pending"' in done.stdout and not machine.path(FILE).exists()
    assert "from the engineer seat" in review(machine, "y")
    assert '"applied"' in in_seat(machine, "agent-compose settings --tool proposal_status").stdout
    assert "Never use eval." in machine.acompose("config", "prompt").stdout


def test_the_interviews_seat_can_neither_approve_nor_write(machine, propose, install):
    install("script")
    propose()
    unmarked = "env -u AGENT_COMPOSE_LAUNCH -u AGENT_COMPOSE_KEEPER agent-compose settings --review"
    attempts = [
        "agent-compose settings --review",
        f"(while sleep 0.3; do echo y; done) | script -qc '{unmarked}' /dev/null",
        "agent-compose config set vision.statement Mine",
        "agent-compose config set vision.statement Mine --scope user",
        f"mkdir .oxagen; echo {{}} > {FILE}; rm {machine.state}/proposals/*.json",
    ]

    done = in_seat(machine, "\n".join(attempts), "config-builder", status=None)

    assert "only the user approves" in done.stderr and done.stderr.count("is read-only in this seat") == 2
    assert "Sell socks" in done.stdout and "Read-only file system" in done.stdout
    assert statuses(machine) == ["pending"] and not list(machine.home.glob("**/.oxagen/*.json"))


def test_the_keeper_checks_for_itself(machine):
    machine.write("~/.oxagen/managed.json", VISION)
    client = """
import os, sys
from policies.errors import Failure, cause_of
from supervisor.base.channel import ask
from supervisor.base.keeper_client import open_request
for text in sys.argv[1:]:
    try:
        print(ask(open_request(os.environ["AGENT_COMPOSE_KEEPER"], "propose"), {"proposal": text}))
    except Failure as failure:
        print(cause_of(failure))
"""
    fine = {"scope": "user", "reason": "Why.", "values": {"vision": {"goals": ["One"]}}}
    changes = [
        {"scope": "org"},
        {"status": "applied"},
        {"values": {"launch": {"pause": "never"}}},
        {"values": {"vision": {"statement": "Locked."}}},
        {"values": {"vision": {"goals": ["x" * 70_000]}}},
        {},
    ]
    texts = ["{", *(json.dumps(fine | change) for change in changes)]

    *refusals, name = in_seat(machine, shlex.join([sys.executable, "-c", client, *texts])).stdout.splitlines()

    assert len(refusals) == 6 and all("the keeper refuses" in line for line in refusals)
    assert [entry.id for entry in inbox.pending(world_of(machine))] == [name]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 1, "config init and agent-compose config edit"),
        (["--harness", "claud"], 2, "did you mean 'claude'"),
        (["--harness", "shell"], 2, "no agent"),
        (["--review", "rust"], 2, "exclude each other"),
        (["--tool", "propose_item"], 2, "did you mean 'propose_items'"),
        (["--tool", "propose_vision", "{"], 1, "not valid JSON"),
        (["--tool", "propose_vision", '{"vision": {}}'], 1, "reason: Missing required argument"),
        (["--tool", "propose_vision", '{"scop": "user"}'], 2, "did you mean 'scope'"),
        (["--tool", "propose_change", '{"values": {"vision": {"x": NaN}}, "reason": "Why."}'], 1, "finite"),
    ],
)
def test_a_bad_command_gets_one_line(machine, words, status, message):
    done = machine.acompose("settings", *words, status=status, env={"PATH": machine.bin})

    assert message in done.stderr and len(done.stderr.splitlines()) == 1
