"""What a keeper does once its seat has ended."""

import os

from supervisor.base import audit_log, environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from policies.audit import ExitBody
    from supervisor.base.seat_state import SeatState
    from supervisor.keeper.places import Places
    from supervisor.keeper.seat_process import SeatProcess


def remove_seat_directory(seat: "SeatState") -> None:
    """Under bubblewrap there is none: the seat's temporary files go with its namespace."""
    path = f"{environment.state_of(seat['env'])}/seats/{seat['launch_id']}"
    if os.path.isdir(path):
        from pathlib import Path

        from supervisor.storage.atomic import remove_tree

        remove_tree(Path(path))


def write_exit_record(
    seat: "SeatState", process: "SeatProcess", places: "Places", ended_ns: int, stragglers: int, cause: str | None
) -> None:
    kept, began_ns = seat["plan"]["keeper"], seat["began_ns"]
    assert kept
    changed: list[str] = []
    complete = True
    if kept["watched"]:
        from supervisor.keeper import planted_code

        os.nice(10)
        settings = [places.now(path) for path in kept["project_settings"]]
        changed, complete = planted_code.changed(places.now(kept["watched"]), settings, began_ns)
    status = process.wait_status()
    code = None if status is None else os.waitstatus_to_exitcode(status)
    body: ExitBody = {
        "event": "exit",
        "role": kept["role"],
        "harness": kept["harness"],
        "exit_code": code if code is not None and code >= 0 else None,
        "signal": -code if code is not None and code < 0 else None,
        "duration_ms": round((ended_ns - began_ns) / 1e6, 2),
        "changed": changed,
        "changed_complete": complete,
        "ended_processes": stragglers,
    }
    if cause:
        body["ended_because"] = cause
    state = environment.state_of(seat["env"])
    audit_log.record(state, seat["launch_id"], seat["pid"], seat["plan"]["user"], body)
