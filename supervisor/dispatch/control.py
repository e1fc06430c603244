"""Finding children, and waiting for, reading, stopping and writing to them."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from policies.dispatch.worktrees import slug_of
from policies.errors import Failure, UsageError, unknown
from policies.world import repository_root
from supervisor.base.record_lookup import read_record, unsettled_records
from supervisor.base.system import write_all
from supervisor.dispatch.child_files import Child, ChildFolder, all_children
from supervisor.dispatch.child_output import OutputReader, PlainText
from supervisor.dispatch.outcome import Outcome, outcome_of
from supervisor.dispatch.seat_stop import stop_seat
from supervisor.sandbox.real_paths import RealPaths
from supervisor.sandbox.resolution import repository_of
from supervisor.storage.recorder import Recorder

if TYPE_CHECKING:
    from supervisor.base.messages import ControlRequest
    from supervisor.dispatch.resumption import AskingSeat

_POLL_SECONDS = 0.05


def repository_key(world: Recorder) -> str:
    """What records call the repository of the working directory."""
    real = RealPaths(world)
    return str(repository_of(world, real, real.of(repository_root(world) or world.cwd)))


def children_of(world: Recorder, parent_id: str | None = None) -> list[Child]:
    """The latest child of each name in this repository. With `parent_id`, those of them that that seat dispatched."""
    latest = _latest(world)
    if parent_id:
        return [child for child in latest if child["parent_id"] == parent_id]
    repository = repository_key(world)
    return [child for child in latest if child["repository"] == repository]


def _latest(world: Recorder) -> list[Child]:
    return list({child["worktree"]: child for child in all_children(world.state)}.values())


def find(world: Recorder, names: Sequence[str], parent_id: str | None = None) -> list[Child]:
    """The children that these words mean. No word means all whose worktrees are still there."""
    near = children_of(world, parent_id)
    if not names:
        if found := [child for child in near if Path(child["worktree"]).exists()]:
            return found
        raise Failure(f"this {'seat' if parent_id else 'repository'} has no child; start one with acompose dispatch")
    return list({child["id"]: child for name in names for child in _named(world, near, name, parent_id)}.values())


def _named(world: Recorder, near: list[Child], name: str, parent_id: str | None) -> list[Child]:
    """A name comes first, since one such as `add` could also start an id."""
    named = [child for child in near if name in (child["name"], child["group"])]
    if named := named or [child for child in near if slug_of(child["name"]) == name]:
        return _of_last_dispatch(named)
    anywhere = [child for child in all_children(world.state) if parent_id in (None, child["parent_id"])]
    found = [child for child in anywhere if name and any(each.startswith(name.lower()) for each in child["launch_ids"])]
    if len(found) > 1:
        raise UsageError(f"{name!r} starts the ids of several children; type more of it")
    if not found:
        whose = "child of this seat" if parent_id else "child"
        raise Failure(unknown(whose, name, [child["name"] for child in near]))
    return found


def latest_attempts(world: Recorder, task: str) -> list[Child]:
    return _of_last_dispatch([child for child in children_of(world) if child["group"] == task])


def _of_last_dispatch(children: list[Child]) -> list[Child]:
    newest = max(children, key=lambda child: child["dispatched_ns"], default=None)
    return [child for child in children if newest and child["dispatch_id"] == newest["dispatch_id"]]


def find_one(world: Recorder, names: Sequence[str], parent_id: str | None = None) -> Child:
    found = find(world, names, parent_id)
    if len(found) > 1:
        raise UsageError(f"several children fit; name one of {', '.join(child['name'] for child in found)}")
    return found[0]


def wait(world: Recorder, children: Sequence[Child], *, for_any: bool = False, timeout: float = -1) -> list[Outcome]:
    """Return their outcomes once all have ended, or one has, or the time is up. A negative time never is."""
    state, deadline = str(world.state), time.monotonic() + timeout
    folders = {child["id"]: ChildFolder(state, child["id"]) for child in children}
    while True:
        # A keeper that outlives a killed runner still has the record to finish.
        ended = [not each.has_runner() and outcome_of(state, key)["ended"] for key, each in folders.items()]
        if (any if for_any else all)(ended) or (timeout >= 0 and time.monotonic() >= deadline):
            return [outcome_of(state, child["id"]) for child in children]
        time.sleep(_POLL_SECONDS)


def stop(world: Recorder, *children: Child) -> list[Outcome]:
    """Return once they have ended. The newest go first, so that none leaves the queue as another makes room."""
    for child in sorted(children, key=lambda child: -child["dispatched_ns"]):
        folder = ChildFolder(world.state, child["id"])
        if folder.has_runner():
            folder.tell_runner({"kind": "stop"})
        else:
            stop_seat(str(world.state), child["launch_ids"][-1])
    return wait(world, children)


def _stop_named(world: Recorder, names: Sequence[str], parent_id: str | None) -> list[dict[str, object]]:
    """The user may also name a seat that is no child, by its id."""
    state = str(world.state)
    seats = [] if parent_id else [each["launch_id"] for each in unsettled_records(state) if not each["name"]]
    taken = {each for child in children_of(world, parent_id) for each in (child["name"], child["group"])}
    fitting = {name: [each for each in seats if each.startswith(name.lower())] for name in names if name not in taken}
    others = {name: found[0] for name, found in fitting.items() if name and len(found) == 1}
    rest = [name for name in names if name not in others]
    outcomes = [dict(each) for each in stop(world, *find(world, rest, parent_id))] if rest or not names else []
    for launch_id in others.values():
        stop_seat(state, launch_id)
        if record := read_record(state, launch_id):
            ending = {"state": record["state"], "cause": record["cause"], "ended": record["ended"]}
            outcomes.append({"id": launch_id, "name": launch_id[:8], **ending})
    return outcomes


def send(
    world: Recorder,
    child: Child,
    text: bytes,
    *,
    now: bool = False,
    limits: dict[str, str] | None = None,
    sender: "AskingSeat | None" = None,
) -> str:
    """Give the child a further message, and return a line that says when it gets it."""
    folder, name = ChildFolder(world.state, child["id"]), child["name"]
    with folder.messages_lock():
        is_running, child = folder.has_runner(), folder.load()
        if not (child["can_resume"] or (is_running and child["is_interactive"])):
            raise Failure(f"{name} cannot take a message; give {child['agent']}'s row `resume`, and dispatch it again")
        if not is_running:
            if child["id"] not in [each["id"] for each in _latest(world)]:
                raise Failure(f"a later child has taken the worktree of {child['id'][:8]}; send to {name}")
            from supervisor.dispatch.resumption import resume  # it loads the planner

            wait(world, [child])
            resume(world, child, b"\n\n".join([*map(Path.read_bytes, folder.messages()), text]), limits or {}, sender)
            folder.take_messages()  # those that a killed runner had left
            return f"{name} goes on with the message"
        if limits:
            raise Failure(f"{name} is running, so its limits cannot change; stop it first, or leave the flags out")
        record = read_record(str(world.state), child["launch_ids"][-1])
        if child["is_interactive"] and record and record["turn"] == "waiting":  # the Enter would say yes
            raise Failure(f"{name} shows a question, which a message would answer; use acompose attach first")
        folder.leave_message(text)
        folder.tell_runner({"kind": "interrupt" if now else "message"})
    if child["is_interactive"]:
        return f"The message is typed to {name}"
    return f"{name} is interrupted for the message" if now else f"{name} gets the message when its present turn ends"


def print_output(world: Recorder, child: Child, *, follow: bool) -> None:
    """Write its output to stdout as plain text, and with `follow` go on until it ends."""
    folder = ChildFolder(world.state, child["id"])
    output, plain = OutputReader(folder.output), PlainText()
    while True:
        expects_more = follow and folder.has_runner()  # asked first, so that no output comes after the last read
        data = output.read()
        is_last = not (data or expects_more)
        write_all(1, "".join(f"{line}\n" for line in plain.lines(data, is_last=is_last)).encode())
        if is_last:
            return
        if not data:
            time.sleep(_POLL_SECONDS)


def carry_out(world: Recorder, request: "ControlRequest", seat: "AskingSeat | None" = None) -> list[dict[str, object]]:
    """Do what a verb asks, for the user or for a sandboxed seat. Returns what `--json` prints."""
    names, switches, parent_id = request["names"], request["switches"], seat.launch_id if seat else None
    match request["verb"]:
        case "wait":
            children = find(world, names, parent_id)
            outcomes = wait(world, children, for_any="any" in switches, timeout=request["timeout"])
        case "stop":
            return _stop_named(world, names, parent_id)
        case "logs":
            print_output(world, find_one(world, names, parent_id), follow="follow" in switches)
            outcomes = []
        case "send":
            child, now = find_one(world, names, parent_id), "now" in switches
            delivery = send(world, child, request["text"], now=now, limits=request["limits"], sender=seat)
            return [{"id": child["id"], "name": child["name"], "delivery": delivery}]
    return [dict(outcome) for outcome in outcomes]
