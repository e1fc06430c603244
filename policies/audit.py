"""The one definition of the audit log's records.

mypy holds the writers to these types, pydantic validates what readers load, and `docs/schemas/audit.json` is published
from them. A record is a `Header`, which the log adds, and one event's body, which the writer gives.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NotRequired, get_args

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, WithJsonSchema, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from policies.steps import StepClass, StepOutcome

Event = Literal["launch", "refused", "exit", "dispatch", "network-denied", "mcp-call", "mcp-failure", "git", "grant"]
EVENTS: tuple[Event, ...] = get_args(Event)
LaunchEvent = Literal["launch", "refused"]
CallOutcome = Literal["ok", "error", "needs-input", "denied", "cancelled", "failed"]
GrantAction = Literal["asked", "allowed", "declined", "refused", "revoked"]
BackendName = Literal["bubblewrap", "landlock", "seatbelt"]
_TIMESTAMP = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}Z$"


def timestamp_of(moment: datetime) -> str:
    """A time as records spell it. In this form, text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def _real_time(timestamp: str) -> str:
    datetime.fromisoformat(timestamp)
    return timestamp


class Header(TypedDict):
    v: Literal[1]
    timestamp: Annotated[str, AfterValidator(_real_time), WithJsonSchema({"format": "date-time", "type": "string"})]
    launch_id: str
    pid: int
    user: str
    host: str


StepRecord = TypedDict(
    "StepRecord",
    {
        "name": str,
        "class": StepClass,
        "outcome": StepOutcome,
        "reason": str | None,
        "duration_ms": Annotated[float, Field(ge=0, allow_inf_nan=False)],
    },
)


class McpRecord(TypedDict):
    selected: list[str]
    omitted: list[str]
    granted: NotRequired[dict[str, list[str]]]
    """The grants of each server that has its own."""


class NoSandbox(TypedDict):
    backend: Literal["off"]


class SandboxRecord(TypedDict):
    backend: BackendName
    workspace: Literal["read", "write"]
    writable: list[str]
    grants: list[str]
    hide: list[str]
    network: Annotated[list[str] | None, Field(description="The allowed domains; null if the network is open.")]
    not_enforced: list[str]
    secrets: NotRequired[
        Annotated[dict[str, list[str]], Field(description="The hosts of each variable with a stand-in.")]
    ]


class PlannedFields(TypedDict):
    """The part of a launch's record that is the same whenever its plan is used."""

    version: str
    policy_digest: str
    role: str | None
    harness: str | None
    cwd: str
    workspace: str
    home: str | None
    bundle: str | None
    mcp: McpRecord
    sandbox: NoSandbox | SandboxRecord


class LaunchBody(PlannedFields):
    event: LaunchEvent
    parent_id: str | None
    warm: bool
    degraded: list[str]
    flags: list[str]
    steps: list[StepRecord]


class ChangeCounts(TypedDict):
    """Between the launch's checkpoint and the exit's."""

    added: int
    modified: int
    deleted: int
    commits: int
    refs_moved: Annotated[int, Field(description="Branches, tags and stashes that were made or moved.")]
    refs_deleted: int
    repositories_deleted: int
    runs_later: Annotated[int, Field(description="New or changed files that can run later, outside the sandbox.")]


class ExitBody(TypedDict):
    event: Literal["exit"]
    role: str | None
    harness: str | None
    exit_code: Annotated[int | None, Field(description="Null after a signal, and where the kernel does not tell.")]
    signal: int | None
    duration_ms: float
    changed: Annotated[
        list[str],
        Field(description="New or changed files that can run later, such as `.envrc` and project harness settings."),
    ]
    changed_complete: bool
    awaiting_trust: NotRequired[
        Annotated[list[str], Field(description="Git hooks and settings that have come to wait in `trust`.")]
    ]
    lost_worktrees: NotRequired[
        Annotated[list[str], Field(description="Worktrees that it made in its private home or /tmp. Absent if none.")]
    ]
    ended_processes: Annotated[int, Field(description="Processes that outlived the harness and were ended.")]
    ended_because: NotRequired[
        Annotated[str | None, Field(description="Why the keeper ended the seat. Absent if it did not.")]
    ]
    changes: NotRequired[ChangeCounts]
    ran_beside: NotRequired[
        Annotated[
            list[str],
            Field(
                description="Launch ids of the seats that ran in its workspace meanwhile, whose changes are included."
            ),
        ]
    ]
    dollars: NotRequired[Annotated[float, Field(description="What its model use cost. Absent if that is unknown.")]]
    saved_files: NotRequired[
        Annotated[int, Field(description="Files that it saved in its home and temporary directories. Absent if none.")]
    ]


