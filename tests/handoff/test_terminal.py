"""The card, the pause and the degraded signal, on a real pty."""

import signal

import pexpect
import pytest

GATE = "Press Enter to continue"
SEAT = ("engineer", "shell", "-c", "echo STARTED")
DEGRADED = {"AGENT_COMPOSE_MODEL_TIER": "tiny"}
OSC = "\x1b]7750;agent-compose;degraded={}\x07"


def screen(machine, *argv, env=None, answer="\r"):
    """All that was shown, answering the gate if it comes."""
    with machine.terminal(*argv, env=env) as terminal:
        shown = ""
        while terminal.expect([pexpect.EOF, GATE]):
            shown += terminal.before + GATE
            terminal.send(answer)
        return shown + terminal.before


def test_the_gate_shows_for_a_new_or_changed_card_only(machine):
    machine.inventory()
    machine.probe("claude")
    first, second = (screen(machine, "acompose", "engineer", "claude") for _ in range(2))
    machine.inventory(notes=machine.marker("notes"))
    changed = screen(machine, "acompose", "engineer", "claude")

    assert [GATE in shown for shown in (first, second, changed)] == [True, False, True]
    assert "Engineer" in second
    assert "notes" in changed


@pytest.mark.parametrize(
    ("config", "flags", "env", "pauses"),
    [
        ({}, ["--no-pause"], {}, False),
        ({}, [], {"AGENT_COMPOSE_NO_PAUSE": "1"}, False),
        ({}, [], {"AGENT_COMPOSE_NO_PAUSE": "true"}, True),
        ({"user.json": "never"}, [], DEGRADED, False),
        ({"managed.json": "always"}, ["--no-pause"], {}, True),
        ({"managed.json": "always"}, [], {"AGENT_COMPOSE_DISPATCHED": "1"}, False),
    ],
)
def test_who_can_skip_the_gate(machine, config, flags, env, pauses):
    for name, pause in config.items():
        machine.write(f"~/.oxagen/{name}", {"launch": {"pause": pause}})

    shown = screen(machine, "acompose", *flags, *SEAT, env=env)

    assert (GATE in shown, "STARTED" in shown) == (pauses, True)


def test_a_pipe_gets_only_the_harness_output(machine):
    assert machine.acompose(*SEAT, env=DEGRADED).stdout == "STARTED\n"
    assert machine.acompose(*SEAT).stdout == "STARTED\n"


def test_the_gate_needs_a_terminal_on_both_sides(machine):
    shown = screen(machine, "sh", "-c", "acompose engineer shell -c 'echo STARTED' </dev/null")

    assert ("Engineer" in shown, GATE in shown) == (True, False)


def test_typing_ahead_of_the_gate_reaches_the_harness(machine):
    shown = screen(machine, "acompose", "engineer", "shell", "-c", "read word; echo got-$word", answer="\rahead\r")

    assert "got-ahead" in shown


def test_ctrl_c_at_the_gate_starts_nothing(machine):
    with machine.terminal("acompose", *SEAT) as terminal:
        terminal.expect(GATE)
        terminal.sendintr()
        rest = terminal.read()

    assert terminal.signalstatus == signal.SIGINT
    assert rest.strip() == "^C"
    assert machine.audit("launch") == []


def test_end_of_input_at_the_gate_is_a_warning(machine):
    shown = screen(machine, "acompose", *SEAT, answer="\x04")

    assert "launch-pause did not load" in shown
    assert shown.endswith(OSC.format("launch-pause") + "STARTED\r\n")
    assert machine.audit("launch")[-1]["degraded"] == ["launch-pause"]


def test_a_terminal_that_cannot_be_written_degrades_the_card(machine):
    shown = screen(machine, "sh", "-c", "acompose --no-pause engineer shell -c 'echo STARTED >&2' 1</dev/tty")

    assert "card did not load" in shown
    assert "STARTED" in shown


def test_the_degraded_signal_comes_last_and_is_wrapped_for_tmux(machine):
    signal_text = OSC.format("role-composition")

    plain = screen(machine, "acompose", *SEAT, env=DEGRADED)
    wrapped = screen(machine, "acompose", *SEAT, env={**DEGRADED, "TMUX": "set"})

    assert GATE in plain
    assert plain.endswith(f"{signal_text}STARTED\r\n")
    assert wrapped.endswith(f"\x1bPtmux;\x1b{signal_text}\x1b\\{signal_text}STARTED\r\n")


@pytest.mark.parametrize(("env", "sequence"), [({}, "\x1b[38;5;"), ({"COLORTERM": "truecolor"}, "38;2;")])
def test_colour_follows_the_terminal(machine, env, sequence):
    assert sequence.removeprefix("\x1b[") in screen(machine, "acompose", "--no-pause", *SEAT, env=env)
    assert "\x1b" not in screen(machine, "acompose", "--no-pause", *SEAT, env={**env, "NO_COLOR": "1"})


def test_a_gap_of_the_machine_is_always_named_and_pauses_only_when_it_is_new(machine):
    old_kernel = {"AGENT_COMPOSE_LANDLOCK_ABI": "5"}
    launches = ({}, old_kernel, old_kernel, {}, old_kernel | DEGRADED, old_kernel | DEGRADED)

    shown = [screen(machine, "acompose", *SEAT, env=env) for env in launches]

    assert [GATE in each for each in shown] == [True, True, False, False, True, True]
    assert ["signals and abstract sockets are open" in each for each in shown] == list(map(bool, launches))
