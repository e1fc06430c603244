"""A clean install to measure, and the method: interleaved runs, medians, peak memory."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.rig.machine import COMMANDS, ROOT, TOOLS, Machine

TRUE = shutil.which("true")
# The last run's keeper is still tidying up, and must not slow whatever is measured next.
SETTLE_SECONDS = 0.03
# A process inherits its parent's peak, so the measured command needs a parent smaller than itself.
PEAK = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"


@dataclass
class Command:
    machine: Machine
    argv: list
    before: Callable[[], object] | None = None
    """Runs, untimed, before every run."""

    def milliseconds(self):
        if self.before:
            self.before()
        os.chdir(self.machine.project)
        argv, env = [os.fspath(word) for word in self.argv], self.machine.environment()
        quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
        time.sleep(SETTLE_SECONDS * random.uniform(1, 1.3))  # unevenly, or one side can fall in step with the tick
        began = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(argv[0], argv, env, file_actions=quiet), 0)
        elapsed = time.perf_counter() - began
        if status:
            sys.exit(f"{argv} failed: {self.machine.run(*argv, status=None).stderr}")
        return elapsed * 1000

    def peak_megabytes(self):
        if self.before:
            self.before()
        peak = int(self.machine.run(sys.executable, "-ISc", PEAK, *self.argv, timeout=600).stdout.split()[-1])
        return peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)


@dataclass
class Row:
    name: str
    command: Command
    baseline: Command
    baseline_name: str
    target: float | None = None
    """The most that `command` may take, as a multiple of `baseline`."""
    megabytes: float | None = None
    rounds: int = 200
    check: Callable[[], object] | None = None
    """Runs afterwards and returns true if the runs did what the row's name says."""

    def measure(self):
        for _ in range(3 if self.rounds > 5 else 1):
            self.command.milliseconds(), self.baseline.milliseconds()
        pairs = [(self.command.milliseconds(), self.baseline.milliseconds()) for _ in range(self.rounds)]
        if self.check and not self.check():
            sys.exit(f"{self.name}: the runs did not do what this row measures")
        return [statistics.median(times) for times in zip(*pairs, strict=True)]

    def report(self):
        """Print one row, and return whether it met its targets."""
        milliseconds, baseline = self.measure()
        ratio, megabytes = milliseconds / baseline, self.command.peak_megabytes()
        met = ratio <= (self.target or ratio) and megabytes <= (self.megabytes or megabytes)
        target = f"target {self.target:.3g}x" if self.target else ""
        print(
            f"{self.name:<40}{milliseconds:9.1f} ms{megabytes:7.1f} MB{ratio:7.3f}x "
            f"{f'{self.baseline_name} ({baseline:.1f} ms)':<28}{target}{'' if met else '  MISSED'}",
            flush=True,
        )
        return met


class Bench:
    """A wheel in a new environment: a checkout's editable install starts more slowly than what users have."""

    def __init__(self, root, python, installer):
        self.root = root
        self.commands = root / "venv/bin"
        self.python = self.commands / "python"
        uv = COMMANDS / "uv"
        subprocess.run([uv, "venv", "--quiet", "--python", python, root / "venv"], check=True)
        subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", root, ROOT], check=True)
        # filelock is only for the baseline of imports.
        packages = ["--quiet", "--constraint", ROOT / "requirements.lock", *root.glob("*.whl"), "filelock"]
        if installer == "uv":
            # Copies, since the files change owner when root starts the benchmarks.
            subprocess.run([uv, "pip", "install", "--link-mode=copy", "--python", self.python, *packages], check=True)
        else:
            subprocess.run([uv, "pip", "install", "--quiet", "--python", self.python, "pip"], check=True)
            subprocess.run([self.python, "-m", "pip", "install", *packages], check=True)
        self._machines = 0

    def machine(self):
        """A throwaway home with an empty inventory, and a `claude` that exits at once."""
        self._machines += 1
        machine = Machine(self.root / str(self._machines), self.commands)
        machine.inventory()
        (machine.bin / "claude").symlink_to(TRUE)
        return machine

    def acompose(self, machine, *args, before=None):
        return Command(machine, [self.commands / "acompose", *args], before)

    def peer(self, machine, name, *args):
        """A pinned program from npm."""
        if not (TOOLS / name).exists():
            sys.exit(f"{name} is not installed; run scripts/install-tools")
        if not (machine.bin / "node").exists():
            (machine.bin / "node").symlink_to(shutil.which("node"))
        return Command(machine, [TOOLS / name, *args])

    def floor(self, machine):
        return Command(machine, [self.python, "-I", "-c", f"import os; os.execv({TRUE!r}, [{TRUE!r}])"])

    def five_imports(self, machine):
        return Command(machine, [self.python, "-I", "-c", "import trio, pydantic, structlog, filelock, psutil"])
