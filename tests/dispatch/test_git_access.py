"""A child's git reaches no more than its parent's."""

import json

from tests.rig.git_servers import GitServers

CHILD = "#!/bin/sh\ngit push origin HEAD:topic; git push -f origin HEAD:theirs; git fetch later\n"
PARENT = "echo ready-$((6*7)); read go; echo Work | acompose dispatch --name=task --prompt-file=- --json >child.json"


def test_a_child_gets_no_remote_that_its_parent_lacks(machine, tmux):
    machine.write(machine.bin / "claude", CHILD, 0o755)
    machine.inventory()
    machine.acompose("agent", "select", "claude")
    with GitServers(machine) as servers:
        for name in ("app", "later"):
            servers.create(name)
        servers.git("branch", "theirs", "main")
        machine.run("git", "remote", "add", "origin", servers.url("ssh"))

        flags = ("--no-pause", "--allow=force-push", "--allow=claude")
        with machine.terminal("acompose", *flags, "engineer", "shell", "-c", PARENT) as tty:
            tty.expect("ready-42")
            machine.run("git", "remote", "add", "later", servers.url("ssh", "later"))
            tty.sendline()
            tty.read()
        (child,) = json.loads(machine.read("child.json"))
        screen = tmux.finish(child)

        assert servers.git("rev-parse", "topic") == machine.run("git", "rev-parse", "task").stdout.strip(), screen
        assert "a child cannot force" in screen and servers.git("rev-parse", "theirs") == servers.git(
            "rev-parse", "main"
        )
        assert f"does not log in to ssh://forge{servers.root}/later: the parent seat does not reach it" in screen
