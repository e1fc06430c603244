"""`wait`, `logs`, `attach`, `send`, `stop` and the queue, on a machine with no tmux."""

import json
import os
import shutil
import signal

import psutil
import pytest

from supervisor.base.seat_record import ChangedRecord
from supervisor.dispatch import child_output
from supervisor.dispatch.child_output import OutputReader, OutputWriter, PlainText
from tests.audit.ledger import valid
from tests.rig.machine import eventually
from tests.rig.tmux import dispatch

# Its prompt is a script, so that each test says what its children do.
OBEDIENT = '#!/bin/sh\nscript=$(cat); eval "$script"\n'
HOLD = 'echo holding; until test -e "go"; do sleep 0.05; done'


@pytest.fixture
def machine(machine):
    for name in ("first", "second", "claude"):
        machine.write(machine.bin / name, OBEDIENT, 0o755)
    rows = [
        {"name": "first", "binary": "first", "args": "own", "resume": ["--again"]},
        {"name": "second", "binary": "second", "args": ""},
        {"name": "claude", "binary": "claude", "args": "-p"},
    ]
    machine.write("~/.agent-compose/agents-seed.md", {"agents": rows})
    machine.write("docs/agents/agent-cli.md", {"selected": "first", "binary": "first", "args": "own"})
    machine.inventory()
    without_tmux = machine.root / "programs"
    without_tmux.mkdir()
    for name in ("git", "sh", "cat", "sleep", "bwrap", "true", "touch", "setsid", "stty", "head", "od", "grep"):
        (without_tmux / name).symlink_to(shutil.which(name))
    machine.env["PATH"] = f"{machine.bin}:{without_tmux}"
    yield machine
    machine.acompose("stop", "--all", status=None)


def states(machine, *names):
    return {each["name"]: each["state"] for each in machine.json("wait", *names, "--timeout=0", "--json", status=None)}


def has_printed(machine, name, text):
    """Wait for it in the file, since asking `logs` again and again would be slow."""
    child_id = [each for each in machine.audit("dispatch") if each["name"] == name and "child_id" not in each][-1]
    return eventually(lambda: text in machine.read(machine.state / "children" / child_id["launch_id"] / "output"))


def test_a_script_runs_attempts_of_two_agents_and_gets_each_outcome(repository):
    machine = repository
    task = """
        printf '\\033]0;t\\007\\033[31mbusy\\r%s\\033[0m\\n' "$AGENT_COMPOSE_CHILD of $AGENT_COMPOSE_CHILD_GROUP"
        printf '[%s]' "$@"; git commit -q --allow-empty -m Work; case $0 in *second) exit 3; esac"""
    words = ("dispatch", "--name=try", "--prompt-file=-", "--agent=first", "--agent=second", "--wait", "--json")

    first, second = machine.json(*words, "--", "--wait", "a b", input=task, status=1, start_new_session=True)

    assert (first["state"], first["role"], first["window"]) == ("done", "engineer", None)
    assert first["report"] == "try-first of try\n[own][--wait][a b]"
    assert (second["name"], second["state"], second["exit_code"]) == ("try-second", "failed", 3)
    assert machine.run("git", "log", "-1", "--format=%s", "try-first").stdout == "Work\n"
    for event in ("dispatch", "launch", "exit"):
        assert {valid(each)["launch_id"] for each in machine.audit(event)} == {first["id"], second["id"]}
    assert "try-first" in machine.acompose("audit", "show", first["id"]).stdout
    assert machine.acompose("logs", second["id"][:6]).stdout == "try-second of try\n[--wait][a b]\n"
    assert machine.acompose("wait", "try-first").stdout.startswith("try-first: done\n  try-first of try\n")
    assert "name one of try-first, try-second" in machine.acompose("logs", "try", status=2).stderr
    assert "did you mean 'try-first'" in machine.acompose("wait", "try-frist", status=1).stderr
    assert "give second's row `resume`" in machine.acompose("send", "try-second", "More", status=1).stderr


def test_a_child_gets_a_grant_within_the_locks_and_its_parents_reach(repository):
    machine = repository
    machine.write("~/data/fact", "granted")
    machine.write("task.md", "cat ~/data/fact")
    words = ("dispatch", "--prompt-file=task.md", "--wait", "--allow=read:../data")

    assert machine.json(*words, "--name=given", "--json")[0]["report"] == "granted"

    script = f"acompose {' '.join(words)} --name=more"
    assert "beyond the parent seat's reach" in machine.acompose("engineer", "shell", "-c", script, status=1).stderr
    assert "drop --bare or --allow" in machine.acompose(*words, "--name=more", "--bare", status=2).stderr
    machine.write("~/.oxagen/managed.json", {"launch": {"sandbox": {"allow": []}}})
    assert "beyond launch.sandbox.allow" in machine.acompose(*words, "--name=more", status=1).stderr
    assert not machine.path("~/project-more").exists()


