import json
import re
import shlex

import pytest

from harness_adapters import adapter_for
from tests.rig.harnesses import AGENTS
from tests.rig.machine import COMMANDS
from tests.rig.ordinary import each_account


def problems(machine, status, **options):
    report = json.loads(machine.acompose("doctor", "--json", status=status, **options).stdout)
    found = [each for each in report["findings"] if each["status"] != "ok"]
    assert report["ok"] == (status == 0)
    assert all(each["remedy"] for each in found)
    return found


@pytest.fixture
def healthy(machine, install):
    install("claude")
    machine.inventory(s=machine.marker("s"))


def test_a_healthy_machine_has_no_finding_and_nothing_is_started_or_made(machine, healthy):
    shown = machine.acompose("doctor").stdout

    assert {line.split()[0] for line in shown.splitlines()} == {"ok"}
    assert f"claude {adapter_for('claude').tested_version} at {machine.bin}/claude" in shown
    assert not machine.started()
    assert not machine.state.exists()


def test_a_new_machine_is_sent_to_init(machine):
    done = machine.acompose("doctor", status=1)

    assert "fix: run `agent-compose init`" in done.stdout
    assert "no harness is on PATH" in done.stdout


@pytest.mark.parametrize(
    ("files", "check", "status"),
    [
        ({"~/.agent-compose": ""}, "state", 1),
        ({"~/.agent-compose/agent-compose.yaml": "sorces: []"}, "host config", 0),
        ({"~/.agent-compose/agent-compose.yaml": "person_policy: external-only\nsorces: []"}, "roster", 1),
        ({"~/.agent-compose/agent-compose.yaml": "person_source: gone"}, "roster", 1),
        ({"~/.oxagen/user.json": "{"}, "policy", 1),
        (
            {"~/.mcporter/mcporter.json": {"mcpServers": {"s": {"command": "sh", "x-aos": {"roles": ["x"]}}}}},
            "inventory",
            1,
        ),
        ({"~/.agent-compose/audit": ""}, "audit log", 0),
        (
            {"~/.agent-compose/audit": "", "~/.oxagen/user.json": {"launch": {"steps": {"audit": "refuse"}}}},
            "audit log",
            1,
        ),
    ],
)
def test_it_exits_as_a_launch_would(machine, files, check, status):
    machine.inventory()
    machine.probe("claude")
    for path, content in files.items():
        machine.write(path, content)

    found = problems(machine, status)

    assert (check, "fail" if status else "warn") in {(each["check"], each["status"]) for each in found}
    machine.acompose("engineer", "claude", status=status)


def test_servers_that_would_not_work_are_warnings(machine, healthy):
    machine.inventory(
        gone={"command": "no-such-server --token hunter2"},
        keyless={"command": "sh", "env": {"K": "${UNSET_KEY}"}},
        nowhere={"url": "https://${UNSET_HOST}/mcp"},
        lost={"command": "sh", "cwd": "missing"},
    ).chmod(0o644)

    text = json.dumps(problems(machine, 0))

    for expected in ("no-such-server was not found", "$UNSET_KEY", "$UNSET_HOST", "lost: its cwd", "chmod 600"):
        assert expected in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("script", "expected"),
    [("echo 100.0.1", "newer than the tested"), ("echo v0.0.1", "older than the tested"), ("exit 3", "exit status 3")],
)
def test_an_untested_or_broken_harness_is_a_warning(machine, script, expected):
    machine.inventory()
    machine.write(machine.bin / "codex", f"#!/bin/sh\n{script}\n", 0o755)

    (finding,) = problems(machine, 0)

    assert expected in finding["detail"]


def test_bytecode_that_cannot_be_cached_is_a_warning(machine, healthy):
    (finding,) = problems(machine, 0, env={"PYTHONPYCACHEPREFIX": machine.write("~/a-file", "")})

    assert "compileall" in finding["remedy"]


