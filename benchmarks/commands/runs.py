"""A case of the command line, and the ways to run and measure one."""

import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil

from tests.rig.machine import Machine
from tests.rig.server import Server

# A process inherits its parent's peak, so a small parent takes both measures.
_MEASURE = """import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - began} {usage.ru_maxrss}")
sys.exit(status != 0)"""


def to_the_end(machine, words, case):
    """Seconds, peak bytes and output. The other ways to run a row return the same."""
    done = machine.run(sys.executable, "-ISc", _MEASURE, machine.bin / "acompose", *words, input=case.stdin)
    output, _, measures = done.stdout[:-1].rpartition("\n")
    seconds, peak = measures.split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024), output + done.stderr


def until_it_answers(machine, words, case):
    began = time.perf_counter()
    with Server(machine) as server:
        page = server.client().get("/login").text
        return time.perf_counter() - began, psutil.Process(server.process.pid).memory_info().rss, page


def until_it_draws(machine, words, case):
    began = time.perf_counter()
    with machine.terminal(machine.bin / "acompose", *words) as terminal:
        terminal.expect_exact(case.shows)
        return time.perf_counter() - began, psutil.Process(terminal.pid).memory_info().rss, terminal.after


def after_a_tab(machine, words, case):
    typed = shlex.join(["acompose", *words[1:]])
    variables = {"_ACOMPOSE_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": len(words) - 1}
    machine.env, usual = machine.env | variables, machine.env
    try:
        return to_the_end(machine, [], case)
    finally:
        machine.env = usual


def from_a_seat(machine, words, case):
    return to_the_end(machine, ["engineer", "shell", "-c", shlex.join(["acompose", *words])], case)


class Case(NamedTuple):
    words: str
    shows: str
    """What every run must print, to prove that it did the work."""
    before: Callable[[Machine, int, int], object] | None = None
    """Is given the machine, the size and the run, and is not timed."""
    how: Callable = to_the_end
    stdin: str = ""


@dataclass
class Runs:
    """One case on one machine, in the place of a `Command`."""

    machine: Machine
    case: Case
    values: dict
    peaks: list = field(default_factory=list)

    def milliseconds(self):
        run = len(self.peaks)
        if self.case.before:
            self.case.before(self.machine, self.values["n"], run)
        words, shows = (text.format(run=run, **self.values) for text in self.case[:2])
        seconds, peak, output = self.case.how(self.machine, shlex.split(words), self.case)
        if shows not in output:
            sys.exit(f"{words} did not print {shows!r}, but:\n{output[-2000:]}")
        self.peaks.append(peak)
        return seconds * 1000

    def peak_megabytes(self):
        return self.peaks[-1] / 2**20