def test_wait_lists_the_grants_that_a_child_did_not_get(repository):
    machine = repository
    data = machine.write("~/data/fact", "closed").parent
    dispatch(machine, prompt=f"acompose ask {data} --why facts; acompose ask ~/.oxagen --why rules; true")

    (outcome,) = machine.json("wait", "--json")

    assert outcome["not_granted"].keys() == {str(data), str(machine.path("~/.oxagen"))}
    assert f"task asked for {data} and did not get it: it was not answered" in machine.acompose("wait").stdout


def test_children_beyond_the_limit_wait_their_turn_and_can_be_stopped(repository):
    machine = repository
    task = f"setsid sleep 600 & echo $! > left; {HOLD}; kill $!"
    words = ("dispatch", "--bare", "--name=job", "--prompt-file=-", "--count=4", "--children=2")

    assert "To wait: acompose wait job" in machine.acompose(*words, input=task).stdout
    assert has_printed(machine, "job-1", "holding") and has_printed(machine, "job-2", "holding")
    assert has_printed(machine, "job-4", "queued")
    assert list(states(machine).values()) == ["working", "working", "queued", "queued"]
    assert "job-3: still queued" in machine.acompose("wait", "job", "--timeout=0.1s", status=124).stdout

    machine.write("~/project-job-2/go", "")
    assert [each["name"] for each in machine.json("wait", "job", "--any", "--json")] == ["job-2"]
    assert has_printed(machine, "job-3", "holding") and states(machine, "job-4") == {"job-4": "queued"}

    left = psutil.Process(int(machine.read("~/project-job-1/left")))
    stopped = machine.json("stop", "job", "--json")
    assert [each["state"] for each in stopped] == ["stopped", "done", "stopped", "stopped"]
    assert stopped[0]["signal"] == signal.SIGTERM and not machine.path("~/project-job-4/left").exists()
    assert eventually(lambda: not left.is_running() or left.status() == psutil.STATUS_ZOMBIE)

    machine.write("~/project-job-4/go", "")
    (late,) = machine.json("send", "job-4", 'echo "then $*"', "--wait", "--json")
    assert late["report"] == "holding\nthen own"


def test_messages_reach_a_running_an_interrupted_and_a_finished_child(repository):
    machine = repository
    child = dispatch(machine, "--bare", prompt=HOLD)
    has_printed(machine, "task", "holding")

    assert "when its present turn ends" in machine.acompose("send", "task", 'echo "A $*"').stdout
    machine.acompose("send", "task", "-", input="echo B; sleep 600")
    machine.write(f"{child['worktree']}/go", "")
    assert has_printed(machine, "task", "A own --again\nB\n")
    (second,) = machine.json("send", "task", "echo C; exit 4", "--now", "--wait", "--json", status=1)
    (third,) = machine.json("send", "task", 'echo "D $MARK"', "--wait", "--json", env={"MARK": "of the sender"})

    assert (second["report"], second["exit_code"], second["turns"]) == ("C", 4, 3)
    assert (third["report"], third["state"], third["id"]) == ("D of the sender", "done", child["id"])
    printed = [line for line in machine.acompose("logs", "-f").stdout.splitlines() if "agent-compose" not in line]
    assert printed == ["holding", "A own --again", "B", "C", "D of the sender"]
    assert [valid(each).get("child_id") for each in machine.audit("dispatch")] == [None, *[child["id"]] * 3]
    machine.write("~/.oxagen/managed.json", {"launch": {"roles": ["engineer"]}})
    assert "needs a supervised child" in machine.acompose("send", "task", "true", status=1).stderr


def test_a_killed_runner_frees_its_place_and_leaves_a_child_that_can_be_stopped(repository):
    machine = repository
    dispatch(machine, "--bare", name="deaf", prompt=f"trap '' HUP; {HOLD}")
    dispatch(machine, "--bare", "--children=1", name="next", prompt="echo ran")
    has_printed(machine, "deaf", "holding")

    os.kill(machine.audit("dispatch")[0]["pid"], signal.SIGKILL)

    assert machine.acompose("wait", "next").stdout == "next: done\n  ran\n"
    assert states(machine, "deaf") == {"deaf": "working"}
    assert machine.acompose("stop", "deaf").stdout == "deaf: stopped (it was stopped with acompose stop)\n"
    assert machine.acompose("logs", "deaf").stdout == "holding\n"


