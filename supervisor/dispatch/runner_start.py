"""Starting a child's runner, and the window that shows it."""

import contextlib
import os
import subprocess

from policies.errors import Failure, cause_of
from supervisor.base.terminal import say
from supervisor.dispatch import calls, runner
from supervisor.dispatch.child_files import Child, ChildFolder, private_folder
from supervisor.dispatch.child_queue import QueuePlace
from supervisor.dispatch.ports import port_variables
from supervisor.dispatch.recipe import Planned
from supervisor.dispatch.tmux import Tmux, Window
from supervisor.dispatch.turn_records import add_turn, audit_turn
from supervisor.storage.recorder import Recorder

# A terminal that nobody may ever look at. Any viewer shows what is written for this kind.
_TERM = "xterm-256color"
_SIZE = (50, 160)


def start_runner(
    world: Recorder, child: Child, planned: Planned, prompt: bytes, claim: int, tmux: Tmux | None = None
) -> Window | None:
    """Give the child a turn. The runner takes over `claim` and every other lock, so this need not wait for it."""
    state, plan, folder = str(world.state), planned.plan, ChildFolder(world.state, child["id"])
    ports = port_variables(world, plan.worktree.path)
    with contextlib.ExitStack() as held:
        lock, requests = held.enter_context(folder.for_runner())
        place = QueuePlace.take(world.state, child["repository"])
        held.callback(os.close, place.descriptor)
        record = add_turn(state, child)
        held.callback(os.close, record)
        if window := _open_window(tmux, planned, child) if tmux else None:
            child["window"] = window.id
            folder.save(child)
        assignment: runner.Assignment = {
            "state": state,
            "child_id": child["id"],
            "job": plan.job,
            "args": plan.args,
            "resume": planned.resume,
            "env": plan.env | ports | {"TERM": _TERM} | (window.variables if window else {}),
            "prompt": prompt,
            "prompt_file": str(plan.prompt_file) if plan.prompt_file else None,
            "afterwards": plan.afterwards,
            "checkout": str(plan.worktree.repository.source),
            "at_once": planned.at_once,
            "size": window.size if window else _SIZE,
        }
        inherited: runner.Inherited = {
            "lock": lock,
            "requests": requests,
            "claim": claim,
            "record": record,
            "place": (str(place.path), place.descriptor),
        }
        process = calls.start(
            calls.to(runner.run, assignment=assignment, inherited=inherited),
            {},
            str(private_folder(state)),
            (lock, requests, claim, record, place.descriptor),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=held.enter_context(folder.output.open("ab")),
            cwd="/",
            start_new_session=True,
        )
    audit_turn(state, child, process.pid)
    return window


def _open_window(tmux: Tmux, planned: Planned, child: Child) -> Window | None:
    try:
        return tmux.open_window(planned.plan, child["id"])
    except (Failure, OSError) as error:
        say(f"warning: {child['name']} runs without a window, as {cause_of(error)}")
        return None
