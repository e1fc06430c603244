"""The process that runs one child, detached from whoever dispatched it.

It waits for the child's place in the queue, runs one turn and then another for any messages that came meanwhile, and
keeps the output. It needs no terminal and no tmux: a window only reads that output and writes to its pipe.
"""

import contextlib
import itertools
import json
import os
import select
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from harness_adapters import PUBLISHING
from policies.errors import Failure, cause_of
from supervisor.activity.watch import ActivityWatch
from supervisor.base.record_lookup import read_record
from supervisor.base.safe_paths import ParentOf
from supervisor.base.seat_record import ChangedRecord, hold_record, is_held, let_go, mark, note_end, stored_record
from supervisor.base.terminal import printable
from supervisor.dispatch.calls import command_for
from supervisor.dispatch.child_files import ChildFolder, RunnerRequest, forget_old_children, private_folder
from supervisor.dispatch.child_output import OutputWriter, PlainText
from supervisor.dispatch.child_queue import QueuePlace
from supervisor.dispatch.turn import STOPPED, Turn
from supervisor.dispatch.turn_records import add_turn, audit_turn
from supervisor.storage.atomic import replace_entry

if TYPE_CHECKING:
    from supervisor.activity.watch import Followed
    from supervisor.dispatch.calls import Job

_QUEUE_SECONDS = 0.2
_SOON_SECONDS = 0.02
_FOLLOW_SECONDS = 1
_REPORT_LINES = 40
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


class Assignment(TypedDict):
    """It holds the caller's secrets, so it travels in a file with no name."""

    state: str
    child_id: str
    job: "Job"
    args: list[str]
    """The agent's own arguments, with which the job's end."""
    resume: list[str]
    env: dict[str, str]
    prompt: bytes
    prompt_file: str | None
    """None when the prompt goes to stdin."""
    afterwards: "Job | None"
    checkout: str
    at_once: int | None
    size: tuple[int, int]


class Inherited(TypedDict):
    """Descriptors that the dispatch opened, so that there is no moment at which nobody holds them."""

    lock: int
    requests: int
    claim: int
    record: int
    place: tuple[str, int]


def run(assignment: Assignment, inherited: Inherited) -> None:
    Runner(assignment, inherited).run()


