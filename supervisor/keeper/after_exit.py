"""The steps of the table's `exit` phase, which a keeper runs once its seat has ended."""

import os
import time

from supervisor.base import audit_log, conversations, environment
from supervisor.base.background_gc import collect_when_due
from supervisor.keeper import exit_notice, placeholders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from policies.audit import ExitBody
    from supervisor.base.seat_state import SeatState
    from supervisor.checkpoints.summary import ChangeSummary
    from supervisor.keeper.git_watch import GitWatch
    from supervisor.keeper.places import Places
    from supervisor.keeper.record import KeptRecord
    from supervisor.keeper.restoration import Restorer
    from supervisor.keeper.seat_process import SeatProcess
    from supervisor.keeper.status import Status


class AfterExit:
    def __init__(
        self,
        seat: "SeatState",
        process: "SeatProcess",
        places: "Places",
        restorer: "Restorer | None",
        git: "GitWatch | None",
        cause: str | None,
        status: "Status",
    ) -> None:
        self._seat = seat
        self._process = process
        self._places = places
        self._restorer = restorer
        self._status = status
        self._ended_ns = time.time_ns()
        self._summary: ChangeSummary | None = None
        self._git = git
        self._record: ExitBody = {
            "event": "exit",
            "role": seat["plan"]["record"]["role"],
            "harness": seat["plan"]["record"]["harness"],
            "exit_code": None,
            "signal": None,
            "duration_ms": round((self._ended_ns - seat["began_ns"]) / 1e6, 2),
            "changed": [],
            "changed_complete": True,
            "ended_processes": 0,
        }
        if cause:
            self._record["ended_because"] = cause

    def steps(self, was_launched: bool, record: "KeptRecord") -> "dict[str, Callable[[], None] | None]":
        """The work of each step, or None where this seat needs none."""
        return {
            "leftover-processes": self._end_leftovers,
            "git-settings": self._finish_git,
            "placeholders": lambda: placeholders.remove(self._seat["locks"]),
            "seat-conversations": self._carry_conversations if was_launched else None,
            "layer": self._merge_layer,
            "temporary-files": self._keep_saved_files,
            "planted-code": self._find_planted_code if was_launched else None,
            "exit-checkpoint": self._take_checkpoint if was_launched else None,
            "exit-notice": self._give_notice if was_launched else None,
            "exit-record": (lambda: self._write_record(record)) if was_launched else None,
        }

    def _end_leftovers(self) -> None:
        if self._restorer:
            self._record["ended_processes"] = self._restorer.end_leftovers()

    def _carry_conversations(self) -> None:
        conversations.carry_all(self._seat["plan"]["conversations"], in_any_case=True)

    def _merge_layer(self) -> None:
        from supervisor.sandbox import layer_merging, layers

        spec, reach = self._seat["plan"]["sandbox"], self._seat["plan"]["reach"]
        if spec and reach and reach["layer"]:
            try:
                if spec["layer"]:
                    layer_merging.bring_up_to_date(spec["layer"], kept_seat=self._seat["launch_id"])
                layers.note_use(reach["layer"], reach["repository"])
            finally:
                layer_merging.sweep(reach["layer"])
                collect_when_due(self._seat["env"])

    def _keep_saved_files(self) -> None:
        from supervisor.sandbox import saved_files
        from supervisor.sandbox.entry import sandbox_for

        path = environment.seat_directory(self._seat["env"], self._seat["launch_id"])
        spec, reach = self._seat["plan"]["sandbox"], self._seat["plan"]["reach"]
        if spec:
            sandbox_for(spec).clean_up(spec, path)
        if reach and (count := saved_files.tidy(path, reach["home"])):
            self._record["saved_files"] = count
            os.utime(path)  # the time for which they are kept begins now

    def _finish_git(self) -> None:
        if self._restorer:
            self._restorer.finish()
        if self._git:
            self._git.planted.moved_to(self._places.now(self._git.planted.workspace))
            self._git.finish()

    def _find_planted_code(self) -> None:
        if not (self._git and (reach := self._seat["plan"]["reach"])):
            return
        self._record["changed_complete"] = False  # it stays so if the search fails
        settings = [self._places.now(path) for path in reach["project_settings"]]
        self._record["changed"], self._record["changed_complete"] = self._git.search(settings)
        if waiting := self._git.tidy_unused():
            self._record["awaiting_trust"] = waiting
        if lost := self._git.lost_worktrees(reach["home"]):
            self._record["lost_worktrees"] = lost

    def _take_checkpoint(self) -> None:
        # A workspace that has moved would seem to have been deleted.
        if (plan := self._seat["plan"]["checkpoints"]) and self._places.now(plan["workspace"]) == plan["workspace"]:
            from supervisor.checkpoints.ending import at_exit, ran_beside

            try:
                counts, self._summary = at_exit(plan, self._seat["launch_id"], self._seat["env"], self._ended_ns)
                if counts:
                    self._record["changes"] = counts
                    if (self._summary or self._record["changed"]) and (
                        beside := ran_beside(plan, self._seat["launch_id"])
                    ):
                        self._record["ran_beside"] = beside
            finally:
                collect_when_due(self._seat["env"])

    def _give_notice(self) -> None:
        try:
            exit_notice.give(self._seat, self._record, self._summary, self._status)
        finally:
            self._status.close_terminal()

    def _write_record(self, record: "KeptRecord") -> None:
        if (status := self._process.wait_status()) is not None:
            code = os.waitstatus_to_exitcode(status)
            self._record["exit_code"], self._record["signal"] = (code, None) if code >= 0 else (None, -code)
        try:
            record.complete(self._record)
        finally:
            audit_log.record_for(self._seat, self._record)
