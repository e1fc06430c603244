import shutil
import sys

import pytest

from policies.errors import BadInput
from supervisor.base.proof import still_true
from supervisor.config.files import config_files
from supervisor.config.policy import launch_policy
from supervisor.config.trust import approve, is_trusted, trust_requests

FILE = ".oxagen/workspace.json"
NARROW = {"launch": {"sandbox": {"hide": [".env"]}}}
WIDE = {"launch": {"sandbox": {"allow": ["ssh"]}}, "worktrees": {"setup": [{"run": "make"}]}}


def trust(world):
    found = config_files(world)
    approve(world, found, trust_requests(world, found))


def sandbox(world):
    return launch_policy(world).rules.sandbox


def test_with_no_files_no_schema_is_built_and_nothing_is_written(machine):
    script = """
import sys
from supervisor.base.proof import paths_in
from supervisor.config.context import workspace_context
from supervisor.config.policy import launch_policy
from supervisor.storage.recorder import Recorder
world = Recorder.of_caller()
rules = launch_policy(world).rules
assert workspace_context(world, None, [], []) == "" and rules.pause == "changed"
assert not any(type(each).__pydantic_complete__ for each in (rules, rules.mcp, rules.sandbox))
assert "policies.config.schema" not in sys.modules
proof = world.seal()
print(len(paths_in(proof)) + len(proof["missing"]) + len(proof["facts"]))
"""
    assert int(machine.run(sys.executable, "-c", script).stdout) <= 5
    assert not machine.state.exists()


def test_the_first_plan_stays_true_until_the_checkout_is_trusted(machine, world):
    machine.write(FILE, WIDE)
    first = world()
    assert sandbox(first).allow == ()
    proof = first.seal()
    assert still_true(proof, first.env)

    machine.acompose("trust", "--yes")

    assert not still_true(proof, first.env)
    assert sandbox(world()).allow == ("ssh",)


def test_trust_ends_when_the_content_changes_but_not_when_other_keys_do(machine, world):
    machine.write(FILE, WIDE)
    assert not is_trusted(world(), "worktrees.setup", ["make"])
    trust(world())

    machine.write(FILE, {**WIDE, "vision": {"statement": "new"}})
    assert sandbox(world()).allow == ("ssh",) and is_trusted(world(), "worktrees.setup", ["make"])

    machine.write(FILE, {"launch": {"sandbox": {"allow": ["ssh", "aws"]}}})
    assert sandbox(world()).allow == () and not is_trusted(world(), "worktrees.setup", ["make; curl"])


@pytest.mark.parametrize("way", ["emptied", "deleted", "hidden by a nearer file", "hidden by a nested repository"])
def test_a_limit_outlives_its_file_until_trust(machine, world, way):
    machine.write(FILE, NARROW)
    machine.write("sub/file", "")
    launch_policy(world())
    if way == "emptied":
        machine.write(FILE, {})
    elif way == "deleted":
        shutil.rmtree(machine.path(".oxagen"))
    else:
        machine.write(f"sub/{FILE}", {})
        if "repository" in way:
            machine.run("git", "init", "-q", "sub")

    held = launch_policy(world("sub"))
    assert held.rules.sandbox.hide == (".env",) and "sandbox.hide" in held.notices[0]

    trust(world("sub"))
    assert sandbox(world("sub")).hide == ()
    assert sandbox(world()).hide == ((".env",) if "hidden" in way else ())


def test_an_unreadable_checkout_file_keeps_its_last_good_section(machine, world):
    machine.write(FILE, {"launch": {"sandbox": {"hide": [".env"], "allow": ["gh"]}}})
    trust(world())
    machine.write(FILE, '{"launch": ')

    policy = launch_policy(world())

    assert (policy.rules.sandbox.hide, policy.rules.sandbox.allow) == ((".env",), ("gh",))
    assert "last good launch section" in policy.notices[0]


@pytest.mark.parametrize("path", ["~/.oxagen/managed.json", "~/.oxagen/user.json", "~/.agent-compose/trust.json"])
def test_an_unreadable_personal_file_refuses(machine, world, path):
    machine.write(path, "{\n oops")

    with pytest.raises(BadInput, match=path.removeprefix("~")):
        launch_policy(world())


def test_a_linked_worktree_shares_trust_for_equal_content_only(machine, world, worktree):
    machine.write(FILE, WIDE)
    machine.write("docs/agents/agent-cli.md", "binary: mine\n")
    tree = worktree()
    assert sandbox(world(tree)).allow == ()
    trust(world())

    assert sandbox(world(tree)).allow == ("ssh",)
    assert is_trusted(world(tree), "worktrees.setup", ["make"]) and is_trusted(
        world(tree), "agent-cli", "binary: mine\n"
    )
    assert not is_trusted(world(tree), "agent-cli", "binary: theirs\n")

    machine.write(tree / FILE, {"launch": {"sandbox": {"allow": ["aws"]}}})
    assert sandbox(world(tree)).allow == ()


def test_a_new_worktree_starts_from_the_main_checkouts_limits(machine, world, worktree):
    machine.write(FILE, {})
    tree = worktree()
    machine.write(FILE, NARROW)
    launch_policy(world())

    assert sandbox(world(tree)).hide == (".env",)

    trust(world(tree))
    assert (sandbox(world(tree)).hide, sandbox(world()).hide) == ((), (".env",))


def test_neither_a_copy_nor_a_forged_worktree_shares_trust(machine, world, worktree):
    machine.write(FILE, WIDE)
    tree = worktree()
    trust(world())

    for original in (machine.project, tree):
        copy = shutil.copytree(original, machine.root / f"copy-of-{original.name}")

        assert sandbox(world(copy)).allow == () and not is_trusted(world(copy), "worktrees.setup", ["make"])


def test_the_users_own_setup_commands_need_no_trust(machine, world):
    machine.write("~/.oxagen/user.json", WIDE)

    assert is_trusted(world(), "worktrees.setup", ["make"]) and sandbox(world()).allow == ("ssh",)


def test_trust_shows_the_content_asks_and_can_be_withdrawn(machine, world):
    machine.write(FILE, {**WIDE, "worktrees": {"setup": [{"run": "make\x1b[2K"}]}})
    unasked = machine.acompose("trust", status=1)
    assert 'sandbox.allow = ["ssh"]' in unasked.stdout and "\x1b" not in unasked.stdout and "--yes" in unasked.stderr

    for answer, allowed in (("n", ()), ("y", ("ssh",))):
        with machine.terminal("acompose", "trust") as terminal:
            terminal.expect("Trust this content")
            terminal.sendline(answer)
            terminal.expect("(?i)trusted")
        assert sandbox(world()).allow == allowed

    assert [each["trusted"] for each in machine.json("trust", "--revoke", "--json")] == [False, False]
    assert sandbox(world()).allow == ()


def test_a_worktree_that_says_what_its_main_checkout_does_makes_no_plan_cold(machine, world, worktree):
    machine.write(FILE, WIDE)
    tree = worktree()
    trust(world())
    ledger = machine.read("~/.agent-compose/trust.json")

    assert sandbox(world(tree)).allow == ("ssh",)
    assert machine.read("~/.agent-compose/trust.json") == ledger

    machine.acompose("trust", "--revoke")
    assert sandbox(world(tree)).allow == ()