class Runner:
    def __init__(self, assignment: Assignment, inherited: Inherited) -> None:
        self._assignment, self._inherited = assignment, inherited
        self._state = assignment["state"]
        self._folder = ChildFolder(self._state, assignment["child_id"])
        self._child = self._folder.load()
        self._output = OutputWriter(self._folder.output)
        self._place = QueuePlace(Path(inherited["place"][0]), inherited["place"][1])
        self._record = inherited["record"]
        self._began = 0.0
        self._turn: Turn | None = None
        self._is_stopped = False
        self._unread = b""
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, *_STOP_SIGNALS):  # the child then starts with none of them ignored
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    @property
    def _launch_id(self) -> str:
        return self._child["launch_ids"][-1]

    def run(self) -> None:
        at_once, prompt = self._assignment["at_once"], self._assignment["prompt"]
        if not self._place.try_to_start(at_once):
            if len(self._child["launch_ids"]) == 1:  # `send` can then start it after a stop or a restart
                with contextlib.suppress(OSError):
                    replace_entry(self._folder.task, prompt, 0o600)
            self._say(f"queued, until fewer than {at_once} of this repository's children run")
            self._serve_until(lambda: self._is_stopped or self._place.try_to_start(at_once), _QUEUE_SECONDS)
        while True:
            self._take_turn(prompt)
            with self._folder.messages_lock():
                ended = read_record(self._state, self._launch_id)
                messages = self._folder.take_messages()
                if not messages or self._is_stopped or not ended or ended["state"] == "over-limit":
                    self._finish(len(messages), has_succeeded=bool(ended and ended["state"] == "done"))
                    break
                self._record = add_turn(self._state, self._child)
            audit_turn(self._state, self._child, os.getpid())
            prompt = b"\n\n".join(messages)
        forget_old_children(self._state)

    def _take_turn(self, prompt: bytes) -> None:
        self._serve(0)  # it may have been stopped already
        if self._child["agent"] in PUBLISHING and (earlier := self._child["launch_ids"][-2:-1]):
            # A harness may date its messages in whole seconds, and two turns in one could not be told apart.
            ended = (stored := stored_record(self._state, earlier[0])) and stored["ended"]
            self._serve_until(lambda: int(time.time()) != int(ended or 0), _SOON_SECONDS)
        try:
            self._turn = None if self._is_stopped else self._start(prompt)
        except (Failure, OSError) as error:
            self._say(f"the child could not be started: {cause_of(error)}")
            mark(self._state, self._launch_id, "failed", f"it could not be started: {cause_of(error)}")
        if self._turn and self._child["role"] is None and self._child["agent"] in PUBLISHING:
            self._follow(self._turn)
        output = self._see_out(turn) if (turn := self._turn) else ""
        with ChangedRecord(self._state, self._launch_id) as record:
            note_end(record, turn.status() if turn else None)
            record["awaits_runner"] = False
        self._await_keeper(turn)
        with ChangedRecord(self._state, self._launch_id) as record:
            # A harness that never got to answer, and an agent whose transcripts we cannot read, have only their output.
            record["report"] = record["report"] or output or None
        let_go(self._state, self._launch_id, hold_record(self._state, self._launch_id))  # also if the keeper was killed
        self._close_turn()
        if prompt_file := self._assignment["prompt_file"]:
            with contextlib.suppress(OSError), ParentOf(prompt_file) as (directory, name):
                os.unlink(name, dir_fd=directory)

    def _start(self, prompt: bytes) -> Turn:
        assignment = self._assignment
        args, prompt_file = assignment["args"], assignment["prompt_file"]
        if len(self._child["launch_ids"]) > 1:
            from supervisor.dispatch.follow_up import follow_up_arguments

            args = follow_up_arguments(self._state, self._child, args, assignment["resume"])
            self._say(f"turn {len(self._child['launch_ids'])}, for a further message")
            if self._folder.task.exists():
                prompt = self._folder.task.read_bytes() + b"\n\n" + prompt
            if prompt_file:
                with ParentOf(prompt_file) as (directory, name):
                    replace_entry(name, prompt, 0o600, directory=directory)
        os.fchdir(self._inherited["claim"])
        job = _for_turn(assignment["job"], len(assignment["args"]), args, self._launch_id)
        folder = str(private_folder(self._state))
        with ChangedRecord(self._state, self._launch_id) as record:
            self._began = time.time()
            turn = Turn(job, assignment["env"], folder, None if prompt_file else prompt, assignment["size"])
            record["pid"], record["began"] = turn.pid, self._began
        self._folder.task.unlink(missing_ok=True)
        return turn

    def _follow(self, turn: Turn) -> None:
        """A bare child has no keeper to read what its harness publishes. This returns once it has ended."""
        followed: Followed = {
            "state": self._state,
            "launch_id": self._launch_id,
            "harness": self._child["agent"],
            "env": self._assignment["env"],
            "cwd": os.getcwd(),
            "pid": turn.pid,
            "began": self._began,
            "places": {"/": "/"},
        }
        watch = ActivityWatch(followed, command_for(0))
        while turn.status() is None:
            with contextlib.suppress(Failure, OSError):
                watch.each_round()
            self._serve(_SOON_SECONDS if turn.has_work_due or turn.is_deserted else _FOLLOW_SECONDS)
        with contextlib.suppress(Failure, OSError):
            watch.begin_last_read()
            watch.finish()

    def _see_out(self, turn: Turn) -> str:
        """Wait for its end, and return the last of its output as plain text."""
        self._serve_until(lambda: turn.status() is not None, None)
        self._output.write(turn.read_the_rest())
        lines = PlainText().lines(turn.last_output, is_last=True)
        # What its launch said is the report only if the agent said nothing, as when the launch was refused.
        own = list(itertools.dropwhile(lambda line: line.startswith("agent-compose: "), lines))
        return "\n".join((own or lines)[-_REPORT_LINES:]).strip("\n")

    def _await_keeper(self, turn: Turn | None) -> None:
        """A keeper carries out the child's commits and conversation after its end, and holds the record meanwhile."""

        def has_begun() -> bool:
            stored = stored_record(self._state, self._launch_id)
            return not stored or stored["began"] != self._began

        if turn and not isinstance(self._assignment["job"], list):
            # A quick child ends before its keeper is up. That has had the terminal from the start.
            self._serve_until(lambda: turn.is_deserted or has_begun(), _SOON_SECONDS)
        let_go(self._state, self._launch_id, self._record)
        self._serve_until(lambda: not is_held(self._state, self._launch_id), _SOON_SECONDS)

    def _close_turn(self) -> None:
        if turn := self._turn:
            self._output.write(turn.read_the_rest())
            turn.close()
            self._turn = None

    def _finish(self, undelivered: int, *, has_succeeded: bool) -> None:
        if undelivered:
            self._say(f"{undelivered} message(s) were not delivered; send them again")
        os.chdir("/")
        os.close(self._inherited["claim"])
        self._place.leave()
        if has_succeeded and not self._is_stopped and (afterwards := self._assignment["afterwards"]):
            self._clean_up(afterwards)
        os.close(self._inherited["requests"])  # first, so that a next runner finds none that were meant for this one
        os.close(self._inherited["lock"])

    def _clean_up(self, job: "Job") -> None:
        with contextlib.suppress(OSError):
            os.chdir(self._assignment["checkout"])
            turn = Turn(job, self._assignment["env"], str(private_folder(self._state)), b"", self._assignment["size"])
            self._turn = turn
            self._see_out(turn)
            self._close_turn()
            if turn.status() == 0:
                self._child["is_cleaned_up"] = True
                self._folder.save(self._child)
                os.rmdir(self._child["worktree"])  # a confined clean-up can only empty it

    def _serve_until(self, is_over: Callable[[], bool], interval: float | None) -> None:
        while not is_over():
            turn = self._turn
            # A command that has closed its terminal can open it again.
            self._serve(_SOON_SECONDS if turn and (turn.has_work_due or turn.is_deserted) else interval)

    def _serve(self, seconds: float | None) -> None:
        requests, turn = self._inherited["requests"], self._turn
        terminal = [turn.terminal] if turn and not turn.is_deserted else []
        ready = select.select([self._signals, requests, *terminal], [], [], seconds)[0]
        if self._signals in ready:
            for number in set(os.read(self._signals, 512)).intersection(_STOP_SIGNALS):
                self._stop(signal.SIGTERM, f"its runner received {signal.Signals(number).name}")
        if requests in ready:
            *lines, self._unread = (self._unread + os.read(requests, 1 << 16)).split(b"\n")
            for line in lines:
                self._obey(json.loads(line))
        if turn:
            self._output.write(turn.read())
            self._note_whether_interactive()
            turn.do_what_is_due()

    def _obey(self, request: RunnerRequest) -> None:
        turn = self._turn
        match request["kind"]:
            case "stop":
                self._stop(signal.SIGTERM, STOPPED)
            case "hang-up":
                self._stop(signal.SIGHUP, "its window was closed (SIGHUP)")
            case "size":
                self._assignment["size"] = request["size"]
                if turn:
                    turn.resize(request["size"])
            case "keys" if turn:
                turn.unsent_keys += bytes.fromhex(request["keys"])
            case "message" | "interrupt" if turn and turn.is_interactive:
                self._type_messages(turn)
            case "interrupt" if turn and self._folder.messages():  # with none left, this is the turn that it asked for
                mark(self._state, self._launch_id, "stopped", "it was interrupted for a further message")
                turn.end(signal.SIGTERM)

    def _stop(self, number: int, cause: str) -> None:
        self._is_stopped = True
        with contextlib.suppress(OSError):  # a full disk must not keep it running
            mark(self._state, self._launch_id, "stopped", cause)
        if self._turn:
            self._turn.end(number)

    def _note_whether_interactive(self) -> None:
        turn = self._turn
        if (is_interactive := bool(turn and turn.is_interactive)) != self._child["is_interactive"]:
            self._child["is_interactive"] = is_interactive
            with contextlib.suppress(OSError):
                self._folder.save(self._child)
            if turn and is_interactive:
                self._type_messages(turn)

    def _type_messages(self, turn: Turn) -> None:
        with self._folder.messages_lock():
            if messages := self._folder.take_messages():
                turn.type_message(b"\n\n".join(messages))

    def _say(self, line: str) -> None:
        self._output.write(f"agent-compose: {printable(line)}\r\n".encode(errors="replace"))


def _for_turn(job: "Job", count: int, args: list[str], launch_id: str) -> "Job":
    """The job with its last `count` arguments replaced by `args`, and with this id if it is a launch."""
    if isinstance(job, list):
        return job[: len(job) - count] + args
    own = job["arguments"]["args"]
    assert isinstance(own, list)
    return {**job, "arguments": {**job["arguments"], "args": own[: len(own) - count] + args, "launch_id": launch_id}}
