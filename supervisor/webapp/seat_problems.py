"""What in a seat's records somebody should look at, and what the charts count."""

from collections.abc import Iterator
from typing import Literal, get_args

from policies.audit import AuditRecord, ExitRecord
from policies.sandbox import domains
from supervisor.audit.wording import ending_of

Problem = Literal["refused", "degraded", "denied", "failed", "killed", "planted"]
BITS: dict[Problem, int] = {name: 1 << place for place, name in enumerate(get_args(Problem))}
"""These are stored, so a new one goes at the end."""
Counted = Literal["launched", "degraded", "refused", "denied", "cost"]


def problems_in(record: AuditRecord) -> Iterator[tuple[Problem, str]]:
    """Each with its reason."""
    if record["event"] == "launch" or record["event"] == "refused":
        for step in record["steps"]:
            if step["outcome"] in ("refused", "warned"):
                yield "refused" if step["outcome"] == "refused" else "degraded", f"{step['name']}: {step['reason']}"
    elif record["event"] == "exit":
        yield from _problems_at_exit(record)
    elif record["event"] == "network-denied":
        yield "denied", entry_for(record["destination"], record["port"])
    elif record["event"] == "git" and "reason" in record:
        yield "denied", f"git {record['action']}: {record['reason']}"
    elif record["event"] == "grant" and record["action"] == "refused":
        yield "denied", f"the grant {record['grant']}"
    elif record["event"] == "mcp-call" and record["outcome"] == "denied":
        yield "denied", f"the tool {record['server']}/{record['tool']}"
    elif record["event"] == "mcp-failure":
        yield "degraded", f"{record['server']} {record['reason']}"


def _problems_at_exit(record: ExitRecord) -> Iterator[tuple[Problem, str]]:
    ending = ending_of(record["exit_code"], record["signal"])
    if record["signal"] is not None or record.get("ended_because"):
        yield "killed", record.get("ended_because") or ending
    elif record["exit_code"]:
        yield "failed", ending
    for name in (*record["changed"], *record.get("awaiting_trust", ())):
        yield "planted", name


def counts_in(record: AuditRecord) -> Iterator[tuple[Counted, str, float]]:
    """What it adds to each chart: the name that it counts for, and the amount."""
    if record["event"] == "launch":
        yield "launched", record["role"] or "no role", 1
        for name in record["degraded"]:
            yield "degraded", name, 1
    elif record["event"] == "refused":
        yield "refused", next((step["name"] for step in record["steps"] if step["outcome"] == "refused"), "policy"), 1
    elif record["event"] == "network-denied":
        yield "denied", entry_for(record["destination"], record["port"]), 1
    elif record["event"] == "exit" and (dollars := dollars_in(record)):
        yield "cost", record["role"] or "no role", dollars


def dollars_in(record: ExitRecord) -> float | None:
    dollars = record.get("dollars")
    return None if dollars is None else max(0, dollars)


def entry_for(host: str, port: int) -> str:
    """The entry of `network.allow` that would have let the connection through."""
    return host if port in (80, 443) and ":" not in host and host not in domains.LOOPBACK else domains.join(host, port)
