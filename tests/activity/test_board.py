"""`ps --watch` on a real terminal, with real children."""

from tests.rig.machine import eventually
from tests.rig.tmux import commit, dispatch

# Its prompt is a script.
OBEDIENT = '#!/bin/sh\nscript=$(cat); eval "$script"\n'
UP = "\x1b[A"


def test_the_boards_keys_attach_answer_land_and_stop(machine, latest):
    row = {"binary": "obedient", "args": ""}
    machine.write(machine.bin / "obedient", OBEDIENT, 0o755)
    machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "obedient", "resume": ["--again"], **row}]})
    machine.write("docs/agents/agent-cli.md", {"selected": "obedient", **row})
    machine.write(".oxagen/workspace.json", {"commands": {"test": [{"run": "test -e result"}]}})
    machine.inventory()
    commit(machine)
    try:
        with machine.terminal("acompose", "ps", "--watch", cwd=machine.home) as board:
            board.sees("No seat is running")
            dispatch(machine, "--no-window", name="sleeper", prompt="echo SLEEPING-$((6*7)); sleep 100")
            board.sees(r"sleeper +engineer +obedient +working")
            dispatch(machine, "--no-window", name="maker", prompt="echo '[bold]Nothing yet.'")
            board.sees(r"maker +engineer +obedient +done.*seat +\w+ sleeper")  # the cursor has stayed on its seat

            board.send("a")
            board.sees("SLEEPING-42")
            board.send("\x1d")
            board.expect("Quit")
            board.send("s")
            board.sees(r"Stop \w+ \(sleeper")
            board.send("y")
            board.sees(r"sleeper +engineer +obedient +stopped")

            board.send(UP)
            board.sees(r"seat +\w+ maker.*\[bold\]Nothing yet\.")
            board.send("r")
            board.sees("Send a message")
            board.send("touch result; git add result; git commit -qm Made; echo Made it.\r")
            latest(board, name="maker", report="Made it.", is_settled=True)
            board.sees(r"done[^\n]*1 commit +Made it\.")

            board.send("l")
            board.sees("Press Enter to go back")
            assert machine.path("result").exists(), board.screen
            board.send("\r")
            board.expect("Quit")
            board.send("q")
            eventually(lambda: not board.isalive())
            assert board.exitstatus == 0
    finally:
        machine.acompose("stop", "--all", status=None)
