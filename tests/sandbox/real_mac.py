"""Everyday work under the real Seatbelt. Only the workflow's macOS job names this file, so pytest skips nothing."""

import pytest

from tests.rig.harnesses import AGENTS
from tests.rig.mock_model import replying_only_when
from tests.sandbox.probes import python, set_rules

WORK = {
    "mktemp": 'echo x > "$(mktemp)" && touch "$(mktemp -d)/file"',
    "here-documents": "for shell in /bin/sh /bin/zsh; do $shell -c 'cat <<END\nx\nEND' || exit; done",
    "git": "touch file && /usr/bin/git add file && /usr/bin/git commit -qm Work 2> said && ! test -s said",
    "python3": "/usr/bin/python3 -c 'import multiprocessing, ssl; multiprocessing.Lock()'",
    "clang": "echo 'int main(void) { return 0; }' > a.c && /usr/bin/clang a.c && ./a.out",
    "swift": "echo 'import Foundation' > a.swift && /usr/bin/swiftc a.swift && ./a",
    "a terminal": python("import os; os.write(os.openpty()[1], b'x')"),
    "a socket": python("import os, socket; socket.socket(socket.AF_UNIX).bind(os.environ['TMPDIR'] + '/socket')"),
    "a request": "acompose ask aws --why test",
}


@pytest.mark.parametrize("work", WORK)
def test_everyday_work(machine, work):
    machine.acompose("engineer", "shell", "-c", WORK[work])

    assert machine.ended()["exit_code"] == 0


def test_undo(machine):
    machine.write("notes", "mine")
    machine.acompose("engineer", "shell", "-c", "rm notes")
    machine.ended()

    machine.acompose("undo", "--yes")

    assert machine.read("notes") == "mine"


def test_a_login_in_the_keychain_can_be_renewed(machine):
    file = machine.write("~/Library/Keychains/.keep", "").with_name("test.keychain-db")
    machine.run("security", "create-keychain", "-p", "test", file)
    renew = f"security add-generic-password -U -A -a test -s test -w renewed {file}"
    try:
        machine.acompose("--allow", "keyring", "engineer", "shell", "-c", renew)

        assert machine.run("security", "find-generic-password", "-s", "test", "-w", file).stdout == "renewed\n"
    finally:
        machine.run("security", "delete-keychain", file)


@pytest.mark.harness
@pytest.mark.parametrize("is_limited", [False, True])
@pytest.mark.parametrize("name", AGENTS)
def test_a_harness_runs_a_confined_command_and_gets_its_server(machine, model, name, rig, is_limited):
    if is_limited:
        set_rules(machine, network={"allow": [model.url.removeprefix("http://")]})
    machine.inventory(marker=machine.marker("marker"))
    model.script.append(rig.shell_call(f"touch inside {machine.home}/outside"))

    with replying_only_when(model, machine.started):
        machine.acompose("engineer", name, *rig.UNCONFINED, *rig.headless("hi"))

    assert machine.audit("launch")[-1]["sandbox"]["backend"] == "seatbelt"
    assert machine.path("inside").exists() and not machine.path("~/outside").exists()
