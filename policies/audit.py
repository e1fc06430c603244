"""The audit log's records. `docs/schemas/audit.json` is published from these models."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from policies.documents import Model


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
    duration_ms: float


class McpRecord(Model):
    selected: list[str]
    omitted: list[str]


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
    sandbox: None


def json_schema() -> dict[str, Any]:
    return TypeAdapter(Annotated[LaunchRecord, Field(title="agent-compose audit record")]).json_schema()
