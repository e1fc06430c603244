"""The process that keeps a seat's record up with what its harness publishes.

It is no part of the keeper, so that a seat's files cannot hold that up or make it grow.
"""

import contextlib
import os
import resource
import select
import time
from dataclasses import asdict
from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness_adapters.shared.activity import Session, Tally
from supervisor.activity.neighbours import Neighbours
from supervisor.activity.prices import price_of
from supervisor.activity.seat_files import SeatFiles
from supervisor.activity.seat_processes import SeatProcesses
from supervisor.activity.watch import ENDED, QUIET, Marks, has_changed, progress_path
from supervisor.base import channel
from supervisor.base.locks import Lock
from supervisor.base.seat_record import ChangedRecord

if TYPE_CHECKING:
    from supervisor.activity.watch import Followed
    from supervisor.base.seat_record import Tokens

_LOOK_SECONDS = 0.25
_AGAIN_SECONDS = 0.7
_QUIET_SECONDS = 30
_TICK_SECONDS = 0.01  # files are dated by a clock that may be this far behind
_MAX_MEMORY_BYTES = 1 << 30
_MAX_MODELS = 20


def follow(followed: "Followed", is_last: bool) -> None:
    """Stdin leads to the keeper. It closes if that is killed, and what is there is then read once more."""
    os.closerange(3, 1 << 16)  # the sockets that the keeper passes to its service
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    path = progress_path(followed["state"], followed["launch_id"])
    with Lock(path), open(path, "r+b") as file:
        try:
            follower = _Follower(followed, channel.decode(file.read()))
        except EOFError:  # the first follower, or one after a kill, which reads it all again
            follower = _Follower(followed, {})
        has_ended = follower.run(is_last)
        file.seek(0)
        file.truncate()
        file.write(channel.encode(follower.progress()))
    with contextlib.suppress(OSError):
        os.write(0, ENDED if has_ended else QUIET)


class _Follower:
    def __init__(self, followed: "Followed", progress: dict[str, Any]) -> None:
        self._followed = followed
        self._read = import_module(f"harness_adapters.{followed['harness']}.activity").read
        self._tally = Tally(**progress.get("tally", {}))
        self._offsets: dict[str, int] = progress.get("offsets", {})
        self._tokens: Tokens | None = progress.get("tokens")
        self._dollars: float | None = progress.get("dollars", 0)
        self._models: list[str] = progress.get("models", [])
        self._neighbours = Neighbours(followed["state"], followed["launch_id"], followed["began"])
        self._marks: Marks = {}
        self._must_look_again = self._is_at_first_dialog = False
        self._stored: dict[str, Any] = {}

    def progress(self) -> dict[str, Any]:
        totals = {"tokens": self._tokens, "dollars": self._dollars, "models": self._models}
        return {"tally": asdict(self._tally), "offsets": self._offsets, "marks": self._marks, **totals}

    def run(self, has_ended: bool) -> bool:
        """Returns whether the seat has ended. If not, its files have been quiet for a while, or the keeper is gone."""
        is_leaving = has_ended
        while True:
            while self._catch_up(has_ended):
                pass
            if is_leaving:
                return has_ended
            since = time.monotonic()
            while not (is_leaving := bool(select.select([0], [], [], _LOOK_SECONDS)[0])):
                quiet = time.monotonic() - since
                if has_changed(self._marks) or (self._must_look_again and quiet > _AGAIN_SECONDS):
                    break
                if quiet > _QUIET_SECONDS:
                    return False
            has_ended = is_leaving and os.read(0, 1) == ENDED

    def _catch_up(self, has_ended: bool) -> bool:
        """Returns whether there is more to read."""
        seat, files = self._followed, SeatFiles(self._followed["places"], self._offsets)
        processes, others = SeatProcesses(None if has_ended else seat["pid"]), self._neighbours
        facts = seat["env"], seat["cwd"], seat["pid"], seat["began"] - _TICK_SECONDS, has_ended
        session = Session(*facts, files, processes, others.claim, others.first_own_second, others.has_rival)
        self._read(session, self._tally)
        # No harness publishes anything before its questions about trust and logins are answered.
        is_silent = self._tally.turn is None
        self._is_at_first_dialog = is_silent and processes.rests_at_terminal()
        is_starting = is_silent and time.time() - seat["began"] < _QUIET_SECONDS
        self._marks, self._must_look_again = files.looked_at, processes.must_look_again or is_starting
        spent, self._tally.uncounted = self._tally.uncounted, []
        if spent:
            self._store()  # the state does not wait for the prices to load
        for sign, usage in spent:
            tokens = self._tokens or {"input": 0, "output": 0, "cache_read": 0, "cache_write": 0}
            tokens["input"] += sign * usage.input
            tokens["output"] += sign * usage.output
            tokens["cache_read"] += sign * usage.cache_read
            tokens["cache_write"] += sign * usage.cache_write
            self._tokens, self._models = tokens, list(dict.fromkeys([*self._models, usage.model]))[:_MAX_MODELS]
            if self._dollars is not None:
                price = price_of(usage)
                self._dollars = None if price is None else self._dollars + sign * price
        self._store()
        return files.has_more

    def _store(self) -> None:
        tally = self._tally
        fields: Any = {
            "turn": tally.turn,
            "last_activity": tally.last_activity and min(tally.last_activity, time.time()),
            "activity": tally.activity,
            "error": tally.error,
            "report": tally.report,
            "conversation": tally.conversation,
            "denied": list(tally.denied.values()),
            "models": self._models,
            "tokens": self._tokens and self._tokens.copy(),
            "dollars": round(self._dollars, 9) if self._tokens and self._dollars is not None else None,
        }
        if self._is_at_first_dialog:
            fields |= {
                "turn": "waiting",
                "activity": "asks something before it begins, such as whether to trust a folder",
            }
        if fields != self._stored:
            with ChangedRecord(self._followed["state"], self._followed["launch_id"]) as record:
                record.update(fields)
            self._stored = fields
