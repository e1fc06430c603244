"""Records and quantities in words."""

import json
import signal
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from policies.audit import LaunchRecord, Outline, StepRecord
from supervisor.audit.reader import RecordLine, full_record, launch_in
from supervisor.base.terminal import printable

SHORT_ID = 8
HEADER = f"{'TIME':<19}  {'ID':<{SHORT_ID}}  {'EVENT':<14}  {'ROLE':<10}  {'HARNESS':<8}  DETAIL"
_SIGNALS = {number.value: number.name for number in signal.Signals}


def json_lines(entries: Iterable[RecordLine]) -> bytes:
    """The records as ASCII lines. Ours are that already, but a line that another program saved may hold anything."""
    return b"".join(
        line
        if line[-1] == 10 and line.isascii() and 13 not in line and 127 not in line
        else json.dumps(json.loads(line), separators=(",", ":")).encode() + b"\n"
        for _, line in entries
    )


def table_rows(entries: Iterable[RecordLine]) -> bytes:
    """Rows under `HEADER`. Columns are fixed, because rows are printed as they are read."""
    rows = [_row(outline, line) for outline, line in entries]
    return "".join([f"{row if row.isprintable() else printable(row)}\n" for row in rows]).encode(
        errors="backslashreplace"
    )


def _row(outline: Outline, line: bytes) -> str:
    return (
        f"{local_time(outline['timestamp'])}  {outline['launch_id'][:SHORT_ID]}  "
        f"{_columns(outline['event'], outline['role'], outline.get('harness'))}  {_detail(outline, line)}"
    )


@lru_cache(256)
def _columns(event: str, role: str | None, harness: str | None) -> str:
    return f"{event:<14}  {role or '-':<10}  {harness or '-':<8}"


def _detail(outline: Outline, line: bytes) -> str:
    event = outline["event"]
    if event == "launch":
        degraded = outline.get("degraded")
        return outline.get("workspace", "") + (f"  degraded: {', '.join(degraded)}" if degraded else "")
    if event == "exit":
        changed = outline.get("changed")
        ending = f"{ending_of(outline.get('exit_code'), outline.get('signal'))} after "
        ending += duration(outline.get("duration_ms", 0) / 1000)
        if cause := outline.get("ended_because"):
            ending += f"  ended because {cause}"
        if counts := [f"{name}: {count:,}" for name, count in outline.get("changes", {}).items() if count]:
            ending += f"  {', '.join(counts).replace('_', ' ')}"
        if beside := outline.get("ran_beside"):
            ending += f"  includes changes by seats that ran meanwhile: {', '.join(each[:SHORT_ID] for each in beside)}"
        if waiting := outline.get("awaiting_trust"):
            ending += f"  left for trust: {', '.join(waiting)}"
        if count := outline.get("saved_files"):
            ending += f"  saved {count:,} file{'s' * (count != 1)}"
        return f"{ending}  changed: {', '.join(changed)}" if changed else ending
    if event == "network-denied":
        return f"{outline.get('destination')}:{outline.get('port')}  {outline.get('reason')}"
    if event == "mcp-call":
        took = f"{outline.get('duration_ms', 0):,.0f} ms"
        return f"{outline.get('server')}/{outline.get('tool')}  {outline.get('outcome')} after {took}"
    if event == "mcp-failure":
        stderr = " | ".join(outline.get("stderr", "").splitlines())
        return f"{outline.get('server')} {outline.get('reason')}" + (f"  stderr: {stderr}" if stderr else "")
    if event == "git" and (record := full_record(line)) and record["event"] == "git":
        refusal = f"  refused: {record['reason']}" if "reason" in record else ""
        return f"{record['action']} {record['subject']}  {', '.join(record['details'])}{refusal}"
    if event == "grant":
        return f"{outline.get('action')} {outline.get('grant')}  {outline.get('reason', '')}".rstrip()
    if event == "dispatch" and (record := full_record(line)) and record["event"] == "dispatch":
        return "{name}: {agent} on {branch} in {worktree}".format_map(record)
    step = refusal_in(line)
    return "{name}: {reason}".format_map(step) if step else ""


def facts_of(launch: LaunchRecord) -> dict[str, str | None]:
    facts = {
        "launch": launch["launch_id"],
        "parent": launch["parent_id"],
        "process": "{pid}, of {user} on {host}".format_map(launch),
        "directory": launch["cwd"],
        "plan": "stored (warm)" if launch["warm"] else "new (cold)",
        "flags": " ".join(launch["flags"]),
        "mcp": ", ".join(launch["mcp"]["selected"]),
        "mcp grants": "; ".join(
            f"{name}: {', '.join(each)}" for name, each in launch["mcp"].get("granted", {}).items()
        ),
        "mcp left out": ", ".join(launch["mcp"]["omitted"]),
        "sandbox": "off",
    }
    sandbox = launch["sandbox"]
    if sandbox["backend"] != "off":
        facts |= {
            "sandbox": "{backend}, workspace: {workspace}".format_map(sandbox),
            "writable": ", ".join(sandbox["writable"]),
            "grants": ", ".join(sandbox["grants"]),
            "hidden": ", ".join(sandbox["hide"]),
            "network": "open" if sandbox["network"] is None else ", ".join(sandbox["network"]) or "closed",
            "not enforced": "; ".join(sandbox["not_enforced"]),
        }
    return facts


def refusal_in(line: bytes) -> StepRecord | None:
    """The step that refused the launch on this line."""
    steps = launch["steps"] if (launch := launch_in(line)) else []
    return next((step for step in steps if step["outcome"] == "refused"), None)


def ending_of(exit_code: int | None, signal_number: int | None) -> str:
    if signal_number is not None:
        return _SIGNALS.get(signal_number, f"signal {signal_number}")
    return "ended" if exit_code is None else f"exit {exit_code}"


def local_time(timestamp: str) -> str:
    return _local_minute(timestamp[:16]) + timestamp[16:19]


@lru_cache(64)
def _local_minute(minute: str) -> str:
    try:
        return datetime.fromisoformat(f"{minute}Z").astimezone().isoformat(" ")[:16]
    except (ValueError, OverflowError):  # the right shape, but no date
        return minute


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 else f"{int(seconds)}s"
    minutes = int(seconds // 60)
    if minutes < 60:
        return f"{minutes}m{int(seconds % 60):02}s"
    hours = minutes // 60
    return f"{hours}h{minutes % 60:02}m" if hours < 24 else f"{hours // 24}d{hours % 24:02}h"


def size(count: int) -> str:
    if 0 < count < 1 << 20:
        return f"{max(1, count >> 10)} KB"
    return f"{count / (1 << 30):.1f} GB" if count >= 1 << 30 else f"{count / (1 << 20):.0f} MB"


def cost(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def token_total(count: int) -> str:
    if count < 10_000:
        return f"{count:,}"
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:,.1f}M"