@pytest.mark.parametrize("at_hang_up", ["-", "'exit 0'"])
def test_a_child_that_ends_because_its_runner_was_killed_has_failed(repository, at_hang_up):
    machine = repository
    dispatch(machine, prompt=f"trap {at_hang_up} HUP; {HOLD}")
    has_printed(machine, "task", "holding")
    eventually(lambda: machine.json("ps", "--json")[0]["keeper_pid"])
    assert " first " in machine.acompose("ps").stdout

    os.kill(machine.audit("dispatch")[0]["pid"], signal.SIGKILL)

    assert machine.acompose("wait", status=1).stdout.startswith("task: failed (its runner was killed")


def test_attach_and_send_type_to_a_child_that_shows_a_prompt(repository):
    machine = repository
    task = """exec </dev/tty; printf 'Your name? '; read name; echo "Hello $name"
        stty raw -echo; printf '\\033[?2004hready'; head -c 18 | od -An -c -w32"""
    child = dispatch(machine, "--bare", "--agent=second", prompt=task)

    with machine.terminal("acompose", "attach") as terminal:
        terminal.expect("Your name")
        terminal.send("Ada\r")
        terminal.expect("Hello Ada.*ready")
        terminal.send("\x1d")
        terminal.expect("task: still working")
    with ChangedRecord(str(machine.state), child["id"]) as record:
        record["turn"] = "waiting"
    assert "shows a question" in machine.acompose("send", "task", "no", status=1).stderr
    with ChangedRecord(str(machine.state), child["id"]) as record:
        record["turn"] = "idle"
    (outcome,) = machine.json("send", "task", "a\x1b\x03b!", "--wait", "--json")

    assert " ".join(outcome["report"].partition("ready")[2].split()) == r"033 [ 2 0 0 ~ a b ! 033 [ 2 0 1 ~ \r"


def test_stop_ends_a_seat_that_was_launched_by_hand(repository):
    with repository.terminal("acompose", "--no-pause", "engineer", "shell", "-c", HOLD) as seat:
        seat.expect("holding")
        (running,) = eventually(lambda: list(repository.state.glob("secrets/records/*.json")))

        (stopped,) = repository.json("stop", running.stem[:8], "--json")

    assert (stopped["state"], stopped["cause"]) == ("stopped", "it was stopped with acompose stop")


@pytest.mark.parametrize("mode", ["auto", "landlock"])
def test_a_sandboxed_parent_controls_its_own_children_and_no_others(repository, mode):
    machine = repository
    other = dispatch(machine, "--bare", name="other", prompt=f"echo PRIVATE; {HOLD}")
    machine.write("task.md", f'echo "got $*"; {HOLD}')
    script = f"""
        acompose dispatch --name=own --prompt-file=task.md --agent=claude -- --add-dir ~
        acompose dispatch --name=own --prompt-file=task.md -- extra
        (acompose logs -f own &) | grep -m 1 got &
        acompose wait other; acompose logs {other["id"]}; acompose send other true; acompose stop other
        cat ~/.agent-compose/children/{other["id"]}/output
        wait; acompose stop --all
        acompose send own 'echo "then $*"' --wait --json > outcome.json"""

    done = machine.acompose("--sandbox", mode, "engineer", "shell", "-c", script)

    assert "cannot give its child --add-dir" in done.stderr
    assert done.stderr.count("unknown child of this seat") == 4 and "PRIVATE" not in done.stdout
    assert "got own extra\nown: stopped" in done.stdout
    assert json.loads(machine.read("outcome.json"))[0]["report"] == "then own extra --again"
    assert states(machine) == {"other": "working", "own": "done"}
    machine.acompose("send", "own", "true", "--wait")
    parent, *turns = machine.audit("launch")
    assert {(each["parent_id"], each["sandbox"]["backend"]) for each in turns} == {
        (parent["launch_id"], parent["sandbox"]["backend"])
    }


def test_output_stays_within_two_parts_and_a_reader_follows_it_across_them(tmp_path):
    path, part = tmp_path / "output", child_output.MAX_PART_BYTES
    writer = OutputWriter(path)
    follower, followed = OutputReader(path), 0

    for letter in (b"a", b"b", b"c"):
        writer.write(letter * part)
        followed += sum(map(len, iter(follower.read, b"")))

    assert followed == 3 * part
    assert b"".join(iter(OutputReader(path).read, b"")) == b"b" * part + b"c" * part


def test_plain_text_is_the_same_however_the_output_is_cut():
    output = "\x1b[1mé\tx\x1b[0m\r\n1%\r100%\r\n\x1b]52;c;AAAA\x1b\\\x9b2Jend\x07".encode()

    for cut in range(len(output)):
        plain = PlainText()
        assert plain.lines(output[:cut]) + plain.lines(output[cut:], is_last=True) == ["é\tx", "100%", " 2Jend"]
