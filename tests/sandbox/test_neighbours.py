"""Which checkouts outside its workspace a seat can read."""

from tests.rig.tmux import commit
from tests.sandbox.probes import succeeding


def test_a_worktrees_seat_reads_the_main_checkout_and_childrens_worktrees(machine):
    machine.write(".oxagen/workspace.json", {"worktrees": {"link": ["data"]}})
    machine.write("README.md", "Hello\n")
    commit(machine)
    machine.write("data/big", "linked")
    for name in ("one", "two"):
        machine.acompose("worktree", "create", name)
    machine.run("git", "worktree", "add", "--quiet", machine.path("~/elsewhere"))
    listed = machine.run("git", "worktree", "list").stdout.strip()
    probes = {
        "list": f'test "$(git worktree list)" = "{listed}"',
        "linked": "grep linked data/big",
        "sibling": "cat ../project-two/README.md && git -C ../project-two log",
        "write": "touch ../project-two/new || touch ../project/new || touch data/new",
        "elsewhere": "cat ../elsewhere/README.md",
    }

    assert succeeding(machine, probes, cwd=machine.path("~/project-one")) == {"list", "linked", "sibling"}


def test_a_role_reads_the_repositories_that_it_is_given_and_cannot_give_itself_more(machine):
    machine.write("~/.agent-compose/agent-compose.yaml", "operating_context:\n  - acme/context\n")
    roles = """
        repositories { repository gear path="acme/gear"; repository pay path="acme/pay"; }
        roles { role engineer { use-repository gear; }; role writer { use-repository pay; }; }
    """
    context = machine.write("~/projects/acme/context/.agents/roles.kdl", roles).parents[1]
    for name in ("gear", "pay"):
        machine.write(f"~/projects/acme/{name}/README.md", "")
    probes = {
        "given": "cat ../gear/README.md",
        "write": "touch ../gear/new",
        "another role's": "cat ../pay/README.md",
        "more": "echo >>.agents/roles.kdl || mv .agents old",
    }

    assert succeeding(machine, probes, cwd=context) == {"given"}
