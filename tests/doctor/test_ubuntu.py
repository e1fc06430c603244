"""Stock Ubuntu 24.04, where AppArmor keeps bubblewrap from running. Its files and programs are stand-ins."""

import pexpect
import pytest

from tests.rig.other_machines import stock_ubuntu


@pytest.fixture
def profiles(machine):
    machine.inventory()
    return stock_ubuntu(machine)


def launched(machine):
    machine.acompose("engineer", "shell", "-c", "true")
    machine.ended()
    record = machine.audit("launch")[-1]
    return record["sandbox"]["backend"], record["warm"]


def step(machine):
    (finding,) = (
        each for each in machine.json("doctor", "--json", status=None)["findings"] if each["check"] == "sandbox"
    )
    return finding["remedy"].partition("for every user: ")[2]


def test_init_offers_the_step_and_runs_it_only_when_told_to(machine, profiles):
    assert "sudo apparmor_parser -r /etc/apparmor.d/bwrap" in machine.acompose("init", "--yes").stdout
    assert launched(machine)[0] == "landlock" and not list(profiles.iterdir())

    with machine.terminal(machine.bin / "acompose", "init") as terminal:
        terminal.expect_exact("Run that now?")
        terminal.sendline("y")
        terminal.expect_exact("Sandbox: bubblewrap")
        while terminal.expect([pexpect.EOF, r"\? \[[yYnN/]+\]: "]):
            terminal.sendline("n")

    assert launched(machine)[0] == "bubblewrap"


def test_doctors_step_loads_a_profile_that_is_there_and_leaves_it_as_it_is(machine, profiles):
    own = machine.write(profiles / "bwrap-userns-restrict", "profile bwrap /usr/bin/bwrap { allow userns, }")

    machine.run("sh", "-c", step(machine))

    assert launched(machine)[0] == "bubblewrap" and list(profiles.iterdir()) == [own]


def test_launches_are_warm_until_the_restriction_is_lifted(machine, profiles):
    assert [launched(machine) for _ in range(3)][-1] == ("landlock", True)

    machine.write(profiles.with_name("kernel") / "apparmor_restrict_unprivileged_userns", "0\n")

    assert launched(machine)[0] == "bubblewrap"
