"""The other seats that ran beside one. Harnesses keep all runs' conversations together, and each has one owner."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from supervisor.base.locks import Lock
from supervisor.base.seat_record import SUFFIX, ChangedRecord, is_held, records_folder, stored_record

if TYPE_CHECKING:
    from supervisor.base.seat_record import SeatRecord

_MAX_CLAIMS = 100


class Neighbours:
    def __init__(self, state: str, launch_id: str, began: float) -> None:
        self._state, self._launch_id, self._began = state, launch_id, began
        self._answers: dict[str, bool] = {}

    def claim(self, key: str, since: float) -> bool:
        if key not in self._answers and len(self._answers) < _MAX_CLAIMS:
            with Lock(records_folder(self._state), is_directory=True):
                self._answers[key] = not any(key in other["claims"] for other in self._running_since(since))
                if self._answers[key]:
                    with ChangedRecord(self._state, self._launch_id) as record:
                        record["claims"] = list(dict.fromkeys([*record["claims"], key]))[-_MAX_CLAIMS:]
        return self._answers.get(key, False)

    def first_own_second(self) -> int:
        second = int(self._began)
        return second + any(other["ended"] and other["ended"] <= self._began for other in self._running_since(second))

    def has_rival(self) -> bool:
        own = stored_record(self._state, self._launch_id)
        return any(
            own and other["harness"] == own["harness"] and not (other["conversation"] or other["is_settled"])
            for other in self._running_since(self._began)
        )

    def _running_since(self, moment: float) -> "Iterator[SeatRecord]":
        """Those of this workspace. A record is written at its seat's end, so few have to be read."""
        own, names = stored_record(self._state, self._launch_id), set(os.listdir(records_folder(self._state)))
        for launch_id in {name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX)} - {self._launch_id}:
            with contextlib.suppress(OSError):
                is_running = f"{launch_id}.held" in names and is_held(self._state, launch_id)
                if is_running or os.stat(f"{records_folder(self._state)}/{launch_id}{SUFFIX}").st_mtime >= moment - 1:
                    other = stored_record(self._state, launch_id)
                    if (
                        own
                        and other
                        and other["workspace"] == own["workspace"]
                        and (other["ended"] or moment) >= moment
                    ):
                        yield other
