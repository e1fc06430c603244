"""What the harness inherits."""

import json
import os
import sys

import pytest

from supervisor.base.environment import SELECTORS
from supervisor.base.installation import PACKAGES
from tests.rig import claude
from tests.rig.machine import COMMANDS


@pytest.fixture(autouse=True)
def ready(machine):
    machine.inventory()
    machine.probe("claude")
    claude.make_folders(machine)


def cold_and_warm(machine, *argv, **options):
    outputs = [machine.run(*argv, **options).stdout for _ in range(2)]
    assert [record["warm"] for record in machine.audit("launch")[-2:]] == [False, True]
    return outputs


def test_arguments_arrive_byte_for_byte(machine):
    args = ["-p", "", "a b", "$(x) 'q' \"", "line\nbreak", os.fsdecode(b"\xff\xfe"), "--", "--no-pause"]

    for output in cold_and_warm(machine, "acompose", "engineer", "claude", *args):
        assert json.loads(output)["argv"][-len(args) :] == args


def test_process_state_is_the_callers(machine):
    report = "echo $$; umask; grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; cat; echo $LC_CTYPE"
    caller = 'trap "" USR1 INT; umask 027; exec 7</dev/null; echo $$; exec "$@"'
    options = {"input": "piped\n", "env": {"LANG": None}}
    bare = machine.run("sh", "-c", caller, "-", "sh", "-c", report, **options).stdout

    for output in cold_and_warm(
        machine, "sh", "-c", caller, "-", "acompose", "engineer", "shell", "-c", report, **options
    ):
        caller_pid, harness_pid, *state = output.splitlines()
        assert caller_pid == harness_pid
        assert state == bare.splitlines()[2:]


def test_the_exit_status_is_the_harnesses(machine):
    machine.acompose("engineer", "shell", "-c", "exit 7", status=7)


IGNORING_SIGCHLD = (
    *(sys.executable, "-c"),
    "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.execvp(sys.argv[1], sys.argv[1:])",
)


def test_a_caller_that_ignores_sigchld_gets_the_sandbox_and_passes_that_on(machine):
    report = "import signal; print(signal.getsignal(signal.SIGCHLD).name)"
    machine.write(machine.bin / "claude", f"#!{sys.executable} -IS\n{report}\n", 0o755)

    outputs = cold_and_warm(machine, *IGNORING_SIGCHLD, "acompose", "engineer", "claude")

    assert outputs == ["SIG_IGN\n"] * 2
    assert [record["sandbox"]["backend"] for record in machine.audit("launch")] == ["bubblewrap"] * 2


def test_a_verb_sees_git_fail_under_a_caller_that_ignores_sigchld(machine):
    """The repository has no commit to branch from."""
    plain = machine.acompose("worktree", "create", "fix", status=1)

    assert machine.run(*IGNORING_SIGCHLD, "acompose", "worktree", "create", "fix", status=1).stderr == plain.stderr


def test_closed_standard_streams_stay_closed_and_spoil_nothing(machine):
    launch = "exec acompose engineer shell -c 'test -e /proc/$$/fd/1 || touch closed' <&- >&- 2>&-"

    cold_and_warm(machine, "sh", "-c", launch, env={"AGENT_COMPOSE_MODEL_TIER": "tiny"})

    assert machine.path("closed").exists()


def test_the_documented_variables(machine):
    given = {"AGENT_COMPOSE_MODEL_TIER": "oss", "AGENT_COMPOSE_MODEL_CLASS": "x", "AGENT_COMPOSE_NO_PAUSE": "1"}
    kept = {"AGENT_COMPOSE_TELEMETRY": "off", "AOS_NATIVE_SESSION": "ab12", "MINE": "a=b\nc"}

    env = machine.json("Engineer", "claude", env=given | kept)["env"]

    record = machine.audit("launch")[-1]
    assert not env.keys() & set(SELECTORS)
    assert (
        env.items()
        >= {
            **kept,
            "AGENT_COMPOSE_LAUNCH": "1",
            "AGENT_COMPOSE_LAUNCH_DEPTH": "0",
            "AGENT_COMPOSE_LAUNCH_ID": record["launch_id"],
            "AGENT_GIT_ATTRIBUTION_ROLE": "Engineer",
            "AGENT_COMPOSE_SESSION_BUNDLE": record["bundle"],
            "AGENT_COMPOSE_SESSION_LAYOUT": "claude",
            "AGENT_COMPOSE_SESSION_HOME": record["home"],
            "HOME": str(machine.home),
        }.items()
    )


@pytest.mark.parametrize("mode", ["auto", "landlock", "off"])
def test_a_seat_can_start_one_more_but_not_two(machine, mode):
    third = "acompose writer shell -c true"
    second = f"agent-compose whoami --json; {third}"

    done = machine.acompose(
        "--sandbox", mode, "engineer", "shell", "-c", f"acompose researcher shell -c '{second}'", status=1
    )

    parent, child = machine.audit("launch")
    assert (json.loads(done.stdout)["role"], json.loads(done.stdout)["depth"]) == ("researcher", 1)
    assert child["parent_id"] == parent["launch_id"]
    assert child["home"].startswith(f"{machine.state}/homes/") and child["home"] != parent["home"]
    assert "launch-depth refused" in done.stderr


@pytest.mark.parametrize("depth", ["-1", "one", "1.0"])
def test_a_malformed_depth_refuses(machine, depth):
    done = machine.acompose("engineer", "claude", env={"AGENT_COMPOSE_LAUNCH_DEPTH": depth}, status=1)

    assert "launch-depth refused" in done.stderr


def test_a_warm_launch_imports_only_what_is_built_in(machine):
    def imported(*argv):
        lines = machine.run(sys.executable, "-X", "importtime", *argv).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time:")}

    launch = (COMMANDS / "acompose", "engineer", "claude", "-p", "hi")
    cold = imported(*launch)
    machine.ended()  # or the launch would carry that seat's conversations itself
    warm = imported(*launch)

    extra = warm - imported("-c", "pass") - set(sys.builtin_module_names)
    compiled = {"_blake2", "_ctypes", "_json", "_socket", "fcntl", "select"}
    assert {"trio", "pydantic"} <= cold
    assert {name.partition(".")[0] for name in extra} <= {*(package.name for package in PACKAGES), *compiled}


def test_a_projects_own_modules_do_not_shadow_ours(machine):
    for name in ("supervisor", "policies", "yaml"):
        machine.write(f"{name}.py", "raise SystemExit('shadowed')")

    assert machine.json("engineer", "claude", env={"PYTHONPATH": "."})["env"]["PYTHONPATH"] == "."


def test_a_deleted_working_directory_is_one_line(machine):
    done = machine.run("sh", "-c", "mkdir gone; cd gone; rmdir ../gone; acompose engineer claude", status=1)

    assert done.stderr == "agent-compose: the working directory no longer exists; change to one that does\n"
