"""Many launches at once, with edits and kills among them: python -m tests.soak [LAUNCHES] [AT_ONCE]

It takes minutes, so it is not part of `scripts/test`. It fails on stale context, a lost or torn audit record,
a process that outlives its seat, or state that `gc` cannot bring back to the size of one launch's.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from supervisor.storage.atomic import write_file
from tests.rig.machine import Machine, eventually
from tests.rig.provider import SKILLS, refresh, with_provider

EDIT_CHANCE, KILL_CHANCE = 0.001, 0.01
REPORT = 'echo "$AGENT_COMPOSE_LAUNCH_ID"; tail -n1 {}/skill-0/SKILL.md'


class Soak:
    def __init__(self, machine):
        self.machine = machine
        self.version = 0
        self.editing = threading.Lock()
        with_provider(machine, 20)
        self.edit()
        in_seat = ("engineer", "shell", "-c", REPORT.format("~/.agents/skills"))
        self.kinds = [
            in_seat,
            ("--sandbox", "off", *in_seat),
            refresh(machine, "sh", "-c", REPORT.format(".claude/skills")),
        ]

    def edit(self):
        with self.editing:
            text = f"---\nname: skill-0\ndescription: Counts.\n---\n{self.version + 1}\n"
            write_file(self.machine.path(SKILLS / "skill-0/SKILL.md"), text)
            self.version += 1

    def launch(self, number):
        """The launch's id, or None if it was killed."""
        chance = random.Random(number)
        if chance.random() < EDIT_CHANCE:
            self.edit()
        oldest_allowed = self.version
        argv = [self.machine.bin / "acompose", *chance.choice(self.kinds)]
        env = self.machine.environment()
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(argv, env=env, cwd=self.machine.project, start_new_session=True, **pipes) as process:
            if chance.random() < KILL_CHANCE:
                time.sleep(chance.random() ** 3)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            stdout, stderr = process.communicate()
        if process.returncode == -signal.SIGKILL:
            return None
        assert process.returncode == 0 and "did not load" not in stderr, (argv, stdout, stderr)
        launch_id, version = stdout.split()
        assert int(version) >= oldest_allowed, f"{argv} saw version {version} after {oldest_allowed} was written"
        return launch_id

    def processes(self):
        """Keepers and planners are forks of a launch, so they still have its command line."""
        found = psutil.process_iter(["cmdline"])
        return [each for each in found if any(str(self.machine.root) in word for word in each.info["cmdline"] or ())]


def main(launches=10_000, at_once=64):
    with tempfile.TemporaryDirectory(prefix="soak-") as root:
        soak = Soak(machine := Machine(Path(root)))
        began = time.monotonic()
        with ThreadPoolExecutor(at_once) as pool:
            ids = list(pool.map(soak.launch, range(launches)))
        seconds = time.monotonic() - began
        eventually(lambda: not soak.processes())

        records = machine.audit()
        counts = Counter((record["event"], record["launch_id"]) for record in records)
        kept = {record["launch_id"] for record in records if record.get("home")}
        for launch_id in filter(None, ids):
            assert (counts["launch", launch_id], counts["exit", launch_id]) == (1, launch_id in kept), launch_id
        machine.acompose("gc")
        left = {name: len(list(machine.state.glob(f"{name}/[0-9a-z]*"))) for name in ("bundles", "plans", "notes")}
        assert max(left.values()) <= 2 * len(soak.kinds), left
        assert not machine.path(".git/config.worktree").exists()
        assert not any('"level": "error"' in log.read_text() for log in machine.state.glob("diagnostics/*"))
        cold = sum(record.get("warm") is False for record in records)
        print(
            f"{launches} launches in {seconds:.0f} s: {soak.version - 1} edits, {ids.count(None)} killed, {cold} cold"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
