"""The audit record of a push or a signature."""

import contextlib
from typing import TYPE_CHECKING, Literal

from supervisor.base import audit_log
from supervisor.base.seat_state import SeatState

if TYPE_CHECKING:
    from policies.audit import GitBody


def record_use(
    seat: SeatState, action: Literal["push", "sign"], subject: str, details: list[str], refusal: str | None
) -> None:
    role = seat["plan"]["record"]["role"]
    body: GitBody = {"event": "git", "role": role, "action": action, "subject": subject, "details": details}
    if refusal:
        body["reason"] = refusal
    with contextlib.suppress(OSError):
        audit_log.record_for(seat, body)
