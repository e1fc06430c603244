"""Writing the launch file and opening the window. Tmux gets a path, and never the command, prompt or environment."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from policies.dispatch.worktrees import slug_of
from policies.errors import Failure
from supervisor.base import channel
from supervisor.base.terminal import printable
from supervisor.dispatch import window
from supervisor.dispatch.child_plan import ChildPlan
from supervisor.dispatch.claims import in_turn
from supervisor.storage.atomic import make_private_directory, replace_entry
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.dispatch.window import Launch

_PATIENCE_SECONDS = 30


class Window(NamedTuple):
    id: str
    pid: int
    attach: str | None
    """The command that shows it, for a caller outside tmux."""


def launch_folder(world: Recorder) -> Path:
    """Hidden from every seat."""
    return make_private_directory(world.state / "dispatch")


class Tmux:
    """The caller's tmux server. Making one checks that there is one, or that one can be started."""

    def __init__(self, world: Recorder, path: str | None = None) -> None:
        self._world = world
        self._variables = {name: value for name in ("TMUX", "TMUX_PANE") if (value := world.variable(name))}
        self._variables["PATH"] = (world.variable("PATH") or os.defpath) if path is None else path
        if not shutil.which("tmux", path=self._variables["PATH"]):
            raise Failure("tmux was not found on PATH; install it, as each child runs in a tmux window")
        if "TMUX" in self._variables and (answer := self._run({}, ["has-session"])).returncode:
            raise Failure(f"tmux: {answer.stderr.strip()}; if that server is gone, unset TMUX")

    def open_window(self, child: ChildPlan, prompt: bytes) -> Window:
        """Returns once the window has read the launch file and joined the caller's claim on the worktree."""
        os.umask(umask := os.umask(0o077))
        launch: Launch = {
            "job": child.job,
            "env": child.env,
            "umask": umask,
            "worktree": str(child.worktree.path),
            "stdin": None if child.prompt_file else prompt,
            "prompt_file": str(child.prompt_file) if child.prompt_file else None,
            "afterwards": child.afterwards,
            "checkout": str(child.worktree.repository.source),
        }
        path = launch_folder(self._world) / os.urandom(8).hex()
        replace_entry(path, channel.encode(launch), 0o600)
        try:
            opened = self._open(child, [sys.executable, "-IS", window.__file__, str(path)])
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while path.exists():
                if time.monotonic() > deadline:
                    raise Failure(f"the tmux window did not start {sys.executable}; check that the server can run it")
                time.sleep(0.002)
        finally:
            path.unlink(missing_ok=True)
        return opened

    def _open(self, child: ChildPlan, program: list[str]) -> Window:
        session = f"acompose-{slug_of(child.worktree.repository.main.name)}" if "TMUX" not in self._variables else None
        directory = _unexpanded(str(child.worktree.path))
        # From 3.7 tmux refuses some names, and which ones differs by release.
        for name in (_unexpanded(printable(child.worktree.name)), slug_of(child.worktree.name)):
            # -d: the user may be typing in the current window.
            words = ["-d", "-P", "-F", "#{window_id} #{pane_pid}", "-n", name, "-c", directory, "--", *program]
            answer = (
                self._add_to(session, child.env, words) if session else self._run(child.env, ["new-window", *words])
            )
            if "invalid window name" not in answer.stderr:
                break
        found = re.search(r"^(@\d+) (\d+)$", answer.stdout, re.MULTILINE)
        if not found:
            raise Failure(f"tmux opened no window ({answer.stderr.strip()}); fix that and run the same command again")
        return Window(found[1], int(found[2]), session and shlex.join(["tmux", "attach", "-t", session]))

    def _add_to(self, session: str, env: dict[str, str], words: list[str]) -> "subprocess.CompletedProcess[str]":
        with in_turn(launch_folder(self._world)):
            answer = self._run(env, ["new-window", "-t", f"={session}:", *words])
            if answer.returncode == 0:
                return answer
            # In the same call, or a tmux.conf that turns this on would end the session, and the child, at once.
            keep = ["set-option", "-t", f"={session}:", "destroy-unattached", "off"]
            return self._run(env, ["new-session", "-s", session, *words], keep)

    def _run(self, env: dict[str, str], *commands: list[str]) -> "subprocess.CompletedProcess[str]":
        # A server that this call starts passes its environment to every later window, and those are no seats.
        env = {name: value for name, value in env.items() if not name.startswith("AGENT_COMPOSE_")} | self._variables
        # A final `;` would end the command.
        escaped = [[word[:-1] + "\\;" if word.endswith(";") else word for word in words] for words in commands]
        command = ["tmux", *escaped[0], *(word for words in escaped[1:] for word in (";", *words))]
        return subprocess.run(
            command, cwd="/", env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", text=True
        )


def _unexpanded(text: str) -> str:
    """Tmux expands `#{...}` and runs `#(...)` in names and directories. It leaves hashes before `[` as they are."""
    return re.sub(r"#++(?!\[)", lambda hashes: hashes[0] * 2, text)
