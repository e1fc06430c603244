"""Wrappers named after a harness reach the real one exactly once."""

import json
import shlex

import pytest

from tests.rig.provider import REQUEST, refresh, with_provider


@pytest.fixture
def wrap(machine):
    """Puts a script named `claude` first on PATH. CALL in it stands for the refresh."""
    with_provider(machine)
    machine.inventory()
    machine.probe("claude")
    call = shlex.join(["agent-compose", *map(str, refresh(machine, "claude"))])
    machine.write(machine.bin / "hidden", f'#!/bin/sh\nexec {call} "$@"\n', 0o755)

    def add(script):
        directory = machine.root / f"wrappers-{len(machine.env['PATH'])}"
        text = script if script.startswith("#!") else f"#!/bin/sh\n{script.replace('CALL', call)}\n"
        machine.write(directory / "claude", text, 0o755)
        machine.env["PATH"] = f"{directory}:{machine.env['PATH']}"

    return add


WRAPPERS = {
    "exec": ['exec CALL "$@"'],
    "no exec": ['CALL "$@"; true'],
    "stacked": ['exec CALL "$@"', 'CALL "$@"; true'],
    "hidden call": ['exec hidden "$@"'],
    "hidden and stacked, no exec": ['hidden "$@"; true', 'hidden "$@"; true'],
}


@pytest.mark.parametrize("scripts", WRAPPERS.values(), ids=WRAPPERS)
def test_the_real_program_runs_once_with_path_unchanged(machine, wrap, scripts):
    for script in scripts:
        wrap(script)

    for _ in ("cold", "warm"):
        seen = json.loads(machine.run("claude", "a b").stdout)
        assert (seen["argv"], seen["env"]["PATH"]) == (["a b"], machine.env["PATH"])
    assert len(machine.audit("launch")) == 2


@pytest.mark.parametrize(
    "script",
    [
        'exec CALL --extra "$@"',
        f'PROGRAM=agent-compose\n"$PROGRAM" compose {REQUEST} --layout claude -- claude --extra "$@"; true',
        '[ -z "$AGENT_COMPOSE_LAUNCH" ] || PATH=${PATH#*:} exec claude --extra "$@"\nexec CALL "$@"',
    ],
)
def test_a_wrappers_own_arguments_are_added_once(machine, wrap, script):
    wrap(script)

    assert json.loads(machine.run("claude", "hi").stdout)["argv"] == ["--extra", "hi"]


@pytest.mark.parametrize("script", ['exec CALL "$@"', 'hidden "$@"; exit $?', 'hidden more "$@"; exit $?'])
def test_with_no_real_program_the_error_says_so(machine, wrap, script):
    wrap(script)
    (machine.bin / "claude").unlink()

    assert "only a wrapper that calls agent-compose" in machine.run("claude", status=1).stderr


@pytest.mark.parametrize("script", ['exec CALL "$@"', 'exec hidden "$@"', 'exec acompose writer claude "$@"'])
def test_a_role_launch_that_finds_a_wrapper(machine, wrap, script):
    wrap(script)

    assert machine.json("engineer", "claude")["env"]["AGENT_GIT_ATTRIBUTION_ROLE"] == "engineer"
    assert len(machine.audit("launch")) == 1


@pytest.mark.parametrize("inner", ["inner", ""])
def test_a_call_from_inside_the_real_program(machine, wrap, inner):
    real = f'#!/bin/sh\necho "ran $*"\n[ -n "$INSIDE" ] || INSIDE=1 claude {inner}\n'
    machine.write(machine.bin / "claude", real, 0o755)
    wrap('exec CALL "$@"')

    assert machine.run("claude").stdout == f"ran \nran {inner}\n"
    assert len(machine.audit("launch")) == 1


@pytest.mark.parametrize("kind", ["--role", "--request"])
def test_a_shim_launches_and_passes_upkeep_straight_through(machine, wrap, kind):
    wrap(machine.acompose("shim", "claude", kind, "engineer" if kind == "--role" else machine.path(REQUEST)).stdout)

    version = json.loads(machine.run("claude", "--version").stdout)
    assert (version["argv"], machine.audit()) == (["--version"], [])
    assert "AGENT_COMPOSE_LAUNCH" not in version["env"]

    for _ in range(3):
        seen = json.loads(machine.run("claude", "-p", "hi").stdout)
        assert (seen["argv"][-2:], seen["env"]["AGENT_GIT_ATTRIBUTION_ROLE"]) == (["-p", "hi"], "engineer")
    assert [record["warm"] for record in machine.audit("launch")][::2] == [False, True]

    assert json.loads(machine.run("claude", "hi", env={"AGENT_COMPOSE_LAUNCH": "1"}).stdout)["argv"] == ["hi"]