def sandbox_findings(machine, status=0, **options):
    report = json.loads(machine.acompose("doctor", "--json", status=status, **options).stdout)
    return [each for each in report["findings"] if each["check"] == "sandbox"]


@each_account
def test_the_sandbox_is_tried_from_the_home_too_and_leaves_nothing(machine):
    machine.inventory()

    (finding,) = sandbox_findings(machine, cwd=machine.home)

    assert (finding["status"], finding["detail"].partition(":")[0]) == ("ok", "bubblewrap")
    assert not list((machine.root / "tmp").iterdir())


def test_it_says_what_an_older_kernel_does_not_enforce_and_how_to_get_it(machine):
    machine.inventory()

    (finding,) = sandbox_findings(machine, env={"AGENT_COMPOSE_LANDLOCK_ABI": 5})

    assert finding["status"] == "warn"
    assert "signals and abstract sockets" in finding["detail"] and "Linux 6.12" in finding["remedy"]


def test_under_landlock_it_names_the_gaps_and_those_of_a_harnesss_own_sandbox(machine):
    machine.inventory()
    machine.probe("codex")
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "landlock"}}})

    chosen, own = sandbox_findings(machine)

    assert (chosen["status"], own["status"]) == ("ok", "warn")
    assert chosen["detail"].startswith("landlock") and "hooks and config" in chosen["detail"]
    assert own["detail"].startswith("codex's commands can write .git")
    assert sandbox_findings(machine, 1, env={"AGENT_COMPOSE_LANDLOCK_ABI": 0})[0]["status"] == "fail"


def test_a_rule_that_the_back_end_cannot_enforce_fails(machine):
    machine.inventory()
    machine.write("~/.oxagen/user.json", {"launch": {"sandbox": {"mode": "landlock", "network": {"allow": []}}}})

    (finding,) = sandbox_findings(machine, 1)

    assert "cannot enforce network.allow" in finding["detail"]


def test_a_trial_seat_that_leaves_no_exit_record_fails(machine):
    """`doctor` starts its trial through the `acompose` beside it. Here that loses what the keeper wrote."""
    machine.inventory()
    doctor = machine.write("~/other/agent-compose", (COMMANDS / "agent-compose").read_bytes(), 0o755)
    log, record = "$HOME/.agent-compose/audit/*.jsonl", shlex.quote('"event": *"exit"')
    lose = f'until grep -q {record} {log}; do sleep 0.05; done; for f in {log}; do echo "$(head -1 $f)" > $f; done'
    machine.write("~/other/acompose", f'#!/bin/sh\n{COMMANDS}/acompose "$@"\n{lose}\n', 0o755)

    shown = machine.run(doctor, "doctor", status=1).stdout

    assert re.search(r"fail +sandbox +a trial seat left no exit record", shown)


def verified(machine, status):
    """In the home, where only the harnesses are tried."""
    report = machine.json("doctor", "--verify", "--json", status=status, timeout=300, cwd=machine.home)
    return [(each["status"], each["detail"]) for each in report["findings"] if each["check"] == "verify"]


@pytest.mark.harness
def test_verify_proves_scope_and_context_on_each_harness(machine, install):
    install(*AGENTS)
    machine.inventory(s=machine.marker("s"))

    found = verified(machine, None)

    assert [status for status, _ in found] == ["ok"] * len(AGENTS), found
    assert not machine.started() and not machine.state.exists()


@pytest.mark.harness
def test_verify_catches_a_harness_that_ignores_its_flags(machine, install):
    install("codex")
    real = (machine.bin / "codex").resolve()
    (machine.bin / "codex").unlink()
    machine.write(machine.bin / "codex", f"#!/bin/sh\nrm $CODEX_HOME/AGENTS.md; exec {real} exec hi\n", 0o755)
    machine.inventory()

    [(status, detail)] = verified(machine, 1)

    assert status == "fail"
    assert "the role's instructions did not arrive" in detail and "the role's server did not start" in detail
