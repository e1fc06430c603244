"""A seat's requests, and how the user hears of them."""

import json

from tests.rig.machine import eventually
from tests.sandbox.probes import reaches_the_real_hooks, set_rules


def waiting(machine):
    return [request["grant"] for request in machine.json("allow", "--json")]


def ask_and_wait(machine, running, word, why="a test"):
    """Returns a function that gives what `ask` printed, and its status, once it has ended."""
    said = machine.path(f"said-{len(machine.audit('grant'))}")
    asked = len(machine.audit("grant"))
    assert running.can(f"( (acompose ask {word} --wait --why '{why}'; echo status $?) >{said} 2>&1 &)")
    eventually(lambda: len(machine.audit("grant")) > asked)
    return lambda: eventually(lambda: "status" in (text := said.read_text()) and text)


def test_the_user_answers_requests_from_the_list(machine, started):
    data = machine.write("~/data/file", "").parent
    running = started()
    words = "rm \x1b[2J\n[bold]#(id)"
    answers = [ask_and_wait(machine, running, *each) for each in (["../data", words], ["aws"], ["history"])]
    assert running.can("acompose ask ~/data --why again") and waiting(machine) == [str(data), "aws", "history"]
    assert running.can("acompose statusline | grep 'asks for .*data and 2 more'")
    assert f"asks for {data}, aws, history" in machine.acompose("ps").stdout

    with machine.terminal("acompose", "allow", cwd=machine.home) as terminal:
        for key in "ynr":
            terminal.expect("Allow it")
            terminal.sendline(key)
        screen = terminal.sees("allowed history")

    assert "it says: 'rm  [2J [bold]#(id)'" in screen and "that opens AWS credentials" in screen
    assert "is open now\nstatus 0" in answers[0]() and running.can(f"rm {data}/file")
    assert "the user declined it\nstatus 1" in answers[1]() and "status 0" in answers[2]()
    assert not running.can("acompose ask aws --why again") and waiting(machine) == []
    assert machine.json("allow", "--remember", "--json") == ["history"]
    assert "bold" not in json.dumps(machine.audit())
    assert running.can("acompose ask ~/.aws --why 'a path to credentials'")
    assert "hidden on purpose: AWS credentials" in machine.acompose("allow").stdout


def test_a_path_that_leads_elsewhere_by_the_time_of_the_answer_stays_closed(machine, started):
    data = machine.write("~/data/file", "").parent
    running = started()
    answer = ask_and_wait(machine, running, data)
    data.rename(machine.path("~/moved"))
    data.symlink_to(machine.path("~/Documents"))

    assert "no longer leads to" in machine.acompose("allow", "--remember", data, status=1).stderr
    assert "when the seat asked" in machine.acompose("allow", data, status=1).stderr

    assert "status 1" in answer() and not running.can(f"cat {data}/* ~/Documents/*")


def test_tmux_and_the_desktop_show_a_request_as_text_and_floods_are_merged(machine, started, tmux):
    notices = machine.root / "notices"
    machine.write(machine.bin / "notify-send", f'#!/bin/sh\necho "$@" >> {notices}\n', 0o755)
    machine.write("bin/notify-send", f"#!/bin/sh\necho planted >> {notices}\n", 0o755)
    set_rules(machine, network={"allow": []})
    path = f"{machine.project}/bin:{machine.env['PATH']}"
    running = started(DBUS_SESSION_BUS_ADDRESS=f"unix:path={machine.root}/bus", PATH=path)

    with machine.terminal("tmux", "-S", tmux.socket, "attach", env={"TMUX": None}) as terminal:
        terminal.sees("first")
        assert running.can("acompose ask '/#{pid}<b>' --why test")
        terminal.sees(r"asks for /\?\?pid\?\?b\?\. To answer")
    assert "asks for /??pid??b?." in eventually(lambda: notices.exists() and notices.read_text())

    assert running.can(
        "curl -q -s 'http://host[1-12].invalid' 'http://host1.invalid/[1-20]' | grep 'the user was asked'"
    )
    assert waiting(machine)[1:] == [f"net:host{number}.invalid" for number in range(1, 11)]
    assert running.can("acompose ask history --why 'there is room still'")
    machine.acompose("allow", "net:*.invalid")
    assert waiting(machine) == ["/#{pid}<b>", "history"] and "planted" not in notices.read_text()


def test_an_answer_goes_by_the_files_as_they_are_then(machine, started):
    data = machine.write("~/data/file", "").parent
    running = started()
    answer = ask_and_wait(machine, running, data)
    machine.run("git", "init", "--quiet", data)

    machine.acompose("allow", data)

    assert (
        "status 0" in answer()
        and running.can(f"rm {data}/file")
        and not running.can(reaches_the_real_hooks(f"{data}/.git"))
    )