class NetworkDeniedBody(TypedDict):
    event: Literal["network-denied"]
    role: str | None
    destination: str
    port: int
    reason: str


class McpCallBody(TypedDict):
    event: Literal["mcp-call"]
    role: str | None
    server: str
    tool: str
    outcome: Annotated[CallOutcome, Field(description="error: the server said so. failed: the server did not answer.")]
    duration_ms: float


class McpFailureBody(TypedDict):
    event: Literal["mcp-failure"]
    role: str | None
    server: str
    reason: str
    stderr: Annotated[str, Field(description="The end of what the server printed, with secrets masked.")]
    restarted: bool


class GitBody(TypedDict):
    event: Literal["git"]
    role: str | None
    action: Literal["push", "sign"]
    subject: Annotated[str, Field(description="The remote's address, or the signature's format.")]
    details: Annotated[list[str], Field(description="Each ref with its old and new object, or what was signed.")]
    reason: NotRequired[Annotated[str, Field(description="Why the keeper refused. Absent if it went ahead.")]]


class GrantBody(TypedDict):
    event: Literal["grant"]
    role: str | None
    action: Annotated[GrantAction, Field(description="The user declines a request; a rule refuses the user's answer.")]
    grant: str
    reason: NotRequired[str]


class DispatchBody(TypedDict):
    event: Literal["dispatch"]
    name: str
    worktree: str
    branch: str
    agent: str
    role: str | None
    window: str | None
    child_id: NotRequired[str]
    """In a further turn, the launch id of the child's first."""
    parent_id: str | None


class LaunchRecord(Header, LaunchBody): ...


class ExitRecord(Header, ExitBody): ...


class NetworkDeniedRecord(Header, NetworkDeniedBody): ...


class McpCallRecord(Header, McpCallBody): ...


class McpFailureRecord(Header, McpFailureBody): ...


class GitRecord(Header, GitBody): ...


class GrantRecord(Header, GrantBody): ...


class DispatchRecord(Header, DispatchBody): ...


AuditBody = (
    LaunchBody | ExitBody | NetworkDeniedBody | DispatchBody | McpCallBody | McpFailureBody | GitBody | GrantBody
)
AuditRecord = Annotated[
    LaunchRecord
    | ExitRecord
    | NetworkDeniedRecord
    | DispatchRecord
    | McpCallRecord
    | McpFailureRecord
    | GitRecord
    | GrantRecord,
    Field(discriminator="event", title="agent-compose audit record"),
]


@with_config(ConfigDict(strict=True))
class Outline(TypedDict):
    """The fields that filters, lists and summaries need. It is several times cheaper to read than a whole record."""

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
    awaiting_trust: NotRequired[list[str]]
    ended_because: NotRequired[str | None]
    saved_files: NotRequired[int]
    changes: NotRequired[ChangeCounts]
    ran_beside: NotRequired[list[str]]
    action: NotRequired[str]
    grant: NotRequired[str]
    destination: NotRequired[str]
    port: NotRequired[int]
    reason: NotRequired[str]
    server: NotRequired[str]
    tool: NotRequired[str]
    outcome: NotRequired[str]
    stderr: NotRequired[str]


def json_schema() -> dict[str, Any]:
    return TypeAdapter(AuditRecord, config=ConfigDict(extra="forbid")).json_schema()
