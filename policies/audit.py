"""The audit log's records. `docs/schemas/audit.json` is published from these models."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NotRequired, get_args

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from policies.formats.documents import Model

Event = Literal["launch", "refused", "exit", "dispatch", "network-denied"]
EVENTS: tuple[Event, ...] = get_args(Event)
_TIMESTAMP = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z$"


class Record(Model):
    v: Literal[1]
    timestamp: datetime
    launch_id: str
    pid: int
    user: str
    host: str


class StepRecord(Model):
    name: str
    step_class: Literal["warn", "refuse"] = Field(alias="class")
    outcome: Literal["ok", "skipped", "warned", "refused", "cancelled", "pending"]
    reason: str | None
    duration_ms: float = Field(ge=0, allow_inf_nan=False)


class McpRecord(Model):
    selected: list[str]
    omitted: list[str]


class NoSandbox(Model):
    backend: Literal["off"]


class SandboxRecord(Model):
    backend: Literal["bubblewrap", "landlock", "seatbelt"]
    workspace: Literal["read", "write"]
    writable: list[str]
    grants: list[str]
    hide: list[str]
    network: list[str] | None = Field(description="The allowed domains; null if the network is open.")
    not_enforced: list[str]


class LaunchRecord(Record):
    event: Literal["launch", "refused"]
    version: str
    policy_digest: str
    parent_id: str | None
    role: str | None
    harness: str | None
    cwd: str
    workspace: str
    home: str | None
    bundle: str | None
    warm: bool
    degraded: list[str]
    flags: list[str]
    steps: list[StepRecord]
    mcp: McpRecord
    sandbox: NoSandbox | SandboxRecord


class ExitRecord(Record):
    event: Literal["exit"]
    role: str | None
    harness: str | None
    exit_code: int | None = Field(description="Null after a signal, and where the kernel does not tell.")
    signal: int | None
    duration_ms: float
    changed: list[str] = Field(
        description="New or changed nested git configs, hooks, rebase commands and project harness settings."
    )
    changed_complete: bool
    ended_processes: int = Field(description="Processes that outlived the harness and were ended.")
    ended_because: str | None = Field(default=None, description="Why the keeper ended the seat. Absent if it did not.")


class NetworkDeniedRecord(Record):
    event: Literal["network-denied"]
    role: str | None
    destination: str
    port: int
    reason: str


class DispatchRecord(Record):
    event: Literal["dispatch"]
    name: str
    worktree: str
    branch: str
    agent: str
    role: str | None
    window: str
    parent_id: str | None


AnyRecord = Annotated[
    LaunchRecord | ExitRecord | NetworkDeniedRecord | DispatchRecord,
    Field(discriminator="event", title="agent-compose audit record"),
]


@with_config(ConfigDict(strict=True))
class Outline(TypedDict):
    """What filters, lists and summaries need of any record. It is several times cheaper to read than a model."""

    event: Event
    timestamp: Annotated[str, Field(pattern=_TIMESTAMP)]
    launch_id: str
    role: str | None
    harness: NotRequired[str | None]
    workspace: NotRequired[str]
    warm: NotRequired[bool]
    degraded: NotRequired[list[str]]
    exit_code: NotRequired[int | None]
    signal: NotRequired[int | None]
    duration_ms: NotRequired[Annotated[float, Field(ge=0, le=1e15)]]
    changed: NotRequired[list[str]]
    ended_because: NotRequired[str | None]
    destination: NotRequired[str]
    port: NotRequired[int]
    reason: NotRequired[str]


def timestamp_of(moment: datetime) -> str:
    """A time as records spell it. In this form, text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def json_schema() -> dict[str, Any]:
    return TypeAdapter(AnyRecord).json_schema()
