import pytest

from tests.rig.machine import eventually


@pytest.mark.empty_home
def test_the_line_at_exit_leaves_the_shells_prompt_last(machine, tmux):
    machine.write("draft", "only here")
    shell = ("env", "PS1=ready>", "bash", "--norc")
    pane = tmux("new-session", "-dP", "-x", "50", "-y", "10", "-c", machine.project, *shell).strip()

    def screen():
        return tmux("capture-pane", "-p", "-S", "-", "-t", pane).rstrip()

    tmux("send-keys", "-t", pane, "seq 20; acompose --no-pause engineer shell -c 'rm draft'", "Enter")
    eventually(lambda: machine.audit("exit"))
    tmux("send-keys", "-t", pane, "typed")

    *above, last = eventually(lambda: "typed" in (shown := screen()) and shown).splitlines()
    assert last == "ready>typed"
    short = machine.ended()["launch_id"][:8]
    line = f"seat {short} deleted what git does not have (draft); see acompose changes {short} or acompose undo {short}"
    assert line.replace(" ", "") in "".join(above).replace(" ", "")
