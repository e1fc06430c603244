"""The machine of one soak, and the seats that run on it."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections import Counter

import psutil

from supervisor.base.keeper_client import status_path
from supervisor.storage.atomic import write_file
from tests.rig.machine import ROOT, eventually
from tests.rig.mcp_client import install_connector_as_claude
from tests.rig.provider import SKILLS, with_provider
from tests.rig.tmux import commit

PATIENCE = 180
AGENT = '#!/bin/sh\nsh "$1" && git add --all && git commit --quiet --message "By $AGENT_COMPOSE_CHILD"\n'


class Run:
    def __init__(self, machine, kill_chance):
        self.machine, self.kill_chance = machine, kill_chance
        self.version = 0
        self.counts = Counter()
        self.launched = {}
        """How each seat that came up was disturbed, if at all, by its launch id."""
        self.written, self.merged, self.landed = {}, set(), set()
        """The numbers of the scenes that wrote in the home (with their seats), whose merge is over, and that landed."""
        self.calls, self.grants = Counter(), Counter()
        self.worktrees = queue.SimpleQueue()
        self._editing = threading.Lock()
        self._set_up()

    def _set_up(self):
        machine = self.machine
        machine.env["AGENT_COMPOSE_CHECKPOINT_SECONDS"] = "2"
        with_provider(machine, 20)
        install_connector_as_claude(machine)
        machine.write(machine.bin / "server.py", (ROOT / "tests/rig/shell_mcp.py").read_text())
        machine.write(machine.bin / "scripted", AGENT, 0o755)
        row = {"binary": "scripted", "args": "{prompt}"}
        machine.write("~/.agent-compose/agents-seed.md", {"agents": [{"name": "scripted", **row}]})
        machine.write("docs/agents/agent-cli.md", {"selected": "scripted", **row})
        machine.write(".oxagen/workspace.json", {"commands": {"gate": [{"run": "test ! -e broken"}]}})
        machine.write(".gitignore", ".env\n")
        machine.write("~/.cache/uv/soak/users", "warm\n")
        for number in range(30):
            machine.write(f"src/{number}", f"{number}\n" * 100)
        commit(machine)
        for name in ("left", "right"):
            machine.run("git", "worktree", "add", "--quiet", path := machine.path(f"~/code/{name}"))
            self.worktrees.put(path)
        self.edit()

    def edit(self):
        """Give a skill, a setting and a server their next version."""
        with self._editing:
            version, path = self.version + 1, self.machine.path
            server = {
                "command": sys.executable,
                "args": ["-IS", str(self.machine.bin / "server.py")],
                "env": {"VERSION": str(version)},
                "blockedTools": ["delete_*"],
                "x-aos": {"roles": ["engineer"]},
            }
            write_file(path(SKILLS / "skill-0/SKILL.md"), f"---\nname: skill-0\ndescription: Counts.\n---\n{version}\n")
            write_file(path("~/.config/git/config"), f"[soak]\nversion = {version}\n")
            write_file(path("~/.mcporter/mcporter.json"), json.dumps({"mcpServers": {"notes": server}}))
            self.version = version

    def acompose(self, *words, **options):
        return self.machine.acompose(*words, timeout=PATIENCE, **options)

    def start(self, *words, cwd=None, stderr=subprocess.DEVNULL):
        return subprocess.Popen(
            self.machine.command(["acompose", *words]),
            env=self.machine.environment(),
            cwd=cwd or self.machine.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            start_new_session=True,
        )

    @contextlib.contextmanager
    def seat(self, chance, *flags, role="engineer", cwd=None):
        """A shell seat. By chance, it or its keeper is killed once the block is over."""
        log = self.machine.root / f"stderr-{threading.get_ident()}"
        with log.open("w") as said, self.start(*flags, role, "shell", "-c", "sh", cwd=cwd, stderr=said) as process:
            seat = Seat(self, process, log)
            yield seat
            seat.end(chance)
        assert not any(words in log.read_text() for words in ("Traceback", "did not load")), log.read_text()

    def processes(self):
        def is_ours(process):
            home = (process.info["environ"] or {}).get("HOME")
            return home == str(self.machine.home) or f"{self.machine.root}/" in " ".join(process.info["cmdline"] or ())

        return list(filter(is_ours, psutil.process_iter(["environ", "cmdline"])))

    def keeper_of(self, launch_id, which="keeper_pid"):
        """It raises psutil.Error if that process has ended."""

        def pid():
            with contextlib.suppress(FileNotFoundError, ValueError):
                return json.loads(self.machine.read(status_path(str(self.machine.state), launch_id)))[which]

        process = psutil.Process(eventually(pid, PATIENCE))
        if process.environ().get("HOME") != str(self.machine.home):
            raise psutil.NoSuchProcess(process.pid)
        return process

    def has_exit_record(self, launch_id):
        """Others are writing the log, so its last line may not be whole."""
        lines = (line for log in self.machine.state.glob("audit/*.jsonl") for line in log.read_text().splitlines())
        return any(launch_id in line and '"exit"' in line for line in lines)


class Seat:
    def __init__(self, run, process, log):
        self._run, self._process, self._log = run, process, log
        self.id = self.says("echo $AGENT_COMPOSE_LAUNCH_ID")[0]
        run.launched[self.id] = None

    def says(self, script):
        """The words that a script prints."""
        print(f"( {script}\n) </dev/null | tr '\\n' ' '; echo", file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, f"the seat has ended: {self._log.read_text()}"
        return line.split()

    def does(self, script):
        said = self.says(f"exec 2>&1; set -e; {script}; echo done")
        assert said[-1:] == ["done"], f"{script}: {' '.join(said)}"

    def end(self, chance):
        run = self._run
        victim = chance.choice(VICTIMS) if chance.random() < run.kill_chance else None
        run.launched[self.id] = victim
        run.counts[f"killed {victim}"] += bool(victim)
        keeper = run.keeper_of(self.id) if victim else None
        if victim == "seat":
            self._process.kill()
        elif victim in ("keeper", "keeper and standby"):
            eventually(keeper.children, PATIENCE)
            kill(keeper, with_children=victim != "keeper")
        self._process.stdin.close()
        self._process.wait(PATIENCE)
        if victim == "keeper after exit":
            threading.Event().wait(chance.random() ** 2 / 2)
            kill(keeper, with_children=True)
        if victim not in LOSES_ITS_KEEPER:
            eventually(lambda: run.has_exit_record(self.id), PATIENCE)


LOSES_ITS_KEEPER = ("keeper and standby", "keeper after exit")
VICTIMS = ("seat", "keeper", *LOSES_ITS_KEEPER)


def kill(process, with_children=False):
    """All are stopped first, so that none takes over from another."""
    found = [process]
    with contextlib.suppress(psutil.Error):
        process.suspend()
        found += process.children() if with_children else []
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for each in found:
            with contextlib.suppress(psutil.Error):
                each.send_signal(number)


def kill_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
