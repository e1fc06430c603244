"""Opening a child's window. Tmux gets the child's id, and never its command, prompt or environment."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from policies.dispatch.worktrees import slug_of
from policies.errors import Failure
from supervisor.base.terminal import printable
from supervisor.dispatch.child_files import private_folder
from supervisor.dispatch.child_plan import ChildPlan
from supervisor.dispatch.claims import in_turn
from supervisor.storage.recorder import Recorder

_WINDOW_PROGRAM = str(Path(__file__).with_name("window.py"))
_FORMAT = "#{window_id} #{pane_id} #{pane_height} #{pane_width} #{socket_path},#{pid},#{session_id}"


class Window(NamedTuple):
    id: str
    attach: str | None
    """The command that shows it, for a caller outside tmux."""
    size: tuple[int, int]
    variables: dict[str, str]
    """Those that tmux gives to a program in that window."""


class Tmux:
    """The caller's tmux server, which is started if there is none."""

    def __init__(self, world: Recorder, path: str | None = None) -> None:
        self._world = world
        self._variables = {name: value for name in ("TMUX", "TMUX_PANE") if (value := world.variable(name))}
        self._variables["PATH"] = (world.variable("PATH") or os.defpath) if path is None else path

    @property
    def is_installed(self) -> bool:
        return shutil.which("tmux", path=self._variables["PATH"]) is not None

    def open_window(self, child: ChildPlan, child_id: str) -> Window:
        session = f"acompose-{slug_of(child.worktree.repository.main.name)}" if "TMUX" not in self._variables else None
        directory = _unexpanded(str(child.worktree.path))
        program = [sys.executable, "-IS", _WINDOW_PROGRAM, str(self._world.state), child_id]
        # From 3.7 tmux refuses some names, and which ones differs by release.
        for name in (_unexpanded(printable(child.worktree.name)), slug_of(child.worktree.name)):
            # -d: the user may be typing in the current window.
            words = ["-d", "-P", "-F", _FORMAT, "-n", name, "-c", directory, "--", *program]
            answer = (
                self._add_to(session, child.env, words) if session else self._run(child.env, ["new-window", *words])
            )
            if "invalid window name" not in answer.stderr:
                break
        found = re.search(r"^(@\d+) (%\d+) (\d+) (\d+) (.*,)\$(\d+)$", answer.stdout, re.MULTILINE)
        if not found:
            remedy = "pass --no-window" if session else "if that server is gone, unset TMUX"
            raise Failure(f"tmux opened no window ({answer.stderr.strip()}); {remedy}")
        attach = session and shlex.join(["tmux", "attach", "-t", session])
        variables = {"TMUX": found[5] + found[6], "TMUX_PANE": found[2]}
        return Window(found[1], attach, (int(found[3]), int(found[4])), variables)

    def _add_to(self, session: str, env: dict[str, str], words: list[str]) -> "subprocess.CompletedProcess[str]":
        with in_turn(private_folder(self._world.state)):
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
